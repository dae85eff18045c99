"""Predicts with a fitted tree, on the device that holds the rows."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gputree.devices import device_for
from gputree.devices.device import Device
from gputree.devices.layouts import arrays_of
from gputree.table.columns import Array, Table
from gputree.table.schema import Schema
from gputree.tree import NodeKind, Tree
from gputree_kernels.arithmetic import LARGEST, SMALLEST
from gputree_kernels.cells import keys_of_floats
from gputree_kernels.rows import ROWS_PER_TASK
from gputree_kernels.rules.routing import listing
from gputree_kernels.sparse.predicting import LEAF_SLOT, SparseRows, ZeroRoutes, find_sparse_leaves
from gputree_kernels.steps import predicting
from gputree_kernels.steps.predicting import Blend, FloatRoutes, Routes

_CELLS_PER_ROW = 16  # the work of walking a row down a tree
_SPARE_SLOTS = 16  # keep threads off each other's cache lines


def routes_of(tree: Tree, schema: Schema) -> Routes:
    """A tree's tests, as host arrays for `gputree_kernels.steps.predicting.child_for`."""
    is_float = np.array(schema.is_float)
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


def _has_uniform_floats(table: Table) -> bool:
    """Whether all columns are floats of one size, one stride apart."""
    first, *others = arrays_of(table)
    are_alike = all(a.dtype == first.dtype and a.strides == first.strides for a in others)
    return are_alike and first.dtype.kind == "f"


def _by_columns(table: Table) -> Table:
    data: Any = table.data
    return replace(table, data=data.tocsc()) if sparse.issparse(data) else table


