"""Finishes small nodes: each one's whole subtree in one launch."""

import math
from typing import Any

import numpy as np

from gputree.devices.device import WARP, Device, LaunchShape, lane_scratch_bytes
from gputree.grower.node_table import export
from gputree.settings import Settings
from gputree.table.placement import to_host
from gputree.tree import starts_of
from gputree_kernels import counters as at
from gputree_kernels.records import Candidate, Node, Records, SmallNode
from gputree_kernels.rows import Rows
from gputree_kernels.rules.categories import Levels, NoLevels
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.sequences import ready_width
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.exporting import Grown
from gputree_kernels.steps.presorting import Presorted
from gputree_kernels.steps.subtrees import Roots, SubtreeScratch, grow_subtree
from gputree_kernels.workspace import NodeTable

_CACHE_LINE = 16  # int64 between two threads' small arrays
_CELL_BYTES = 24  # its key, its bin and its place in two lists
_LEAST_SORTED = 16  # entries, which take less room than their histogram
_SPLIT_ROW_ROOM = 4  # a first guess at how many branches' lists a row may be in at once
_UNCODED_CELLS = 2**18  # one team sorts an uncoded table, so a wide one is better off with bins


def most_branches(rules: Rules, most_levels: int) -> int:
    return max(most_levels + 1, 2) if rules.is_multiway else 2


