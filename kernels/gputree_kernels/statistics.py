"""Integer sums over rows, which agree in whatever order they are added.

Statistics are (rows, weight, weight of each class...) or (rows, weight, sum, sum of squares). They
may have several `limbs` each. Where they are four numbers they travel as a tuple, in registers.
Otherwise they are a row of the lane's `scratch`, and a function that returns them may have changed
them in place.
"""

from typing import NamedTuple

import numpy as np

from .arithmetic import to_fixed_point
from .compiling import Array, compiled, int64, record, variant
from .formats import (
    InMemory,
    InRegisters,
    ManyClasses,
    Moments,
    StatsFormat,
    TwoClasses,
    Wide,
    WideClasses,
    WideMoments,
)
from .limbs import Stats as Stats
from .limbs import amount, peel_limb, place_of
from .primitives import (
    Team,
    add_atomically,
    add_four_in_team,
    add_in_team,
    bits_of,
    float_from,
    lane,
    multiply,
    sum_before_lane,
    team_sum,
    unsigned,
)
from .records import Node
from .rows import Outcomes, weight_of

ROWS, WEIGHT, FIRST_CLASS = range(3)
SUM, SQUARES = 2, 3
# The rows of a lane's scratch. The spare ones keep CPU threads off each other's cache lines.
LEFT, AFTER, MISSING, KNOWN, BEFORE, OWN, PASSED, ZEROS, USED_ROWS = range(9)
SCRATCH_ROWS = USED_ROWS + 4

_LANES_OWN, _TEAMS_OWN, _SHARED = range(3)
_LEAST_WEIGHT = 2.0**-1000

# One row's part of the last three of four statistics; with many classes, (weight, class, 0).
# For wide statistics, amounts are the bits of floats, which are cut into limbs as they are added.
type Sample = tuple[int, int, int]


@record
class Scale(NamedTuple):
    """A node's fixed point: it sums `weight * w`, and `value * y - origin` times that."""

    weight: float
    value: float
    origin: float


@compiled
def width_of(fmt: StatsFormat) -> int:
    return fmt.width


@variant(width_of, InRegisters)
def _four(fmt: StatsFormat) -> int:
    """A constant, which spares hot loops a product."""
    return 4


@compiled
def scale_of(node: Node) -> Scale:
    return Scale(node.weight_scale, node.value_scale, node.origin)


@compiled
def scaled_value(outcomes: Outcomes, row: int, scale: Scale) -> float:
    return multiply(outcomes.values[unsigned(row)], scale.value) - scale.origin


@compiled
def sample_of(
    fmt: StatsFormat, outcomes: Outcomes, row: int, fraction: float, scale: Scale
) -> Sample:
    weight = max(int64(multiply(weight_of(outcomes, row, fraction), scale.weight) + 0.5), 1)
    return _sample_of_weight(fmt, outcomes, row, weight, scale)


@compiled
def _sample_of_weight(
    fmt: StatsFormat, outcomes: Outcomes, row: int, weight: int, _: Scale
) -> Sample:
    second = weight & -int64(outcomes.labels[unsigned(row)])
    return weight, weight - second, second


@variant(_sample_of_weight, ManyClasses)
def _class_sample(fmt: StatsFormat, outcomes: Outcomes, row: int, weight: int, _: Scale) -> Sample:
    return weight, int64(outcomes.labels[unsigned(row)]), int64(0)


@variant(_sample_of_weight, Moments)
def _value_sample(
    fmt: StatsFormat, outcomes: Outcomes, row: int, weight: int, scale: Scale
) -> Sample:
    total = to_fixed_point(multiply(np.float64(weight), scaled_value(outcomes, row, scale)))
    squares = np.float64(total) * np.float64(total) / np.float64(weight)
    return weight, total, int64(squares + 0.5)


@compiled
def class_of(fmt: StatsFormat, sample: Sample) -> int:
    """Only for a sample of weight 1."""
    return sample[1]


@variant(class_of, TwoClasses)
def _weight_of_second(fmt: StatsFormat, sample: Sample) -> int:
    return sample[2]


