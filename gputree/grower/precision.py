"""How wide a fit's integer sums must be."""

import math

from gputree_kernels.criteria.poisson import Poisson
from gputree_kernels.formats import (
    ManyClasses,
    Moments,
    StatsFormat,
    TwoClasses,
    WideClasses,
    WideMoments,
)
from gputree_kernels.limbs import LIMB_BITS, MOST_LIMBS
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.statistics import FIRST_CLASS, WEIGHT

_WEIGHT_BITS = 30  # that the lightest row keeps: nine digits
_VALUE_SCALE_BITS = 3  # that the scale of a node's targets may leave unused


def narrow_format(n_classes: int) -> StatsFormat:
    if n_classes > 2:
        return ManyClasses(FIRST_CLASS + n_classes)
    return TwoClasses() if n_classes else Moments()


def sufficient_format(
    rules: Rules, n_rows: int, weight_scale: float, lightest: float
) -> StatsFormat:
    """One that keeps the lightest row's digits at the root, whose fixed point is the coarsest."""
    fmt = rules.fmt
    lacking = _WEIGHT_BITS - _exponent(lightest) - _exponent(weight_scale)
    # That row may hold most of a sum of targets, beside every other row's rounding. A narrow mean
    # has the node's remainder for this, but Poisson's gains need such sums too.
    if rules.is_regression and (lacking > 0 or isinstance(rules.criterion, Poisson)):
        lacking += n_rows.bit_length() + _VALUE_SCALE_BITS
    if lacking <= 0:
        return fmt
    n_limbs = min(1 + math.ceil(lacking / LIMB_BITS), MOST_LIMBS)
    wide = WideMoments if rules.is_regression else WideClasses
    return wide(WEIGHT + (fmt.width - WEIGHT) * n_limbs, n_limbs)


def _exponent(value: float) -> int:
    return math.frexp(value)[1] - 1
