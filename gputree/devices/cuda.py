"""CuPy arrays, and Numba CUDA kernels on CuPy's current stream."""

import functools
import math
from contextlib import AbstractContextManager
from typing import Any

import cupy
import numpy as np

from gputree import tuning
from gputree.devices.device import (
    BLOCK,
    WARP,
    Device,
    Histograms,
    Kernel,
    LaunchShape,
    Segments,
    lane_scratch_bytes,
)
from gputree.devices.layouts import arrays_of, layouts_of
from gputree.memory import free_gpu_bytes
from gputree.table.columns import Array, Table
from gputree.table.placement import is_on_gpu, using_gpu
from gputree_kernels.cells import Source
from gputree_kernels.cuda import coding, launching
from gputree_kernels.cuda.histogram import Counter, count_entries
from gputree_kernels.cuda.kernel import CudaKernel, Memory, do_nothing
from gputree_kernels.cuda.refining import Buffers, sort_runs, sweep_runs
from gputree_kernels.formats import StatsFormat
from gputree_kernels.rows import Rows
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.refining import Round
from gputree_kernels.steps.scanning import Search

_WORD = 8  # bytes
_PINNED_BYTES = 2**26
_HISTOGRAM_LANES = 512
_SHARED_BYTES = 72 * 1024  # three blocks fit in a recent multiprocessor
_SORTING_LANES = 1024
_CELLS_PER_SWEEP = 16  # starting a sweep costs a lane as much as so many cells
_RESIDENT_LANES = 1024  # of one multiprocessor


@functools.cache
def _properties(number: int) -> dict[str, Any]:
    return cupy.cuda.runtime.getDeviceProperties(number)


class CudaDevice(Device):
    xp = cupy

    def __init__(self, number: int, n_threads: int = 1) -> None:
        super().__init__(n_threads)
        self.name, self.tuning, self._number = f"cuda:{number}", tuning.CUDA, number
        self._n_multiprocessors = _properties(number)["multiProcessorCount"]

    def selected(self) -> AbstractContextManager[Any]:
        return using_gpu(self._number)

    def check(self) -> None:
        """Raise an error unless a kernel can be compiled and launched."""
        with self.selected():
            self.launch(do_nothing, LaunchShape(1, 1, WARP), 0)

    def upload(self, array: Array) -> Array:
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

    def launch_shape(
        self, n_tasks: int, work: int, lanes: int = WARP, lane_bytes: int = 0, team_bytes: int = 0
    ) -> LaunchShape:
        resident = self._n_multiprocessors * _RESIDENT_LANES // lanes
        affordable = self.tuning.scratch_bytes // max(lane_bytes * lanes + team_bytes, 1)
        return LaunchShape(n_tasks, max(min(n_tasks, 2 * resident, affordable), 1), lanes)

    def sort_spare(self, n_keys: int) -> int:
        return 1

    def wait(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def launch(self, kernel: Kernel, shape: LaunchShape, *arguments: Any) -> None:
        launching.launch(CudaKernel(kernel, BLOCK), shape, 0, arguments)

    def code(self, source: Source, binning: Binning, codes: Array) -> None:
        tile_rows = self.tuning.tile_rows
        n_tasks = -(-len(codes) // tile_rows) * -(-len(source.layouts) // coding.GROUP_FEATURES)
        launching.launch(
            CudaKernel(coding.code_rows, coding.LANES),
            self.launch_shape(n_tasks, codes.size, coding.LANES),
            coding.SHARED_BYTES,
            (source, binning, tile_rows, codes),
        )

    def count(
        self, fmt: StatsFormat, rows: Rows, codes: Array, segments: Segments, histograms: Histograms
    ) -> None:
        sums, nodes, first_cell = histograms
        room = min(_SHARED_BYTES, launching.most_shared_bytes(self._number)) // sums.itemsize
        # Each feature needs a place for its start, as well as its bins.
        features = histograms.features
        needs, groups = (
            (first_cell + np.arange(len(first_cell)))[: features.stop + 1],
            [features[0]],
        )
        while groups[-1] < len(needs) - 1:
            fitting = int(np.searchsorted(needs, needs[groups[-1]] + room, side="right")) - 1
            groups.append(max(fitting, groups[-1] + 1))
        n_rows, n_groups = int(segments.sizes.sum()), len(groups) - 1
        fair_share = n_rows * n_groups // (6 * self._n_multiprocessors)
        tiles = segments.tiles(max(fair_share, 2 * self.tuning.tile_rows))
        counter = Counter(
            codes.view(np.int64),
            8 * codes.itemsize,
            self.upload(np.array(groups)),
            self.upload(first_cell),
            sums,
        )
        launching.launch(
            CudaKernel(count_entries, _HISTOGRAM_LANES, sums.dtype.type),
            self.launch_shape(len(tiles) * n_groups, n_rows, _HISTOGRAM_LANES),
            min(room, int(np.diff(needs[groups]).max())) * sums.itemsize,
            (fmt, rows, self.upload(tiles), nodes, counter),
        )

    def refine(
        self,
        rules: Rules,
        rows: Rows,
        binning: Binning,
        search: Search,
        round_: Round,
        longest: int,
    ) -> None:
        size, n_runs = len(round_.members), len(round_.runs)
        buffers = Buffers(
            self.scratch("run keys", (3, size)),
            self.scratch("run orders", (2, size), np.int32),
            self.scratch("run samples", (size, 3)),
        )
        lanes = self._lanes_for(n_runs, longest, _SORTING_LANES)
        launching.launch(
            CudaKernel(sort_runs, _SORTING_LANES),
            self.launch_shape(n_runs, size, lanes),
            0,
            (rules.fmt, rows, search.nodes, round_, buffers),
        )
        lanes = self._lanes_for(n_runs, longest // _CELLS_PER_SWEEP, BLOCK)
        shape = self.launch_shape(n_runs, size, lanes, lane_scratch_bytes(rules))
        search = search._replace(lane_scratch=self.lane_scratch(shape, rules))
        self.launch(sweep_runs, shape, rules, binning, search, round_, buffers)

    def _lanes_for(self, n_tasks: int, longest: int, most: int) -> int:
        """The block size at which the longest task takes as long as starting all the blocks."""
        lanes = math.isqrt(longest * self._n_multiprocessors * _RESIDENT_LANES // n_tasks)
        return min(max(lanes // WARP, 1) * WARP, most)

    def _copy(self, vector: Array, into: Array) -> None:
        """A slice at a time, or CuPy would pin as much memory as the vector has."""
        step = max(min(_PINNED_BYTES, self.tuning.scratch_bytes) // vector.itemsize, 1)
        for first in range(0, len(vector), step):
            into[first : first + step] = cupy.asarray(vector[first : first + step])


@functools.cache
def _nothing(number: int, n_bytes: int) -> Array:
    return cupy.empty(0, f"i{n_bytes}")
