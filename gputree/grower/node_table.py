"""The table of nodes on a device, and the pieces of a tree that come back from such tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.devices.device import Device
from gputree.settings import Settings
from gputree.table.columns import Array
from gputree_kernels import counters as at
from gputree_kernels.arithmetic import SMALLEST
from gputree_kernels.formats import WideMoments
from gputree_kernels.records import Node, Records, SmallNode, Split
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.statistics import FIRST_CLASS
from gputree_kernels.steps.exporting import Grown, export_nodes
from gputree_kernels.workspace import NodeTable, Weighing


def new_table(device: Device, rules: Rules, roots: Records[Node], totals: Array) -> NodeTable:
    counters = np.zeros(at.FIRST_GAP + len(rules.features), np.int64)
    counters[at.N_NODES], counters[at.ENTRIES_USED] = len(roots), roots["n_rows"].sum()
    return device.upload_all(NodeTable(roots, totals, np.empty(0, np.int64), counters))


def new_weighing(device: Device, rules: Rules, n_nodes: int) -> Weighing:
    xp, n_limbs = device.xp, rules.fmt.n_limbs if isinstance(rules.fmt, WideMoments) else 0
    sums, limbs = (xp.zeros((n_nodes, n), np.int64) for n in (rules.fmt.width + 2, n_limbs))
    return Weighing(xp.full((n_nodes, 3), SMALLEST), sums, limbs)


def enlarged(array: Any, length: int) -> Any:
    if length <= len(array):
        return array
    larger = np.empty_like(array, shape=(length, *array.shape[1:]))
    larger[: len(array)] = array
    return larger


def as_small(roots: Records[Node]) -> Records[SmallNode]:
    fields = np.arange(len(roots)), roots["n_rows"], roots["depth"]
    return np.column_stack(fields).astype(np.int32).view(SmallNode.dtype)[:, 0]


def export(
    device: Device,
    rules: Rules,
    table: NodeTable,
    seen: list[int],
    n_roots: int,
    settings: Settings,
) -> Grown:
    """A table's nodes, still on the device. `seen` is its counters."""
    xp, n_nodes, n_splits = device.xp, seen[at.N_NODES] - n_roots, seen[at.N_SPLITS]
    n_classes = (rules.fmt.width - 1) // rules.fmt.n_limbs + 1 - FIRST_CLASS
    grown = Grown(
        splits=xp.empty(n_splits, Split.dtype),
        merits=xp.empty((n_splits, 2 * bool(settings.max_leaf_nodes or settings.is_stump))),
        listed=table.listed[: seen[at.N_LISTED]].copy(),
        weight=xp.empty(n_nodes),
        impurity=xp.empty(n_nodes),
        value=xp.empty((n_nodes, 1 if rules.is_regression else n_classes)),
        limits=xp.empty((n_nodes, 2 * bool(settings.monotonic))),
        n_rows=xp.empty(n_nodes, np.int32),
    )
    device.for_rows(export_nodes, seen[at.N_NODES], n_classes + 16, rules, table, n_roots, grown)
    return grown


class Pieces:
    """Subtrees, by the numbers of their roots. The last ones are fetched with the tree's top."""

    def __init__(self, device: Device) -> None:
        self._device, self._roots, self._pieces = device, list[Array](), list[Grown]()

    def add(self, roots: NDArray[np.int32], piece: Grown) -> None:
        self._pieces[-1:] = self._device.fetch(self._pieces[-1:])
        self._roots.append(roots)
        self._pieces.append(piece)

    def grafted_on(self, top: Grown, n_known_roots: int) -> Grown:
        top, *last = self._device.fetch([top, *self._pieces[-1:]])
        pieces, self._pieces = self._pieces[:-1] + last, []
        n_nodes, n_listed = n_known_roots + len(top.weight), len(top.listed)
        for place, roots in enumerate(self._roots):
            piece, splits = pieces[place], np.array(pieces[place].splits)
            numbers = np.append(roots, n_nodes + np.arange(len(piece.weight)))
            splits["node"] = numbers[splits["node"]]
            splits["first_child"] += n_nodes - len(roots)
            splits["first_listed"] += n_listed
            pieces[place] = piece._replace(splits=splits)
            n_nodes, n_listed = n_nodes + len(piece.weight), n_listed + len(piece.listed)
        fields = zip(top, *pieces, strict=True)
        return (
            Grown(*(np.concatenate(own, dtype=own[0].dtype) for own in fields)) if pieces else top
        )
