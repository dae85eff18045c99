"""Scores every bin edge, and marks the bins inside which a better threshold could lie."""

from typing import NamedTuple

import numpy as np

from .. import fields as at
from ..arithmetic import SMALLEST, first_at_least
from ..cells import float_of_key, key_of_float
from ..compiling import Array, compiled, int64
from ..formats import StatsFormat
from ..primitives import (
    Team,
    add_atomically,
    bits_of,
    dealt,
    float_from,
    lane,
    n_lanes,
    raise_atomically,
    stretch,
    synchronize,
    team_max,
    team_sum,
    unsigned,
    worker,
)
from ..rules.categories import (
    Levels,
    assign_categories,
    is_nominal,
    levels_of,
    rate_categories,
    write_list,
)
from ..rules.choice import choose_split, competes_on_score, is_drawn, merge_cut, net_score
from ..rules.scoring import (
    Rules,
    SplitScorer,
    for_feature,
    gain_needed,
    least_score,
    reach_between,
    scorer_of,
    totals_of,
)
from ..rules.thresholds import SPAN, best_cut, count_cuts, n_directions, note_cut
from ..sequences import Bins, Items, ends_value, statistic_of_bin, with_items
from ..statistics import (
    AFTER,
    BEFORE,
    LEFT,
    MISSING,
    OWN,
    ROWS,
    Stats,
    blank,
    combined,
    copied,
    of_earlier_lanes,
)
from .coding import Binning

NO_RUN = -1
N_RUNS, N_CELLS, LONGEST_RUN, RUNS_LISTED, CELLS_LISTED = range(5)
N_COUNTERS = 5


class Search(NamedTuple):
    """A batch of nodes whose splits are sought. A node's SCORE is the best found so far."""

    nodes: Array
    histograms: Array  # one a node
    bin_width: int
    candidates: Array  # [node, feature]
    run_of: Array  # [node, bin]; set only for the features that have runs
    counters: Array
    lane_scratch: Array  # one a lane


@compiled
def has_bins(binning: Binning, feature: int) -> bool:
    """A histogram that is too large to hold is searched a group of features at a time."""
    return binning.first_bin[feature] < binning.first_bin[feature + 1]


@compiled
def bins_of(binning: Binning, search: Search, index: int) -> Bins:
    return Bins(search.histograms[index], search.bin_width, binning.edges)


@compiled
def feature_in_node(
    rules: Rules, binning: Binning, search: Search, index: int, feature: int, scratch: Array
) -> tuple[SplitScorer, Bins, Stats]:
    """The scorer of a feature's cuts, the node's histogram, and the rows that miss the feature."""
    node = search.nodes[index]
    total, stop = totals_of(rules, node), binning.first_bin[feature + 1]
    bins = bins_of(binning, search, index)
    missing = with_items(bins, rules.fmt, blank(total, scratch, MISSING), stop - 1, stop)
    return (
        for_feature(rules, scorer_of(rules, node, total), feature, missing, scratch),
        bins,
        missing,
    )


@compiled
def floor_for(rules: Rules, node: Array, candidate: Array) -> int:
    """The least score with which one of a feature's cuts could still matter."""
    known = node[at.SCORE] if competes_on_score(rules, candidate) else candidate[at.SCORE]
    return max(known, least_score(rules))


@compiled
def before_lane(
    team: Team, fmt: StatsFormat, items: Items, part: tuple[int, int], before: Stats, scratch: Array
) -> Stats:
    """`before`, and the items in the earlier lanes' stretches."""
    if n_lanes() == 1:
        return before
    own = with_items(items, fmt, blank(before, scratch, OWN), part[0], part[1])
    return combined(before, 1, of_earlier_lanes(own, team), scratch, BEFORE)


@compiled
def sweep_as_team(
    team: Team,
    rules: Rules,
    scorer: SplitScorer,
    items: Items,
    whole: tuple[int, int],
    sides: tuple[Stats, Stats],
    floor: int,
    scratch: Array,
    result: Array,
) -> tuple[int, float]:
    """Write the best cut along the items to `result`; each lane sweeps one stretch of them.

    `sides` is the rows before the items and the missing rows. Returns the score and the reach.
    """
    part, missing = stretch(whole[0], whole[1]), sides[1]
    before = before_lane(team, rules.fmt, items, part, sides[0], scratch)
    cut, reach = best_cut(rules, scorer, items, part, before, missing, floor, scratch)
    n_cuts = team_sum(team, count_cuts(rules, scorer, items, part, before, scratch))
    score = team_max(team, cut.score)
    if team_max(team, -lane() if cut.score == score else SMALLEST) == -lane():
        note_cut(rules, scorer, items, cut, missing, result)
        result[at.N_CUTS] = n_cuts
    return score, float_of_key(team_max(team, key_of_float(reach)))


