"""Reads statistics as floats, and spreads floats over the limbs of wide statistics.

Where weights are too far apart for one int64, each statistic but ROWS is several. The first limb
is the usual fixed point, and each further one holds the next LIMB_BITS of the fraction. Nothing is
carried between limbs, so they are added and subtracted like any other statistics, and what is left
when heavy rows are taken away is exact.
"""

from typing import Any

import numpy as np

from .arithmetic import power_of_two, to_fixed_point
from .compiling import compiled, int64, variant
from .formats import StatsFormat, Wide
from .primitives import multiply, unsigned

LIMB_BITS = 31  # as many as the most rows leave room for
LIMB = 2.0**LIMB_BITS
MOST_LIMBS = 32  # whose last is as fine as floats go
_FIRST = 1  # the place of the first statistic that has limbs, which is the weight

type Stats = Any


@compiled
def is_wide(fmt: StatsFormat) -> bool:
    return False


@variant(is_wide, Wide)
def _is_wide(fmt: Wide) -> bool:
    return True


@compiled
def place_of(fmt: StatsFormat, k: int) -> int:
    """Where a statistic starts."""
    return k


@variant(place_of, Wide)
def _place_of_limbs(fmt: Wide, k: int) -> int:
    return _FIRST + (k - _FIRST) * fmt.n_limbs


@compiled
def n_statistics(fmt: StatsFormat, stats: Stats) -> int:
    return len(stats)


@variant(n_statistics, Wide)
def _n_wide_statistics(fmt: Wide, stats: Stats) -> int:
    return _FIRST + (len(stats) - _FIRST) // fmt.n_limbs


@compiled
def amount(fmt: StatsFormat, stats: Stats, k: int) -> float:
    return np.float64(stats[k])


@variant(amount, Wide)
def _wide_amount(fmt: Wide, stats: Stats, k: int) -> float:
    return _joined(fmt, stats, 0, stats, k)


@compiled
def difference(fmt: StatsFormat, stats: Stats, part: Stats, k: int) -> float:
    """The amount of the rows that are not in `part`."""
    return np.float64(stats[k] - part[k])


@variant(difference, Wide)
def _wide_difference(fmt: Wide, stats: Stats, part: Stats, k: int) -> float:
    return _joined(fmt, stats, 1, part, k)


@compiled
def _joined(fmt: Wide, stats: Stats, taken: int, part: Stats, k: int) -> float:
    last, total = place_of(fmt, k + 1) - 1, 0.0
    for limb in range(fmt.n_limbs):
        place = unsigned(last - limb)
        total = _after_finer(total, stats[place] - taken * part[place])
    return total


@compiled
def class_and_others(
    fmt: Wide, stats: Stats, taken: int, part: Stats, k: int
) -> tuple[float, float]:
    """The weights of one class and of the others; without `part` if `taken` is 1 and not 0."""
    last, own, others = place_of(fmt, k + 1) - 1, 0.0, 0.0
    for limb in range(fmt.n_limbs):
        place, weights_place = unsigned(last - limb), unsigned(fmt.n_limbs - limb)
        in_class = stats[place] - taken * part[place]
        own = _after_finer(own, in_class)
        others = _after_finer(others, stats[weights_place] - taken * part[weights_place] - in_class)
    return own, others


@compiled
def _after_finer(finer: float, limb: int) -> float:
    return np.float64(limb) + multiply(finer, 1 / LIMB)


@compiled
def peel_limb(fmt: StatsFormat, limb: int, value: float) -> tuple[int, float]:
    """A value's part in this limb, and the rest in the next limb's unit."""
    if limb == fmt.n_limbs - 1:
        return to_fixed_point(value), 0.0
    whole = int64(value)
    return whole, multiply(value - np.float64(whole), LIMB)


@compiled
def finest_unit(fmt: StatsFormat) -> float:
    return 1.0


@variant(finest_unit, Wide)
def _unit_of_last_limb(fmt: Wide) -> float:
    return power_of_two(-LIMB_BITS * (fmt.n_limbs - 1))
