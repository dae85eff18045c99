"""What both processors' histogram kernels do with a row, and with a team's own sums."""

from ..compiling import Array, Int64s, compiled, int64
from ..formats import StatsFormat
from ..primitives import (
    Team,
    add_atomically,
    add_in_team,
    dealt,
    lane,
    sum_before_lane,
    synchronize,
    team_max,
    team_sum,
    unsigned,
)
from ..rows import Outcomes
from ..sequences import holds_counts
from ..statistics import FIRST_CLASS, Sample, Scale, class_of, deposit, sample_of, width_of


@compiled
def sample_for(
    sums: Array, fmt: StatsFormat, outcomes: Outcomes, row: int, fraction: float, scale: Scale
) -> Sample:
    """What an entry adds to a bin of `sums`."""
    if holds_counts(sums):
        label = int64(outcomes.labels[unsigned(row)])
        return int64(1), label, label  # as far as `class_of` tells
    return sample_of(fmt, outcomes, row, fraction, scale)


@compiled
def add_to_bin(sums: Array, fmt: StatsFormat, start: int, code: int, sample: Sample) -> None:
    """The feature's bins begin at `sums[start]`."""
    if holds_counts(sums):
        add_in_team(sums, start + code * (width_of(fmt) - FIRST_CLASS) + class_of(fmt, sample), 1)
    else:
        deposit(fmt, sums, start + code * width_of(fmt), sample, True)


@compiled
def clear(team: Team, sums: Array, size: int) -> None:
    for place in dealt(0, size):
        sums[place] = 0
    synchronize(team)


@compiled
def hand_in(team: Team, sums: Array, size: int, totals: Array) -> None:
    """Add a team's own sums to those that all teams share."""
    synchronize(team)
    for place in dealt(0, size):
        if sums[place]:
            add_atomically(totals, place, sums[place])


@compiled
def claim_as_team(team: Team, counters: Int64s, counter: int, wanted: int) -> int:
    """Raise a counter by what all the lanes want, and return where this lane's part starts."""
    total = team_sum(team, wanted)
    start = add_atomically(counters, counter, total) if lane() == 0 and total else int64(0)
    return team_max(team, start) + sum_before_lane(team, wanted)
