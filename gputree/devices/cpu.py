"""NumPy arrays, and Numba loops on a pool of threads."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from typing import Any

import numpy as np

from gputree import tuning
from gputree.devices.device import (
    WARP,
    Device,
    Histograms,
    Kernel,
    LaunchShape,
    Segments,
    lane_scratch_bytes,
)
from gputree.devices.layouts import arrays_of, layouts_of
from gputree.table.columns import Array, Table
from gputree.table.placement import to_host
from gputree_kernels.cells import Source
from gputree_kernels.cpu.coding import Index, code_rows, index_edges
from gputree_kernels.cpu.compiler import cpu_kernel
from gputree_kernels.cpu.histogram import count_entries
from gputree_kernels.cpu.primitives import INTERRUPTED
from gputree_kernels.cpu.pruning import list_descendants
from gputree_kernels.cpu.refining import Scratch, refine_runs
from gputree_kernels.cpu.sorting import spare_size
from gputree_kernels.formats import StatsFormat
from gputree_kernels.rows import Rows
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.refining import Round
from gputree_kernels.steps.scanning import Search

_WORK_PER_THREAD = 50_000  # cells that repay waking a thread
_LONG_WORK = 2**24  # cells that take long enough to hide a change of threads
_CHUNKS_PER_THREAD = 32
_GROUP_BYTES = 256 * 1024  # of histogram that stay in a core's cache
_CODED_TOGETHER = 256  # features at most, since each needs an index while it is coded
_SLOT_SHIFT, _FINE_SLOT_SHIFT = 17, 14  # 64 and 512 slots an octave
_FINELY_INDEXED_ROWS = 2**16  # fewer do not repay filling the larger index
_ROWS_PER_SHARED_CELL = 32  # a tile must be this long to repay adding its histogram to another


class _LongLaunch(LaunchShape):
    """Its teams all run on the pool, since a thread that is in a kernel cannot hear Ctrl-C."""


class CpuDevice(Device):
    name, xp = "cpu", np

    def __init__(self, n_threads: int = 1) -> None:
        super().__init__(n_threads)
        self.tuning = tuning.CPU

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        """Each device has its own threads, which end with it, so a fork inherits no dead pool."""
        return ThreadPoolExecutor(self.n_threads, "gputree")

    def upload(self, array: Array) -> Array:
        array = to_host(array)
        # Numba would compile everything again for an array that is read-only.
        return array if array.flags.carray else array.copy()

    def source(self, table: Table) -> tuple[Source, object]:
        arrays = [to_host(array) for array in arrays_of(table)]
        places = [(array.ctypes.data, array.strides) for array in arrays]
        return Source(0, layouts_of(table, places)), arrays

    def launch_shape(
        self, n_tasks: int, work: int, lanes: int = WARP, lane_bytes: int = 0, team_bytes: int = 0
    ) -> LaunchShape:
        affordable = self.tuning.scratch_bytes // max(lane_bytes + team_bytes, 1)
        n_teams = min(self.n_threads, n_tasks, work // _WORK_PER_THREAD, affordable)
        return (_LongLaunch if work >= _LONG_WORK else LaunchShape)(n_tasks, max(n_teams, 1), 1)

    def sort_spare(self, n_keys: int) -> int:
        return spare_size(n_keys)

    def wait(self) -> None:
        """A launch returns only when it is done."""

    def launch(self, kernel: Kernel, shape: LaunchShape, *arguments: Any) -> None:
        run, queue = cpu_kernel(kernel), np.zeros(1, np.int64)
        chunk = shape.n_tasks // (shape.n_teams * _CHUNKS_PER_THREAD) + 1
        is_long, helpers = isinstance(shape, _LongLaunch), []
        try:
            if is_long:  # compile here, where that too can be interrupted
                on_host(kernel, 0, *arguments)
            for team in range(0 if is_long else 1, shape.n_teams):
                helpers.append(self._pool.submit(run, queue, shape.n_tasks, chunk, team, arguments))
            if is_long:
                wait(helpers)
            else:
                run(queue, shape.n_tasks, chunk, 0, arguments)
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
        at_once = np.clip(self.tuning.batch_bytes // (n_slots * codes.itemsize), 1, _CODED_TOGETHER)
        for first in range(0, n_features, at_once):
            size = int(min(at_once, n_features - first))
            float_edges = np.full(first_bin[first + size] - first_bin[first], np.nan)
            slots = np.empty((size, n_slots), codes.dtype)
            index = Index(first, shift, float_edges, np.zeros(size), slots)
            on_host(index_edges, size, source, binning, index)
            self.for_rows(code_rows, n_rows, size, source, binning, index, codes)

    def count(
        self, fmt: StatsFormat, rows: Rows, codes: Array, segments: Segments, histograms: Histograms
    ) -> None:
        sums, nodes, first_cell = histograms
        n_features, first = len(features := histograms.features), features.start
        group_of = first_cell[first : features.stop] * sums.itemsize // _GROUP_BYTES
        groups = first + np.append(np.flatnonzero(np.diff(group_of, prepend=-1)), n_features)
        n_rows, n_groups = int(segments.sizes.sum()), len(groups) - 1
        fair_share = n_rows * n_groups // (4 * self.n_threads)
        shortest = _ROWS_PER_SHARED_CELL * sums.shape[1] // n_features
        tiles = segments.tiles(max(fair_share, min(shortest, 16 * self.tuning.tile_rows)))
        widest = int(np.diff(first_cell[groups]).max()) + fmt.width  # with a spare bin
        own_bytes = widest * sums.itemsize
        shape = self.launch_shape(len(tiles) * n_groups, n_rows * n_features, team_bytes=own_bytes)
        own = self.scratch("own histograms", (shape.n_teams, widest), sums.dtype)
        self.launch(
            count_entries, shape, fmt, rows, codes, tiles, nodes, groups, first_cell, sums, own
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
        work = 4 * rules.fmt.width * len(round_.members)
        shape = self.launch_shape(
            len(round_.runs), work, lane_bytes=56 * longest + lane_scratch_bytes(rules)
        )
        memory = Scratch(
            self.scratch("run order", (shape.n_teams, longest), np.int32),
            self.scratch("run keys", (shape.n_teams, longest)),
            self.scratch("run samples", (shape.n_teams, longest, 3)),
            self.scratch("run spare", (shape.n_teams, spare_size(longest)), np.int32),
        )
        search = search._replace(lane_scratch=self.lane_scratch(shape, rules))
        self.launch(refine_runs, shape, rules, rows, binning, search, round_, memory)


def on_host(kernel: Kernel, n_tasks: int, *arguments: Any) -> None:
    """Run a short kernel on the calling thread."""
    cpu_kernel(kernel)(np.zeros(1, np.int64), n_tasks, n_tasks + 1, 0, arguments)


def descendants(roots: Array, first_child: Array, n_children: Array) -> Array:
    """Some nodes, none of which is below another, and then all below them, breadth first."""
    nodes, size = np.empty(len(first_child), np.int64), np.array([len(roots)])
    nodes[: len(roots)] = roots
    on_host(list_descendants, 1, first_child, n_children, nodes, size)
    return nodes[: size[0]].copy()
