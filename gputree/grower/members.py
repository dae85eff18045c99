"""Which of a shard's rows are in each node, and the steps that add those rows up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.shard import Shard
from gputree.devices.device import Histograms, Kernel, Segments, lane_scratch_bytes
from gputree.table.columns import Array
from gputree.tree import starts_of
from gputree_kernels import fields as at
from gputree_kernels.formats import StatsFormat
from gputree_kernels.rows import Entries, Rows
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.statistics import WEIGHT
from gputree_kernels.steps.weighing import measure_nodes, total_deviations, total_nodes

type Nodes = NDArray[np.int64]
type Indices = NDArray[np.int64]

SCALE = slice(at.WEIGHT_SCALE, at.ORIGIN + 1)
SUMS = slice(at.TOTALS + WEIGHT, None)


class Members(NamedTuple):
    """One shard's entries in a generation of nodes. Each node's are together."""

    entries: Entries
    starts: Indices  # on the host, as are the sizes
    sizes: Indices

    def segments(self, which: Indices, slots: Indices | None = None) -> Segments:
        """Those of some nodes, by default each for its own place in a batch."""
        slots = np.arange(len(which)) if slots is None else slots
        return Segments(slots, self.starts[which], self.sizes[which])

    def n_entries(self) -> int:
        return len(self.entries.rows)

    def of_last_nodes(self, which: Indices) -> "Members":
        """A copy for some nodes. It takes in all entries that follow theirs."""
        first = int(self.starts[which].min())
        entries = Entries(*(part[first:].copy() if len(part) else part for part in self.entries))
        return Members(entries, self.starts[which] - first, self.sizes[which])

    def followed_by(self, *others: "Members") -> "Members":
        if not others:
            return self
        entries, starts, sizes = zip(self, *others, strict=True)
        offsets = starts_of(np.array([len(own.rows) for own in entries]))
        return Members(
            Entries(*map(np.concatenate, zip(*entries, strict=True))),
            np.concatenate([own + offset for own, offset in zip(starts, offsets, strict=True)]),
            np.concatenate(sizes),
        )


def at_root(shard: Shard, rows: Array, splits_rows: bool) -> Members:
    entries = Entries(rows, shard.device.xp.ones(len(rows) if splits_rows else 0))
    return Members(entries, np.zeros(1, np.int64), np.array([len(rows)]))


def measure(shard: Shard, nodes: Array, members: Members) -> None:
    """Widen the nodes' extents."""
    crew, tiles = shard.device.tiled(members.segments(np.arange(len(nodes))))
    shard.device.launch(measure_nodes, crew, shard.outcomes, members.entries, tiles, nodes)


def merge_extents(nodes: Nodes, other: Nodes) -> None:
    nodes[:, at.LOWEST] = np.minimum(nodes[:, at.LOWEST], other[:, at.LOWEST])
    for field in (at.HIGHEST, at.HEAVIEST):
        nodes[:, field] = np.maximum(nodes[:, field], other[:, field])


def total(shard: Shard, nodes: Array, members: Members, rules: Rules) -> None:
    """Add to the nodes' totals, and note the scales of those that have rows here."""
    _add_rows(total_nodes, shard, members, rules, nodes)


def deviations(shard: Shard, sums: Array, members: Members, rules: Rules, nodes: Nodes) -> None:
    """Add to the limbs of each wide regression node's impurity."""
    _add_rows(total_deviations, shard, members, rules, shard.device.upload(nodes), sums)


def _add_rows(
    kernel: Kernel, shard: Shard, members: Members, rules: Rules, nodes: Array, *sums: Array
) -> None:
    device = shard.device
    crew, tiles = device.tiled(members.segments(np.arange(len(nodes))), lane_scratch_bytes(rules))
    rules, lane_scratch = device.upload_all(rules), device.lane_scratch(crew, rules)
    device.launch(
        kernel, crew, rules, shard.outcomes, members.entries, tiles, nodes, lane_scratch, *sums
    )


def merge_totals(nodes: Nodes, other: Nodes) -> None:
    nodes[:, SUMS] += other[:, SUMS]
    for field in (at.LOSS, at.REMAINDER):
        nodes[:, field] += other[:, field]
    nodes[:, SCALE] = np.maximum(nodes[:, SCALE], other[:, SCALE])


class Counted(NamedTuple):
    """Some nodes of a generation, and the slot in the batch that each is counted into."""

    which: Indices
    slots: Indices


def count(
    shard: Shard,
    sums: Array,
    members: Members,
    codes: Array,
    fmt: StatsFormat,
    counted: Counted,
    nodes: Array,
    first_cell: Indices,
) -> None:
    """Add to the nodes' histograms."""
    rows = Rows(shard.source_if_placed, shard.outcomes, members.entries)
    histograms = Histograms(sums, shard.device.upload(nodes), first_cell)
    shard.device.count(fmt, rows, codes, members.segments(*counted), histograms)


def merge_counts(sums: NDArray[np.integer], other: NDArray[np.integer]) -> None:
    sums += other
