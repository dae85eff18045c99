"""CuPy arrays, and Numba CUDA kernels on CuPy's current stream."""

import functools
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import cupy
import numpy as np

from gputree import tuning
from gputree.devices.device import (
    BLOCK,
    WARP,
    Counted,
    Demand,
    Device,
    Kernel,
    Launch,
    LaunchShape,
    counted_features,
    sum_type,
)
from gputree.devices.layouts import arrays_of, layouts_of
from gputree.memory import free_gpu_bytes
from gputree.table.columns import Array, Table
from gputree.table.placement import is_on_gpu, using_gpu
from gputree_kernels.cells import Source
from gputree_kernels.compiling import Int64s
from gputree_kernels.cuda import coding, launching
from gputree_kernels.cuda.histogram import Counter, count_entries
from gputree_kernels.cuda.kernel import CudaKernel, Memory, do_nothing
from gputree_kernels.cuda.sorting import MergeSortScratch
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.gathering import gather_runs
from gputree_kernels.steps.partitioning import move_entries, route_entries
from gputree_kernels.steps.tiling import Tiling
from gputree_kernels.steps.weighing import measure_nodes, total_nodes

_WORD = 8  # bytes
_PINNED_BYTES = 2**26
_HISTOGRAM_LANES = 512
_SHARED_BYTES = 72 * 1024  # two blocks fit in a data-centre GPU's multiprocessor
_RESIDENT_LANES = 1024  # of one multiprocessor
# These can do with the registers that so many lanes leave each. Those that score cuts cannot.
_STREAMING = {gather_runs, route_entries, move_entries, measure_nodes, total_nodes}
_NO_SHARED = np.empty(0, np.int64)


@functools.cache
def _properties(number: int) -> dict[str, Any]:
    return cupy.cuda.runtime.getDeviceProperties(number)


