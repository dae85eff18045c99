"""What a criterion supplies, as variants of these functions: the first three, and others at need.

A criterion is a named tuple with the one field `takes_zero_gain`. Amounts are in the node's fixed
point and grow with its weight. `impurity` and `gain` must give the same bits on every processor,
so a product that is then added goes through `multiply`. A variant may be for some formats only.
"""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import kl_div

from ..compiling import Array, Floats, Int64s, compiled, record
from ..formats import StatsFormat
from ..limbs import amount
from ..statistics import WEIGHT, Scale, Stats

type Criterion = Any


class Task(enum.Enum):
    CLASSIFICATION = enum.auto()
    REGRESSION = enum.auto()


class Objective(NamedTuple):
    """A criterion, its task, and what the host needs of it. Arrays have a row for each node."""

    task: Task
    criterion: Criterion
    # What it adds to the impurity to predict other values than the observed ones. For classes,
    # the third argument is the class that is then predicted.
    excess_loss: Callable[[Floats, Floats, Int64s], Floats]
    impurity_of_shares: Callable[[Floats], Floats] | None = None  # needed for classes


OBJECTIVES: dict[str, Objective] = {}  # each criterion's file adds its own, under the users' name


def squared_distance(observed: Floats, predicted: Floats, _: Int64s) -> Floats:
    return ((observed - predicted) ** 2).sum(axis=1)


def divergence(observed: Floats, predicted: Floats, _: Int64s) -> Floats:
    """In nats. A share is never truly 0 here, but 1 less the other may round to it."""
    return kl_div(observed, predicted.clip(np.finfo(np.float64).tiny)).sum(axis=1).clip(0)


@record
class Parent(NamedTuple):
    """The rows that are being divided."""

    total: Stats
    impurity: float
    scale: Scale
    logs: Floats


@compiled
def impurity(
    criterion: Criterion, fmt: StatsFormat, stats: Stats, scale: Scale, logs: Array
) -> float:
    raise NotImplementedError


@compiled
def gain(criterion: Criterion, fmt: StatsFormat, parent: Parent, left: Stats) -> float:
    """What a cut gains, or -1 if it is forbidden. Both sides have rows; mirror images must tie."""
    raise NotImplementedError


@compiled
def bound(
    criterion: Criterion, fmt: StatsFormat, parent: Parent, left: Stats, after: Stats
) -> float:
    """At least the gain of any cut that has `left`, and any of the further rows of `after`.

    A bound that is too high costs only time. One part in a billion is allowed for rounding.
    """
    raise NotImplementedError


@compiled
def has_class_terms(criterion: Criterion, fmt: StatsFormat) -> bool:
    """Whether an impurity is `a - b * sum(class_term)`, where `a, b` are its `weight_terms`.

    A row then changes one term, so a sweep need not cost more for more classes.
    """
    return False


@compiled
def class_term(criterion: Criterion, weight: int, logs: Array) -> float:
    """Convex, and 0 for no weight."""
    return 0.0


@compiled
def weight_terms(criterion: Criterion, weight: int, logs: Array) -> tuple[float, float]:
    return 0.0, 0.0


@compiled
def ceiling(criterion: Criterion, fmt: StatsFormat, parent: Parent) -> float:
    """At least any gain. Gains are compared as fractions of it."""
    return parent.impurity


@compiled
def further_scale(criterion: Criterion, fmt: StatsFormat, parent: Parent) -> float:
    """Amounts are the user's times this, the scale of the target, and that of the weights."""
    return parent.scale.value


@compiled
def row_loss(criterion: Criterion, value: float, scale: Scale, logs: Array) -> float:
    """For `mean_impurity`, where narrow statistics are not enough: a number from 0 to 4."""
    return 0.0


@compiled
def deviation(criterion: Criterion, value: float, mean: float, scale: Scale, logs: Array) -> float:
    """A row's part of the impurity of a wide regression node. On average it is below 4.

    No sum of squares has the digits for that impurity, so their weighted sum replaces SQUARES in
    the node's own totals.
    """
    raise NotImplementedError


@compiled
def mean_impurity(criterion: Criterion, fmt: StatsFormat, parent: Parent, loss: int) -> float:
    """The impurity that the tree reports. `loss` is the weighted sum of `row_loss`."""
    mean = parent.impurity / amount(fmt, parent.total, WEIGHT)
    return mean / further_scale(criterion, fmt, parent) / parent.scale.value
