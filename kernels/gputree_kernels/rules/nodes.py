"""Opens a split's children, gives a node its fixed point, and decides whether it may split."""

import numpy as np

from .. import fields as at
from ..arithmetic import EXPONENT_BIAS, LARGEST, SMALLEST, exponent_above, mix, power_of_two
from ..cells import float_of_key, key_of_float
from ..compiling import Array, compiled, compiled_once, int64, variant
from ..criteria.error import minority
from ..criteria.interface import deviation, mean_impurity, row_loss
from ..formats import Moments, StatsFormat
from ..limbs import LIMB, amount, peel_limb, place_of
from ..primitives import bits_of, float_from, multiply, unsigned
from ..rows import Outcomes, weight_of
from ..statistics import (
    ROWS,
    SQUARES,
    WEIGHT,
    Sample,
    Scale,
    Stats,
    scale_of,
    scaled_mean,
    scaled_value,
    scaled_weight,
    unscaled,
)
from .scoring import C45_SLACK, Rules, parent_of, totals_of

_WEIGHT_BITS = 60  # scaled values are below 2, so a node's sum of squares stays below 2**62
# Scales move in steps of this many bits, so that most children share their parent's and one of
# their histograms can be had by subtraction.
_WEIGHT_STEP = 8
_VALUE_STEP = 2

# The keys of the lowest and highest target, and the bits of the largest weight.
type Extent = tuple[int, int, int]


@compiled
def no_extent() -> Extent:
    return int64(LARGEST), int64(SMALLEST), int64(0)


@compiled
def extended(extent: Extent, outcomes: Outcomes, row: int, fraction: float) -> Extent:
    key = key_of_float(outcomes.values[row]) if len(outcomes.values) else int64(0)
    weight = bits_of(weight_of(outcomes, row, fraction))
    return min(extent[0], key), max(extent[1], key), max(extent[2], weight)


@compiled
def scale_for(rules: Rules, extent: Extent, n_rows: int) -> Scale:
    """Depends on nothing but the node's own rows, so an outlier elsewhere costs it no digits."""
    if not rules.is_scaled:
        return Scale(1.0, 1.0, 0.0)
    weight_bits = exponent_above(float_from(extent[2])) + exponent_above(np.float64(n_rows))
    weight_scale = power_of_two(_WEIGHT_BITS + (-weight_bits & -_WEIGHT_STEP))
    lowest, highest = float_of_key(extent[0]), float_of_key(extent[1])
    if lowest == highest:
        return Scale(weight_scale, 1.0, lowest)
    range_bits = exponent_above(multiply(highest, 0.5) - multiply(lowest, 0.5)) + 1
    value_scale = power_of_two(-range_bits & -_VALUE_STEP)
    if range_bits >= EXPONENT_BIAS - 1:  # no normal number scales such values to below 2
        weight_scale /= 16
    # No target is then further from the origin than from 0, so none loses digits to it.
    nearest_zero = min(max(lowest, 0.0), highest)
    return Scale(weight_scale, value_scale, np.float64(int64(nearest_zero * value_scale)))


@compiled
def note_scale(node: Array, scale: Scale) -> None:
    node[at.WEIGHT_SCALE], node[at.VALUE_SCALE] = bits_of(scale.weight), bits_of(scale.value)
    node[at.ORIGIN] = bits_of(scale.origin)


@compiled
def loss_and_remainder(
    fmt: StatsFormat, rules: Rules, outcomes: Outcomes, row: int, sample: Sample, scale: Scale
) -> tuple[int, int]:
    """What a row adds to its node's LOSS and REMAINDER."""
    return int64(0), int64(0)


@variant(loss_and_remainder, Moments)
def _of_value(
    fmt: StatsFormat, rules: Rules, outcomes: Outcomes, row: int, sample: Sample, scale: Scale
) -> tuple[int, int]:
    weight, value = np.float64(sample[0]), scaled_value(outcomes, row, scale)
    loss = multiply(weight, row_loss(rules.criterion, value, scale, rules.logs))
    return int64(loss + 0.5), int64((multiply(weight, value) - np.float64(sample[1])) * LIMB)


