"""Half Poisson deviance.

Amounts are multiplied by the node's mean. That makes them at most its sum of squares, which
therefore serves as `impurity` for the ceiling; the deviance itself comes from `row_loss`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arithmetic import LN_2, log2
from ..compiling import Array, compiled, compiled_once, variant
from ..primitives import multiply
from ..statistics import SUM, WEIGHT, Scale, Stats
from .interface import Parent, bound, further_scale, gain, impurity, mean_impurity, row_loss
from .squared_error import spread_between, sum_of_squares

_SERIES_RADIUS = 1 / 32
_SERIES_TERMS = 10
_TOP = 2.0  # above every scaled value, and so a positive mean to measure rows against


class Poisson(NamedTuple):
    takes_zero_gain: int = 1


variant(impurity, Poisson)(sum_of_squares)


@variant(gain, Poisson)
def _gain(_: Poisson, parent: Parent, left: Stats) -> float:
    return _between_sides(parent, left, 0.0, -1.0)


@variant(bound, Poisson)
def _bound(_: Poisson, parent: Parent, left: Stats, after: Stats) -> float:
    """The gain is convex, so it peaks where the sum has swung furthest at either end."""
    if left[WEIGHT] == 0 or after[WEIGHT] == parent.total[WEIGHT]:
        return math.inf
    swing = spread_between(left, after)[1]
    peak = 0.0
    for sign in range(-1, 2, 2):
        peak = max(
            peak,
            _between_sides(parent, left, sign * swing, math.inf),
            _between_sides(parent, after, sign * swing, math.inf),
        )
    return peak


@variant(further_scale, Poisson)
def _further_scale(_: Poisson, parent: Parent) -> float:
    return parent.scale.origin + _mean(parent.total)


@variant(row_loss, Poisson)
def _row_loss(_: Poisson, value: float, scale: Scale, logs: Array) -> float:
    return _deviance(value, _TOP, scale.origin, logs)


@variant(mean_impurity, Poisson)
def _mean_impurity(_: Poisson, parent: Parent, loss: int) -> float:
    from_top = np.float64(loss) / np.float64(parent.total[WEIGHT])
    from_mean = from_top - _deviance(_mean(parent.total), _TOP, parent.scale.origin, parent.logs)
    return max(from_mean, 0.0) / (parent.scale.origin + _TOP) / parent.scale.value


@compiled
def _mean(stats: Stats) -> float:
    return np.float64(stats[SUM]) / np.float64(stats[WEIGHT])


@compiled
def _between_sides(parent: Parent, left: Stats, swing: float, if_no_mean: float) -> float:
    total, origin = parent.total, parent.scale.origin
    on_left, on_right = np.float64(left[WEIGHT]), np.float64(total[WEIGHT] - left[WEIGHT])
    left_mean = (np.float64(left[SUM]) + swing) / on_left
    right_mean = (np.float64(total[SUM] - left[SUM]) - swing) / on_right
    if origin + min(left_mean, right_mean) <= 0.0:
        return if_no_mean
    gained = multiply(on_left, _deviance(left_mean, _mean(total), origin, parent.logs))
    return gained + multiply(on_right, _deviance(right_mean, _mean(total), origin, parent.logs))


@compiled_once
def _deviance(value: float, mean: float, origin: float, logs: Array) -> float:
    """m (y log(y / m) - y + m), for y and m given from `origin`, without cancellation."""
    size = origin + mean
    change = (value - mean) / size
    if abs(change) < _SERIES_RADIUS:
        series = 0.0
        for power in range(_SERIES_TERMS, 1, -1):
            series = 1.0 / (power * (power - 1)) - multiply(change, series)
        return multiply(multiply(value - mean, value - mean), series)
    ratio = (origin + value) / size
    log_ratio = multiply(log2(logs, ratio), LN_2) if ratio > 0.0 else 0.0
    return multiply(multiply(size, size), multiply(ratio, log_ratio) - change)