@compiled
def scan_bins(
    task: int, team: Team, rules: Rules, binning: Binning, search: Search, teams_levels: Levels
) -> None:
    """A team finds the best bin edge, or the best split by category, of one feature of one node."""
    index, feature = task // len(rules.features), task % len(rules.features)
    if not has_bins(binning, feature):
        return
    node, candidate = search.nodes[index], search.candidates[index, feature]
    scratch = search.lane_scratch[worker(team)]
    scorer, bins, missing = feature_in_node(rules, binning, search, index, feature, scratch)
    first, stop = binning.first_bin[feature], binning.first_bin[feature + 1]
    reach = -np.inf
    if not is_nominal(rules, feature):
        sides = blank(missing, scratch, BEFORE), missing
        floor = floor_for(rules, node, candidate)
        reach = sweep_as_team(
            team, rules, scorer, bins, (first, stop - 1), sides, floor, scratch, candidate
        )[1]
    elif lane() == 0:
        levels = levels_of(teams_levels, team.number)
        rate_categories(levels, rules, scorer, bins, (first, stop), scratch, candidate)
    synchronize(team)
    if lane() == 0:
        candidate[at.REACH] = bits_of(reach)
        if competes_on_score(rules, candidate) and net_score(candidate) > node[at.SCORE]:
            raise_atomically(node, at.SCORE, net_score(candidate))


@compiled
def mark_bins(task: int, team: Team, rules: Rules, binning: Binning, search: Search) -> None:
    """A team marks and counts the bins to refine, of one feature of one node."""
    index, feature = task // len(rules.features), task % len(rules.features)
    if not has_bins(binning, feature):
        return
    node, candidate = search.nodes[index], search.candidates[index, feature]
    scratch = search.lane_scratch[worker(team)]
    scorer, bins, missing = feature_in_node(rules, binning, search, index, feature, scratch)
    # C4.5 counts a feature's thresholds, so it refines even the bins that cannot win.
    needed = gain_needed(scorer, floor_for(rules, node, candidate))
    is_moot = not is_drawn(rules, candidate) and node[at.SCORE] != at.NO_SPLIT
    is_beaten = not rules.is_c45 and (is_moot or float_from(candidate[at.REACH]) < needed)
    if is_beaten or is_nominal(rules, feature):
        return
    run_of, missing_bin = search.run_of[index], binning.first_bin[feature + 1] - 1
    part = stretch(binning.first_bin[feature], missing_bin)
    before = before_lane(team, rules.fmt, bins, part, blank(missing, scratch, BEFORE), scratch)
    run_of[missing_bin] = NO_RUN
    for position in range(part[0], part[1]):
        run_of[unsigned(position)] = 0 if rules.is_c45 else NO_RUN
    is_any_marked = rules.is_c45 != 0
    for takes_missing in range(0 if rules.is_c45 else n_directions(rules, missing)):
        left = combined(before, takes_missing, missing, scratch, LEFT)
        is_any_marked |= _mark_reaching(scorer, bins, part, left, needed, scratch, run_of)
    n_runs, n_cells, longest = int64(0), int64(0), int64(0)
    for position in range(part[0], part[1] if is_any_marked else 0):
        if run_of[unsigned(position)] != NO_RUN:
            size = statistic_of_bin(bins, position, ROWS)
            if size < 2 or binning.is_single[position]:
                run_of[position] = NO_RUN
            else:
                n_runs, n_cells, longest = n_runs + 1, n_cells + size, max(longest, size)
    if n_runs:
        add_atomically(candidate, at.N_RUNS, n_runs)
        add_atomically(search.counters, N_RUNS, n_runs)
        add_atomically(search.counters, N_CELLS, n_cells)
        raise_atomically(search.counters, LONGEST_RUN, longest)


