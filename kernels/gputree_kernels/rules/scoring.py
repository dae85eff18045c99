"""Turns gains into comparable scores, and says which cuts are allowed."""

from typing import NamedTuple

import numpy as np

from ..arithmetic import fourth_root
from ..compiling import Floats, Int64s, compiled, int64, record
from ..criteria.interface import Criterion, Parent, bound, ceiling, further_scale, impurity
from ..formats import StatsFormat
from ..limbs import amount, difference, is_wide
from ..primitives import multiply
from ..records import NO_SPLIT, FeatureRule, Node, Records
from ..statistics import (
    KNOWN,
    ROWS,
    SUM,
    WEIGHT,
    Stats,
    as_stats,
    combined,
    scale_of,
    scaled_mean,
    unscaled,
)
from .trends import breaks_trend

# A score is a gain as a whole number of these parts of the node's impurity. Rounding to them lets
# cuts that are equally good tie, though floating point reaches their gains by different roads.
PERFECT_SCORE = 2**40
_LEAST_CEILING = 2.0**-36  # of the weight; a smaller impurity is lost in narrow sums' rounding
_LEAST_WIDE_CEILING = 2.0**-980
_BOUND_SLACK = 1 - 1e-9
C45_SLACK = 1e-6  # C4.5 takes amounts that are this close for equal
_C45_SIDE_SHARE = 0.1
_C45_SIDE_CAP = 25.0


class Rules(NamedTuple):
    """What is fixed for a whole fit. Weights are in the user's units."""

    criterion: Criterion
    fmt: StatsFormat
    features: Records[FeatureRule]
    logs: Floats
    is_scaled: int  # false if every weight is 1 and the statistics are plain counts
    is_regression: int
    is_multiway: int  # whether a nominal feature gets a branch for each level
    is_c45: int
    max_depth: int
    max_features: int
    min_split_rows: int
    min_leaf_rows: int
    n_declared_classes: int
    min_leaf_weight: float
    min_merit: float  # of a split's whole gain
    merit_to_beat: float  # a split with less merit would not be among `max_leaf_nodes`
    category_penalty: float

    def for_any_criterion(self) -> "Rules":
        """For a kernel that scores nothing, and so need not be compiled for each criterion."""
        return self._replace(criterion=0)


@record
class SplitScorer(NamedTuple):
    """All that is needed to score one node's cuts."""

    criterion: Criterion
    fmt: StatsFormat
    parent: Parent
    points: float  # for each unit of gain
    min_rows: int
    min_weight: float
    trend: int
    lower: float
    upper: float


@compiled
def parent_of(rules: Rules, node: Node, total: Stats) -> Parent:
    scale = scale_of(node)
    mixture = impurity(rules.criterion, rules.fmt, total, scale, rules.logs)
    return Parent(total, mixture, scale, rules.logs)


@compiled
def scorer_of(rules: Rules, node: Node, totals: Int64s) -> SplitScorer:
    total = as_stats(rules.fmt, totals)
    parent = parent_of(rules, node, total)
    fmt = rules.fmt
    least = _LEAST_WIDE_CEILING if is_wide(fmt) else _LEAST_CEILING * amount(fmt, total, WEIGHT)
    most = max(ceiling(rules.criterion, fmt, parent), least)
    return SplitScorer(
        rules.criterion,
        fmt,
        parent,
        PERFECT_SCORE / most,
        rules.min_leaf_rows,
        multiply(rules.min_leaf_weight - C45_SLACK * rules.is_c45, parent.scale.weight),
        int64(0),
        node.lower,
        node.upper,
    )