@compiled
def add_deviation(
    rules: Rules, outcomes: Outcomes, row: int, mean: float, scale: Scale, stats: Stats
) -> None:
    """Add a row's weighted `deviation` to the SQUARES of wide statistics."""
    value, first = scaled_value(outcomes, row, scale), place_of(rules.fmt, SQUARES)
    rest = deviation(rules.criterion, value, mean, scale, rules.logs)
    rest = multiply(rest, scaled_weight(outcomes, row, 1.0, scale))
    for limb in range(rules.fmt.n_limbs):
        part, rest = peel_limb(rules.fmt, limb, rest)
        stats[unsigned(first + limb)] += part


@compiled
def settle(rules: Rules, node: Array) -> None:
    """Once a node has its totals, give it its impurity and say whether it may split."""
    total, fmt = totals_of(rules, node), rules.fmt
    parent = parent_of(rules, node, total)
    slack = C45_SLACK * rules.is_c45
    if rules.is_regression:
        is_pure = node[at.LOWEST] == node[at.HIGHEST]
    else:
        is_pure = minority(fmt, total) <= slack * parent.scale.weight
    impurity = 0.0 if is_pure else mean_impurity(rules.criterion, fmt, parent, node[at.LOSS])
    node[at.IMPURITY] = bits_of(impurity)
    node[at.IS_OPEN] = int64(
        not is_pure
        and node[at.DEPTH] < rules.max_depth
        and total[ROWS] >= max(rules.min_split_rows, 2 * rules.min_leaf_rows)
        and amount(fmt, total, WEIGHT) / parent.scale.weight >= 2 * rules.min_leaf_weight - slack
    )


@compiled_once
def open_children(rules: Rules, node: Array, tally: Array, children: Array) -> None:
    """Complete a split and start its children from `tally`, the statistics of each branch.

    The tally's next row is for the rows that go down every branch. The children's totals are
    final only if the statistics are plain counts.
    """
    n_children = len(children)
    known, heaviest, most = 0.0, 0, 0.0
    for branch in range(n_children):
        weight = amount(rules.fmt, tally[branch], WEIGHT)
        known += weight
        if weight >= most:
            heaviest, most = branch, weight
    least_merit = min(float_from(node[at.LEAST_MERIT]), float_from(node[at.MERIT]))
    for branch in range(n_children):
        child = children[branch]
        for field in range(at.TOTALS):
            child[field] = 0
        for k in range(tally.shape[1]):
            child[at.TOTALS + k] = tally[branch, k]
        child[at.SIZE] += tally[n_children, ROWS]
        child[at.SHARE] = bits_of(amount(rules.fmt, tally[branch], WEIGHT) / known)
        child[at.DEPTH], child[at.PATH] = node[at.DEPTH] + 1, mix(node[at.PATH], branch)
        child[at.LEAST_MERIT] = bits_of(least_merit)
        child[at.LOWER], child[at.UPPER] = node[at.LOWER], node[at.UPPER]
        note_scale(child, scale_of(node))
    _narrow_limits(rules, node, tally, children)
    if node[at.KIND] == at.THRESHOLD and node[at.MISSING_BRANCH] == 1 and node[at.ABOVE] == LARGEST:
        node[at.KIND] = at.IS_MISSING
    if node[at.MISSING_BRANCH] < 0:
        node[at.MISSING_BRANCH] = heaviest


@compiled
def _narrow_limits(rules: Rules, node: Array, tally: Array, children: Array) -> None:
    """Under a monotonic constraint, neither side may later cross the middle of the two means."""
    trend = rules.features[node[at.FEATURE], at.TREND]
    if trend != 0:
        on_left = unscaled(scaled_mean(rules.fmt, tally[0]), scale_of(node))
        on_right = unscaled(scaled_mean(rules.fmt, tally[1]), scale_of(node))
        middle = bits_of(multiply(on_left, 0.5) + multiply(on_right, 0.5))
        children[0, at.UPPER if trend > 0 else at.LOWER] = middle
        children[1, at.LOWER if trend > 0 else at.UPPER] = middle
