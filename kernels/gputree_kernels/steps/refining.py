"""Looks inside a run: cuts it into finer bins, bounds those, and sorts only what survives."""

from typing import Any, NamedTuple

import numpy as np

from .. import counters as at
from ..arithmetic import LARGEST, SMALLEST
from ..cells import FLOAT, Layout, float_of_key, layout_of, prefetch_cell, read_key
from ..compiling import Array, Int32s, Int64s, compiled, int64, record
from ..formats import StatsFormat
from ..primitives import (
    Team,
    add_atomically,
    add_in_team,
    dealt,
    lane,
    multiply,
    nearest_memory,
    scratch_of,
    sort_as_team,
    stretch,
    synchronize,
    team_max,
    unsigned,
)
from ..rows import LOOKAHEAD, Rows, fraction_of, prefetch_outcome, row_of
from ..rules.scoring import Rules, SplitScorer, gain_needed, least_score
from ..rules.thresholds import best_cut
from ..sequences import Bins, Cells, put_sample, with_items
from ..statistics import (
    OWN,
    PASSED,
    Scale,
    Stats,
    blank,
    combined,
    of_all_lanes,
    sample_of,
)
from ..workspace import Marks, NodeTable, Search
from .coding import Binning
from .counting import add_to_bin, clear
from .marking import mark_reaching
from .scanning import before_lane, feature_in_node, floor_for, raise_floor, sweep_as_team

_MOST_PASSES = 8  # of finer bins, for keys that are skewed beyond reason
_LEAST_BINS = 4  # a run has about a sum for each cell in its finer bins, or else is sorted


