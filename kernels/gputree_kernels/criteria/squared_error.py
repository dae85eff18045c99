"""Squared error."""

import math
from typing import NamedTuple

import numpy as np

from ..compiling import Array, compiled, variant
from ..formats import Moments, StatsFormat, WideMoments
from ..limbs import amount, difference, finest_unit, is_wide
from ..primitives import multiply
from ..statistics import ROWS, SQUARES, SUM, WEIGHT, Scale, Stats
from .interface import (
    OBJECTIVES,
    Objective,
    Parent,
    Task,
    bound,
    deviation,
    gain,
    impurity,
    squared_distance,
)

_ROUNDING = 2.0**-48
_WIDE_UNITS_LOST = 16.0  # at most, from a row's squares, as its three sums are rounded apart


class SquaredError(NamedTuple):
    takes_zero_gain: int = 1


@variant(impurity, SquaredError, Moments)
@compiled
def sum_of_squares(_: object, fmt: Moments, stats: Stats, scale: Scale, logs: Array) -> float:
    total = np.float64(stats[SUM])
    return max(np.float64(stats[SQUARES]) - total * total / np.float64(stats[WEIGHT]), 0.0)


@variant(impurity, SquaredError, WideMoments)
def _sum_of_deviations(
    _: SquaredError, fmt: WideMoments, stats: Stats, scale: Scale, logs: Array
) -> float:
    return amount(fmt, stats, SQUARES)


@variant(deviation, SquaredError)
def _deviation(_: SquaredError, value: float, mean: float, scale: Scale, logs: Array) -> float:
    return multiply(value - mean, value - mean)


@variant(gain, SquaredError)
def _gain(_: SquaredError, fmt: StatsFormat, parent: Parent, left: Stats) -> float:
    return _between_sides(fmt, parent.total, left, 0.0)


@variant(bound, SquaredError)
def _bound(_: SquaredError, fmt: StatsFormat, parent: Parent, left: Stats, after: Stats) -> float:
    """The gain is convex, so it peaks where the sum has swung furthest at either end."""
    total = parent.total
    squares, swing = spread_between(fmt, left, after)
    has_left, has_right = left[ROWS] > 0, after[ROWS] < total[ROWS]
    if has_left and has_right:
        peak = max(
            _between_sides(fmt, total, left, swing), _between_sides(fmt, total, after, swing)
        )
    # At an end: no cut gains more than setting these rows apart and then fitting each exactly.
    elif has_left:
        peak = squares + _between_sides(fmt, total, left, 0.0)
    else:
        peak = squares + (_between_sides(fmt, total, after, 0.0) if has_right else 0.0)
    return above_rounding(fmt, parent, peak)


@compiled
def above_rounding(fmt: StatsFormat, parent: Parent, peak: float) -> float:
    """Very heavy sides gain visibly from the last bit of their means."""
    if not is_wide(fmt):
        return peak
    total = amount(fmt, parent.total, SUM)
    squares = parent.impurity + total * (total / amount(fmt, parent.total, WEIGHT))
    root = math.sqrt(peak) + _ROUNDING * math.sqrt(squares)
    return root * root


@compiled
def spread_between(fmt: StatsFormat, left: Stats, after: Stats) -> tuple[float, float]:
    """The further rows' centred sum of squares, and how far part of them can sum from its mean."""
    weight, total = difference(fmt, after, left, WEIGHT), difference(fmt, after, left, SUM)
    squares, n_rows = difference(fmt, after, left, SQUARES), np.float64(after[ROWS] - left[ROWS])
    if not is_wide(fmt):
        centred = max((squares + n_rows) * (1 + _ROUNDING) - total * total / weight, 0.0)
        return centred, math.sqrt(centred * weight) / 2
    # The same, in an order in which light rows' products do not underflow.
    squares += n_rows * _WIDE_UNITS_LOST * finest_unit(fmt)
    centred = max(squares * (1 + _ROUNDING) - total * (total / weight), 0.0)
    return centred, math.sqrt(centred) * math.sqrt(weight) / 2


@compiled
def _between_sides(fmt: StatsFormat, total: Stats, left: Stats, swing: float) -> float:
    """The gain, once the left sum has moved by `swing` in the direction that raises it."""
    on_left, on_right = amount(fmt, left, WEIGHT), difference(fmt, total, left, WEIGHT)
    weight = on_left + on_right if is_wide(fmt) else amount(fmt, total, WEIGHT)
    skew = multiply(amount(fmt, left, SUM), on_right)
    skew = abs(skew - multiply(difference(fmt, total, left, SUM), on_left))
    if swing:
        skew += swing * weight
    if is_wide(fmt):  # the square of a light side's skew could underflow
        return skew / (on_left * on_right) * (skew / weight)
    return skew * skew / (on_left * on_right * weight)


OBJECTIVES["squared_error"] = Objective(Task.REGRESSION, SquaredError(), squared_distance)
