"""The launches that go through one shard's entries, whichever kind of rows it is a part of."""

from typing import NamedTuple

import numpy as np

from gputree.devices.device import BLOCK, Demand, Device, Launch, LaunchShape, lane_scratch_bytes
from gputree.tree import ranges
from gputree_kernels.cells import Source
from gputree_kernels.compiling import Array, Int64s
from gputree_kernels.formats import WideMoments
from gputree_kernels.records import Node, Records, Tile
from gputree_kernels.rows import Codes, Entries, Outcomes, Rows
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.gathering import gather_runs
from gputree_kernels.steps.partitioning import (
    TEAM_SUMS,
    Splits,
    count_branches,
    move_entries,
    route_entries,
)
from gputree_kernels.steps.weighing import measure_nodes, total_deviations, total_nodes
from gputree_kernels.workspace import Marks, Routing, Weighing

_CELLS_PER_ENTRY = 4  # the work of routing an entry, or the like


class Tiles(NamedTuple):
    tiles: Records[Tile]
    demand: Demand
    nodes: Records[Node]  # that they refer to


class RowKernels:
    def __init__(
        self, device: Device, rules: Rules, outcomes: Outcomes, entries: Entries, tiles: Tiles
    ) -> None:
        self._device, self._rules, self._outcomes, self.entries = device, rules, outcomes, entries
        self._tiles, self._demand, self._nodes = tiles
        sizes = BLOCK, lane_scratch_bytes(rules), 8 * TEAM_SUMS
        self._shape: LaunchShape = device.launch_shape(1, _CELLS_PER_ENTRY, *sizes, self._demand)

    def counting(self, codes: Array, first_cell: Int64s, counts: Array) -> Launch:
        rows = self._outcomes, self.entries, self._tiles, self._nodes
        return self._device.prepare_counting(
            self._rules, self._demand, rows, codes, first_cell, counts
        )

    def gathering(self, codes: Codes, first_bin: Int64s, marks: Marks) -> Launch:
        """`first_bin` is on the host."""
        device = self._device
        n_spare = device.gathering_spare(int(np.diff(first_bin).max()))
        spares = device.scratch("gathering", (self._shape.n_teams, n_spare), np.int32)
        arguments = self.entries, codes, self._tiles, device.upload(first_bin), marks, spares
        return device.prepare(gather_runs, self._shape, *arguments)

    def routing(
        self, source: Source, codes: Codes, found: Routing, branches: Array, moved_depths: int = 0
    ) -> Launch:
        rows = Rows(source, self._outcomes, self.entries)
        routed = rows, codes, self._tiles, self._splits(branches), found, moved_depths
        return self._device.prepare(route_entries, self._shape, self._rules.fmt, *routed)

    def counting_branches(self, branches: Array, sizes: Int64s) -> Launch:
        arguments = self._tiles, self._splits(branches), sizes
        return self._device.prepare(count_branches, self._shape, *arguments)

    def moving(
        self, branches: Array, children: Records[Node], cursors: Int64s, moved: Entries
    ) -> Launch:
        arguments = self.entries, self._tiles, self._splits(branches), children, cursors, moved
        return self._device.prepare(move_entries, self._shape, *arguments)

    def weighing(self, stage: str, found: Weighing) -> Launch:
        device, rows = self._device, (self._outcomes, self.entries, self._tiles)
        if stage == "extents":
            return device.prepare(measure_nodes, self._shape, *rows, found.extents)
        rules = self._rules if self._rules.is_regression else self._rules.for_any_criterion()
        kernel = total_nodes if stage == "sums" else total_deviations
        scratch = device.lane_scratch(self._shape, rules)
        return device.prepare(kernel, self._shape, rules, *rows, self._nodes, found, scratch)

    def _splits(self, branches: Array) -> Splits:
        team_sums = self._device.scratch("team sums", (self._shape.n_teams, TEAM_SUMS))
        return Splits(self._nodes, branches, team_sums)


def weighing_stages(rules: Rules) -> tuple[str, ...]:
    """The fields of a `Weighing` to fill in. Each needs the earlier ones, over all shards."""
    return Weighing._fields[not rules.is_scaled : 2 + isinstance(rules.fmt, WideMoments)]


def entries_at(device: Device, entries: Entries, places: Array) -> Entries:
    places = device.upload(places)
    return Entries._make(part.take(places) if len(part) else part for part in entries)


def repacked(device: Device, entries: Entries, starts: Array, sizes: Array, into: Entries) -> None:
    """Copy some ranges of entries, end to end, to the front of `into`."""
    rows, fractions = entries_at(device, entries, ranges(starts, sizes))
    into.rows[: len(rows)], into.fractions[: len(fractions)] = rows, fractions
