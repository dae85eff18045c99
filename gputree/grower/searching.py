"""Finds a batch's splits: the shards add up their rows, and one device searches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.binning import Bins
from gputree.dataset.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.devices.cpu import on_host
from gputree.devices.device import WARP, LaunchShape, lane_scratch_bytes
from gputree.executors.sharded import Sharded
from gputree.grower import members as steps
from gputree.grower.gathering import Spans, as_rows, cells_in
from gputree.grower.histograms import bin_shape
from gputree.grower.members import Counted, Indices, Members, Nodes
from gputree.grower.subtrees import level_bytes, level_scratch
from gputree.table.columns import Array
from gputree.table.placement import to_host
from gputree_kernels import fields as at
from gputree_kernels.cpu.steering import draw_for_nodes
from gputree_kernels.rows import Rows
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps import scanning
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.refining import Round, gather_runs
from gputree_kernels.steps.scanning import Search
from gputree_kernels.steps.subtracting import CELLS_PER_TASK, subtract_histograms


class Counting(NamedTuple):
    """How to get a batch's histograms: count some nodes, then subtract within `families`."""

    counted: Counted
    families: NDArray[np.int64]
    parents: Array  # histograms


class Subject(NamedTuple):
    """The nodes to split, and which they are in the generation that `members` describes."""

    nodes: Nodes
    which: Indices
    members: Sharded[Members]


class Marked(NamedTuple):
    """The bins that could hide a better cut. Each one's cells are a run."""

    n_runs: int = 0
    n_cells: int = 0
    longest: int = 0


