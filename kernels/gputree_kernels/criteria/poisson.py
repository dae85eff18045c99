"""Half Poisson deviance.

Amounts are multiplied by the node's mean. That makes them at most its sum of squares, which
therefore serves as a narrow node's `impurity`; its deviance comes from `row_loss`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arithmetic import LN_2, log2
from ..compiling import Array, compiled, compiled_once, variant
from ..formats import Moments, StatsFormat, WideMoments
from ..limbs import amount, difference
from ..primitives import multiply
from ..statistics import ROWS, SQUARES, SUM, WEIGHT, Scale, Stats, scaled_mean
from .interface import (
    OBJECTIVES,
    Objective,
    Parent,
    Task,
    bound,
    ceiling,
    deviation,
    divergence,
    further_scale,
    gain,
    impurity,
    mean_impurity,
    row_loss,
)
from .squared_error import above_rounding, spread_between, sum_of_squares

_SERIES_RADIUS = 1 / 32
_SERIES_TERMS = 10
_TOP = 2.0  # above every scaled value, and so a positive mean to measure rows against


class Poisson(NamedTuple):
    takes_zero_gain: int = 1


variant(impurity, Poisson, Moments)(sum_of_squares)


@variant(impurity, Poisson, WideMoments)
def _sum_of_deviations(
    _: Poisson, fmt: WideMoments, stats: Stats, scale: Scale, logs: Array
) -> float:
    size = scale.origin + scaled_mean(fmt, stats)
    return multiply(amount(fmt, stats, SQUARES), size / (scale.origin + 1.0))


@variant(deviation, Poisson)
def _deviation(_: Poisson, value: float, mean: float, scale: Scale, logs: Array) -> float:
    """Multiplied by about the largest value instead of the mean, which may be far smaller."""
    size = scale.origin + mean
    if size <= 0.0:
        return 0.0
    return _deviance(scale.origin + value, value - mean, size, logs) / size * (scale.origin + 1.0)


@variant(gain, Poisson)
def _gain(_: Poisson, fmt: StatsFormat, parent: Parent, left: Stats) -> float:
    return _between_sides(fmt, parent, left, 0.0, -1.0)


@variant(bound, Poisson)
def _bound(_: Poisson, fmt: StatsFormat, parent: Parent, left: Stats, after: Stats) -> float:
    """The gain is convex, so it peaks where the sum has swung furthest at either end."""
    squares, swing = spread_between(fmt, left, after)
    peak = math.inf
    if left[ROWS] > 0 and after[ROWS] < parent.total[ROWS]:
        peak = 0.0
        for sign in range(-1, 2, 2):
            peak = max(
                peak,
                _between_sides(fmt, parent, left, sign * swing, math.inf),
                _between_sides(fmt, parent, after, sign * swing, math.inf),
            )
    if peak == math.inf:
        peak = _set_apart(fmt, parent, left, after, squares)
    return above_rounding(fmt, parent, peak)


@compiled
def _set_apart(
    fmt: StatsFormat, parent: Parent, left: Stats, after: Stats, squares: float
) -> float:
    """No cut gains more than setting the further rows apart, and then fitting each exactly.

    Their own deviance is at most their centred squares over their mean.
    """
    total, origin = parent.total, parent.scale.origin
    weight, values = difference(fmt, after, left, WEIGHT), difference(fmt, after, left, SUM)
    own, mean = values / weight, scaled_mean(fmt, total)
    peak = squares * ((origin + mean) / (origin + own)) if origin + own > 0.0 else 0.0
    for part in range(3):
        if part == 1:
            weight, values = amount(fmt, left, WEIGHT), amount(fmt, left, SUM)
        elif part == 2:
            weight = difference(fmt, total, after, WEIGHT)
            values = difference(fmt, total, after, SUM)
        if weight > 0.0:
            own = values / weight
            peak += weight * _deviance(origin + own, own - mean, origin + mean, parent.logs)
    return peak


@variant(ceiling, Poisson, Moments)
def _ceiling(_: Poisson, fmt: Moments, parent: Parent) -> float:
    """Beside an outlier, the sum of squares is far above the deviance."""
    mean = scaled_mean(fmt, parent.total)
    if parent.scale.origin != 0.0 or mean <= 0.0:
        return parent.impurity
    most = amount(fmt, parent.total, SUM) * mean * log2(parent.logs, 2 * _TOP / mean)
    return min(parent.impurity, most)


@variant(further_scale, Poisson)
def _further_scale(_: Poisson, fmt: StatsFormat, parent: Parent) -> float:
    return parent.scale.origin + scaled_mean(fmt, parent.total)


@variant(row_loss, Poisson)
@compiled
def _from_top(_: Poisson, value: float, scale: Scale, logs: Array) -> float:
    return _deviance(scale.origin + value, value - _TOP, scale.origin + _TOP, logs)


@variant(mean_impurity, Poisson, Moments)
def _mean_impurity(criterion: Poisson, fmt: Moments, parent: Parent, loss: int) -> float:
    from_top = np.float64(loss) / np.float64(parent.total[WEIGHT])
    mean = scaled_mean(fmt, parent.total)
    from_mean = from_top - _from_top(criterion, mean, parent.scale, parent.logs)
    return max(from_mean, 0.0) / (parent.scale.origin + _TOP) / parent.scale.value


@compiled
def _between_sides(
    fmt: StatsFormat, parent: Parent, left: Stats, swing: float, if_no_mean: float
) -> float:
    total, origin, logs = parent.total, parent.scale.origin, parent.logs
    on_left, on_right = amount(fmt, left, WEIGHT), difference(fmt, total, left, WEIGHT)
    left_mean = (amount(fmt, left, SUM) + swing) / on_left
    right_mean = (difference(fmt, total, left, SUM) - swing) / on_right
    if origin + min(left_mean, right_mean) <= 0.0:
        return if_no_mean
    # A very heavy side is within the mean's last bit, so its shift comes from the other side's.
    apart, size = left_mean - right_mean, origin + scaled_mean(fmt, total)
    per_weight = 1.0 / amount(fmt, total, WEIGHT)
    left_shift, right_shift = apart * (on_right * per_weight), -apart * (on_left * per_weight)
    gained = multiply(on_left, _deviance(origin + left_mean, left_shift, size, logs))
    return gained + multiply(on_right, _deviance(origin + right_mean, right_shift, size, logs))


@compiled_once
def _deviance(y: float, shift: float, mean: float, logs: Array) -> float:
    """mean (y log(y / mean) - shift), where `shift` is y - mean, without cancellation."""
    change = shift / mean
    if abs(change) < _SERIES_RADIUS:
        series = 0.0
        for power in range(_SERIES_TERMS, 1, -1):
            series = 1.0 / (power * (power - 1)) - multiply(change, series)
        return multiply(multiply(shift, shift), series)
    ratio = y / mean
    log_ratio = multiply(log2(logs, ratio), LN_2) if ratio > 0.0 else 0.0
    return multiply(multiply(mean, mean), multiply(ratio, log_ratio) - change)


OBJECTIVES["poisson"] = Objective(Task.REGRESSION, Poisson(), divergence)