class CudaDevice(Device):
    xp, is_asynchronous = cupy, True

    def __init__(self, number: int, n_threads: int = 1) -> None:
        super().__init__(n_threads)
        self.name, self.tuning, self._number = f"cuda:{number}", tuning.CUDA, number
        self._n_multiprocessors = _properties(number)["multiProcessorCount"]

    def selected(self) -> AbstractContextManager[Any]:
        return using_gpu(self._number)

    def check(self) -> None:
        """Raise an error unless a kernel can be compiled and launched."""
        with self.selected():
            self.launch(do_nothing, self.launch_shape(1, 0), 0)

    def upload(self, array: Any) -> Array:
        """CuPy copies through a pinned buffer from its pool, and does not wait for the GPU."""
        if is_on_gpu(array) or array.nbytes <= _PINNED_BYTES:
            return cupy.asarray(array, order="C")
        uploaded = cupy.empty(array.shape, array.dtype)
        self._copy(np.ascontiguousarray(array).reshape(-1), uploaded.reshape(-1))
        return uploaded

    def free_bytes(self) -> float:
        with self.selected():
            return free_gpu_bytes()

    def source(self, table: Table) -> tuple[Source, object]:
        """A contiguous matrix on this GPU is read where it is. Anything else is packed."""
        arrays = [
            a if a.flags.c_contiguous or a.flags.f_contiguous else a.copy()
            for a in arrays_of(table)
        ]
        flat = [(a if a.flags.c_contiguous else a.T).reshape(-1).view(np.int8) for a in arrays]
        starts = np.cumsum([0] + [-(-len(part) // _WORD) * _WORD for part in flat]).tolist()
        if len(flat) == 1 and is_on_gpu(flat[0]):
            buffer = cupy.asarray(flat[0])
        else:
            buffer = cupy.empty(starts[-1], np.int8)
            for part, start in zip(flat, starts, strict=False):
                self._copy(part, buffer[start : start + len(part)])
        sizes = {array.itemsize for array in arrays}
        views = [
            buffer.view(f"i{n}") if n in sizes and buffer.size else _nothing(self._number, n)
            for n in (1, 2, 4, 8)
        ]
        places = [(start, array.strides) for start, array in zip(starts, arrays, strict=False)]
        return Source(Memory(*views), self.upload(layouts_of(table, places))), buffer

    def most_teams(self, lanes: int) -> tuple[int, int]:
        return 2 * self._n_multiprocessors * _RESIDENT_LANES // lanes, lanes

    def sort_spare(self, n_keys: int) -> int:
        return 1

    def sort_scratch(self, n_keys: int) -> MergeSortScratch:
        return MergeSortScratch(
            cupy.empty((2, n_keys), np.int64), cupy.empty((2, n_keys), np.int32)
        )

    def wait(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def fetch[Record: NamedTuple](self, records: list[Record]) -> list[Record]:
        """They come in one transfer."""
        arrays = [array for record in records for array in record if is_on_gpu(array)]
        flat = [array.reshape(-1).view(np.uint8) for array in arrays if array.size]
        whole = cupy.concatenate(flat).get() if flat else np.empty(0, np.uint8)
        parts = iter(np.split(whole, np.cumsum([array.nbytes for array in arrays], dtype=int)))
        return [
            record._make([np.ndarray(a.shape, a.dtype, next(parts)) for a in record])
            if is_on_gpu(record[0])
            else record
            for record in records
        ]

    def prepare(self, kernel: Kernel, shape: LaunchShape, *arguments: Any) -> Launch:
        like = _NO_SHARED if shape.shared is None else shape.shared
        bounded = _resident if kernel in _STREAMING else CudaKernel
        return self._prepare(
            bounded(kernel, BLOCK, like.dtype.type), shape, like.nbytes, *arguments
        )

    def code(self, source: Source, binning: Binning, codes: Array) -> None:
        n_features, n_shares = len(source.layouts), 8 * self._n_multiprocessors
        tile_rows = max(3 * self.tuning.tile_rows, len(codes) // n_shares)
        has_room = coding.shared_bytes(WARP) <= launching.most_shared_bytes(self._number)
        n_grouped = WARP if has_room and n_features > WARP // 2 else WARP // 2
        n_tasks = -(-len(codes) // tile_rows) * -(-n_features // n_grouped)
        shape = self.launch_shape(n_tasks, codes.size, _RESIDENT_LANES)
        kernel = _resident(coding.code_rows, _RESIDENT_LANES)
        arguments = source, binning, tile_rows, n_grouped, codes
        self._prepare(kernel, shape, coding.shared_bytes(n_grouped), *arguments)()

    def counting_tiling(self, rules: Rules, first_cell: Int64s) -> Tiling:
        n_shares = 4 * self._n_multiprocessors // (len(self._groups(rules, first_cell)[0]) - 1)
        return Tiling(2 * self.tuning.tile_rows, max(n_shares, 1))

    def prepare_counting(
        self,
        rules: Rules,
        demand: Demand,
        rows: Counted,
        codes: Array,
        first_cell: Int64s,
        counts: Array,
    ) -> Launch:
        groups, shared_bytes = self._groups(rules, first_cell)
        starts = self.upload(np.array(groups)), self.upload(first_cell)
        counter = Counter(codes.view(np.int64), 8 * codes.itemsize, *starts, counts)
        kernel = _resident(count_entries, _HISTOGRAM_LANES, sum_type(rules).type)
        shape = self.launch_shape(len(groups) - 1, 1, _HISTOGRAM_LANES, demand=demand)
        return self._prepare(kernel, shape, shared_bytes, rules.fmt, *rows, counter)

    def _groups(self, rules: Rules, first_cell: Int64s) -> tuple[list[int], int]:
        """Where each group starts among the features, and the shared memory that one needs."""
        itemsize, features = sum_type(rules).itemsize, counted_features(first_cell)
        room = min(_SHARED_BYTES, launching.most_shared_bytes(self._number)) // itemsize
        # Each feature needs a place for its start, as well as its bins.
        needs = (first_cell + np.arange(len(first_cell)))[: features.stop + 1]
        groups = [features.start]
        while groups[-1] < features.stop:
            fitting = int(np.searchsorted(needs, needs[groups[-1]] + room, side="right")) - 1
            groups.append(max(fitting, groups[-1] + 1))
        return groups, min(room, int(np.diff(needs[groups]).max())) * itemsize

    def _prepare(
        self, kernel: CudaKernel, shape: LaunchShape, shared_bytes: int, *arguments: Any
    ) -> Launch:
        counter = shape.demand.tasks if shape.demand else _nothing(self._number, _WORD)
        packed = launching.Launch(kernel, counter, shape.n_tasks, shared_bytes, arguments)
        return functools.partial(packed, shape.n_teams, shape.n_lanes)

    def _copy(self, vector: Array, into: Array) -> None:
        """A slice at a time, or CuPy would pin as much memory as the vector has."""
        step = max(min(_PINNED_BYTES, self.tuning.scratch_bytes) // vector.itemsize, 1)
        for first in range(0, len(vector), step):
            into[first : first + step] = cupy.asarray(vector[first : first + step])


def _resident(kernel: Kernel, lanes: int, shared_type: Any = np.int64) -> CudaKernel:
    return CudaKernel(kernel, lanes, shared_type, _RESIDENT_LANES // lanes)


@functools.cache
def _nothing(number: int, n_bytes: int) -> Array:
    return cupy.empty(0, f"i{n_bytes}")