@compiled
def _mark_reaching(
    scorer: SplitScorer,
    bins: Bins,
    part: tuple[int, int],
    left: Stats,
    needed: float,
    scratch: Array,
    run_of: Array,
) -> bool:
    """Bound a span of bins; if it reaches `needed`, each quarter of it, and then each bin."""
    first, stop = part
    step, is_any_marked = SPAN, False
    while first < stop:
        end = min(first + step, stop)
        after = with_items(bins, scorer.fmt, copied(left, scratch, AFTER), first, end)
        if reach_between(scorer, left, after) >= needed:
            if step > 1:
                step >>= 2
                continue
            run_of[first], is_any_marked = 0, True
        left, first = copied(after, scratch, LEFT), end
        while step < SPAN and (first - part[0]) & (4 * step - 1) == 0:
            step <<= 2
    return is_any_marked


@compiled
def list_runs(index: int, team: Team, binning: Binning, search: Search, runs: Array) -> None:
    """A team numbers one node's marked bins and gives each room for its cells; a lane a feature."""
    bins = bins_of(binning, search, index)
    run_of = search.run_of[index]
    for feature in dealt(0, len(binning.first_bin) - 1):
        candidate = search.candidates[index, feature]
        if candidate[at.N_RUNS] == 0:
            continue
        first = add_atomically(search.counters, RUNS_LISTED, candidate[at.N_RUNS])
        stop, n_cells = first, int64(0)
        for position in range(binning.first_bin[feature], binning.first_bin[feature + 1]):
            if run_of[position] != NO_RUN:
                run = runs[stop]
                run[at.RUN_NODE], run[at.RUN_FEATURE], run[at.RUN_BIN] = index, feature, position
                run[at.RUN_START], run[at.RUN_FILLED] = n_cells, 0
                run[at.RUN_SIZE] = statistic_of_bin(bins, position, ROWS)
                run_of[position], stop, n_cells = stop, stop + 1, n_cells + run[at.RUN_SIZE]
        start = add_atomically(search.counters, CELLS_LISTED, n_cells)
        for number in range(first, stop):
            runs[number, at.RUN_START] += start
        candidate[at.FIRST_RUN] = first


@compiled
def choose_splits(
    index: int,
    team: Team,
    rules: Rules,
    binning: Binning,
    search: Search,
    teams_levels: Levels,
    runs: Array,
    listed: Array,
) -> None:
    """A team chooses one node's split. `listed` has an equal share of room for each node."""
    node, candidates = search.nodes[index], search.candidates[index]
    for each in dealt(0, len(candidates)):
        candidate = candidates[each]
        for run in range(candidate[at.FIRST_RUN], candidate[at.FIRST_RUN] + candidate[at.N_RUNS]):
            merge_cut(candidate, runs[run])
        candidate[at.N_RUNS] = 0
    synchronize(team)
    scorer = scorer_of(rules, node, totals_of(rules, node))
    if lane() != 0 or not choose_split(rules, scorer, node, candidates):
        return
    if not has_bins(binning, node[at.FEATURE]):
        return
    bins = bins_of(binning, search, index)
    first, stop = binning.first_bin[node[at.FEATURE]], binning.first_bin[node[at.FEATURE] + 1]
    if is_nominal(rules, node[at.FEATURE]):
        levels, scratch = levels_of(teams_levels, team.number), search.lane_scratch[worker(team)]
        assign_categories(levels, rules, scorer, bins, (first, stop), scratch, node)
        node[at.FIRST_LISTED] = index * (len(listed) // len(search.nodes))
        write_list(levels, node, listed)
        return
    cut_bin = first_at_least(binning.edges, node[at.CUT], first, stop - 1)
    next_bin = cut_bin + 1
    while next_bin < stop - 1 and not ends_value(bins, next_bin):
        next_bin += 1
    node[at.FIRST_NEAR], node[at.STOP_NEAR] = cut_bin, min(next_bin + 1, stop - 1)
    if binning.is_single[cut_bin]:
        node[at.BELOW], node[at.FIRST_NEAR] = binning.edges[cut_bin], cut_bin + 1
    if binning.is_single[next_bin]:
        node[at.ABOVE], node[at.STOP_NEAR] = binning.edges[next_bin], next_bin
