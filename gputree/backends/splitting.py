"""One level's work on a batch of large nodes, as launches on the shard's device."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.backends.binning import Grain
from gputree.backends.cpu import on_host
from gputree.backends.device import WARP, Crew, Segments, pad_bytes
from gputree.backends.shard import Shard
from gputree.backends.subtrees import level_bytes, level_scratch, most_branches
from gputree.table.columns import Array
from gputree.table.placement import to_host
from gputree_kernels import fields as at
from gputree_kernels.arithmetic import LARGEST, SMALLEST
from gputree_kernels.cpu.steering import draw_for_nodes
from gputree_kernels.rules.judging import Rules
from gputree_kernels.statistics import FIRST_CLASS, WEIGHT, Entries
from gputree_kernels.steps import scanning
from gputree_kernels.steps.partitioning import TEAM_SUMS, Splits, move_entries, route_entries
from gputree_kernels.steps.refining import Round, Rows, gather_runs
from gputree_kernels.steps.scanning import Search
from gputree_kernels.steps.subtracting import CELLS_PER_TASK, subtract_histograms
from gputree_kernels.steps.weighing import measure_nodes, total_nodes

Nodes = NDArray[np.int64]


class Counting(NamedTuple):
    """How to get a batch's histograms: count `segments`, then subtract within `families`."""

    segments: Segments
    families: NDArray[np.int64]
    parents: Array  # histograms


class Found(NamedTuple):
    """A batch's splits on the host, and what is kept on the device for its children."""

    nodes: Nodes
    tallies: NDArray[np.int64]
    listed: NDArray[np.int64]
    histograms: Array
    splits: Splits
    n_refined: int  # cells


def weigh(shard: Shard, rules: Rules, entries: Entries, nodes: Nodes) -> None:
    """Fill in the nodes' scales and totals."""
    device, outcomes = shard.device, shard.outcomes
    nodes[:, at.TOTALS + WEIGHT :] = 0
    nodes[:, at.LOWEST], nodes[:, at.HIGHEST] = LARGEST, SMALLEST
    on_device = device.upload(nodes)
    crew, tiles = device.tiled(Segments.of(nodes), pad_bytes(rules))
    if rules.is_scaled:
        device.launch(measure_nodes, crew, outcomes, entries, tiles, on_device)
    pads = device.pads(crew, rules)
    device.launch(total_nodes, crew, rules, outcomes, entries, tiles, on_device, pads)
    nodes[:] = to_host(on_device)