@compiled
def scaled_weight(outcomes: Outcomes, row: int, fraction: float, scale: Scale) -> float:
    return max(multiply(weight_of(outcomes, row, fraction), scale.weight), _LEAST_WEIGHT)


@variant(sample_of, WideClasses)
def _wide_class_sample(
    fmt: StatsFormat, outcomes: Outcomes, row: int, fraction: float, scale: Scale
) -> Sample:
    weight = scaled_weight(outcomes, row, fraction, scale)
    return bits_of(weight), int64(outcomes.labels[unsigned(row)]), int64(0)


@variant(sample_of, WideMoments)
def _wide_value_sample(
    fmt: StatsFormat, outcomes: Outcomes, row: int, fraction: float, scale: Scale
) -> Sample:
    weight, value = (
        scaled_weight(outcomes, row, fraction, scale),
        scaled_value(outcomes, row, scale),
    )
    total = multiply(weight, value)
    return bits_of(weight), bits_of(total), bits_of(multiply(total, value))


@compiled
def scaled_mean(fmt: StatsFormat, stats: Stats) -> float:
    return amount(fmt, stats, SUM) / amount(fmt, stats, WEIGHT)


@compiled
def unscaled(value: float, scale: Scale) -> float:
    """Turns a `scaled_mean` into the mean target, or into the first class's share."""
    return (scale.origin + value) / scale.value


@compiled
def as_stats(fmt: StatsFormat, numbers: Array) -> Stats:
    return numbers[0], numbers[1], numbers[2], numbers[3]


@variant(as_stats, InMemory)
def _as_array(fmt: StatsFormat, numbers: Array) -> Stats:
    return numbers


@compiled
def store(stats: Stats, numbers: Array) -> None:
    for k in range(len(stats)):
        numbers[k] = stats[k]


@compiled
def blank(like: Stats, scratch: Array, row: int) -> Stats:
    zero = int64(0)
    return zero, zero, zero, zero


@variant(blank, np.ndarray)
def _blank_row(like: Stats, scratch: Array, row: int) -> Stats:
    stats = scratch[unsigned(row)][: len(like)]
    for k in range(len(stats)):
        stats[k] = 0
    return stats


@compiled
def combined(a: Stats, sign: int, b: Stats, scratch: Array, row: int) -> Stats:
    """a + sign * b"""
    return a[0] + sign * b[0], a[1] + sign * b[1], a[2] + sign * b[2], a[3] + sign * b[3]


@variant(combined, np.ndarray)
def _combined_rows(a: Stats, sign: int, b: Stats, scratch: Array, row: int) -> Stats:
    stats = scratch[unsigned(row)][: len(a)]
    for k in range(len(stats)):
        stats[k] = a[k] + sign * b[k]
    return stats


@compiled
def with_stats(stats: Stats, more: Stats) -> Stats:
    return stats[0] + more[0], stats[1] + more[1], stats[2] + more[2], stats[3] + more[3]


@variant(with_stats, np.ndarray)
def _with_row(stats: Stats, more: Stats) -> Stats:
    for k in range(len(stats)):
        stats[k] += more[k]
    return stats


@compiled
def copied(stats: Stats, scratch: Array, row: int) -> Stats:
    return combined(stats, 0, stats, scratch, row)


@compiled
def with_sample(fmt: StatsFormat, stats: Stats, sample: Sample, taken: int) -> Stats:
    """Add a sample if `taken` is 1 and not 0, which can be too random to branch on."""
    rows, weight, a, b = stats
    return rows + taken, weight + taken * sample[0], a + taken * sample[1], b + taken * sample[2]


@variant(with_sample, ManyClasses)
def _with_class_sample(fmt: StatsFormat, stats: Stats, sample: Sample, taken: int) -> Stats:
    stats[ROWS] += taken
    stats[WEIGHT] += taken * sample[0]
    stats[unsigned(FIRST_CLASS + sample[1])] += taken * sample[0]
    return stats


@variant(with_sample, Wide)
def _with_wide_sample(fmt: Wide, stats: Stats, sample: Sample, taken: int) -> Stats:
    if taken:
        _add_limbs(fmt, stats, 0, sample, _LANES_OWN)
    return stats


