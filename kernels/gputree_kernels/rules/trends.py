"""Bounds the means of a cut's sides, to pass over cuts that break a monotonic constraint."""

import numpy as np

from ..compiling import compiled, variant
from ..criteria.interface import Parent
from ..criteria.squared_error import spread_between
from ..formats import InRegisters, Moments, StatsFormat
from ..limbs import difference
from ..statistics import SUM, WEIGHT, Scale, Stats, scaled_mean, unscaled

_MEAN_ROUNDING = 2.0**-40

type Limits = tuple[int, float, float]  # the trend, and the lowest and highest mean


@compiled
def breaks_trend(
    fmt: StatsFormat, parent: Parent, limits: Limits, left: Stats, after: Stats
) -> bool:
    """Whether it is plain that every cut from `left` to `after` breaks a monotonic constraint."""
    return False


@variant(breaks_trend, InRegisters)
def _means_break_trend(
    fmt: StatsFormat, parent: Parent, limits: Limits, left: Stats, after: Stats
) -> bool:
    total, scale = parent.total, parent.scale
    swing, mean = _swing(fmt, left, after), unscaled(scaled_mean(fmt, total), scale)
    on_left = _range_of_mean(left[WEIGHT], left[SUM], after[WEIGHT], after[SUM], swing, scale)
    near, near_sum = total[WEIGHT] - after[WEIGHT], total[SUM] - after[SUM]
    far, far_sum = total[WEIGHT] - left[WEIGHT], total[SUM] - left[SUM]
    on_right = _range_of_mean(near, near_sum, far, far_sum, swing, scale)
    trend, lower, upper = limits
    low, high = on_left if trend > 0 else on_right, on_right if trend > 0 else on_left
    return low[0] > mean or high[1] < mean or low[1] < lower or high[0] > upper


@compiled
def _swing(fmt: StatsFormat, left: Stats, after: Stats) -> float:
    """How far part of the further rows can sum from their mean."""
    weight, first = difference(fmt, after, left, WEIGHT), difference(fmt, after, left, SUM)
    return first * (weight - first) / weight


@variant(_swing, Moments)
def _swing_of_values(fmt: StatsFormat, left: Stats, after: Stats) -> float:
    return spread_between(fmt, left, after)[1]


@compiled
def _range_of_mean(
    least_weight: int, its_sum: int, most_weight: int, last_sum: int, swing: float, scale: Scale
) -> tuple[float, float]:
    """Of a side that lies between two others. It is at an extreme where its sum has swung most."""
    if least_weight == 0:
        return -np.inf, np.inf
    one, other = np.float64(its_sum) / least_weight, np.float64(last_sum) / most_weight
    doubt = _MEAN_ROUNDING * (1.0 + abs(scale.origin))
    lowest = min(one - swing / least_weight, other - swing / most_weight) - doubt
    highest = max(one + swing / least_weight, other + swing / most_weight) + doubt
    return unscaled(lowest, scale), unscaled(highest, scale)
