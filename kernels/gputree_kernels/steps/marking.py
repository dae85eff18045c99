"""Marks the bins inside which a better threshold could lie, and joins them into runs."""

from .. import counters as at
from ..arithmetic import select
from ..compiling import Int32s, Int64s, compiled, int64
from ..primitives import (
    Team,
    add_atomically,
    dealt,
    lane,
    raise_atomically,
    scratch_of,
    stretch,
    team_max,
    team_sum,
    unsigned,
)
from ..records import NO_SPLIT
from ..rules.categories import is_nominal
from ..rules.choice import is_drawn
from ..rules.scoring import Rules, SplitScorer, gain_needed, reach_between
from ..rules.thresholds import SPAN, n_directions
from ..sequences import Bins, statistic_of_bin, with_items
from ..statistics import AFTER, BEFORE, LEFT, ROWS, Stats, blank, combined, copied
from ..workspace import NO_RUN, Marks, NodeTable, Search
from .coding import Binning
from .counting import claim_as_team
from .scanning import before_lane, cells_of, feature_in_node, floor_for, has_bins

LEAST_ROOM = 8  # that a run takes of a round's cells, which bounds the number of runs
_LONG_RUN = 512  # cells; a run that has so many takes in no further bin
_WIDEST_GAP = 4  # cells that a run takes in without need, to reach the next marked bin
_MARKED = 0


@compiled
def mark_bins(
    task: int,
    team: Team,
    rules: Rules,
    binning: Binning,
    table: NodeTable,
    search: Search,
    lane_scratch: Int64s,
    marks: Marks,
    is_exact: int,
) -> None:
    """A team lists the runs of one feature of one node, as far as the round has room."""
    slot, feature = task // len(rules.features), task % len(rules.features)
    candidate, scratch = search.candidates[task], scratch_of(team, lane_scratch)
    if not has_bins(binning, feature):
        return
    if table.counters[at.ROUND] == 0 and search.slots[slot].is_counted:
        counts = cells_of(binning, search, search.counts[slot], feature)
        for cell in dealt(0, len(counts)):
            counts[cell] = 0
    missing_bin, next_bin = binning.first_bin[feature + 1] - 1, candidate.next_bin
    if not is_exact or is_nominal(rules, feature) or next_bin == missing_bin:
        return
    scorer, bins, missing = feature_in_node(rules, binning, table, search, slot, feature, scratch)
    needed = gain_needed(scorer, floor_for(rules, search, slot, candidate, candidate.score))
    is_moot = not is_drawn(rules, candidate) and search.best_scores[slot] != NO_SPLIT
    # C4.5 counts a feature's thresholds, so it refines even the bins that cannot win.
    if not rules.is_c45 and (is_moot or candidate.reach < needed):
        return
    is_full = table.counters[at.ROUND] > 0 and table.counters[at.N_CELLS] >= len(marks.members)
    if team_max(team, int64(is_full)):
        _ask_for_round(table.counters)
        return
    run_of, part = marks.run_of[slot], stretch(binning.first_bin[feature], missing_bin)
    run_of[missing_bin] = NO_RUN
    if rules.is_c45:
        for position in range(part[0], part[1]):
            run_of[unsigned(position)] = _MARKED
    else:
        before = before_lane(team, rules.fmt, bins, part, blank(missing, scratch, BEFORE), scratch)
        part = mark_reaching(rules, scorer, bins, part, (before, missing), needed, scratch, run_of)
    for position in range(part[0], part[1]):
        if run_of[unsigned(position)] == _MARKED:
            has_one_value = binning.is_single[position] or _rows_in(bins, position) < 2
            run_of[position] = NO_RUN if has_one_value or position < next_bin else _MARKED
    _list_runs(team, rules, table.counters, search, marks, bins, task, part, missing_bin)


@compiled
def mark_reaching(
    rules: Rules,
    scorer: SplitScorer,
    bins: Bins,
    part: tuple[int, int],
    sides: tuple[Stats, Stats],
    needed: float,
    scratch: Int64s,
    marked: Int32s,
) -> tuple[int, int]:
    """Bound a span of bins; if it reaches `needed`, each quarter of it, and then each bin.

    `sides` is the rows before the bins and the missing rows. The other bins get NO_RUN. Returns
    the range that holds the marked ones.
    """
    for position in range(part[0], part[1]):
        marked[unsigned(position)] = NO_RUN
    lowest, highest = part[1], part[0]
    for takes_missing in range(n_directions(rules, sides[1])):
        left = combined(sides[0], takes_missing, sides[1], scratch, LEFT)
        first, step = part[0], int64(SPAN)
        while first < part[1]:
            end = min(first + step, part[1])
            after = with_items(bins, scorer.fmt, copied(left, scratch, AFTER), first, end)
            if reach_between(scorer, left, after) >= needed:
                if step > 1:
                    step >>= 2
                    continue
                marked[unsigned(first)] = _MARKED
                lowest, highest = min(lowest, first), max(highest, end)
            left, first = copied(after, scratch, LEFT), end
            while step < SPAN and (first - part[0]) & (4 * step - 1) == 0:
                step <<= 2
    return lowest, highest


