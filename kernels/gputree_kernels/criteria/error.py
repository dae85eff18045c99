"""Classification error: the weight outside the largest class."""

from typing import NamedTuple

import numpy as np

from ..compiling import Array, compiled, int64, variant
from ..formats import Narrow, StatsFormat
from ..statistics import FIRST_CLASS, WEIGHT, Scale, Stats
from .interface import OBJECTIVES, Objective, Parent, Task, bound, gain, impurity


class Error(NamedTuple):
    # Often every cut gains nothing, and taking the first would peel off one row at a time.
    takes_zero_gain: int = 0


@variant(impurity, Error)
def _impurity(_: Error, fmt: StatsFormat, stats: Stats, scale: Scale, logs: Array) -> float:
    return minority(fmt, stats)


@variant(gain, Error, Narrow)
def _gain(_: Error, fmt: Narrow, parent: Parent, left: Stats) -> float:
    return _most_gained(parent.total, left, left)


@variant(bound, Error, Narrow)
def _bound(_: Error, fmt: Narrow, parent: Parent, left: Stats, after: Stats) -> float:
    return _most_gained(parent.total, left, after)


@compiled
def minority(fmt: StatsFormat, stats: Stats) -> float:
    return np.float64(stats[WEIGHT] - _largest_class(stats))


@compiled
def _largest_class(stats: Stats) -> int:
    largest = int64(0)
    for k in range(FIRST_CLASS, len(stats)):
        largest = max(largest, stats[k])
    return largest


@compiled
def _most_gained(total: Stats, left: Stats, after: Stats) -> float:
    """The sides predict two different classes, and each gets the undecided rows of its own."""
    majority = _largest_class(total)
    correct, best_left, best_right = majority, int64(0), int64(0)
    for k in range(FIRST_CLASS, len(total)):
        on_left, on_right = after[k], total[k] - left[k]
        correct = max(correct, on_left + best_right, on_right + best_left)
        best_left, best_right = max(best_left, on_left), max(best_right, on_right)
    return np.float64(correct - majority)


OBJECTIVES["error"] = Objective(
    Task.CLASSIFICATION,
    Error(),
    lambda observed, _, chosen: observed.max(axis=1) - observed[np.arange(len(chosen)), chosen],
    lambda shares: 1 - shares.max(axis=1),
)