class Searcher:
    """One batch's search. `count` starts on some features' bins, and the other steps follow it.

    Each feature's best cut is kept, so `choose` picks from all the features that were scanned.
    """

    def __init__(
        self,
        dataset: Dataset,
        codes: Sharded[Array],
        rules: tuple[Rules, Rules],
        subject: Subject,
        nodes: Array,
    ) -> None:
        """`rules` are the host's and the device's, and `nodes` are the subject's on the device."""
        self._dataset, self._device, self._codes = dataset, dataset.device, codes
        (on_host_rules, self._rules), self._subject, self._nodes = rules, subject, nodes
        self._most_levels = int(dataset.n_levels.max())
        shape = len(nodes), len(dataset.n_levels), at.CANDIDATE_WIDTH
        size = int(np.prod(shape))
        if on_host_rules.max_features < shape[1]:
            state = np.zeros(size + scanning.N_COUNTERS, np.int64)
            drawn = state[:size].reshape(shape)
            on_host(draw_for_nodes, len(nodes), on_host_rules, subject.nodes, drawn)
            state = self._device.upload(state)
        else:
            state = self._device.xp.zeros(size + scanning.N_COUNTERS, np.int64)
        self._candidates, self._counters = state[:size].reshape(shape), state[size:]
        self._are_counters_used = False

    @property
    def histograms(self) -> Array:
        return self._search.histograms

    def count(self, bins: Bins, counting: Counting) -> None:
        device, rules, (counted, families, parents) = self._device, self._rules, counting
        self._binning, self._first_bin = bins.on_device, bins.on_host.first_bin
        (n_nodes, n_features, _), n_bins = self._candidates.shape, len(bins.on_host.edges)
        width, dtype = bin_shape(rules)
        n_cells, team_bytes = n_bins * width, level_bytes(rules, self._most_levels)
        self._pairs = device.launch_shape(
            n_nodes * n_features, 2 * n_nodes * n_cells, WARP, lane_scratch_bytes(rules), team_bytes
        )
        self._levels = level_scratch(device, rules, self._pairs.n_teams, self._most_levels)
        self._search = Search(
            nodes=self._nodes,
            histograms=device.xp.zeros((n_nodes, n_cells), dtype),
            bin_width=width,
            candidates=self._candidates,
            run_of=device.scratch("run of", (n_nodes, n_bins), np.int32),
            counters=self._counters,
            lane_scratch=device.lane_scratch(self._pairs, rules),
        )
        members, first_cell = self._subject.members, self._first_bin * width
        arguments = members, self._codes, rules.fmt, counted, self._nodes, first_cell
        self._dataset.shards.reduce(steps.count, self.histograms, steps.merge_counts, *arguments)
        if n_families := len(families):
            n_tasks = n_families * -(-n_cells // CELLS_PER_TASK)
            crew = device.launch_shape(n_tasks, n_families * n_cells // 4, 256)
            device.launch(
                subtract_histograms, crew, device.upload(families), parents, self.histograms
            )

    def scan(self) -> None:
        arguments = self._rules, self._binning, self._search, self._levels
        self._device.launch(scanning.scan_bins, self._pairs, *arguments)

    def mark(self) -> Marked:
        if self._are_counters_used:
            self._counters.fill(0)
        self._are_counters_used = True
        arguments = self._rules, self._binning, self._search
        self._device.launch(scanning.mark_bins, self._pairs, *arguments)
        return Marked(*to_host(self._counters)[: scanning.RUNS_LISTED].tolist())

    def refine(self, marked: Marked) -> Array:
        """The runs, each with its best cut. They go in rounds."""
        device, binning, search = self._device, self._binning, self._search
        (n_runs, n_cells, longest), (_, which, members) = marked, self._subject
        runs = device.scratch("runs", (n_runs, at.RUN_WIDTH))
        if n_runs == 0:
            return runs
        device.launch(
            scanning.list_runs,
            device.launch_shape(len(search.nodes), 64 * n_runs),
            binning,
            search,
            runs,
        )
        step = device.tuning.round_cells
        for first in range(0, n_cells, step):
            size = min(step + longest, n_cells - first)
            round_ = Round(runs, first, first + step, device.scratch("members", (size,), np.int32))
            if self._dataset.migration is None:
                arguments = members, self._codes, which, binning, search, round_
                [rows] = self._dataset.shards.collect(_gather_in_place, *arguments)
                device.refine(self._rules, rows, binning, search, round_, longest)
            else:
                self._refine_from_shards(round_, longest)
        return runs

    def choose(self, runs: Array, listed: Array) -> None:
        """Write each node's split. It is complete only if its feature was the last counted."""
        device, pairs, n_nodes = self._device, self._pairs, len(self._nodes)
        each = LaunchShape(n_nodes, min(pairs.n_teams, n_nodes), pairs.n_lanes)
        search = self._search._replace(lane_scratch=device.lane_scratch(each, self._rules))
        arguments = self._rules, self._binning, search, self._levels, runs, listed
        device.launch(scanning.choose_splits, each, *arguments)

    def _refine_from_shards(self, round_: Round, longest: int) -> None:
        runs, (_, which, members) = to_host(round_.runs), self._subject
        runs = runs[(round_.first <= runs[:, at.RUN_START]) & (runs[:, at.RUN_START] < round_.stop)]
        if len(runs) == 0:
            return
        nodes, features, bins, starts, sizes = runs[:, at.RUN_NODE : at.RUN_SIZE + 1].T.copy()
        spans = Spans(nodes, features, bins, np.ones_like(bins), sizes)
        arguments = members, self._codes, which, self._first_bin, spans
        rows, listed, _keeps_alive = as_rows(
            self._device,
            self._dataset.shards.collect(cells_in, *arguments),
            starts - round_.first,
            len(round_.members),
            len(self._dataset.n_levels),
        )
        round_ = round_._replace(members=listed)
        self._device.refine(self._rules, rows, self._binning, self._search, round_, longest)


def _gather_in_place(
    shard: Shard,
    members: Members,
    codes: Array,
    which: Indices,
    binning: Binning,
    search: Search,
    round_: Round,
) -> Rows:
    """A shard that has all the rows lists a round's entries, and copies no cell."""
    crew, tiles = shard.device.tiled(members.segments(which))
    marks = binning.first_bin, search.candidates, search.run_of
    shard.device.launch(gather_runs, crew, members.entries, codes, tiles, *marks, round_)
    return Rows(shard.source, shard.outcomes, members.entries)
