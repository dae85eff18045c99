"""The criteria for classes, where statistics are wide.

One class may then outweigh the others by more than a float has digits. So impurities are sums of
positive terms, each from the weight of a class and that of the others, and nothing cancels.
"""

import math
from typing import Any

from ..arithmetic import log2_of_one_plus
from ..compiling import Array, compiled, compiled_once, variant
from ..formats import WideClasses
from ..limbs import amount, class_and_others, difference, n_statistics
from ..primitives import multiply
from ..statistics import FIRST_CLASS, ROWS, WEIGHT, Scale, Stats
from .entropy import Entropy, GainRatio
from .error import Error, minority
from .gini import Gini
from .interface import Parent, bound, gain, impurity

_ROUNDING = 2.0**-42


@compiled
def _term(_: Any, own: float, others: float, logs: Array) -> float:
    """A class's part of the impurity. It is concave."""
    return multiply(own, others / (own + others)) if own > 0.0 else 0.0


@variant(_term, Entropy | GainRatio)
def _entropy_term(_: Any, own: float, others: float, logs: Array) -> float:
    return _bits_to_name(own, others, logs)


@compiled_once
def _bits_to_name(own: float, others: float, logs: Array) -> float:
    return multiply(own, log2_of_one_plus(logs, others / own)) if own > 0.0 else 0.0


@variant(impurity, Gini | Entropy | GainRatio, WideClasses)
def _impurity(criterion: Any, fmt: WideClasses, stats: Stats, _: Scale, logs: Array) -> float:
    terms = 0.0
    for k in range(FIRST_CLASS, n_statistics(fmt, stats)):
        own, others = class_and_others(fmt, stats, 0, stats, k)
        terms += _term(criterion, own, others, logs)
    return terms


@variant(gain, Gini | Entropy, WideClasses)
def _gain(criterion: Any, fmt: WideClasses, parent: Parent, left: Stats) -> float:
    remaining, logs = 0.0, parent.logs
    for k in range(FIRST_CLASS, n_statistics(fmt, left)):
        own_left, others_left = class_and_others(fmt, left, 0, left, k)
        own_right, others_right = class_and_others(fmt, parent.total, 1, left, k)
        on_left = _term(criterion, own_left, others_left, logs)
        remaining += on_left + _term(criterion, own_right, others_right, logs)
    return max(parent.impurity - remaining, 0.0)


@variant(bound, Gini | Entropy, WideClasses)
@compiled
def _bound(criterion: Any, fmt: WideClasses, parent: Parent, left: Stats, after: Stats) -> float:
    """A class's terms are least at a corner: none, all, the class, or the others."""
    remaining, logs = 0.0, parent.logs
    for k in range(FIRST_CLASS, n_statistics(fmt, left)):
        own_left, others_left = class_and_others(fmt, left, 0, left, k)
        own, others = class_and_others(fmt, after, 1, left, k)
        own_right, others_right = class_and_others(fmt, parent.total, 1, after, k)
        least = math.inf
        for corner in range(4):
            own_moved, others_moved = own if corner & 1 else 0.0, others if corner & 2 else 0.0
            on_left = _term(criterion, own_left + own_moved, others_left + others_moved, logs)
            on_right = _term(
                criterion,
                own_right + (own - own_moved),
                others_right + (others - others_moved),
                logs,
            )
            least = min(least, on_left + on_right)
        remaining += least
    return parent.impurity * (1 + _ROUNDING) - remaining


@variant(gain, GainRatio, WideClasses)
def _ratio(_: GainRatio, fmt: WideClasses, parent: Parent, left: Stats) -> float:
    """The gain is also what the class tells of the side, which keeps a light side's digits."""
    untold = 0.0
    for k in range(FIRST_CLASS, n_statistics(fmt, left)):
        untold += _split_bits(fmt, parent, left, k)
    ratio = max(1.0 - untold / _split_bits(fmt, parent, left, WEIGHT), 0.0)
    return multiply(ratio, amount(fmt, parent.total, WEIGHT))


@variant(bound, GainRatio, WideClasses)
def _ratio_bound(
    criterion: GainRatio, fmt: WideClasses, parent: Parent, left: Stats, after: Stats
) -> float:
    if left[ROWS] == 0 or after[ROWS] == parent.total[ROWS]:
        return math.inf
    bits = min(_split_bits(fmt, parent, left, WEIGHT), _split_bits(fmt, parent, after, WEIGHT))
    ratio = _bound(criterion, fmt, parent, left, after) / bits
    return (ratio + _ROUNDING) * amount(fmt, parent.total, WEIGHT)


@compiled
def _split_bits(fmt: WideClasses, parent: Parent, left: Stats, k: int) -> float:
    on_left, on_right = amount(fmt, left, k), difference(fmt, parent.total, left, k)
    bits = _bits_to_name(on_left, on_right, parent.logs)
    return bits + _bits_to_name(on_right, on_left, parent.logs)


@variant(gain, Error, WideClasses)
def _errors_removed(_: Error, fmt: WideClasses, parent: Parent, left: Stats) -> float:
    return max(parent.impurity - _errors_outside(fmt, parent.total, left, left), 0.0)


@variant(bound, Error, WideClasses)
def _error_bound(_: Error, fmt: WideClasses, parent: Parent, left: Stats, after: Stats) -> float:
    return parent.impurity * (1 + _ROUNDING) - _errors_outside(fmt, parent.total, left, after)


@compiled
def _errors_outside(fmt: WideClasses, total: Stats, left: Stats, after: Stats) -> float:
    """Among the rows of `left`, and among those beyond `after`."""
    return _least_others(fmt, left, 0, left) + _least_others(fmt, total, 1, after)


@variant(minority, WideClasses)
def _minority(fmt: WideClasses, stats: Stats) -> float:
    return _least_others(fmt, stats, 0, stats)


@compiled
def _least_others(fmt: WideClasses, stats: Stats, taken: int, part: Stats) -> float:
    least = math.inf
    for k in range(FIRST_CLASS, n_statistics(fmt, stats)):
        least = min(least, class_and_others(fmt, stats, taken, part, k)[1])
    return least
