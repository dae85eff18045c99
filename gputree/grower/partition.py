"""Which of one shard's rows are in each open node, and the steps that the host steers over them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gputree.dataset.binning import by_rows
from gputree.dataset.shard import Shard, StreamedShard
from gputree.dataset.targets import ShardTargets, Targets
from gputree.devices.cpu import on_host
from gputree.devices.device import Demand
from gputree.executors.sharded import Sharded
from gputree.grower import row_kernels
from gputree.grower.row_kernels import RowKernels, Tiles, entries_at
from gputree.table.columns import Array, Table
from gputree.table.placement import to_host
from gputree.tree import ranges, starts_of
from gputree_kernels.compiling import Floats, Int64s
from gputree_kernels.records import THRESHOLD, Node, Records, Run, Tile
from gputree_kernels.rows import Entries, Outcomes
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.tiling import Tiling, cut_tiles
from gputree_kernels.workspace import NEAR, NO_RUN, Marks, Routing, Weighing

type Routed = tuple[Array, Int64s]  # each entry's branch, and their numbers by slot and branch


class Work(NamedTuple):
    """A tile for each whole node that a step is for, and the `node` of each; on the host."""

    rules: Rules
    tiles: Records[Tile]
    nodes: Records[Node]


class Partition(NamedTuple):
    """Each node's entries are together. The other arrays are on the host."""

    entries: Entries
    nodes: Int64s  # ascending
    starts: Int64s
    sizes: Int64s

    def extents(self, nodes: Array) -> tuple[Int64s, Int64s]:
        places = self.nodes.searchsorted(nodes)
        return self.starts[places], self.sizes[places]

    def kernels(
        self, targets: ShardTargets, work: Work, tiling: Tiling | None = None
    ) -> RowKernels:
        long, (starts, sizes) = np.array(work.tiles), self.extents(work.tiles["owner"])
        long["node"], long["start"], long["stop"] = np.arange(len(long)), starts, starts + sizes
        device, counts = targets.device, np.array([0, sizes.sum()])
        tiling = tiling or device.tiling(int(counts[1]))
        tiles = np.empty(len(long) + 2 * tiling.n_shares, Tile.dtype)
        on_host(cut_tiles, len(long), long, tiling, tiles, counts)
        tiles, counts = device.upload(tiles[: counts[0]]), device.upload(counts)
        listed = Tiles(tiles, Demand(len(tiles), counts[:1], counts[1:]), device.upload(work.nodes))
        rules = device.upload_all(work.rules)
        return RowKernels(device, rules, targets.outcomes, self.entries, listed)


def add(sums: Array, other: Array) -> None:
    sums += other


def keep_larger(keys: Array, other: Array) -> None:
    np.maximum(keys, other, out=keys)


def merge_routing(routing: Routing, other: Routing) -> None:
    add(routing.tallies, other.tallies)
    keep_larger(routing.nearest, other.nearest)


def weigh(targets: Targets, partition: Sharded[Partition], work: Work, found: Weighing) -> None:
    for stage in row_kernels.weighing_stages(work.rules):
        merge = keep_larger if stage == "extents" else add
        targets.parts.reduce(_weigh, getattr(found, stage), merge, partition, work, stage, found)


def _weigh(
    targets: ShardTargets, into: Array, rows: Partition, work: Work, stage: str, found: Weighing
) -> None:
    found = targets.device.upload_all(found._replace(**{stage: into}))
    rows.kernels(targets, work).weighing(stage, found)()


class ShardRows(NamedTuple):
    """All that one shard has for a level."""

    shard: Shard
    targets: ShardTargets
    codes: Array
    partition: Partition


def count(own: ShardRows, counts: Array, work: Work, first_cell: Int64s) -> None:
    tiling = own.shard.device.counting_tiling(work.rules, first_cell)
    own.partition.kernels(own.targets, work, tiling).counting(own.codes, first_cell, counts)()


def gather(
    own: ShardRows, work: Work, first_bin: Int64s, runs: Records[Run]
) -> tuple[Int64s, Int64s, Outcomes, Floats]:
    """How many cells each run has here, and their keys, outcomes and fractions; on the host."""
    (rows, fractions), counts = _entries_in(own, work, first_bin, runs)
    keys = own.shard.keys_of_cells(rows, np.repeat(runs["feature"], counts))
    return counts, keys, own.targets.on_host(rows), to_host(fractions)


