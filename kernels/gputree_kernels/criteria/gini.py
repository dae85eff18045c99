"""Gini impurity."""

from typing import NamedTuple

import numpy as np

from ..compiling import Array, compiled, variant
from ..formats import ManyClasses, Narrow
from ..primitives import multiply
from ..statistics import FIRST_CLASS, WEIGHT, Scale, Stats
from .interface import (
    OBJECTIVES,
    Objective,
    Parent,
    Task,
    bound,
    class_term,
    gain,
    has_class_terms,
    impurity,
    squared_distance,
    weight_terms,
)


class Gini(NamedTuple):
    takes_zero_gain: int = 1


@variant(impurity, Gini, Narrow)
def _impurity(_: Gini, fmt: Narrow, stats: Stats, scale: Scale, logs: Array) -> float:
    pairs = 0.0
    for k in range(FIRST_CLASS, len(stats)):
        pairs += multiply(np.float64(stats[k]), np.float64(stats[WEIGHT] - stats[k]))
    return pairs / np.float64(stats[WEIGHT])


@variant(gain, Gini, Narrow)
def _gain(_: Gini, fmt: Narrow, parent: Parent, left: Stats) -> float:
    total = parent.total
    n_terms, repeats = _distinct_terms(total)
    squares = 0.0
    for k in range(FIRST_CLASS, FIRST_CLASS + n_terms):
        skew = _skew(left[k], left[WEIGHT], total[k], total[WEIGHT])
        squares += multiply(skew, skew)
    sides = np.float64(left[WEIGHT]) * np.float64(total[WEIGHT] - left[WEIGHT])
    return squares / (sides * (np.float64(total[WEIGHT]) / repeats))


@variant(bound, Gini, Narrow)
def _bound(_: Gini, fmt: Narrow, parent: Parent, left: Stats, after: Stats) -> float:
    """A class's term is convex, so it peaks at a corner: none, all, the class, or the others."""
    total = parent.total
    n_terms, repeats = _distinct_terms(total)
    on_left, on_right = np.float64(left[WEIGHT]), np.float64(total[WEIGHT] - after[WEIGHT])
    peaks = 0.0
    for k in range(FIRST_CLASS, FIRST_CLASS + n_terms):
        skew = _skew(left[k], left[WEIGHT], total[k], total[WEIGHT])
        own = np.float64(after[k] - left[k])
        others = np.float64(after[WEIGHT] - left[WEIGHT] - (after[k] - left[k]))
        rise, fall = own * np.float64(total[WEIGHT] - total[k]), others * np.float64(total[k])
        peaks += max(
            max(
                _term(skew, on_left, on_right + own + others),
                _term(skew + rise - fall, on_left + own + others, on_right),
            ),
            max(
                _term(skew + rise, on_left + own, on_right + others),
                _term(skew - fall, on_left + others, on_right + own),
            ),
        )
    return peaks * (repeats / np.float64(total[WEIGHT]))


@variant(has_class_terms, Gini, ManyClasses)
def _has_class_terms(_: Gini, fmt: ManyClasses) -> bool:
    return True


@variant(class_term, Gini)
def _square(_: Gini, weight: int, logs: Array) -> float:
    return np.float64(weight) * np.float64(weight)


@variant(weight_terms, Gini)
def _weight_terms(_: Gini, weight: int, logs: Array) -> tuple[float, float]:
    return np.float64(weight), 1.0 / np.float64(weight)


@compiled
def _distinct_terms(total: Stats) -> tuple[int, float]:
    """How many classes' terms to add up, and how often each occurs: two classes' are equal."""
    return 1, 2.0


@variant(_distinct_terms, np.ndarray)
def _all_terms(total: Stats) -> tuple[int, float]:
    return len(total) - FIRST_CLASS, 1.0


@compiled
def _skew(class_left: int, all_left: int, in_class: int, in_all: int) -> float:
    class_right, others_left = in_class - class_left, all_left - class_left
    others_right = in_all - in_class - others_left
    return multiply(np.float64(class_left), np.float64(others_right)) - multiply(
        np.float64(class_right), np.float64(others_left)
    )


@compiled
def _term(skew: float, on_left: float, on_right: float) -> float:
    sides = on_left * on_right
    return skew * skew / (sides if sides > 0.0 else np.inf)


# Gini impurity is Brier's score.
OBJECTIVES["gini"] = Objective(
    Task.CLASSIFICATION, Gini(), squared_distance, lambda shares: 1 - (shares * shares).sum(axis=1)
)
