"""What a backend supplies. Everything else is written once, on top of this."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gputree.table.columns import Array, Table
from gputree.tree import ranges
from gputree.tuning import Tuning
from gputree_kernels.cells import Source
from gputree_kernels.formats import InMemory, StatsFormat
from gputree_kernels.rows import ROWS_PER_TASK, Rows
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.statistics import SCRATCH_ROWS
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.refining import Round
from gputree_kernels.steps.scanning import Search

type Kernel = Callable[..., None]
WARP, BLOCK = 32, 256
_CELLS_PER_ENTRY = 4  # the work of routing an entry, or the like


class LaunchShape(NamedTuple):
    """Who runs a launch."""

    n_tasks: int
    n_teams: int
    n_lanes: int

    @property
    def n_workers(self) -> int:
        return self.n_teams * self.n_lanes


class Segments(NamedTuple):
    """Ranges of entries, and the node of a batch that each is handled for."""

    nodes: NDArray[np.int64]
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]

    def tiles(self, most_rows: int) -> NDArray[np.int64]:
        counts = -(-self.sizes // most_rows)
        segment = np.repeat(np.arange(len(counts)), counts)
        part = ranges(0, counts)
        nodes, starts, sizes = (column[segment] for column in self)
        first = starts + sizes * part // counts[segment]
        stop = starts + sizes * (part + 1) // counts[segment]
        return np.stack([nodes, first, stop, np.bincount(nodes)[nodes] == 1], axis=1)


class Histograms(NamedTuple):
    sums: Array  # a row for each node
    nodes: Array
    first_cell: NDArray[np.int64]  # on the host: where each feature starts in a row

    @property
    def features(self) -> range:
        """Those that have bins."""
        first_cell = self.first_cell
        first = int(first_cell.searchsorted(0, "right")) - 1
        return range(first, int(first_cell.searchsorted(first_cell[-1])))


def lane_scratch_bytes(rules: Rules) -> int:
    return 8 * SCRATCH_ROWS * _scratch_width(rules)


def _scratch_width(rules: Rules) -> int:
    """Other statistics are kept in registers."""
    return rules.fmt.width if isinstance(rules.fmt, InMemory) else 0


class Device(ABC):
    """One processor, for one fit or prediction at a time."""

    name: str
    xp: Any  # NumPy or CuPy
    tuning: Tuning

    def __init__(self, n_threads: int = 1) -> None:
        self.n_threads = n_threads  # for work on the host
        self._workspace: dict[str, Array] = {}

    def selected(self) -> AbstractContextManager[Any]:
        """The context in which the other methods are called."""
        return nullcontext()

    @abstractmethod
    def upload(self, array: Array) -> Array:
        """An array from anywhere as a contiguous one on this device; not a copy if it is one."""

    def upload_all[Record: NamedTuple](self, record: Record) -> Record:
        """A named tuple, with its arrays uploaded."""
        return record._make([self.upload(f) if getattr(f, "ndim", 0) else f for f in record])

    def free_bytes(self) -> float:
        """Of the device's own memory, if it has any."""
        return math.inf

    @abstractmethod
    def source(self, table: Table) -> tuple[Source, object]:
        """How kernels read a table, and whatever must be kept alive while they do."""

    @abstractmethod
    def launch_shape(
        self, n_tasks: int, work: int, lanes: int = WARP, lane_bytes: int = 0, team_bytes: int = 0
    ) -> LaunchShape:
        """Plan a launch that touches about `work` cells and needs so many bytes of scratch.

        `lanes` is what would suit a GPU.
        """

    @abstractmethod
    def sort_spare(self, n_keys: int) -> int:
        """How many int32 of spare memory `sort_by_key` needs here."""

    @abstractmethod
    def wait(self) -> None:
        """Return once all launches have finished."""

    @abstractmethod
    def launch(self, kernel: Kernel, shape: LaunchShape, *arguments: Any) -> None: ...

    @abstractmethod
    def code(self, source: Source, binning: Binning, codes: Array) -> None:
        """Write each cell's bin to `codes[row, feature]`."""

    @abstractmethod
    def count(
        self, fmt: StatsFormat, rows: Rows, codes: Array, segments: Segments, histograms: Histograms
    ) -> None:
        """Add the segments' entries to their nodes' histograms."""

    @abstractmethod
    def refine(
        self,
        rules: Rules,
        rows: Rows,
        binning: Binning,
        search: Search,
        round_: Round,
        longest: int,
    ) -> None:
        """Sort and sweep the gathered runs, of which the longest has `longest` cells."""

    def for_rows(self, kernel: Kernel, n_rows: int, row_work: int, *arguments: Any) -> None:
        """Launch a kernel whose tasks are blocks of rows."""
        shape = self.launch_shape(-(-n_rows // ROWS_PER_TASK), n_rows * row_work)
        self.launch(kernel, shape, *arguments)

    def tiled(
        self, segments: Segments, lane_bytes: int = 0, team_bytes: int = 0
    ) -> tuple[LaunchShape, Array]:
        """The crew and the tiles for a kernel whose tasks are tiles."""
        tiles = segments.tiles(self.tuning.tile_rows)
        work = int(segments.sizes.sum()) * _CELLS_PER_ENTRY
        return self.launch_shape(len(tiles), work, BLOCK, lane_bytes, team_bytes), self.upload(
            tiles
        )

    def scratch(self, name: str, shape: tuple[int, ...], dtype: DTypeLike = np.int64) -> Array:
        """Uninitialised memory that is good until the same name is asked for again."""
        size = math.prod(shape)
        kept = self._workspace.get(name)
        if kept is None or kept.size < size or kept.dtype != dtype:
            self._workspace[name] = kept = None
            self._workspace[name] = kept = self.xp.empty(size + self.tuning.spare_scratch, dtype)
        return kept[:size].reshape(shape)

    def lane_scratch(self, shape: LaunchShape, rules: Rules) -> Array:
        return self.scratch("pads", (shape.n_workers, SCRATCH_ROWS, _scratch_width(rules)))

    def release(self) -> None:
        """Free the scratch memory."""
        self._workspace.clear()
