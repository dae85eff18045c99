"""Finds the best threshold along bins or sorted cells."""

from typing import NamedTuple

import numpy as np

from .. import fields as at
from ..compiling import Array, compiled, record
from ..criteria.interface import gain
from ..primitives import bits_of
from ..sequences import Items, ends_value, is_one_value, key_at, weight_at, with_items
from ..statistics import AFTER, LEFT, ROWS, WEIGHT, Stats, combined, copied
from .choice import information_of_part
from .judging import Judge, Rules, gain_needed, is_allowed, reach_between, score_of

SPAN = 16  # items that are bounded together, and passed over together if they cannot win
_SHORT = 6  # so few items cost less to score than to bound


@record
class Cut(NamedTuple):
    score: int
    position: int  # of the last item on the left
    takes_missing: int  # whether the missing rows are on the left
    left_weight: int


@compiled
def n_directions(rules: Rules, missing: Stats) -> int:
    """Missing rows are tried on the right and then on the left, except by C4.5."""
    return 2 if missing[ROWS] > 0 and not rules.is_c45 else 1


@compiled
def best_cut(
    rules: Rules,
    judge: Judge,
    items: Items,
    stretch: tuple[int, int],
    before: Stats,
    missing: Stats,
    floor: int,
    pad: Array,
) -> tuple[Cut, float]:
    """The best cut after an item of the stretch that scores at least `floor`, if there is one.

    Also returns a gain that no cut inside an item can pass and still reach `floor`.
    """
    zero = np.int64(0)
    best, reach = Cut(np.int64(at.NO_SPLIT), zero, zero, zero), -np.inf
    needed = gain_needed(judge, floor)
    for takes_missing in range(n_directions(rules, missing)):
        left = combined(before, takes_missing, missing, pad, LEFT)
        first, stop = stretch
        while first < stop:
            end = min(first + SPAN, stop)
            span_reach = np.inf
            if end - first > _SHORT:
                after = with_items(items, copied(left, pad, AFTER), first, end)
                is_flat = is_one_value(items, first, end)
                span_reach = -np.inf if is_flat else reach_between(judge, left, after)
                if span_reach < needed:
                    left, first = copied(after, pad, LEFT), end
                    continue
            reach = max(reach, span_reach)
            for position in range(first, end):
                left = with_items(items, left, position, position + 1)
                if not ends_value(items, position) or left[ROWS] == judge.parent.total[ROWS]:
                    continue
                gained = gain(judge.criterion, judge.parent, left)
                if gained >= needed:
                    score = score_of(judge, gained)
                    wins = score > best.score or (score == best.score and position < best.position)
                    if wins and score >= floor and is_allowed(judge, left):
                        best = Cut(score, position, takes_missing, left[WEIGHT])
                        needed = gain_needed(judge, score)
            first = end
    return best, reach


@compiled
def count_cuts(
    rules: Rules, judge: Judge, items: Items, stretch: tuple[int, int], before: Stats
) -> int:
    """How many thresholds C4.5 may choose from, for which it charges the feature."""
    count = np.int64(0)
    if rules.is_c45:
        least = max(np.int64(np.ceil(min(judge.min_weight, 2.0**62))), 1)
        weight, most = before[WEIGHT], judge.parent.total[WEIGHT] - least
        for position in range(stretch[0], stretch[1]):
            weight += weight_at(items, position)
            count += np.int64(ends_value(items, position) & (weight >= least) & (weight <= most))
    return count


@compiled
def note_cut(
    rules: Rules, judge: Judge, items: Items, cut: Cut, missing: Stats, candidate: Array
) -> None:
    candidate[at.SCORE] = cut.score
    if cut.score == at.NO_SPLIT:
        return
    candidate[at.CUT] = key_at(items, cut.position)
    candidate[at.MISSING_BRANCH] = 1 - cut.takes_missing if missing[ROWS] else at.NONE_MISSING
    if rules.is_c45:
        known = judge.parent.total[WEIGHT]
        whole = known + missing[WEIGHT]
        bits = information_of_part(rules, cut.left_weight, whole)
        bits += information_of_part(rules, known - cut.left_weight, whole)
        candidate[at.SPLIT_INFO] = bits_of(
            bits + information_of_part(rules, missing[WEIGHT], whole)
        )
