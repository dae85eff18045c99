"""NumPy arrays, and Numba loops on a pool of threads."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property, partial
from typing import Any

import numpy as np

from gputree import tuning
from gputree.devices.device import (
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
from gputree.table.columns import Array, Table
from gputree.table.placement import to_host
from gputree_kernels.cells import Source
from gputree_kernels.compiling import Int64s
from gputree_kernels.cpu import gathering
from gputree_kernels.cpu.coding import Index, code_rows, index_edges
from gputree_kernels.cpu.compiler import entry_point
from gputree_kernels.cpu.histogram import count_entries
from gputree_kernels.cpu.primitives import INTERRUPTED
from gputree_kernels.cpu.pruning import list_descendants
from gputree_kernels.cpu.sorting import BucketSortScratch, spare_size
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.tiling import Tiling

_WORK_PER_THREAD = 50_000  # cells that repay waking a thread
_LONG_WORK = 2**24  # cells that take long enough to hide a change of threads
_CHUNKS_PER_THREAD = 32
_GROUP_BYTES = 256 * 1024  # of histogram that stay in a core's cache
_CACHE_LINE = 64
_CODED_TOGETHER = 256  # features at most, since each needs an index while it is coded
_SLOT_SHIFT, _FINE_SLOT_SHIFT = 17, 14  # 64 and 512 slots an octave
_FINELY_INDEXED_ROWS = 2**16  # fewer do not repay filling the larger index
_ROWS_PER_SHARED_CELL = 32  # a tile must be this long to repay adding its histogram to another


class CpuDevice(Device):
    name, xp, is_asynchronous = "cpu", np, False

    def __init__(self, n_threads: int = 1) -> None:
        super().__init__(n_threads)
        self.tuning = tuning.CPU

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        """Each device has its own threads, which end with it, so a fork inherits no dead pool."""
        return ThreadPoolExecutor(self.n_threads, "gputree")

    def upload(self, array: Any) -> Array:
        array = to_host(array)
        # Numba would compile everything again for an array that is read-only.
        return array if array.flags.carray else array.copy()

    def source(self, table: Table) -> tuple[Source, object]:
        arrays = [to_host(array) for array in arrays_of(table)]
        places = [(array.ctypes.data, array.strides) for array in arrays]
        return Source(0, layouts_of(table, places)), arrays

    def histograms(self, shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
        """NumPy's own would start within a cache line, and so leave many bins across two."""
        size = shape[0] * shape[1]
        padded = np.zeros(size + _CACHE_LINE, dtype)
        return padded[-padded.ctypes.data % _CACHE_LINE // dtype.itemsize :][:size].reshape(shape)

    def most_teams(self, lanes: int) -> tuple[int, int]:
        return self.n_threads, 1

    def sort_spare(self, n_keys: int) -> int:
        return spare_size(n_keys)

    def gathering_spare(self, n_runs: int) -> int:
        return gathering.spare_size(n_runs)

    def sort_scratch(self, n_keys: int) -> BucketSortScratch:
        return BucketSortScratch(np.empty(n_keys, np.int32), np.empty(spare_size(n_keys), np.int32))

    def wait(self) -> None:
        """A launch returns only when it is done."""

    def prepare(self, kernel: Kernel, shape: LaunchShape, *arguments: Any) -> Launch:
        return partial(self._run, entry_point(kernel, arguments), shape, arguments)

    def _run(self, run: Kernel, shape: LaunchShape, arguments: tuple[Any, ...]) -> None:
        n_tasks, n_teams, _, work, demand, _ = shape
        if demand is not None:
            n_tasks, work = n_tasks * demand.tasks.item(), work * demand.load.item()
        n_teams = max(min(n_teams, n_tasks, work // _WORK_PER_THREAD), 1)
        queue, chunk = np.zeros(1, np.int64), n_tasks // (n_teams * _CHUNKS_PER_THREAD) + 1
        # A thread that is in a kernel cannot hear Ctrl-C, so long work is left to the pool.
        is_long, helpers = work >= _LONG_WORK and n_tasks > 0, []
        try:
            for team in range(0 if is_long else 1, n_teams):
                helpers.append(self._pool.submit(run, queue, n_tasks, chunk, team, arguments))
            if is_long:
                wait(helpers)
            else:
                run(queue, n_tasks, chunk, 0, arguments)
        except BaseException:
            queue[0] = INTERRUPTED
            raise
        finally:  # the threads read memory that only the caller keeps alive
            for helper in helpers:
                if not helper.cancel():
                    helper.result()

    def code(self, source: Source, binning: Binning, codes: Array) -> None:
        n_rows, n_features, first_bin = len(codes), len(source.layouts), binning.first_bin
        is_fine = codes.itemsize > 1 and n_rows >= _FINELY_INDEXED_ROWS
        shift = _FINE_SLOT_SHIFT if is_fine else _SLOT_SHIFT
        n_slots = 2**32 >> shift
        at_once = np.clip(
            self.tuning.batch_bytes // (4 * n_slots * codes.itemsize), 1, _CODED_TOGETHER
        )
        for first in range(0, n_features, at_once):
            size = int(min(at_once, n_features - first))
            float_edges = np.full(first_bin[first + size] - first_bin[first], np.nan)
            slots = np.empty((size, n_slots), codes.dtype)
            index = Index(first, shift, float_edges, np.zeros(size), slots)
            on_host(index_edges, size, source, binning, index)
            self.for_rows(code_rows, n_rows, size, source, binning, index, codes)

    def counting_tiling(self, rules: Rules, first_cell: Int64s) -> Tiling:
        shortest = _ROWS_PER_SHARED_CELL * int(first_cell[-1]) // len(counted_features(first_cell))
        n_shares = 4 * self.n_threads // (len(_groups(rules, first_cell)) - 1)
        return Tiling(min(shortest, 16 * self.tuning.tile_rows), max(n_shares, 1))

    def prepare_counting(
        self,
        rules: Rules,
        demand: Demand,
        rows: Counted,
        codes: Array,
        first_cell: Int64s,
        counts: Array,
    ) -> Launch:
        groups = _groups(rules, first_cell)
        widest = int(np.diff(first_cell[groups]).max()) + rules.fmt.width  # with a spare bin
        work, own_bytes = int(groups[-1] - groups[0]), widest * sum_type(rules).itemsize
        shape = self.launch_shape(len(groups) - 1, work, team_bytes=own_bytes, demand=demand)
        own = self.histograms((shape.n_teams, widest), sum_type(rules))
        return self.prepare(
            count_entries, shape, rules.fmt, *rows, codes, groups, first_cell, counts, own
        )


def _groups(rules: Rules, first_cell: Int64s) -> Int64s:
    """Where each group starts among the features. A group's bins fit in a core's cache."""
    features = counted_features(first_cell)
    group_of = first_cell[features.start : features.stop] * sum_type(rules).itemsize // _GROUP_BYTES
    return features.start + np.append(np.flatnonzero(np.diff(group_of, prepend=-1)), len(features))


def on_host(kernel: Kernel, n_tasks: int, *arguments: Any) -> None:
    """Run a short kernel on the calling thread."""
    entry_point(kernel, arguments)(np.zeros(1, np.int64), n_tasks, n_tasks + 1, 0, arguments)


def descendants(roots: Array, first_child: Array, n_children: Array) -> Array:
    """Some nodes, none of which is below another, and then all below them, breadth first."""
    nodes, size = np.empty(len(first_child), np.int64), np.array([len(roots)])
    nodes[: len(roots)] = roots
    on_host(list_descendants, 1, first_child, n_children, nodes, size)
    return nodes[: size[0]].copy()