@compiled
def _rows_in(bins: Bins, position: int) -> int:
    return statistic_of_bin(bins, position, ROWS)


@compiled
def _next_run(
    rules: Rules, bins: Bins, run_of: Int32s, first: int, stop: int
) -> tuple[int, int, int]:
    """Its first bin, its end and its cells. C4.5 would count the edges inside a run twice."""
    while first < stop and run_of[unsigned(first)] == NO_RUN:
        first += 1
    position, end, n_cells, gap = first, first, int64(0), int64(0)
    longest = 1 if rules.is_c45 else _LONG_RUN
    while position < stop and n_cells < longest and gap <= _WIDEST_GAP:
        gap += _rows_in(bins, position)
        is_marked = run_of[unsigned(position)] != NO_RUN
        position += 1
        end, n_cells = select(is_marked, position, end), n_cells + select(is_marked, gap, 0)
        gap = select(is_marked, 0, gap)
    return first, end, n_cells


@compiled
def _list_runs(
    team: Team,
    rules: Rules,
    counters: Int64s,
    search: Search,
    marks: Marks,
    bins: Bins,
    task: int,
    part: tuple[int, int],
    missing_bin: int,
) -> None:
    """Each lane numbers the runs in its stretch, and gives each room for its cells."""
    slot, feature = task // len(rules.features), task % len(rules.features)
    run_of, capacity = marks.run_of[slot], len(marks.members)
    end, n_runs, n_cells, room = part[0], int64(0), int64(0), int64(0)
    while end < part[1]:
        first, end, size = _next_run(rules, bins, run_of, end, part[1])
        n_runs, n_cells = n_runs + int64(size > 0), n_cells + size
        room += max(size, LEAST_ROOM) if size else 0
    _note_refined(team, counters, n_cells)
    start = claim_as_team(team, counters, at.N_CELLS, room)
    n_runs *= int64(start < capacity)
    number = claim_as_team(team, counters, at.N_RUNS, n_runs)
    first_run, end, left_out = number, part[0], missing_bin
    while end < part[1]:
        first, end, size = _next_run(rules, bins, run_of, end, part[1])
        fits = start + size <= capacity
        for position in range(first, end):
            run_of[unsigned(position)] = number if fits else NO_RUN
        if size and not fits:
            left_out = min(left_out, first)
            if size > capacity:
                raise_atomically(counters, at.NEEDED_CELLS, size)
        if size and n_runs:
            run = search.runs[number]
            run.score, run.n_cuts, run.start = NO_SPLIT, 0, start
            run.slot, run.feature, run.first_bin, run.stop_bin = slot, feature, first, end
            run.n_cells, marks.cursors[number] = size * int64(fits), start
        number, start = number + 1, start + max(size, LEAST_ROOM)
    left_out, n_runs = -team_max(team, -left_out), team_sum(team, n_runs)
    if lane() == 0:
        candidate = search.candidates[task]
        candidate.first_run, candidate.next_bin = first_run, left_out
        marks.n_runs[slot, feature] = n_runs
    if left_out < missing_bin:
        _ask_for_round(counters)


@compiled
def _ask_for_round(counters: Int64s) -> None:
    if lane() == 0:
        counters[at.IS_UNFINISHED], counters[at.TILES_TO_ROUTE] = 1, 0


@compiled
def _note_refined(team: Team, counters: Int64s, n_cells: int) -> None:
    """Give the batch up once finer bins would cost less than refining it."""
    n_cells = team_sum(team, n_cells)
    if lane() != 0 or counters[at.ROUND] or not n_cells:
        return
    if add_atomically(counters, at.REFINED_CELLS, n_cells) + n_cells > counters[at.MOST_REFINED]:
        counters[at.NEEDS_FINER_BINS], counters[at.N_TILES] = 1, 0
        _ask_for_round(counters)