class Predictor:
    """One tree, laid out for the kernels. Rows on a GPU give results on that GPU."""

    def __init__(self, tree: Tree, schema: Schema) -> None:
        self._tree, self._schema = tree, schema
        self._placed: dict[tuple[str, int], tuple[Array, Array]] = {}

    def leaves(self, table: Table, n_threads: int) -> Array:
        device = device_for(table, n_threads)
        with device.selected():
            return self._leaves(device, table)

    def values(self, table: Table, n_threads: int) -> Array:
        """Each row's class shares or mean. C4.5 blends the branches of a missing value."""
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
            return self._answers(device, table, self._tree.predicted_class)

    def paths(self, table: Table, n_threads: int) -> tuple[Array, Array]:
        """Where each row's path starts, and the paths' nodes, as in a CSR matrix."""
        device, tree = device_for(table, n_threads), self._tree
        with device.selected():
            xp, leaves = device.xp, self._leaves(device, table)
            starts, parents = xp.zeros(len(leaves) + 1, np.int64), self._on(device, tree.parent)
            xp.cumsum(self._on(device, tree.depth).take(leaves) + 1, out=starts[1:])
            paths = xp.empty(int(starts[-1]), np.int64)
            device.for_rows(predicting.trace_paths, len(leaves), 8, parents, leaves, starts, paths)
            return starts, paths

    def _on(self, device: Device, array: NDArray[Any]) -> Array:
        """One of this predictor's or its tree's arrays, copied to each device only once."""
        key = device.name, id(array)
        if key not in self._placed:  # the array is kept too, so that its id is not reused
            self._placed[key] = device.upload(array), array
        return self._placed[key][0]

    def _placed_routes(self, device: Device, routes: Any) -> Any:
        return type(routes)(self._on(device, routes[0]), self._on(device, routes[1]), routes[2])

    def _leaves(self, device: Device, table: Table) -> Array:
        return self._answers(device, table, self._node_numbers)

    def _answers(self, device: Device, table: Table, answers: NDArray[np.int64]) -> Array:
        data: Any = table.data
        if sparse.issparse(data):
            return self._sparse_answers(device, data.tocsr(), answers)
        source, _keeps_alive = device.source(table)
        routes = (_has_uniform_floats(table) and self._float_routes) or self._routes
        results = device.xp.empty(table.n_rows, np.int64)
        placed = self._placed_routes(device, routes), source, self._on(device, answers), results
        device.for_rows(predicting.find_leaves, table.n_rows, _CELLS_PER_ROW, *placed)
        device.wait()  # or the library that owns the rows could reuse their memory too soon
        return results

    def _sparse_answers(self, device: Device, matrix: Any, answers: NDArray[np.int64]) -> Array:
        """A sparse table is always on the host."""
        values, _keeps_alive = device.source(Table(matrix.data[:, None], matrix.nnz, 1))
        places = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        rows = SparseRows(values, *map(device.upload, places))
        results = np.empty(matrix.shape[0], np.int64)
        n_slots, depth = len(self._tree.tested_features) + _SPARE_SLOTS, self._tree.max_depth
        n_tasks, work = -(-len(results) // ROWS_PER_TASK), 2 * matrix.nnz + depth * len(results)
        shape = device.launch_shape(n_tasks, work, team_bytes=8 * n_slots)
        keys, zeros = np.zeros((shape.n_teams, n_slots), np.int64), self._zero_routes
        device.launch(find_sparse_leaves, shape, self._routes, zeros, rows, keys, answers, results)
        return results

    @cached_property
    def _zero_routes(self) -> ZeroRoutes:
        tree, tested = self._tree, self._tree.tested_features
        slot_of = np.full(len(self._schema.features), len(tested), np.int32)
        slot_of[tested] = np.arange(len(tested))
        children = tree.first_child + (self._routes.tests[:, predicting.INTEGER_CUT] < 0)
        steps = np.where(tree.is_leaf, LEAF_SLOT, slot_of[tree.feature]), children
        return ZeroRoutes(slot_of, np.stack(steps, axis=1).astype(np.int32))

    @cached_property
    def _routes(self) -> Routes:
        return routes_of(self._tree, self._schema)

    @cached_property
    def _float_routes(self) -> FloatRoutes | None:
        tree = self._tree
        if not self._schema.takes_matrix or tree.n_nodes >= 2**30:
            return None
        links = (
            2 * np.where(tree.is_leaf, self._node_numbers, tree.first_child) + tree.missing_branch
        )
        tests = np.stack([tree.feature.clip(0), links], axis=1).astype(np.int32).ravel()
        thresholds = np.where(tree.kind == NodeKind.THRESHOLD, tree.threshold, np.inf)
        mean_depth = tree.n_rows[~tree.is_leaf].sum() / max(tree.n_rows[0], 1)
        return FloatRoutes(tests, thresholds, min(math.ceil(mean_depth), tree.max_depth))

    @cached_property
    def _node_numbers(self) -> NDArray[np.int64]:
        return np.arange(self._tree.n_nodes)

    @cached_property
    def _shares(self) -> NDArray[np.float64]:
        return self._tree.weight / self._tree.weight[self._tree.parent.clip(0)]

    def _blended(self, device: Device, table: Table) -> Array:
        if sparse.issparse(table.data) and not np.isnan(arrays_of(table)[0]).any():
            return self._tree.value.take(self._leaves(device, table), axis=0)
        (source, _keeps_alive), tree = device.source(_by_columns(table)), self._tree
        n_tasks, depth = -(-table.n_rows // ROWS_PER_TASK), tree.max_depth + 16
        shape = device.launch_shape(n_tasks, _CELLS_PER_ROW * table.n_rows, lane_bytes=24 * depth)
        blend = Blend(
            self._on(device, self._shares),
            self._on(device, tree.value),
            device.xp.empty((shape.n_workers, depth, 2), np.int64),
            device.xp.empty((shape.n_workers, depth)),
        )
        values = device.xp.zeros((table.n_rows, tree.value.shape[1]))
        device.launch(
            predicting.blend_values,
            shape,
            self._placed_routes(device, self._routes),
            source,
            blend,
            values,
        )
        device.wait()
        return values
