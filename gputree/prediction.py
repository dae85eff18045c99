"""Predicts with a fitted tree, on the device that holds the rows."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.backends import device_for
from gputree.backends.device import BLOCK, Device
from gputree.table.columns import Array, Table
from gputree.table.schema import FeatureKind, Schema
from gputree.tree import NodeKind, Tree
from gputree_kernels.arithmetic import LARGEST, SMALLEST
from gputree_kernels.cells import keys_of_floats
from gputree_kernels.rules.routing import listing
from gputree_kernels.steps import predicting
from gputree_kernels.steps.coding import ROWS_PER_TASK
from gputree_kernels.steps.predicting import Blend, Routes


def routes_of(tree: Tree, schema: Schema) -> Routes:
    """A tree's tests, as host arrays for `gputree_kernels.steps.predicting.child_for`."""
    is_float = np.array([feature.kind is FeatureKind.FLOAT for feature in schema.features])
    n_levels = np.array([len(feature.categories) for feature in schema.features])
    whole = np.floor(tree.threshold).clip(SMALLEST, np.nextafter(LARGEST, 0)).astype(np.int64)
    whole[tree.threshold >= LARGEST] = LARGEST
    is_threshold, is_wide = tree.kind == NodeKind.THRESHOLD, tree.kind == NodeKind.MULTIWAY
    tests = np.empty((tree.n_nodes, predicting.TEST_WIDTH), np.int64)
    tests[:, predicting.FEATURE] = tree.feature
    tests[:, predicting.FIRST_CHILD] = tree.first_child
    tests[:, predicting.N_CHILDREN] = tree.n_children
    tests[:, predicting.FLOAT_CUT] = np.where(is_threshold, keys_of_floats(tree.threshold), LARGEST)
    whole = np.where(is_float[tree.feature], whole, tree.integer_threshold)
    tests[:, predicting.INTEGER_CUT] = np.where(is_threshold, whole, LARGEST)
    tests[:, predicting.MISSING_BRANCH] = tree.missing_branch
    # All multiway splits share one list, in which each category is its own branch.
    tests[:, predicting.FIRST_LISTED] = np.where(
        is_wide, len(tree.listed_branch), tree.first_listed
    )
    tests[:, predicting.N_LISTED] = np.where(is_wide, n_levels[tree.feature], tree.n_listed)
    codes = np.arange(n_levels.max() if is_wide.any() else 0)
    subsets = listing(tree.listed_category.astype(np.int64), tree.listed_branch)
    return Routes(tests, np.concatenate([subsets, listing(codes, codes)]))


class Predictor:
    """One tree, laid out for the kernels. Rows on a GPU give results on that GPU."""

    def __init__(self, tree: Tree, schema: Schema) -> None:
        self._tree, self._routes = tree, routes_of(tree, schema)
        self._placed: dict[tuple[str, int], Array] = {}

    def leaves(self, table: Table, n_threads: int) -> Array:
        device = device_for(table, n_threads)
        with device.selected():
            return self._leaves(device, table)

    def values(self, table: Table, n_threads: int) -> Array:
        """Each row's class shares or mean; for C4.5, blended over the branches of missing values."""
        device = device_for(table, n_threads)
        with device.selected():
            if self._tree.blends_missing:
                return self._blended(device, table)
            return self._on(device, self._tree.value).take(self._leaves(device, table), axis=0)

    def classes(self, table: Table, n_threads: int) -> Array:
        device = device_for(table, n_threads)
        with device.selected():
            if self._tree.blends_missing:
                return self._tree.most_probable(self._blended(device, table))
            return self._on(device, self._tree.predicted_class).take(self._leaves(device, table))

    def paths(self, table: Table, n_threads: int) -> tuple[Array, Array]:
        """Where each row's path starts, and the paths' nodes, as in a CSR matrix."""
        device, tree = device_for(table, n_threads), self._tree
        with device.selected():
            leaves, starts = (
                self._leaves(device, table),
                device.xp.zeros(table.n_rows + 1, np.int64),
            )
            device.xp.cumsum(self._on(device, tree.depth).take(leaves) + 1, out=starts[1:])
            paths, parents = (
                device.xp.empty(int(starts[-1]), np.int64),
                self._on(device, tree.parent),
            )
            device.for_rows(predicting.trace_paths, len(leaves), 8, parents, leaves, starts, paths)
            return starts, paths

    def _on(self, device: Device, array: NDArray[Any]) -> Array:
        """One of this predictor's or its tree's arrays, copied to each device only once."""
        key = device.name, id(array)
        if key not in self._placed:
            self._placed[key] = device.upload(array)
        return self._placed[key]

    def _routes_on(self, device: Device) -> Routes:
        return Routes(self._on(device, self._routes.tests), self._on(device, self._routes.listed))

    def _leaves(self, device: Device, table: Table) -> Array:
        (source, _keeps_alive), routes = device.source(table), self._routes_on(device)
        leaves = device.xp.empty(table.n_rows, np.int64)
        device.for_rows(predicting.find_leaves, table.n_rows, 16, routes, source, leaves)
        return leaves

    @cached_property
    def _shares(self) -> NDArray[np.float64]:
        return self._tree.weight / self._tree.weight[self._tree.parent.clip(0)]

    def _blended(self, device: Device, table: Table) -> Array:
        (source, _keeps_alive), tree = device.source(table), self._tree
        n_tasks, depth = -(-table.n_rows // ROWS_PER_TASK), tree.max_depth + 16
        crew = device.crew(n_tasks, 16 * table.n_rows, BLOCK, 24 * depth)
        blend = Blend(
            self._on(device, self._shares),
            self._on(device, tree.value),
            device.xp.empty((crew.n_workers, depth, 2), np.int64),
            device.xp.empty((crew.n_workers, depth)),
        )
        values = device.xp.zeros((table.n_rows, tree.value.shape[1]))
        device.launch(predicting.blend_values, crew, self._routes_on(device), source, blend, values)
        return values
