"""Finds the best threshold along bins or sorted cells."""

from typing import NamedTuple

import numpy as np

from ..compiling import Int64s, compiled, int64, record, variant
from ..criteria.interface import gain
from ..formats import StatsFormat, Wide
from ..limbs import amount
from ..records import NO_SPLIT, NONE_MISSING, ScoredCut
from ..sequences import Items, can_bound, ends_value, is_one_value, key_at, weight_at, with_items
from ..statistics import AFTER, LEFT, ROWS, WEIGHT, Stats, combined, copied
from .choice import information_of_part
from .scoring import (
    Rules,
    SplitScorer,
    gain_needed,
    is_allowed,
    leaves_enough,
    reach_between,
    score_of,
)
from .screening import screened

SPAN = 16  # items that are bounded together, and passed over together if they cannot win
_SHORT = 6  # so few items cost less to score than to bound


@record
class Cut(NamedTuple):
    score: int
    position: int  # of the last item on the left
    takes_missing: int  # whether the missing rows are on the left
    left_weight: float


@compiled
def n_directions(rules: Rules, missing: Stats) -> int:
    """Missing rows are tried on the right and then on the left, except by C4.5."""
    return 2 if missing[ROWS] > 0 and not rules.is_c45 else 1


@compiled
def best_cut(
    rules: Rules,
    scorer: SplitScorer,
    items: Items,
    stretch: tuple[int, int],
    before: Stats,
    missing: Stats,
    floor: int,
    scratch: Int64s,
) -> tuple[Cut, float]:
    """The best cut after an item of the stretch that scores at least `floor`, if there is one.

    Also returns a gain that no cut inside an item can pass and still reach `floor`.
    """
    zero = int64(0)
    best, reach = Cut(int64(NO_SPLIT), zero, zero, 0.0), -np.inf
    for takes_missing in range(n_directions(rules, missing)):
        left = combined(before, takes_missing, missing, scratch, LEFT)
        needed = gain_needed(scorer, max(best.score, floor))
        start, stop, left = screened(items, scorer.fmt, scorer, stretch, left, needed, scratch)
        for first in range(start, stop, SPAN):
            span = first, min(first + SPAN, stop)
            after = with_items(items, scorer.fmt, copied(left, scratch, AFTER), span[0], span[1])
            span_reach = _reach_of_span(scorer, items, span, left, after)
            if span_reach >= gain_needed(scorer, max(best.score, floor)):
                reach = max(reach, span_reach)
                best = _score_span(scorer, items, span, left, takes_missing, floor, best)
            left = copied(after, scratch, LEFT)
    return best, reach


@compiled
def _reach_of_span(
    scorer: SplitScorer, items: Items, span: tuple[int, int], left: Stats, after: Stats
) -> float:
    if is_one_value(items, span[0], span[1]):
        return -np.inf
    if span[1] - span[0] <= _SHORT or not can_bound(items, span[0], span[1]):
        return np.inf
    return reach_between(scorer, left, after)


@compiled
def _score_span(
    scorer: SplitScorer,
    items: Items,
    span: tuple[int, int],
    left: Stats,
    takes_missing: int,
    floor: int,
    best: Cut,
) -> Cut:
    for position in range(span[0], span[1]):
        left = with_items(items, scorer.fmt, left, position, position + 1)
        if ends_value(items, position) and left[ROWS] < scorer.parent.total[ROWS]:
            gained = gain(scorer.criterion, scorer.fmt, scorer.parent, left)
            if gained >= gain_needed(scorer, max(best.score, floor)):
                weight = amount(scorer.fmt, left, WEIGHT)
                cut = Cut(score_of(scorer, gained), position, takes_missing, weight)
                best = _better(scorer, best, cut, left, floor)
    return best


@compiled
def _better(scorer: SplitScorer, best: Cut, cut: Cut, left: Stats, floor: int) -> Cut:
    is_lower_tie = cut.score == best.score and cut.position < best.position
    if (cut.score > best.score or is_lower_tie) and cut.score >= floor and is_allowed(scorer, left):
        return cut
    return best


@compiled
def count_cuts(
    rules: Rules,
    scorer: SplitScorer,
    items: Items,
    stretch: tuple[int, int],
    before: Stats,
    scratch: Int64s,
) -> int:
    """How many thresholds C4.5 may choose from, for which it charges the feature."""
    return (
        _count_cuts(scorer.fmt, scorer, items, stretch, before, scratch)
        if rules.is_c45
        else int64(0)
    )


@compiled
def _count_cuts(
    fmt: StatsFormat,
    scorer: SplitScorer,
    items: Items,
    stretch: tuple[int, int],
    before: Stats,
    scratch: Int64s,
) -> int:
    count, least = int64(0), max(int64(np.ceil(min(scorer.min_weight, 2.0**62))), 1)
    weight, most = before[WEIGHT], scorer.parent.total[WEIGHT] - least
    for position in range(stretch[0], stretch[1]):
        weight += weight_at(items, position)
        count += int64(ends_value(items, position) & (weight >= least) & (weight <= most))
    return count


@variant(_count_cuts, Wide)
def _count_wide_cuts(
    fmt: Wide,
    scorer: SplitScorer,
    items: Items,
    stretch: tuple[int, int],
    before: Stats,
    scratch: Int64s,
) -> int:
    count, left = int64(0), copied(before, scratch, LEFT)
    for position in range(stretch[0], stretch[1]):
        left = with_items(items, fmt, left, position, position + 1)
        count += int64(ends_value(items, position) and leaves_enough(scorer, left, left))
    return count


@compiled
def note_cut(
    rules: Rules, scorer: SplitScorer, items: Items, cut: Cut, missing: Stats, candidate: ScoredCut
) -> None:
    candidate.score = cut.score
    if cut.score == NO_SPLIT:
        return
    candidate.cut = key_at(items, cut.position)
    candidate.missing_branch = 1 - cut.takes_missing if missing[ROWS] else NONE_MISSING
    if rules.is_c45:
        known = amount(scorer.fmt, scorer.parent.total, WEIGHT)
        unknown = amount(scorer.fmt, missing, WEIGHT)
        whole = known + unknown
        bits = information_of_part(rules, cut.left_weight, whole)
        bits += information_of_part(rules, known - cut.left_weight, whole)
        candidate.split_info = bits + information_of_part(rules, unknown, whole)
