"""Finishes small nodes: each one's whole subtree in one launch."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.shard import Shard
from gputree.devices.device import WARP, Device, LaunchShape, lane_scratch_bytes
from gputree.grower.members import Indices, Members, Nodes
from gputree.table.placement import to_host
from gputree_kernels import fields as at
from gputree_kernels.rules.categories import Levels, NoLevels
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.presorting import Presorted
from gputree_kernels.steps.subtrees import (
    N_COUNTERS,
    NO_NODE,
    Data,
    Forest,
    SubtreeScratch,
    grow_subtree,
)

_CACHE_LINE = 16  # int64 between two threads' small arrays
_CELL_BYTES = 24  # its key, its bin and its place in two lists
_LEAST_SORTED = 16  # entries, which take less room than their histogram
_SPLIT_ROW_ROOM = 4  # a first guess at how many branches' lists a row may be in at once

# Some roots and then their descendants, and the categories that they list.
type Subtrees = tuple[Nodes, NDArray[np.int64]]


class _Capacity(NamedTuple):
    nodes: int
    listed: int
    list_length: int


class _Extent(NamedTuple):
    n_roots: int
    n_cells: int  # of the largest
    n_levels: int
    list_length: int


def most_branches(rules: Rules, most_levels: int) -> int:
    return max(most_levels + 1, 2) if rules.is_multiway else 2


def most_sorted(device: Device, rules: Rules) -> int:
    """The entries of the largest node whose sorted cells and subtree fit in the scratch memory."""
    entry_bytes = _CELL_BYTES * len(rules.features) + 2 * 8 * (at.TOTALS + rules.fmt.width)
    return max(device.tuning.scratch_bytes // entry_bytes, _LEAST_SORTED)


def level_bytes(rules: Rules, n_levels: int) -> int:
    return 8 * (rules.fmt.width + 5) * n_levels


def level_scratch(device: Device, rules: Rules, n_owners: int, n_levels: int) -> Any:
    """Room for `n_levels` levels and missing."""
    if n_levels == 0:
        return NoLevels()
    shape = n_owners, n_levels + 1 + _CACHE_LINE
    return Levels(
        stats=device.scratch("level stats", (*shape, rules.fmt.width)),
        codes=device.scratch("level codes", shape),
        keys=device.scratch("level keys", shape),
        order=device.scratch("level order", shape, np.int32),
        spare=device.scratch("level spare", (n_owners, device.sort_spare(shape[1])), np.int32),
    )


def grow_subtrees(
    shard: Shard, members: Members, which: Indices, rules: Rules, binning: Binning, roots: Nodes
) -> Subtrees:
    device, entries, sizes = shard.device, members.entries, roots[:, at.SIZE]
    most_levels = int(rules.features[:, at.N_LEVELS].max())
    rules = device.upload_all(rules)
    n_entries, longest = int(sizes.sum()), int(sizes.max())
    depths = np.minimum(rules.max_depth - roots[:, at.DEPTH], 31)
    n_leaves = sizes if rules.is_multiway else np.minimum(sizes, 1 << depths)
    room = _Capacity(
        nodes=2 * int(n_leaves.sum()),
        listed=2 * n_entries if most_levels else 0,
        list_length=longest * (_SPLIT_ROW_ROOM if len(entries.fractions) else 1),
    )
    data = Data(shard.source, shard.outcomes, entries, binning)
    first_entries = device.upload(members.starts[which])
    roots = roots.copy()
    roots[:, [at.START, at.CHILDREN_START, at.FIRST_LISTED]], roots[:, at.NEXT_NODE] = 0, NO_NODE
    while True:
        counters = np.zeros(N_COUNTERS, np.int64)
        counters[0] = len(roots)
        forest = Forest(
            device.scratch("forest", (room.nodes, roots.shape[1])),
            device.scratch("forest listed", (room.listed,)),
            device.upload(counters),
            first_entries,
        )
        forest.nodes[: len(roots)] = device.upload(roots)
        extent = _Extent(len(roots), longest, min(most_levels, longest), room.list_length)
        crew, memory = _workshop(device, rules, data, extent)
        device.launch(grow_subtree, crew, rules, data, forest, memory)
        n_nodes, n_listed, is_bench_full = to_host(forest.counters).tolist()
        if n_nodes <= room.nodes and n_listed <= room.listed and not is_bench_full:
            listed = to_host(forest.listed[:n_listed]) if n_listed else np.empty(0, np.int64)
            return to_host(forest.nodes[:n_nodes]), listed
        room = _Capacity(
            4 * n_nodes if n_nodes > room.nodes else room.nodes,
            4 * n_listed if n_listed > room.listed else room.listed,
            room.list_length * (4 if is_bench_full else 1),
        )


def _workshop(
    device: Device, rules: Rules, data: Data, extent: _Extent
) -> tuple[LaunchShape, SubtreeScratch]:
    n_roots, n_cells, n_levels, list_length = extent
    width, n_features = rules.fmt.width, len(rules.features)
    n_branches, is_exact = most_branches(rules, n_levels) + _CACHE_LINE, not len(data.binning.edges)
    shapes = {
        "rows": ((n_cells,), np.int32),
        "keys": ((n_features, n_cells), np.int64),
        "groups": ((0 if is_exact else n_features, n_cells), np.int64),
        "lists": ((2, n_features + 1, list_length), np.int32),
        "fractions": ((2, list_length), np.float64),
        "cell_fractions": ((n_cells,), np.float64),
        "samples": ((n_cells, 3), np.int64),
        "branches": ((n_cells,), np.int32),
        "classes": ((width + _CACHE_LINE,), np.int64),
        "totals": ((width + _CACHE_LINE,), np.int64),
        "candidates": ((n_features, at.CANDIDATE_WIDTH), np.int64),
        "tally": ((n_branches, width), np.int64),
    }
    bench_bytes = sum(
        math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in shapes.values()
    )
    lane_bytes = (
        lane_scratch_bytes(rules) + level_bytes(rules, n_levels) + 4 * device.sort_spare(n_cells)
    )
    # Noise is split a few rows at a time, so a subtree can have about as many levels as rows.
    depth = max(min(rules.max_depth, n_cells // 8), 8)
    work = depth * width * n_features * n_roots * n_cells
    crew = device.launch_shape(n_roots, work, WARP, lane_bytes, bench_bytes)
    presorted = Presorted(
        *(
            device.scratch(f"bench {name}", (crew.n_teams, *shape), dtype)
            for name, (shape, dtype) in shapes.items()
        )
    )
    return crew, SubtreeScratch(
        presorted._replace(groups=presorted.keys) if is_exact else presorted,
        device.lane_scratch(crew, rules),
        level_scratch(device, rules, crew.n_workers, n_levels),
        device.scratch("cursors", (crew.n_workers, n_branches)),
        device.scratch("spares", (crew.n_workers, device.sort_spare(n_cells)), np.int32),
    )