@compiled
def add_as_team(team: Team, sums: Array, index: int, own: int) -> None:
    """Add all the lanes' amounts with one atomic operation."""
    total = team_sum(team, own)
    if lane() == 0 and total:
        add_atomically(sums, index, total)


@compiled
def of_earlier_lanes(own: Stats, team: Team) -> Stats:
    return (
        sum_before_lane(team, own[0]),
        sum_before_lane(team, own[1]),
        sum_before_lane(team, own[2]),
        sum_before_lane(team, own[3]),
    )


@variant(of_earlier_lanes, np.ndarray)
def _row_of_earlier_lanes(own: Stats, team: Team) -> Stats:
    for k in range(len(own)):
        own[k] = sum_before_lane(team, own[k])
    return own


@compiled
def of_all_lanes(own: Stats, team: Team) -> Stats:
    return (
        team_sum(team, own[0]),
        team_sum(team, own[1]),
        team_sum(team, own[2]),
        team_sum(team, own[3]),
    )


@variant(of_all_lanes, np.ndarray)
def _row_of_all_lanes(own: Stats, team: Team) -> Stats:
    for k in range(len(own)):
        own[k] = team_sum(team, own[k])
    return own


@compiled
def deposit(fmt: StatsFormat, sums: Array, first: int, sample: Sample, is_teams_own: bool) -> None:
    """Add a sample to the statistics that start at `sums[first]`, which other lanes share."""
    if is_teams_own:
        add_four_in_team(sums, first, (int64(1), sample[0], sample[1], sample[2]))
        return
    add_atomically(sums, first + ROWS, 1)
    add_atomically(sums, first + WEIGHT, sample[0])
    add_atomically(sums, first + SUM, sample[1])
    add_atomically(sums, first + SQUARES, sample[2])


@variant(deposit, ManyClasses)
def _deposit_class(
    fmt: StatsFormat, sums: Array, first: int, sample: Sample, is_teams_own: bool
) -> None:
    add_to(sums, first + ROWS, 1, is_teams_own)
    add_to(sums, first + WEIGHT, sample[0], is_teams_own)
    add_to(sums, first + FIRST_CLASS + sample[1], sample[0], is_teams_own)


@variant(deposit, Wide)
def _deposit_limbs(fmt: Wide, sums: Array, first: int, sample: Sample, is_teams_own: bool) -> None:
    _add_limbs(fmt, sums, first, sample, _TEAMS_OWN if is_teams_own else _SHARED)


@compiled
def _add_limbs(fmt: Wide, sums: Array, first: int, sample: Sample, owner: int) -> None:
    weight, of_class = float_from(sample[0]), first + place_of(fmt, FIRST_CLASS + sample[1])
    _add_limb(sums, first + ROWS, 1, owner)
    for limb in range(fmt.n_limbs):
        part, weight = peel_limb(fmt, limb, weight)
        _add_limb(sums, first + WEIGHT + limb, part, owner)
        _add_limb(sums, of_class + limb, part, owner)


@variant(_add_limbs, WideMoments)
def _add_moments(fmt: Wide, sums: Array, first: int, sample: Sample, owner: int) -> None:
    weight, total, squares = float_from(sample[0]), float_from(sample[1]), float_from(sample[2])
    _add_limb(sums, first + ROWS, 1, owner)
    for limb in range(fmt.n_limbs):
        part, weight = peel_limb(fmt, limb, weight)
        _add_limb(sums, first + WEIGHT + limb, part, owner)
        part, total = peel_limb(fmt, limb, total)
        _add_limb(sums, first + place_of(fmt, SUM) + limb, part, owner)
        part, squares = peel_limb(fmt, limb, squares)
        _add_limb(sums, first + place_of(fmt, SQUARES) + limb, part, owner)


@compiled
def _add_limb(sums: Array, index: int, value: int, owner: int) -> None:
    if owner == _LANES_OWN:
        sums[unsigned(index)] += value
    else:
        add_to(sums, index, value, owner == _TEAMS_OWN)


@compiled
def add_to(sums: Array, index: int, value: int, is_teams_own: bool) -> int:
    if is_teams_own:
        return add_in_team(sums, index, value)
    return add_atomically(sums, index, value)
