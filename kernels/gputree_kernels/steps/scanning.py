"""Completes the batch's histograms, and scores every bin edge."""

import numpy as np

from .. import counters as at
from ..arithmetic import SMALLEST
from ..cells import float_of_key, key_of_float
from ..compiling import Array, Int64s, compiled
from ..formats import StatsFormat
from ..primitives import (
    Team,
    dealt,
    lane,
    n_lanes,
    raise_atomically,
    scratch_of,
    stretch,
    synchronize,
    team_max,
    team_sum,
)
from ..records import NO_NODE, Candidate, Records, ScoredCut
from ..rules.categories import Levels, is_nominal, levels_of, rate_categories
from ..rules.choice import competes_on_score, enter, net_score
from ..rules.scoring import Rules, SplitScorer, for_feature, least_score, scorer_of
from ..rules.thresholds import best_cut, count_cuts, note_cut
from ..sequences import Bins, Items, with_items
from ..statistics import BEFORE, MISSING, OWN, ROWS, Stats, blank, combined, of_earlier_lanes
from ..workspace import NodeTable, Search
from .coding import Binning


@compiled
def has_bins(binning: Binning, feature: int) -> bool:
    """A histogram that is too large to hold is searched a group of features at a time."""
    return binning.first_bin[feature] < binning.first_bin[feature + 1]


@compiled
def bins_of(binning: Binning, search: Search, slot: int) -> Bins:
    return Bins(search.histograms[search.slots[slot].histogram], search.bin_width, binning.edges)


@compiled
def cells_of(binning: Binning, search: Search, histogram: Array, feature: int) -> Array:
    first, stop = binning.first_bin[feature], binning.first_bin[feature + 1]
    return histogram[first * search.bin_width : stop * search.bin_width]


@compiled
def candidates_of(rules: Rules, search: Search, slot: int) -> Records[Candidate]:
    return search.candidates[slot * len(rules.features) : (slot + 1) * len(rules.features)]


@compiled
def feature_in_node(
    rules: Rules,
    binning: Binning,
    table: NodeTable,
    search: Search,
    slot: int,
    feature: int,
    scratch: Int64s,
) -> tuple[SplitScorer, Bins, Stats]:
    """The scorer of a feature's cuts, the node's histogram, and the rows that miss the feature."""
    number, stop = search.slots[slot].node, binning.first_bin[feature + 1]
    scorer = scorer_of(rules, table.nodes[number], table.totals[number])
    bins, missing = bins_of(binning, search, slot), blank(scorer.parent.total, scratch, MISSING)
    missing = with_items(bins, rules.fmt, missing, stop - 1, stop)
    return for_feature(rules, scorer, feature, missing, scratch), bins, missing


@compiled
def floor_for(rules: Rules, search: Search, slot: int, candidate: Candidate, own: int) -> int:
    """The least score with which a feature's cut could still matter, given the feature's own."""
    known = search.best_scores[slot] if competes_on_score(rules, candidate) else own
    return max(known, least_score(rules))


@compiled
def raise_floor(rules: Rules, search: Search, slot: int, candidate: Candidate, score: int) -> None:
    if lane() == 0 and competes_on_score(rules, candidate) and score > search.best_scores[slot]:
        raise_atomically(search.best_scores, slot, score)


@compiled
def before_lane(
    team: Team,
    fmt: StatsFormat,
    items: Items,
    part: tuple[int, int],
    before: Stats,
    scratch: Int64s,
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
    scratch: Int64s,
    result: ScoredCut,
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
        result.n_cuts = n_cuts
    return score, float_of_key(team_max(team, key_of_float(reach)))


@compiled
def scan_bins(
    task: int,
    team: Team,
    rules: Rules,
    binning: Binning,
    table: NodeTable,
    search: Search,
    lane_scratch: Int64s,
    teams_levels: Levels,
) -> None:
    """A team finds the best bin edge, or the best split by category, of one feature of one node."""
    slot, feature = task // len(rules.features), task % len(rules.features)
    if not has_bins(binning, feature):
        return
    candidate, scratch, reach = search.candidates[task], scratch_of(team, lane_scratch), -np.inf
    if lane() == 0:
        enter(rules, table.nodes[search.slots[slot].node], feature, candidate)
    _complete_histogram(binning, search, slot, feature)
    synchronize(team)
    scorer, bins, missing = feature_in_node(rules, binning, table, search, slot, feature, scratch)
    first, stop = binning.first_bin[feature], binning.first_bin[feature + 1]
    if not is_nominal(rules, feature):
        sides = blank(missing, scratch, BEFORE), missing
        floor = floor_for(rules, search, slot, candidate, least_score(rules))
        reach = sweep_as_team(
            team, rules, scorer, bins, (first, stop - 1), sides, floor, scratch, candidate
        )[1]
    else:
        levels = levels_of(teams_levels, team.number)
        rate_categories(levels, team, rules, scorer, bins, (first, stop), scratch, candidate)
    synchronize(team)
    raise_floor(rules, search, slot, candidate, net_score(candidate))
    if lane() == 0:
        candidate.reach = reach
        if missing[ROWS] and not table.counters[at.FIRST_GAP + feature]:
            table.counters[at.FIRST_GAP + feature] = 1


@compiled
def _complete_histogram(binning: Binning, search: Search, slot: int, feature: int) -> None:
    """A feature's bins are the slot's counts, or the parent's bins less the family's counts."""
    own = search.slots[slot]
    cells = cells_of(binning, search, search.histograms[own.histogram], feature)
    is_derived = own.parent_histogram != NO_NODE
    whole = search.histograms[own.parent_histogram] if is_derived else search.counts[slot]
    whole = cells_of(binning, search, whole, feature)
    for cell in dealt(0, len(cells)):
        cells[cell] = whole[cell]
    for sibling in range(own.first_sibling, own.stop_sibling):
        counts = cells_of(binning, search, search.counts[sibling], feature)
        for cell in dealt(0, len(cells) if search.slots[sibling].is_counted else 0):
            cells[cell] -= counts[cell]
