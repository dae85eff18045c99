"""Information gain in bits, and its ratio to the split's own information."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from ..arithmetic import log2_of_count, x_log2_x
from ..compiling import Array, compiled, variant
from ..formats import ManyClasses, Narrow, StatsFormat
from ..limbs import amount
from ..primitives import multiply
from ..statistics import FIRST_CLASS, WEIGHT, Scale, Stats
from .interface import (
    OBJECTIVES,
    Objective,
    Parent,
    Task,
    bound,
    ceiling,
    class_term,
    divergence,
    gain,
    has_class_terms,
    impurity,
    weight_terms,
)

# Gains are differences of far larger terms, so their rounding grows with the weight.
_ROUNDING = 2.0**-42


class Entropy(NamedTuple):
    takes_zero_gain: int = 1


class GainRatio(NamedTuple):
    takes_zero_gain: int = 1


@variant(impurity, Entropy | GainRatio, Narrow)
def _impurity(_: Any, fmt: Narrow, stats: Stats, scale: Scale, logs: Array) -> float:
    terms = 0.0
    for k in range(FIRST_CLASS, len(stats)):
        terms += x_log2_x(logs, stats[k])
    return x_log2_x(logs, stats[WEIGHT]) - terms


@variant(gain, Entropy, Narrow)
@compiled
def _gain(_: Any, fmt: Narrow, parent: Parent, left: Stats) -> float:
    terms = 0.0
    for k in range(FIRST_CLASS, len(left)):
        terms += _both_sides(parent, left[k], k)
    return max(parent.impurity - (_both_sides(parent, left[WEIGHT], WEIGHT) - terms), 0.0)


@variant(bound, Entropy, Narrow)
@compiled
def _bound(_: Any, fmt: Narrow, parent: Parent, left: Stats, after: Stats) -> float:
    """A class's term is convex, so it peaks at a corner: none, all, the class, or the others."""
    peaks = parent.impurity + _ROUNDING * np.float64(parent.total[WEIGHT])
    for k in range(FIRST_CLASS, len(left)):
        own = after[k] - left[k]
        without = min(
            _cost(parent, k, left[k], left[WEIGHT]), _cost(parent, k, left[k], after[WEIGHT] - own)
        )
        taken = min(
            _cost(parent, k, after[k], after[WEIGHT]),
            _cost(parent, k, after[k], left[WEIGHT] + own),
        )
        peaks += max(
            _both_sides(parent, left[k], k) - without, _both_sides(parent, after[k], k) - taken
        )
    return peaks


@variant(has_class_terms, Entropy, ManyClasses)
def _has_class_terms(_: Entropy, fmt: ManyClasses) -> bool:
    return True


@variant(class_term, Entropy)
def _class_term(_: Entropy, weight: int, logs: Array) -> float:
    return x_log2_x(logs, weight)


@variant(weight_terms, Entropy)
def _weight_terms(_: Entropy, weight: int, logs: Array) -> tuple[float, float]:
    return x_log2_x(logs, weight), 1.0


@variant(gain, GainRatio, Narrow)
def _ratio(criterion: GainRatio, fmt: Narrow, parent: Parent, left: Stats) -> float:
    return _per_split_bit(parent, _gain(criterion, fmt, parent, left), left[WEIGHT])


@variant(bound, GainRatio, Narrow)
def _ratio_bound(
    criterion: GainRatio, fmt: Narrow, parent: Parent, left: Stats, after: Stats
) -> float:
    """Split information is concave, so it is least at one end."""
    if left[WEIGHT] == 0 or after[WEIGHT] == parent.total[WEIGHT]:
        return math.inf
    most = _bound(criterion, fmt, parent, left, after)
    return max(
        _per_split_bit(parent, most, left[WEIGHT]), _per_split_bit(parent, most, after[WEIGHT])
    )


@variant(ceiling, GainRatio)
def _ratio_ceiling(_: GainRatio, fmt: StatsFormat, parent: Parent) -> float:
    return amount(fmt, parent.total, WEIGHT)


@compiled
def _both_sides(parent: Parent, on_left: int, k: int) -> float:
    return x_log2_x(parent.logs, on_left) + x_log2_x(parent.logs, parent.total[k] - on_left)


@compiled
def _cost(parent: Parent, k: int, class_left: int, all_left: int) -> float:
    """The part of a class's term that depends on the sides' weights."""
    class_right, all_right = parent.total[k] - class_left, parent.total[WEIGHT] - all_left
    on_left = np.float64(class_left) * log2_of_count(parent.logs, all_left)
    return on_left + np.float64(class_right) * log2_of_count(parent.logs, all_right)


@compiled
def _per_split_bit(parent: Parent, gained: float, on_left: int) -> float:
    weight = parent.total[WEIGHT]
    bits = x_log2_x(parent.logs, weight) - _both_sides(parent, on_left, WEIGHT)
    return multiply(gained, np.float64(weight)) / max(bits, _ROUNDING * np.float64(weight))


OBJECTIVES["entropy"] = Objective(
    Task.CLASSIFICATION,
    Entropy(),
    lambda *values: divergence(*values) / np.log(2),
    lambda shares: entr(shares).sum(axis=1) / np.log(2),
)
OBJECTIVES["gain_ratio"] = OBJECTIVES["entropy"]._replace(criterion=GainRatio())
