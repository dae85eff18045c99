"""Searches a batch by its histograms: count, scan, refine, choose."""

from collections.abc import Callable

import numpy as np

from gputree.dataset import BinnedTable
from gputree.dataset.binning import FINE_EDGES, BinSpec
from gputree.devices.device import BLOCK, WARP, Kernel, Launch, LaunchShape, lane_scratch_bytes
from gputree.grower.level import Level
from gputree.grower.monitor import Monitor
from gputree.grower.node_rows import NodeRows
from gputree.grower.rules import bin_spec_for
from gputree.grower.subtrees import level_bytes, level_scratch, most_uncoded
from gputree.grower.workspace import packed_once
from gputree.table.placement import to_host
from gputree_kernels import counters as at
from gputree_kernels.steps import choosing, marking, refining, scanning

_LONG_RUNS_ROWS = 2**14  # from this size, a node's runs can keep a whole block busy


class BinnedLevel(Level):
    def __init__(
        self, rows: NodeRows, monitor: Monitor, binned: Callable[[BinSpec], BinnedTable]
    ) -> None:
        super().__init__(rows, monitor)
        self._binned = binned
        self._spec = bin_spec_for(rows.dataset, rows.settings, self.workspace.rules)

    def has_large_root(self) -> bool:
        space, roots = self.workspace, self.rows.roots
        return roots["n_rows"].max() > most_uncoded(space.device, space.rules, len(roots))

    def allocate(self) -> None:
        binned = self._binned(self._spec)
        self.workspace.allocate(binned, self.rows.plan(binned), self.rows.roots)
        _ = binned.codes  # now, so that the time counts for this phase
        self._lap("code")

    def make_room(self, seen: list[int]) -> None:
        if seen[at.NEEDS_FINER_BINS]:
            self.workspace.free()
            self._spec = self._spec._replace(n_edges=FINE_EDGES)
            self.allocate()
            self.workspace.table.counters[at.NEEDS_FINER_BINS] = 0
        super().make_room(seen)

    def close(self, seen: list[int]) -> list[int]:
        self.workspace.free()
        return np.flatnonzero(seen[at.FIRST_GAP :]).tolist()

    def deciding_bins(self) -> BinnedTable | None:
        return None if self._spec.max_bins is None else self._binned(self._spec)

    def search(self, largest: int) -> None:
        search = self._search_in_groups if len(self.workspace.groups) > 1 else self._search
        # C4.5's runs are single bins, and so many that a warp each keeps a GPU busy.
        has_long_runs = largest >= _LONG_RUNS_ROWS and not self.workspace.rules.is_c45
        search(BLOCK if has_long_runs else WARP)

    def _search(self, lanes: int) -> None:
        self.rows.count()
        self._lap("histogram")
        self._for_nodes(scanning.scan_bins)
        self._lap("scan")
        self._for_nodes(marking.mark_bins)
        if self.workspace.binned.spec.max_bins is None and self.rows.gather():
            self._refine(lanes)
        self._for_nodes(choosing.choose_splits)
        self._lap("refine")

    def _search_in_groups(self, lanes: int) -> None:
        """Search one node, a few features at a time, and then the winner again, to complete it."""
        space = self.workspace
        unsearched = space.table.counters[: at.SPLIT_ENTRIES].copy()
        for features in [*space.groups, None] if space.look()[at.N_SLOTS] else []:
            if features is None:
                node = space.table.nodes[int(to_host(space.search.slots)["node"][0]) :][:1]
                winner = int(to_host(node)["feature"][0]) % len(space.rules.features)
                features = range(winner, winner + 1)  # any will do, if the node stays a leaf
            space.table.counters[: at.SPLIT_ENTRIES] = unsearched
            space.search_only(features)
            self._search(lanes)
            while (seen := space.look())[at.IS_UNFINISHED]:
                space.make_room(seen)
                self.advance()
                self._search(lanes)

    @packed_once
    def _for_nodes(self, kernel: Kernel) -> Launch:
        """Its tasks are the batch's nodes for choosing, and otherwise each one's features."""
        space, rules = self.workspace, self.workspace.rules
        n_cells = int(space.first_cell[-1])
        counter = at.SLOTS_TO_SCAN if kernel is scanning.scan_bins else at.N_SLOTS
        n_tasks = 1 if kernel is choosing.choose_splits else len(rules.features)
        sizes = WARP, lane_scratch_bytes(rules), level_bytes(rules, space.n_levels)
        demand, work = space.demand(space.search.slots, counter, counter), 2 * n_cells * n_tasks
        shape = space.device.launch_shape(n_tasks, work // len(rules.features), *sizes, demand)
        levels = level_scratch(space.device, rules, shape.n_teams, space.n_levels, shape.n_lanes)
        listed, routing, _ = space.results
        own = {
            scanning.scan_bins: (levels,),
            marking.mark_bins: (space.marks, int(space.binned.spec.max_bins is None)),
            choosing.choose_splits: (space.marks, listed, routing, levels),
        }
        return self._prepare(kernel, shape, *own[kernel])

    @packed_once
    def _refine(self, lanes: int) -> Launch:
        space = self.workspace
        own = space.marks, self.rows.gathered, space.run_scratch
        shape = space.refining[lanes]._replace(shared=space.run_scratch.sums[0])
        return self._prepare(refining.refine_runs, shape, *own)

    def _prepare(self, kernel: Kernel, shape: LaunchShape, *own: object) -> Launch:
        space = self.workspace
        shared = space.rules, space.bins.on_device, space.table, space.search
        scratch = space.device.lane_scratch(shape, space.rules)
        return space.device.prepare(kernel, shape, *shared, scratch, *own)