def most_sorted(device: Device, rules: Rules) -> int:
    """The entries of the largest node whose sorted cells and subtree fit in the scratch memory."""
    node_bytes = Node.dtype.itemsize + 8 * rules.fmt.width
    entry_bytes = _CELL_BYTES * len(rules.features) + 2 * node_bytes
    return max(device.tuning.scratch_bytes // entry_bytes, _LEAST_SORTED)


def most_uncoded(device: Device, rules: Rules, n_roots: int) -> int:
    """The entries of the largest root that does not repay coding the table."""
    tuning = device.tuning
    most = min(tuning.uncoded_rows, max(_UNCODED_CELLS // len(rules.features), tuning.small_rows))
    return min(most, most_sorted(device, rules), most if n_roots == 1 else tuning.small_rows)


def in_groups(small: Records[SmallNode], n_entries: float) -> list[Records[SmallNode]]:
    """Nodes in groups of about so many entries; the largest first, so that teams end together."""
    if len(small) == 1:
        return [small]
    small = small[np.argsort(-small["n_rows"])]
    group_of = starts_of(small["n_rows"]) // max(math.ceil(n_entries), 1)
    return [*np.split(np.asarray(small), np.flatnonzero(np.diff(group_of)) + 1)]


def level_bytes(rules: Rules, n_levels: int) -> int:
    return 8 * (rules.fmt.width + 6) * n_levels


def level_scratch(
    device: Device, rules: Rules, n_owners: int, n_levels: int, n_lanes: int = 1
) -> Any:
    """Room for `n_levels` levels and missing, for owners of so many lanes."""
    if n_levels == 0:
        return NoLevels()
    shape = n_owners, n_levels + 1 + _CACHE_LINE
    merged = n_owners, 2, shape[1] * (n_lanes > 1)
    return Levels(
        stats=device.scratch("level stats", (*shape, rules.fmt.width)),
        codes=device.scratch("level codes", shape),
        keys=device.scratch("level keys", shape),
        order=device.scratch("level order", shape, np.int32),
        spare=device.scratch("level spare", (n_owners, device.sort_spare(shape[1])), np.int32),
        merged_keys=device.scratch("merged level keys", merged),
        merged_orders=device.scratch("merged level orders", merged, np.int32),
    )


def grow_subtrees(
    device: Device,
    rules: Rules,
    rows: Rows,
    binning: Binning,
    top: NodeTable,
    small: Records[SmallNode],
    most_levels: int,
    settings: Settings,
) -> Grown:
    """The room that they need is a guess, and is raised until it is enough."""
    sizes = small["n_rows"].astype(np.int64)
    depths = np.minimum(rules.max_depth - small["depth"].astype(np.int64), 31)
    n_nodes = 2 * int((sizes if rules.is_multiway else np.minimum(sizes, 1 << depths)).sum())
    n_listed, longest = 2 * int(sizes.sum()) if most_levels else 0, int(sizes[0])
    list_length = longest * (_SPLIT_ROW_ROOM if len(rows.entries.fractions) else 1)
    roots = Roots(top.nodes, top.totals, device.upload(np.array(small["node"])))
    while True:
        counters = np.zeros(at.ARE_LISTS_FULL + 1, np.int64)
        counters[at.N_NODES] = len(small)
        table = NodeTable(
            device.scratch("subtree nodes", (n_nodes,), Node.dtype),
            device.scratch("subtree totals", (n_nodes, rules.fmt.width)),
            device.scratch("subtree listed", (n_listed,)),
            device.upload(counters),
        )
        extent = len(small), longest, min(most_levels, longest), list_length
        shape, memory = _scratch(device, rules, not len(binning.edges), *extent)
        device.launch(grow_subtree, shape, rules, rows, binning, roots, table, memory)
        seen = to_host(table.counters).tolist()
        used, listed, are_full = seen[at.N_NODES], seen[at.N_LISTED], seen[at.ARE_LISTS_FULL]
        if used <= n_nodes and listed <= n_listed and not are_full:
            return export(device, rules, table, seen, len(small), settings)
        n_nodes = 4 * used if used > n_nodes else n_nodes
        n_listed = 4 * listed if listed > n_listed else n_listed
        list_length *= 4 if are_full else 1


def _scratch(
    device: Device,
    rules: Rules,
    is_exact: bool,
    n_roots: int,
    n_cells: int,
    n_levels: int,
    list_length: int,
) -> tuple[LaunchShape, SubtreeScratch]:
    width, n_features = rules.fmt.width, len(rules.features)
    n_branches = most_branches(rules, n_levels) + _CACHE_LINE
    shapes = {
        "rows": ((n_cells,), np.int32),
        "keys": ((n_features, n_cells), np.int64),
        "groups": ((0 if is_exact else n_features, n_cells), np.int64),
        "lists": ((2, n_features + 1, list_length), np.int32),
        "fractions": ((2, list_length), np.float64),
        "cell_fractions": ((n_cells,), np.float64),
        "samples": ((n_cells, ready_width(rules.fmt)), np.int64),
        "branches": ((n_cells,), np.int32),
        "classes": ((width + _CACHE_LINE,), np.int64),
        "totals": ((width + _CACHE_LINE,), np.int64),
        "tally": ((n_branches * width,), np.int64),
    }
    team_bytes = n_features * Candidate.dtype.itemsize
    team_bytes += sum(math.prod(own) * np.dtype(dtype).itemsize for own, dtype in shapes.values())
    n_spare = device.sort_spare(n_cells)
    lane_bytes = lane_scratch_bytes(rules) + level_bytes(rules, n_levels) + 4 * n_spare
    # Noise is split a few rows at a time, so a subtree can have about as many levels as rows.
    depth = max(min(rules.max_depth, n_cells // 8), 8)
    work = depth * width * n_features * n_roots * n_cells
    shape = device.launch_shape(n_roots, work, WARP, lane_bytes, team_bytes)
    presorted = Presorted(
        *(
            device.scratch(f"presorted {name}", (shape.n_teams, *own), dtype)
            for name, (own, dtype) in shapes.items()
        )
    )
    return shape, SubtreeScratch(
        presorted._replace(groups=presorted.keys) if is_exact else presorted,
        device.scratch("candidates", (shape.n_teams * n_features,), Candidate.dtype),
        device.lane_scratch(shape, rules),
        level_scratch(device, rules, shape.n_workers, n_levels),
        device.scratch("cursors", (shape.n_workers, n_branches)),
        device.scratch("spares", (shape.n_workers, n_spare), np.int32),
    )
