"""The primitives for a block of threads, whose size is a multiple of a warp's."""

import numpy as np
from numba_cuda_mlir import cuda
from numba_cuda_mlir.cuda import libdevice

from .. import primitives
from ..compiling import Array, compiled, int64, variant
from ..primitives import Team, lane, n_lanes, worker
from .kernel import Memory

WARP = 32
_WHOLE_WARP = 0xFFFFFFFF
_WARP_STEPS = 5


@variant(primitives.lane, on="cuda")
def _lane() -> int:
    return int64(cuda.threadIdx.x)


@variant(primitives.n_lanes, on="cuda")
def _n_lanes() -> int:
    return int64(cuda.blockDim.x)


@variant(primitives.dealt, on="cuda")
def _dealt(first: int, stop: int) -> range:
    return range(first + lane(), int64(stop), n_lanes())


@variant(primitives.synchronize, on="cuda")
def _synchronize(team: Team) -> None:
    cuda.syncthreads()


@compiled
def _publish(team: Team, value: int) -> None:
    """Put the value of each warp's last lane in `team.exchange`."""
    cuda.syncthreads()
    if lane() & (WARP - 1) == WARP - 1:
        team.exchange[lane() >> _WARP_STEPS] = value
    cuda.syncthreads()


@compiled
def _running_sum(team: Team, value: int, n_warps: int) -> int:
    """The sum over this warp's lanes up to this one, and over the first `n_warps` warps."""
    for step in range(_WARP_STEPS):
        earlier = cuda.shfl_up_sync(_WHOLE_WARP, value, 1 << step)
        value += earlier if lane() & (WARP - 1) >= 1 << step else 0
    _publish(team, value)
    for warp in range(n_warps):
        value += team.exchange[warp]
    return value


@variant(primitives.sum_before_lane, on="cuda")
def _sum_before_lane(team: Team, value: int) -> int:
    return _running_sum(team, int64(value), lane() >> _WARP_STEPS) - value


@variant(primitives.team_sum, on="cuda")
def _team_sum(team: Team, value: int) -> int:
    _running_sum(team, int64(value), 0)
    total = int64(0)
    for warp in range(n_lanes() >> _WARP_STEPS):
        total += team.exchange[warp]
    return total


@variant(primitives.team_max, on="cuda")
def _team_max(team: Team, value: int) -> int:
    largest = int64(value)
    for step in range(_WARP_STEPS):
        largest = max(largest, cuda.shfl_xor_sync(_WHOLE_WARP, largest, 1 << step))
    if n_lanes() > WARP:
        _publish(team, largest)
        for warp in range(n_lanes() >> _WARP_STEPS):
            largest = max(largest, team.exchange[warp])
    return largest


@variant(primitives.nearest_memory, on="cuda")
def _nearest_memory(team: Team, own: Array) -> Array:
    return team.shared


@variant(primitives.scratch_of, on="cuda")
def _scratch_of(team: Team, everyones: Array) -> Array:
    """A GPU interleaves its lanes' local memory, so a warp reads it in a quarter of the sectors."""
    if everyones.shape[2] <= team.local.shape[1]:
        return team.local
    return everyones[worker(team)]


@variant(primitives.warp_size, on="cuda")
def _warp_size() -> int:
    return int64(WARP)


@variant(primitives.count_in_warp, on="cuda")
def _count_in_warp(flag: int) -> tuple[int, int]:
    votes = int64(cuda.ballot_sync(_WHOLE_WARP, flag != 0)) & _WHOLE_WARP
    earlier = votes & ((1 << (lane() & (WARP - 1))) - 1)
    return int64(libdevice.popcll(earlier)), int64(libdevice.popcll(votes))


@variant(primitives.of_first_in_warp, on="cuda")
def _of_first_in_warp(value: int) -> int:
    return cuda.shfl_sync(_WHOLE_WARP, int64(value), 0)


@variant(primitives.add_in_team, on="cuda")
@variant(primitives.add_atomically, on="cuda")
def _add_atomically(array: Array, index: int, value: int) -> int:
    return cuda.atomic.add(array, int64(index), value)


@variant(primitives.raise_atomically, on="cuda")
def _raise_atomically(array: Array, index: int, value: int) -> None:
    cuda.atomic.max(array, int64(index), value)


@variant(primitives.multiply, on="cuda")
def _multiply(a: float, b: float) -> float:
    return libdevice.dmul_rn(np.float64(a), np.float64(b))


@variant(primitives.lowest_bit, on="cuda")
def _lowest_bit(bits: int) -> int:
    return int64(libdevice.ffsll(bits)) - 1


@variant(primitives.bits_of, on="cuda")
def _bits_of(value: float) -> int:
    return libdevice.double_as_longlong(value)


@variant(primitives.float_from, on="cuda")
def _float_from(bits: int) -> float:
    return libdevice.longlong_as_double(bits)


@variant(primitives.load_float, on="cuda")
def _load_float(memory: Memory, address: int, n_bytes: int) -> float:
    if n_bytes == 4:
        return np.float64(libdevice.int_as_float(memory.words[address >> 2]))
    return libdevice.longlong_as_double(memory.longs[address >> 3])


@variant(primitives.load_integer, on="cuda")
def _load_integer(memory: Memory, address: int, n_bytes: int) -> int:
    if n_bytes == 8:
        return memory.longs[address >> 3]
    if n_bytes == 4:
        return int64(memory.words[address >> 2])
    if n_bytes == 2:
        return int64(memory.shorts[address >> 1])
    return int64(memory.bytes[address])