class Splitter:
    """Finds and applies the splits of large nodes: histogram, scan, refine, choose, partition."""

    def __init__(self, shard: Shard, rules: Rules, grain: Grain) -> None:
        bins, is_exact = shard.bins(grain), grain.max_bins is None
        self._shard, self._device, self._is_exact = shard, shard.device, is_exact
        self._binning, self._first_bin = bins.on_device, bins.on_host.first_bin
        self._codes = shard.codes(bins)
        self._bin_width = rules.form.width - (0 if rules.is_scaled else FIRST_CLASS)
        self._bin_type = np.dtype(np.int64 if rules.is_scaled else np.int32)
        self._n_bins, self._n_features = len(bins.on_host.edges), len(shard.n_levels)
        self._most_levels = int(shard.n_levels.max())
        self._tally_shape = most_branches(rules, self._most_levels) + 1, rules.form.width
        self.histogram_bytes = self._n_bins * self._bin_width * self._bin_type.itemsize
        node_bytes = self.histogram_bytes + 4 * self._n_bins + 8 * np.prod(self._tally_shape)
        self.batch_size = max(self._device.tuning.batch_bytes // int(node_bytes), 1)

    def split(
        self,
        rules: tuple[Rules, Rules],
        entries: Entries,
        nodes: Nodes,
        counting: Counting,
        lap: Callable[[str], None],
    ) -> Found:
        """Find the nodes' splits, and each entry's branch. `rules` are the host's and device's."""
        device, n_nodes, binning = self._device, len(nodes), self._binning
        rows = Rows(self._shard.source, self._shard.outcomes, entries)
        nodes[:, at.SCORE] = at.NO_SPLIT
        # One buffer, so that the results cost one transfer.
        sizes = np.cumsum([nodes.size, n_nodes * np.prod(self._tally_shape)]).tolist()
        results = np.zeros(sizes[1] + n_nodes * self._most_levels, np.int64)
        results[: nodes.size] = nodes.ravel()
        results = device.upload(results)
        pairs = self._crew(rules[0], n_nodes * self._n_features, n_nodes * self._n_bins)
        search = self._start(rules[0], nodes, results[: nodes.size].reshape(nodes.shape), pairs)
        self._count(rules[1], rows, counting, search)
        lap("histogram")
        levels = level_scratch(device, rules[0], pairs.n_teams, self._most_levels)
        device.launch(scanning.scan_bins, pairs, rules[1], binning, search, levels)
        lap("scan")
        tiled = device.tiled(Segments.of(nodes), pad_bytes(rules[0]))
        runs, n_refined = self._refine(rules[1], rows, search, pairs, tiled)
        lap("refine")
        splits = Splits(
            nodes=search.nodes,
            listed=results[sizes[1] :],
            tallies=results[sizes[0] : sizes[1]].reshape(n_nodes, -1),
            branches=device.scratch("branches", entries.rows.shape, self._branch_type),
            team_sums=device.scratch("team sums", (tiled[0].n_teams, TEAM_SUMS)),
        )
        each = Crew(n_nodes, min(pairs.n_teams, n_nodes), pairs.n_lanes)
        search = search._replace(pads=device.pads(each, rules[0]))
        device.launch(
            scanning.choose_splits, each, rules[1], binning, search, levels, runs, splits.listed
        )
        form, pads = rules[0].form, device.pads(tiled[0], rules[0])
        device.launch(
            route_entries, tiled[0], form, rows, self._codes, tiled[1], binning, splits, pads
        )
        found, tallies, listed = np.split(to_host(results), sizes)
        tallies = tallies.reshape(n_nodes, *self._tally_shape)
        return Found(
            found.reshape(nodes.shape), tallies, listed, search.histograms, splits, n_refined
        )

    def move(self, entries: Entries, found: Found, children: Nodes) -> Entries:
        """The children's entries, each child's from its START."""
        device, size = self._device, int(children[:, at.SIZE].sum())
        fractions = device.xp.empty(size) if len(entries.fractions) else entries.fractions
        moved = Entries(device.xp.empty(size, np.int32), fractions)
        crew, tiles = device.tiled(Segments.of(found.nodes, found.nodes[:, at.KIND] != at.LEAF))
        splits = found.splits._replace(
            nodes=device.upload(found.nodes),
            team_sums=device.scratch("team sums", (crew.n_teams, TEAM_SUMS)),
        )
        device.launch(move_entries, crew, entries, tiles, splits, device.upload(children), moved)
        return moved

    @property
    def _branch_type(self) -> type:
        return np.int8 if self._tally_shape[0] < 2**7 else np.int32

    def _crew(self, rules: Rules, n_tasks: int, n_bins: int) -> Crew:
        work, team_bytes = 2 * n_bins * self._bin_width, level_bytes(rules, self._most_levels)
        return self._device.crew(n_tasks, work, WARP, pad_bytes(rules), team_bytes)

    def _start(self, rules: Rules, nodes: Nodes, on_device: Array, crew: Crew) -> Search:
        device, shape = self._device, (len(nodes), self._n_features, at.CANDIDATE_WIDTH)
        size = int(np.prod(shape))
        if rules.max_features < self._n_features:
            state = np.zeros(size + scanning.N_COUNTERS, np.int64)
            on_host(draw_for_nodes, len(nodes), rules, nodes, state[:size].reshape(shape))
            state = device.upload(state)
        else:
            state = device.xp.zeros(size + scanning.N_COUNTERS, np.int64)
        return Search(
            nodes=on_device,
            histograms=device.xp.zeros(
                (len(nodes), self._n_bins * self._bin_width), self._bin_type
            ),
            bin_width=self._bin_width,
            candidates=state[:size].reshape(shape),
            run_of=device.scratch("run of", (len(nodes), self._n_bins), np.int32),
            counters=state[size:],
            pads=device.pads(crew, rules),
        )

    def _count(self, rules: Rules, rows: Rows, counting: Counting, search: Search) -> None:
        device, (segments, families, parents) = self._device, counting
        device.count(rules, rows, self._codes, segments, self._first_bin, search)
        if len(families):
            n_cells = search.histograms.shape[1]
            crew = device.crew(
                len(families) * -(-n_cells // CELLS_PER_TASK), len(families) * n_cells // 4, 256
            )
            device.launch(
                subtract_histograms, crew, device.upload(families), parents, search.histograms
            )

    def _refine(
        self, rules: Rules, rows: Rows, search: Search, pairs: Crew, tiled: tuple[Crew, Array]
    ) -> tuple[Array, int]:
        """The runs, each with its best cut, and their number of cells. They go in rounds."""
        device, binning, n_runs = self._device, self._binning, 0
        if self._is_exact:
            device.launch(scanning.mark_bins, pairs, rules, binning, search)
            n_runs, n_cells, longest = to_host(search.counters)[: scanning.RUNS_LISTED].tolist()
        runs = device.scratch("runs", (n_runs, at.RUN_WIDTH))
        if n_runs == 0:
            return runs, 0
        device.launch(
            scanning.list_runs, device.crew(len(search.nodes), 64 * n_runs), binning, search, runs
        )
        step = device.tuning.round_cells
        for first in range(0, n_cells, step):
            members = device.scratch("members", (min(step + longest, n_cells - first),), np.int32)
            round_ = Round(runs, first, first + step, members)
            marks = binning.first_bin, search.candidates, search.run_of
            device.launch(
                gather_runs, tiled[0], rows.entries, self._codes, tiled[1], *marks, round_
            )
            device.refine(rules, rows, binning, search, round_, longest)
        return runs, n_cells
