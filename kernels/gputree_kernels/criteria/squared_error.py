"""Squared error."""

import math
from typing import NamedTuple

import numpy as np

from ..compiling import Array, compiled, variant
from ..primitives import multiply
from ..statistics import ROWS, SQUARES, SUM, WEIGHT, Stats
from .interface import Parent, bound, gain, impurity

_ROUNDING = 2.0**-48


class SquaredError(NamedTuple):
    takes_zero_gain: int = 1


@variant(impurity, SquaredError)
@compiled
def sum_of_squares(_: object, stats: Stats, logs: Array) -> float:
    total = np.float64(stats[SUM])
    return max(np.float64(stats[SQUARES]) - total * total / np.float64(stats[WEIGHT]), 0.0)


@variant(gain, SquaredError)
def _gain(_: SquaredError, parent: Parent, left: Stats) -> float:
    return _between_sides(parent.total, left, 0.0)


@variant(bound, SquaredError)
def _bound(_: SquaredError, parent: Parent, left: Stats, after: Stats) -> float:
    """The gain is convex, so it peaks where the sum has swung furthest at either end."""
    total = parent.total
    squares, swing = spread_between(left, after)
    has_left, has_right = left[WEIGHT] > 0, after[WEIGHT] < total[WEIGHT]
    if has_left and has_right:
        return max(_between_sides(total, left, swing), _between_sides(total, after, swing))
    # At an end: no cut gains more than setting these rows apart and then fitting each exactly.
    if has_left:
        return squares + _between_sides(total, left, 0.0)
    return squares + (_between_sides(total, after, 0.0) if has_right else 0.0)


@compiled
def spread_between(left: Stats, after: Stats) -> tuple[float, float]:
    """The further rows' centred sum of squares, and how far part of them can sum from its mean."""
    weight, total = np.float64(after[WEIGHT] - left[WEIGHT]), np.float64(after[SUM] - left[SUM])
    squares = np.float64(after[SQUARES] - left[SQUARES] + after[ROWS] - left[ROWS])
    centred = max(squares * (1 + _ROUNDING) - total * total / weight, 0.0)
    return centred, math.sqrt(centred * weight) / 2


@compiled
def _between_sides(total: Stats, left: Stats, swing: float) -> float:
    """The gain, once the left sum has moved by `swing` in the direction that raises it."""
    on_left, on_right = np.float64(left[WEIGHT]), np.float64(total[WEIGHT] - left[WEIGHT])
    weight = np.float64(total[WEIGHT])
    skew = multiply(np.float64(left[SUM]), on_right)
    skew = abs(skew - multiply(np.float64(total[SUM] - left[SUM]), on_left))
    if swing:
        skew += swing * weight
    return skew * skew / (on_left * on_right * weight)
