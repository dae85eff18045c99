"""The operations whose bodies differ by processor: see `cpu.primitives` and `cuda.primitives`.

A kernel is a function `kernel(task, team, ...)` that one team runs for each task. On a GPU a team
is a block and its lanes are the block's threads. On the CPU a team is one thread with one lane,
which is what the bodies here describe. Every lane must make the same calls that take a `team`.
"""

from typing import Any, NamedTuple

import numpy as np

from .compiling import Array, compiled, int64, record, variant


@record
class Team(NamedTuple):
    number: int  # teams that run at once have different numbers, which index their scratch memory
    exchange: Any  # where a GPU's warps meet; on the CPU, the launch's queue of tasks
    shared: Any  # a GPU's shared memory, if the launch asked for some
    local: Any  # on a GPU, a little scratch memory of this lane's own


@compiled
def lane() -> int:
    return 0


@compiled
def n_lanes() -> int:
    return 1


@compiled
def dealt(first: int, stop: int) -> range:
    """This lane's part of a range whose numbers are dealt out in turn."""
    return range(first, stop)


@compiled
def synchronize(team: Team) -> None:
    """Wait for the other lanes, and see what they have written."""


@compiled
def is_interrupted(team: Team) -> bool:
    """Whether the launch's results are no longer wanted. A GPU's launches always finish."""
    return False


@compiled
def sum_before_lane(team: Team, value: int) -> int:
    return 0


@compiled
def team_sum(team: Team, value: int) -> int:
    return value


@compiled
def team_max(team: Team, value: int) -> int:
    return value


@compiled
def nearest_memory(team: Team, own: Array) -> Array:
    """A GPU's shared memory, which the launch must have asked for, in place of a team's array."""
    return own


@compiled
def warp_size() -> int:
    """A team's lanes are in warps of this many, which can work together without waiting."""
    return 1


@compiled
def count_in_warp(flag: int) -> tuple[int, int]:
    """How many of the warp's earlier lanes give 1 and not 0, and how many in all."""
    return int64(0), flag


@compiled
def of_first_in_warp(value: int) -> int:
    return value


@compiled
def add_in_team(array: Array, index: int, value: int) -> int:
    """Add to an element that only this team touches, and return what it held."""
    before = array[np.uint64(index)]
    array[np.uint64(index)] = before + value
    return before


@compiled
def add_atomically(array: Array, index: int, value: int) -> int:
    """Add to an element that any team may touch, and return what it held."""
    raise NotImplementedError


@compiled
def add_four_in_team(array: Array, index: int, values: tuple[int, int, int, int]) -> None:
    """`add_in_team` for four consecutive int64, which a CPU does in one instruction."""
    add_in_team(array, index, values[0])
    add_in_team(array, index + 1, values[1])
    add_in_team(array, index + 2, values[2])
    add_in_team(array, index + 3, values[3])


@compiled
def raise_atomically(array: Array, index: int, value: int) -> None:
    raise NotImplementedError


@compiled
def multiply(a: float, b: float) -> float:
    """A product that is rounded on its own. A GPU would otherwise fuse it with the next sum."""
    return a * b


@compiled
def lowest_bit(bits: int) -> int:
    """The position of the lowest bit that is set."""
    raise NotImplementedError


@compiled
def bits_of(value: float) -> int:
    raise NotImplementedError


@compiled
def single_bits_of(value: float) -> int:
    """The bits of the nearest float32, as a number from 0 to 2**32."""
    raise NotImplementedError


@compiled
def float_from(bits: int) -> float:
    raise NotImplementedError


@compiled
def load_float(memory: Any, address: int, n_bytes: int) -> float:
    raise NotImplementedError


@compiled
def load_integer(memory: Any, address: int, n_bytes: int) -> int:
    """A signed integer."""
    raise NotImplementedError


@compiled
def prefetch(address: int) -> None:
    """Hint that an address, which need not be valid, will be read soon."""


@compiled
def address_of(array: Array, index: int) -> int:
    """For `prefetch`: where an element, or a row, starts."""
    return 0


@compiled
def sort_by_key(keys: Array, order: Array, are_floats: bool, spare: Array) -> None:
    """Sort ascending indices into `keys` by their keys, stably and within one lane."""
    raise NotImplementedError


@compiled
def sort_as_team(team: Team, keys: Array, are_floats: bool, memory: Any, start: int) -> Array:
    """The indices of the keys in their order. It uses `memory` from the place of cell `start`."""
    raise NotImplementedError


@compiled
def worker(team: Team) -> int:
    """The index of this lane's own scratch memory."""
    return team.number * n_lanes() + lane()


@compiled
def scratch_of(team: Team, everyones: Array) -> Array:
    """This lane's rows of statistics."""
    return everyones[worker(team)]


@compiled
def stretch(first: int, stop: int) -> tuple[int, int]:
    """This lane's part of a range that is cut into consecutive stretches."""
    length = (stop - first + n_lanes() - 1) // n_lanes()
    return min(first + lane() * length, stop), min(first + (lane() + 1) * length, stop)


@compiled
def warp_stretch(first: int, stop: int) -> tuple[int, int]:
    """The same for this lane's warp."""
    length, warp = (stop - first + n_lanes() - 1) // n_lanes() * warp_size(), lane() // warp_size()
    return min(first + warp * length, stop), min(first + (warp + 1) * length, stop)


@compiled
def unsigned(index: int) -> Any:
    """An index that is known not to count from the end, which saves a test in hot loops."""
    return np.uint64(index)


@record
class OneLane(NamedTuple):
    """Stands for a team, where a lane does on its own what a team could share."""

    first: int
    second: int  # the GPU compiler cannot return a tuple of fewer


@compiled
def part_of(team: Any, first: int, stop: int) -> tuple[int, int]:
    return stretch(first, stop)


@compiled
def lane_in(team: Any) -> int:
    return lane()


@compiled
def is_alone(team: Any) -> bool:
    return n_lanes() == 1


@variant(part_of, OneLane)
def _whole(team: OneLane, first: int, stop: int) -> tuple[int, int]:
    return int64(first), int64(stop)


@variant(lane_in, OneLane)
def _only_lane(team: OneLane) -> int:
    return int64(0)


@variant(is_alone, OneLane)
def _is_alone(team: OneLane) -> bool:
    return True


for _for_team in synchronize, sum_before_lane, team_sum, team_max:
    variant(_for_team, OneLane)(_for_team)