def _entries_in(
    own: ShardRows, work: Work, first_bin: Int64s, runs: Records[Run]
) -> tuple[Entries, Int64s]:
    """The entries whose cells are in the runs, run after run, and how many each run has."""
    (_, targets, codes, partition), slots = own, runs["slot"].astype(np.int64)
    device, n_slots, lengths = targets.device, len(work.tiles), runs["stop_bin"] - runs["first_bin"]
    room = np.minimum(runs["n_cells"], partition.extents(work.tiles["owner"][slots])[1])
    n_runs, starts = np.zeros((n_slots, len(first_bin) - 1), np.int32), starts_of(room)
    n_runs[slots, runs["feature"]] = 1
    run_of = device.scratch("run of", (n_slots, int(first_bin[-1])), np.int32)
    run_of.fill(NO_RUN)
    marked = ranges(slots * first_bin[-1] + runs["first_bin"], lengths)
    numbers = np.repeat(np.arange(len(runs), dtype=np.int32), lengths)
    run_of.reshape(-1)[device.upload(marked)] = device.upload(numbers)
    members = device.scratch("members", (int(room.sum()),), np.int32)
    marks = device.upload_all(Marks(n_runs, run_of, starts.copy(), members))
    kernels = partition.kernels(targets, work._replace(tiles=work.tiles[np.unique(slots)]))
    kernels.gathering(by_rows(codes), first_bin, marks)()
    counts = to_host(marks.cursors) - starts
    found = members.take(device.upload(ranges(starts, counts)))
    return entries_at(device, partition.entries, found), counts


def route(
    own: ShardRows, found: Routing, work: Work, first_bin: Int64s, branch_of_bin: Array
) -> Routed:
    shard, device, kernels = own.shard, own.shard.device, own.partition.kernels(own.targets, work)
    if isinstance(shard, StreamedShard):
        source, _keeps_alive = device.source(_near_cells(own, work, first_bin, branch_of_bin))
    else:
        source = shard.source
    branches = device.xp.empty(len(kernels.entries.rows), branch_of_bin.dtype)
    found = found._replace(branch_of_bin=device.upload(branch_of_bin))
    kernels.routing(source, by_rows(own.codes), found, branches)()
    sizes = device.xp.zeros((len(found.cursors), found.cursors.shape[1] + 1), np.int64)
    kernels.counting_branches(branches, sizes)()
    return branches, to_host(sizes)


def _near_cells(own: ShardRows, work: Work, first_bin: Int64s, branch_of_bin: Array) -> Table:
    """The few cells whose codes do not settle their branch, as a sparse table of keys."""
    slots = np.flatnonzero(work.nodes["kind"] == THRESHOLD)
    n_bins = np.diff(first_bin)[work.nodes["feature"][slots]]
    is_near = (branch_of_bin[slots] == NEAR) & (np.arange(branch_of_bin.shape[1]) < n_bins[:, None])
    slots, is_near = slots[is_near.any(axis=1)], is_near[is_near.any(axis=1)]
    nodes, runs, shard = work.nodes[slots], np.empty(len(slots), Run.dtype), own.shard
    runs["slot"], runs["feature"], runs["n_cells"] = slots, nodes["feature"], nodes["n_rows"]
    runs["first_bin"] = first_bin[nodes["feature"]] + is_near.argmax(axis=1)
    runs["stop_bin"] = runs["first_bin"] + is_near.sum(axis=1)
    found, counts = _entries_in(own, work, first_bin, runs)
    shape = n_rows, n_features = shard.table.n_rows, shard.table.n_features
    cells = np.unique(np.repeat(nodes["feature"], counts) * n_rows + to_host(found.rows))
    columns, rows = (part.astype(np.int32) for part in np.divmod(cells, n_rows))
    starts = columns.searchsorted(np.arange(n_features + 1))
    return Table(
        sparse.csc_array((shard.keys_of_cells(rows, columns), rows, starts), shape), *shape
    )


def move(
    targets: ShardTargets,
    rows: Partition,
    routed: Routed,
    work: Work,
    children: Array,
    numbers: Array,
) -> Partition:
    """`numbers` are those of the nodes that still wait, and then those of the children."""
    (branches, by_branch), device = routed, targets.device
    nodes, children, waiting = np.array(work.nodes), np.array(children), numbers[: -len(children)]
    nodes["first_child"] -= numbers[len(waiting)]
    n_children, kept = nodes["n_children"], rows.extents(waiting)
    slots = np.repeat(np.arange(len(nodes)), n_children)
    own_sizes = by_branch[slots, ranges(0, n_children)] + by_branch[slots, n_children[slots]]
    children["n_rows"][ranges(nodes["first_child"], n_children)] = own_sizes
    sizes = np.append(kept[1], children["n_rows"])
    children["start"], n_entries = starts_of(sizes)[len(waiting) :], int(sizes.sum())
    moved = Entries(*(device.xp.empty(n_entries * bool(len(p)), p.dtype) for p in rows.entries))
    row_kernels.repacked(device, rows.entries, *kept, moved)
    kernels = rows.kernels(targets, work._replace(nodes=nodes))
    kernels.moving(
        branches, device.upload(children), device.xp.zeros(by_branch.shape, int), moved
    )()
    return Partition(moved, numbers, starts_of(sizes), sizes)
