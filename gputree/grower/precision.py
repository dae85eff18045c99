"""How wide a fit's integer sums must be, and what they come to in the user's units."""

import math

import numpy as np
from numpy.typing import NDArray

from gputree.grower.store import Nodes, floats
from gputree_kernels import fields as at
from gputree_kernels.criteria.poisson import Poisson
from gputree_kernels.formats import (
    ManyClasses,
    Moments,
    StatsFormat,
    TwoClasses,
    WideClasses,
    WideMoments,
)
from gputree_kernels.limbs import LIMB, LIMB_BITS, MOST_LIMBS
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.statistics import FIRST_CLASS, SUM, WEIGHT

_WEIGHT_BITS = 30  # that the lightest row keeps: nine digits
_VALUE_SCALE_BITS = 3  # that the scale of a node's targets may leave unused


def narrow_format(n_classes: int) -> StatsFormat:
    if n_classes > 2:
        return ManyClasses(FIRST_CLASS + n_classes)
    return TwoClasses() if n_classes else Moments()


def sufficient_format(rules: Rules, root: Nodes, lightest: float) -> StatsFormat:
    """One that keeps the lightest row's digits at the root, whose fixed point is the coarsest."""
    fmt = rules.fmt
    lacking = _WEIGHT_BITS - _exponent(lightest) - _exponent(floats(root, at.WEIGHT_SCALE)[0])
    # That row may hold most of a sum of targets, beside every other row's rounding. A narrow mean
    # has the node's REMAINDER for this, but Poisson's gains need such sums too.
    if rules.is_regression and (lacking > 0 or isinstance(rules.criterion, Poisson)):
        lacking += int(root[0, at.SIZE]).bit_length() + _VALUE_SCALE_BITS
    if lacking <= 0:
        return fmt
    n_limbs = min(1 + math.ceil(lacking / LIMB_BITS), MOST_LIMBS)
    wide = WideMoments if rules.is_regression else WideClasses
    return wide(WEIGHT + (fmt.width - WEIGHT) * n_limbs, n_limbs)


def weights_of(nodes: Nodes, fmt: StatsFormat) -> NDArray[np.float64]:
    return _amounts(nodes, fmt, WEIGHT, 1)[:, 0] / floats(nodes, at.WEIGHT_SCALE)


def values_of(nodes: Nodes, fmt: StatsFormat, n_classes: int) -> NDArray[np.float64]:
    """The shares of the classes or, if there are none, the mean."""
    weights = _amounts(nodes, fmt, WEIGHT, 1)
    if n_classes:
        return _amounts(nodes, fmt, FIRST_CLASS, n_classes) / weights
    sums = _amounts(nodes, fmt, SUM, 1) + nodes[:, at.REMAINDER, None] / LIMB
    means = floats(nodes, at.ORIGIN)[:, None] + sums / weights
    return means / floats(nodes, at.VALUE_SCALE)[:, None]


def _amounts(nodes: Nodes, fmt: StatsFormat, first: int, count: int) -> NDArray[np.float64]:
    """`gputree_kernels.limbs.amount`, for consecutive statistics of many nodes."""
    n_limbs = fmt.n_limbs
    limbs = nodes[:, at.TOTALS + WEIGHT + (first - WEIGHT) * n_limbs :][:, : count * n_limbs]
    amounts = limbs[:, n_limbs - 1 :: n_limbs].astype(np.float64)
    for limb in reversed(range(n_limbs - 1)):
        amounts = limbs[:, limb::n_limbs] + amounts / LIMB
    return amounts


def _exponent(value: float) -> int:
    return math.frexp(value)[1] - 1