@compiled
def for_feature(
    rules: Rules, scorer: SplitScorer, feature: int, missing: Stats, scratch: Int64s
) -> SplitScorer:
    """C4.5 divides only the rows whose value is known, and asks more of a threshold's sides."""
    parent, min_weight = scorer.parent, scorer.min_weight
    total, mixture = parent.total, parent.impurity
    if rules.is_c45:
        total = combined(total, -1, missing, scratch, KNOWN)
        mixture = impurity(rules.criterion, rules.fmt, total, parent.scale, rules.logs)
        if rules.features[feature].n_levels == 0:
            min_weight = multiply(_c45_side(rules, total, parent), parent.scale.weight)
    return SplitScorer(
        scorer.criterion,
        scorer.fmt,
        Parent(total, mixture, parent.scale, parent.logs),
        scorer.points,
        scorer.min_rows,
        min_weight,
        rules.features[feature].trend,
        scorer.lower,
        scorer.upper,
    )


@compiled
def _c45_side(rules: Rules, known: Stats, parent: Parent) -> float:
    weight = amount(rules.fmt, known, WEIGHT) / parent.scale.weight
    side: float = _C45_SIDE_SHARE * weight / rules.n_declared_classes
    is_small = side <= rules.min_leaf_weight + C45_SLACK
    return (rules.min_leaf_weight if is_small else min(side, _C45_SIDE_CAP)) - C45_SLACK


@compiled
def least_score(rules: Rules) -> int:
    return 0 if rules.criterion.takes_zero_gain else 1


@compiled
def score_of(scorer: SplitScorer, gain: float) -> int:
    if gain < 0.0:
        return NO_SPLIT
    return int64(min(multiply(gain, scorer.points) + 0.5, np.float64(PERFECT_SCORE)))


@compiled
def gain_needed(scorer: SplitScorer, score: int) -> float:
    """A little less than the least gain that gets a score."""
    return (np.float64(score) - 0.5) * (_BOUND_SLACK / scorer.points)


@compiled
def merit_of(scorer: SplitScorer, score: int) -> float:
    """The fourth root of a fall in weighted impurity, in the user's units.

    It orders the splits of different nodes. The fall itself, a weight times a squared target, may
    be too large or too small for a float.
    """
    scale = scorer.parent.scale
    merit = fourth_root(np.float64(score) / scorer.points) / fourth_root(scale.weight)
    further = further_scale(scorer.criterion, scorer.fmt, scorer.parent)
    return merit / fourth_root(scale.value) / fourth_root(further)


@compiled
def is_large_enough(scorer: SplitScorer, rows: int, weight: float) -> bool:
    return rows >= scorer.min_rows and weight >= scorer.min_weight


@compiled
def leaves_enough(scorer: SplitScorer, left: Stats, after: Stats) -> bool:
    """Whether `after` is enough for a left side, and what `left` leaves enough for a right one."""
    total, fmt = scorer.parent.total, scorer.fmt
    return is_large_enough(scorer, after[ROWS], amount(fmt, after, WEIGHT)) and is_large_enough(
        scorer, total[ROWS] - left[ROWS], difference(fmt, total, left, WEIGHT)
    )


@compiled
def is_allowed(scorer: SplitScorer, left: Stats) -> bool:
    if not leaves_enough(scorer, left, left):
        return False
    if scorer.trend == 0:
        return True
    total, scale, fmt = scorer.parent.total, scorer.parent.scale, scorer.fmt
    right_mean = difference(fmt, total, left, SUM) / difference(fmt, total, left, WEIGHT)
    on_left, on_right = unscaled(scaled_mean(fmt, left), scale), unscaled(right_mean, scale)
    is_inside = scorer.lower <= min(on_left, on_right) and max(on_left, on_right) <= scorer.upper
    return is_inside and (on_right - on_left) * scorer.trend >= 0.0


@compiled
def reach_between(scorer: SplitScorer, left: Stats, after: Stats) -> float:
    """At least the gain of any allowed cut from `left` to `after`."""
    if after[ROWS] == left[ROWS] or not leaves_enough(scorer, left, after):
        return -np.inf
    limits = scorer.trend, scorer.lower, scorer.upper
    if scorer.trend != 0 and breaks_trend(scorer.fmt, scorer.parent, limits, left, after):
        return -np.inf
    return bound(scorer.criterion, scorer.fmt, scorer.parent, left, after)
