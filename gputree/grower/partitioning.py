"""Divides a shard's entries among the children of a batch of nodes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gputree.dataset.shard import Shard
from gputree.devices.device import lane_scratch_bytes
from gputree.grower.gathering import Spans, entries_in
from gputree.grower.members import Indices, Members, Nodes
from gputree.table.columns import Array, Table
from gputree.table.placement import to_host
from gputree.tree import ranges, starts_of
from gputree_kernels import fields as at
from gputree_kernels.rows import Entries, Rows
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.statistics import ROWS
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.partitioning import TEAM_SUMS, Splits, move_entries, route_entries

_TEAM_BYTES = 8 * TEAM_SUMS


class Tallied(NamedTuple):
    """What routing adds to."""

    nodes: Array
    tallies: Array


class Routed(NamedTuple):
    branches: Array  # of each entry
    sizes: NDArray[np.int64] | None  # [node, branch], unless the shard has all the rows


def route(
    shard: Shard,
    tallied: Tallied,
    members: Members,
    codes: Array,
    which: Indices,
    rules: Rules,
    binning: Binning,
    listed: Array,
) -> Routed:
    """Find each entry's branch, each branch's statistics, and the values beside each cut."""
    device, (nodes, tallies), binning = shard.device, tallied, shard.device.upload_all(binning)
    shape, sizes = members.entries.rows.shape, tallies[:, ROWS :: rules.fmt.width]
    dtype = np.int8 if sizes.shape[1] < 2**7 else np.int32
    if shard.is_whole:
        branches, before = device.scratch("branches", shape, dtype), None
    else:
        branches, before = device.xp.empty(shape, dtype), sizes.copy()
    if shard.is_streamed:
        near = _near_cells(shard, members, codes, which, binning.first_bin, to_host(nodes))
        source, _keeps_alive = device.source(near)
    else:
        source = shard.source
    crew, tiles = device.tiled(members.segments(which), lane_scratch_bytes(rules), _TEAM_BYTES)
    team_sums = device.scratch("team sums", (crew.n_teams, TEAM_SUMS))
    splits = Splits(nodes, device.upload(listed), tallies, branches, team_sums)
    rows, lane_scratch = (
        Rows(source, shard.outcomes, members.entries),
        device.lane_scratch(crew, rules),
    )
    device.launch(route_entries, crew, rules.fmt, rows, codes, tiles, binning, splits, lane_scratch)
    return Routed(branches, None if before is None else to_host(sizes - before))


def merge_tallies(tallied: Tallied, other: Tallied) -> None:
    nodes, tallies = tallied
    tallies += other.tallies
    nodes[:, at.BELOW] = np.maximum(nodes[:, at.BELOW], other.nodes[:, at.BELOW])
    nodes[:, at.ABOVE] = np.minimum(nodes[:, at.ABOVE], other.nodes[:, at.ABOVE])


def move(
    shard: Shard,
    members: Members,
    routed: Routed,
    which: Indices,
    nodes: Nodes,
    children: Nodes,
    order: Indices,
) -> Members:
    """The children's entries, with the children in the given order."""
    device, children = shard.device, children.copy()
    sizes = children[:, at.SIZE].copy()
    if routed.sizes is not None:
        n_children = nodes[:, at.N_CHILDREN]
        parent = np.repeat(np.arange(len(nodes)), n_children)
        sizes = (
            routed.sizes[parent, ranges(0, n_children)] + routed.sizes[parent, n_children[parent]]
        )
    children[order, at.START] = starts_of(sizes[order])
    entries, size = members.entries, int(sizes.sum())
    fractions = device.xp.empty(size) if len(entries.fractions) else entries.fractions
    moved, slots = (
        Entries(device.xp.empty(size, np.int32), fractions),
        np.flatnonzero(nodes[:, at.KIND] != at.LEAF),
    )
    crew, tiles = device.tiled(members.segments(which[slots], slots), team_bytes=_TEAM_BYTES)
    team_sums = device.scratch("team sums", (crew.n_teams, TEAM_SUMS))
    # Moving reads neither the lists of categories nor the tallies.
    splits = Splits(device.upload(nodes), team_sums[0], team_sums, routed.branches, team_sums)
    device.launch(move_entries, crew, entries, tiles, splits, device.upload(children), moved)
    return Members(moved, children[:, at.START].copy(), sizes)


def _near_cells(
    shard: Shard, members: Members, codes: Array, which: Indices, first_bin: Array, nodes: Nodes
) -> Table:
    """The few cells whose codes do not settle their branch, as a sparse table of keys."""
    n_bins = nodes[:, at.STOP_NEAR] - nodes[:, at.FIRST_NEAR]
    cuts = np.flatnonzero(n_bins > 0)
    features, first_bins, sizes = (nodes[cuts, f] for f in (at.FEATURE, at.FIRST_NEAR, at.SIZE))
    spans = Spans(cuts, features, first_bins, n_bins[cuts], sizes)
    found, counts = entries_in(shard, members, codes, which, first_bin, spans)
    shape = n_rows, n_features = shard.table.n_rows, shard.table.n_features
    cells = np.unique(
        np.repeat(features, counts) * n_rows + to_host(members.entries.rows.take(found))
    )
    columns, rows = (part.astype(np.int32) for part in np.divmod(cells, n_rows))
    first_cells = np.searchsorted(columns, np.arange(n_features + 1))
    return Table(
        sparse.csc_array((shard.keys_of_cells(rows, columns), rows, first_cells), shape), *shape
    )
