"""Opens a split's children, gives a node its fixed point, and decides whether it may split."""

import numpy as np

from ..arithmetic import EXPONENT_BIAS, LARGEST, SMALLEST, exponent_above, mix, power_of_two
from ..cells import float_of_key, key_of_float
from ..compiling import Int64s, compiled, compiled_once, int64, variant
from ..criteria.error import minority
from ..criteria.interface import deviation, mean_impurity, row_loss
from ..formats import Moments, StatsFormat
from ..limbs import LIMB, amount, peel_limb, place_of
from ..primitives import bits_of, float_from, multiply, unsigned
from ..records import IS_MISSING, LEAF, THRESHOLD, Node
from ..rows import Outcomes, weight_of
from ..statistics import (
    ROWS,
    SQUARES,
    WEIGHT,
    Sample,
    Scale,
    Stats,
    as_stats,
    scale_of,
    scaled_mean,
    scaled_value,
    scaled_weight,
    store,
    unscaled,
)
from ..workspace import NodeTable
from .scoring import C45_SLACK, Rules, parent_of

_WEIGHT_BITS = 60  # scaled values are below 2, so a node's sum of squares stays below 2**62
# Scales move in steps of this many bits, so that most children share their parent's and one of
# their histograms can be had by subtraction.
_WEIGHT_STEP = 8
_VALUE_STEP = 2
_WEIGHT_PHASE = 5  # without weights, one step then spans from small nodes to a million rows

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
    weight_bits += (_WEIGHT_PHASE - weight_bits) & (_WEIGHT_STEP - 1)
    weight_scale = power_of_two(_WEIGHT_BITS - weight_bits)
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
def note_weighing(node: Node, extent: Extent, scale: Scale, loss: int, remainder: int) -> None:
    node.weight_scale, node.value_scale, node.origin = scale.weight, scale.value, scale.origin
    node.is_constant, node.loss, node.remainder = int64(extent[0] == extent[1]), loss, remainder


@compiled
def loss_and_remainder(
    fmt: StatsFormat, rules: Rules, outcomes: Outcomes, row: int, sample: Sample, scale: Scale
) -> tuple[int, int]:
    """What a row adds to its node's loss and remainder."""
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
def _is_pure(rules: Rules, node: Node, total: Stats) -> bool:
    if rules.is_regression:
        return node.is_constant != 0
    return minority(rules.fmt, total) <= C45_SLACK * rules.is_c45 * node.weight_scale


@compiled
def impurity_of(rules: Rules, node: Node, totals: Int64s) -> float:
    total = as_stats(rules.fmt, totals)
    if _is_pure(rules, node, total):
        return 0.0
    return mean_impurity(rules.criterion, rules.fmt, parent_of(rules, node, total), node.loss)


@compiled_once
def settle(rules: Rules, node: Node, totals: Int64s) -> None:
    """Once a node has its totals, say whether it may split. The criterion has no part in that."""
    total, least_weight = as_stats(rules.fmt, totals), 2 * rules.min_leaf_weight
    weight = amount(rules.fmt, total, WEIGHT) / node.weight_scale
    node.is_open = int64(
        not _is_pure(rules, node, total)
        and node.depth < rules.max_depth
        and node.least_merit >= rules.merit_to_beat
        and total[ROWS] >= max(rules.min_split_rows, 2 * rules.min_leaf_rows)
        and weight >= least_weight - C45_SLACK * rules.is_c45
    )


@compiled_once
def open_children(rules: Rules, table: NodeTable, node: Node, tally: Int64s) -> int:
    """Complete a split and start its children from `tally`, the statistics of each branch in turn.

    After those come the statistics of the rows that go down every branch. The children's totals
    are final only if they are plain counts. Returns how many entries the children have.
    """
    width, known, heaviest, most, n_entries = rules.fmt.width, 0.0, 0, 0.0, int64(0)
    for branch in range(node.n_children):
        weight = amount(rules.fmt, tally[branch * width :], WEIGHT)
        known += weight
        if weight >= most:
            heaviest, most = branch, weight
    for branch in range(node.n_children):
        child = table.nodes[node.first_child + branch]
        total = table.totals[node.first_child + branch]
        store(tally[branch * width : (branch + 1) * width], total)
        total[ROWS] += tally[node.n_children * width + ROWS]
        child.n_rows, child.share = total[ROWS], amount(rules.fmt, total, WEIGHT) / known
        child.depth, child.path = node.depth + 1, mix(node.path, branch)
        child.least_merit = min(node.least_merit, node.merit)
        child.lower, child.upper = node.lower, node.upper
        child.kind, child.first_listed, child.n_listed = LEAF, 0, 0
        note_weighing(child, no_extent(), scale_of(node), 0, 0)
        n_entries += child.n_rows
    _narrow_limits(rules, table, node)
    if node.kind == THRESHOLD and node.missing_branch == 1 and node.above == LARGEST:
        node.kind = IS_MISSING
    if node.missing_branch < 0:
        node.missing_branch = heaviest
    return n_entries


@compiled
def _narrow_limits(rules: Rules, table: NodeTable, node: Node) -> None:
    """Under a monotonic constraint, neither side may later cross the middle of the two means."""
    trend, left = rules.features[node.feature].trend, node.first_child
    if trend != 0:
        on_left = unscaled(scaled_mean(rules.fmt, table.totals[left]), scale_of(node))
        on_right = unscaled(scaled_mean(rules.fmt, table.totals[left + 1]), scale_of(node))
        middle = multiply(on_left, 0.5) + multiply(on_right, 0.5)
        table.nodes[left + int64(trend < 0)].upper = middle
        table.nodes[left + int64(trend > 0)].lower = middle
