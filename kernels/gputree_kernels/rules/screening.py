"""Narrows a sweep over many classes by gains that are updated row by row, and so are inexact."""

import numpy as np

from ..compiling import Int64s, compiled, int64, variant
from ..criteria.interface import class_term, has_class_terms, weight_terms
from ..formats import ManyClasses, StatsFormat
from ..primitives import unsigned
from ..sequences import Cells, Items, ends_value, with_items
from ..statistics import AFTER, FIRST_CLASS, ROWS, WEIGHT, Stats, copied
from .scoring import SplitScorer, is_large_enough

_LEAST_CLASSES = 4  # with fewer, exact gains cost no more
_ROUNDING = 2.0**-49  # of the sum of the terms, at each step
_GAIN_ROUNDING = 2.0**-40


@compiled
def screened(
    items: Items,
    fmt: StatsFormat,
    scorer: SplitScorer,
    stretch: tuple[int, int],
    left: Stats,
    needed: float,
    scratch: Int64s,
) -> tuple[int, int, Stats]:
    """A part of the stretch that has its best cuts, if they gain `needed`, and the rows before."""
    return stretch[0], stretch[1], left


@variant(screened, Cells, ManyClasses)
def _screened_cells(
    cells: Cells,
    fmt: StatsFormat,
    scorer: SplitScorer,
    stretch: tuple[int, int],
    left: Stats,
    needed: float,
    scratch: Int64s,
) -> tuple[int, int, Stats]:
    first, stop = stretch
    if has_class_terms(scorer.criterion, fmt) and len(left) >= FIRST_CLASS + _LEAST_CLASSES:
        first, stop = _near_peak(cells, scorer, stretch, copied(left, scratch, AFTER), needed)
        left = with_items(cells, fmt, left, stretch[0], first)
    return first, stop, left


@compiled
def _near_peak(
    cells: Cells, scorer: SplitScorer, stretch: tuple[int, int], left: Stats, needed: float
) -> tuple[int, int]:
    criterion, total, logs = scorer.criterion, scorer.parent.total, scorer.parent.logs
    on_left, on_right, of_all = 0.0, 0.0, 0.0
    for k in range(FIRST_CLASS, len(total)):
        on_left += class_term(criterion, left[k], logs)
        on_right += class_term(criterion, total[k] - left[k], logs)
        of_all += class_term(criterion, total[k], logs)
    drift = _ROUNDING * of_all * np.float64(len(total) + stretch[1] - stretch[0])
    # Cuts tie if they round to one score, so each is given the benefit of that doubt too.
    slack = _GAIN_ROUNDING * weight_terms(criterion, total[WEIGHT], logs)[0] + 2.0 / scorer.points
    first, stop, rows, weight = stretch[0], stretch[0], left[ROWS], left[WEIGHT]
    least, most = needed, -np.inf  # of the best gain
    for position in range(stretch[0], stretch[1]):
        cell = unsigned(cells.order[unsigned(position)])
        added, own = cells.samples[cell, 0], unsigned(FIRST_CLASS + cells.samples[cell, 1])
        had, rest = left[own], total[own] - left[own]
        on_left += class_term(criterion, had + added, logs) - class_term(criterion, had, logs)
        on_right += class_term(criterion, rest - added, logs) - class_term(criterion, rest, logs)
        left[own], rows, weight = had + added, rows + 1, weight + added
        other = max(total[WEIGHT] - weight, int64(1))
        a_left, b_left = weight_terms(criterion, weight, logs)
        a_right, b_right = weight_terms(criterion, other, logs)
        gained = scorer.parent.impurity - a_left - a_right + b_left * on_left + b_right * on_right
        doubt = slack + drift * (b_left + b_right)
        if gained + doubt < least or not ends_value(cells, position):
            continue
        is_allowed = is_large_enough(scorer, rows, np.float64(weight))
        if is_allowed and is_large_enough(scorer, total[ROWS] - rows, np.float64(other)):
            first = position if gained - doubt > most else first
            least, most, stop = max(least, gained - doubt), max(most, gained + doubt), position + 1
    return first, stop