def n_finer_bins(width: int) -> int:
    """At most. With many classes there is room for fewer."""
    return min(128, 4096 // width)


class RunScratch(NamedTuple):
    """Room for cells: `own_cells` for each team, which stay in its cache, and then a round's."""

    own_cells: int
    keys: Int64s
    samples: Int64s
    sorting: Any  # what `sort_as_team` needs
    sums: Array  # [team]: finer bins, which hold what a histogram's do
    marked: Int32s  # [team, finer bin], and then a count of survivors


@record
class Grid(NamedTuple):
    """Finer bins of equal width. They need not be the same on every processor."""

    lowest: int
    are_floats: bool
    scale: float  # bins to a unit of `_distance`; 0 if the keys are too close
    n_bins: int


@compiled
def refine_runs(
    task: int,
    team: Team,
    rules: Rules,
    binning: Binning,
    table: NodeTable,
    search: Search,
    lane_scratch: Int64s,
    marks: Marks,
    rows: Rows,
    memory: RunScratch,
) -> None:
    """A team writes to one run the best cut among its cells, if that could be the node's best."""
    run, scratch, fmt = search.runs[task], scratch_of(team, lane_scratch), rules.fmt
    slot, feature, size = int64(run.slot), int64(run.feature), run.n_cells
    if size == 0 or table.counters[at.NEEDS_FINER_BINS]:
        return
    scorer, bins, missing = feature_in_node(rules, binning, table, search, slot, feature, scratch)
    candidate, zero = search.candidates[slot * len(rules.features) + feature], int64(0)
    floor = floor_for(rules, search, slot, candidate, candidate.score)
    earlier = binning.first_bin[feature], int64(run.first_bin)
    passed = _with_bins(team, fmt, blank(missing, scratch, PASSED), bins, earlier, scratch)
    start = len(memory.sums) * memory.own_cells + run.start
    start = team.number * memory.own_cells if size <= memory.own_cells else start
    members, layout = marks.members[run.start :], layout_of(rows.source, feature)
    samples, marked = memory.samples[start:], memory.marked[team.number]
    finer = Bins(nearest_memory(team, memory.sums[team.number]), search.bin_width, binning.edges)
    n_passes = zero if rules.is_c45 else int64(_MOST_PASSES)
    while size > 1:
        keys = memory.keys[start : start + size]
        _load_cells(fmt, rows, layout, scorer.parent.scale, members, keys, samples)
        n_bins = min(size // fmt.width, len(marked) - 1)
        if n_passes == 0 or n_bins < _LEAST_BINS:
            order = sort_as_team(team, keys, layout.number_type == FLOAT, memory.sorting, start)
            cells, inside, sides = Cells(order, keys, samples), (zero, size - 1), (passed, missing)
            score = sweep_as_team(team, rules, scorer, cells, inside, sides, floor, scratch, run)[0]
            raise_floor(rules, search, slot, candidate, score)
            if lane() == 0:
                add_atomically(table.counters, at.SORTED_CELLS, size)
            return
        grid = _grid_for(team, layout, keys, n_bins)
        _count_cells(team, fmt, grid, keys, samples, finer)
        sides = passed, missing
        floor, first, stop = _bound(
            team, rules, scorer, finer, n_bins, sides, floor, scratch, marked
        )
        if floor > least_score(rules):  # and so is the score of a cut
            raise_floor(rules, search, slot, candidate, floor)
        if first >= stop:
            return
        passed = _with_bins(team, fmt, passed, finer, (zero, first), scratch)
        size = _keep_members(team, grid, keys, (first, stop), members, samples, marked[n_bins:])
        is_narrower = grid.scale > 0.0 and 2 * (stop - first) <= n_bins
        n_passes = n_passes - 1 if is_narrower else zero


@compiled
def _with_bins(
    team: Team, fmt: StatsFormat, stats: Stats, bins: Bins, span: tuple[int, int], scratch: Int64s
) -> Stats:
    part = stretch(span[0], span[1])
    own = with_items(bins, fmt, blank(stats, scratch, OWN), part[0], part[1])
    return combined(stats, 1, of_all_lanes(own, team), scratch, PASSED)


@compiled
def _load_cells(
    fmt: StatsFormat,
    rows: Rows,
    layout: Layout,
    scale: Scale,
    members: Int32s,
    keys: Int64s,
    samples: Int64s,
) -> None:
    for cell in dealt(0, len(keys)):
        coming = row_of(rows.entries, members[min(cell + LOOKAHEAD, len(keys) - 1)])
        prefetch_cell(layout, coming)
        prefetch_outcome(rows.outcomes, coming)
        entry = int64(members[unsigned(cell)])
        row, fraction = row_of(rows.entries, entry), fraction_of(rows.entries, entry)
        keys[unsigned(cell)] = read_key(rows.source, layout, row)
        put_sample(samples, cell, sample_of(fmt, rows.outcomes, row, fraction, scale))


@compiled
def _grid_for(team: Team, layout: Layout, keys: Int64s, n_bins: int) -> Grid:
    """Floats are spread by value if their range is finite, and anything else by key."""
    lowest, highest = int64(LARGEST), int64(SMALLEST)
    for cell in dealt(0, len(keys)):
        lowest, highest = min(lowest, keys[unsigned(cell)]), max(highest, keys[unsigned(cell)])
    lowest, highest = -1 - team_max(team, -1 - lowest), team_max(team, highest)
    width = _distance(lowest, highest, layout.number_type == FLOAT)
    are_floats = layout.number_type == FLOAT and width > 1e-300 and width < np.inf
    width = _distance(lowest, highest, are_floats)
    return Grid(lowest, are_floats, n_bins / width if width > 0.0 else 0.0, n_bins)


@compiled
def _distance(lowest: int, key: int, are_floats: bool) -> float:
    if are_floats:
        return float_of_key(key) - float_of_key(lowest)
    return np.float64((key >> 1) - (lowest >> 1))


@compiled
def _bin_of(grid: Grid, key: int) -> int:
    distance = _distance(grid.lowest, key, grid.are_floats)
    return min(int64(multiply(distance, grid.scale)), grid.n_bins - 1)


@compiled
def _count_cells(
    team: Team, fmt: StatsFormat, grid: Grid, keys: Int64s, samples: Int64s, finer: Bins
) -> None:
    clear(team, finer.sums, grid.n_bins * finer.width)
    for cell in dealt(0, len(keys)):
        place = unsigned(cell)
        sample = samples[place, 0], samples[place, 1], samples[place, 2]
        add_to_bin(finer.sums, fmt, 0, _bin_of(grid, keys[place]), sample)
    synchronize(team)


@compiled
def _bound(
    team: Team,
    rules: Rules,
    scorer: SplitScorer,
    finer: Bins,
    n_bins: int,
    sides: tuple[Stats, Stats],
    floor: int,
    scratch: Int64s,
    marked: Int32s,
) -> tuple[int, int, int]:
    """The floor that the finer edges give, and the span of bins that could reach it.

    The bins on both sides of the best edge do, so the cut at that edge is found among their cells.
    """
    part, missing, first, stop = stretch(0, n_bins), sides[1], n_bins, int64(0)
    before = before_lane(team, rules.fmt, finer, part, sides[0], scratch)
    cut, reach = best_cut(rules, scorer, finer, part, before, missing, floor, scratch)
    floor = team_max(team, max(cut.score, floor))
    needed = gain_needed(scorer, floor)
    if reach >= needed:
        own = mark_reaching(rules, scorer, finer, part, (before, missing), needed, scratch, marked)
        if own[0] < own[1]:
            first, stop = own
    return floor, -team_max(team, -first), team_max(team, stop)


@compiled
def _keep_members(
    team: Team,
    grid: Grid,
    keys: Int64s,
    span: tuple[int, int],
    members: Int32s,
    spare: Int64s,
    count: Int32s,
) -> int:
    """Move those in a span of finer bins to the front, and return how many they are."""
    clear(team, count, 1)
    for cell in dealt(0, len(keys)):
        position = _bin_of(grid, keys[unsigned(cell)])
        if position >= span[0] and position < span[1]:
            spare[int64(add_in_team(count, 0, 1)), 0] = members[unsigned(cell)]
    synchronize(team)
    n_kept = int64(count[0])
    for cell in dealt(0, n_kept):
        members[cell] = spare[cell, 0]
    synchronize(team)
    return n_kept
