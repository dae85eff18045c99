"""What a processor supplies. Everything else is written once, on top of this."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gputree.table.columns import Array, Table
from gputree.tuning import Tuning
from gputree_kernels.cells import Source
from gputree_kernels.compiling import Int64s
from gputree_kernels.formats import InMemory
from gputree_kernels.records import Node, Records, Tile
from gputree_kernels.rows import ROWS_PER_TASK, Entries, Outcomes
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.statistics import SCRATCH_ROWS
from gputree_kernels.steps.coding import Binning
from gputree_kernels.steps.tiling import Tiling

type Kernel = Callable[..., None]
type Launch = Callable[[], None]  # a kernel with its arguments packed
type Counted = tuple[Outcomes, Entries, Records[Tile], Records[Node]]
WARP, BLOCK = 32, 256


class Demand(NamedTuple):
    """Counters on the device, by which a launch's tasks and work are multiplied when it runs."""

    most: int  # that `tasks` can be
    tasks: Int64s
    load: Int64s


class LaunchShape(NamedTuple):
    n_tasks: int
    n_teams: int  # at most
    n_lanes: int
    work: int  # about so many cells
    demand: Demand | None
    shared: Any = None  # an array like the one that each team gets from `nearest_memory`

    @property
    def n_workers(self) -> int:
        return self.n_teams * self.n_lanes


def sum_type(rules: Rules) -> np.dtype[Any]:
    """A histogram holds all statistics, or only plain counts."""
    return np.dtype(np.int64 if rules.is_scaled else np.int32)


def counted_features(first_cell: Int64s) -> range:
    """Those that have bins, given where each feature starts in a histogram."""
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
    is_asynchronous: ClassVar[bool]  # whether a launch returns before it is done

    def __init__(self, n_threads: int = 1) -> None:
        self.n_threads = n_threads  # for work on the host
        self._scratch: dict[str, Array | None] = {}

    def selected(self) -> AbstractContextManager[Any]:
        """The context in which the other methods are called."""
        return nullcontext()

    @abstractmethod
    def upload(self, array: Any) -> Array:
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
    def most_teams(self, lanes: int) -> tuple[int, int]:
        """How many teams repay a launch, and their lanes, where so many would suit a GPU."""

    @abstractmethod
    def prepare(self, kernel: Kernel, shape: LaunchShape, *arguments: Any) -> Launch: ...

    @abstractmethod
    def wait(self) -> None:
        """Return once all launches have finished."""

    @abstractmethod
    def sort_spare(self, n_keys: int) -> int:
        """How many int32 of spare memory `sort_by_key` needs here."""

    def gathering_spare(self, n_runs: int) -> int:
        """How many int32 of spare memory `gather_runs` needs here, for so many runs a feature."""
        return 0

    @abstractmethod
    def sort_scratch(self, n_keys: int) -> Any:
        """The memory that `sort_as_team` needs here."""

    @abstractmethod
    def code(self, source: Source, binning: Binning, codes: Array) -> None:
        """Write each cell's bin to `codes[row, feature]`."""

    @abstractmethod
    def counting_tiling(self, rules: Rules, first_cell: Int64s) -> Tiling:
        """`first_cell` is on the host: where each feature starts in a histogram."""

    @abstractmethod
    def prepare_counting(
        self,
        rules: Rules,
        demand: Demand,
        rows: Counted,
        codes: Array,
        first_cell: Int64s,
        counts: Array,
    ) -> Launch: ...

    def fetch[Record: NamedTuple](self, records: list[Record]) -> list[Record]:
        """Named tuples of arrays, on the host."""
        return records

    def histograms(self, shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
        """Zeros to count into."""
        return self.xp.zeros(shape, dtype)

    def tiling(self, n_entries: int) -> Tiling:
        return Tiling(self.tuning.tile_rows, n_entries // self.tuning.tile_rows + 1)

    def launch_shape(
        self,
        n_tasks: int,
        work: int,
        lanes: int = WARP,
        lane_bytes: int = 0,
        team_bytes: int = 0,
        demand: Demand | None = None,
    ) -> LaunchShape:
        """Plan a launch whose lanes and teams each need so many bytes of scratch."""
        n_teams, lanes = self.most_teams(lanes)
        affordable = self.tuning.scratch_bytes // max(lane_bytes * lanes + team_bytes, 1)
        n_teams = min(n_teams, affordable, n_tasks * (demand.most if demand else 1))
        return LaunchShape(n_tasks, max(n_teams, 1), lanes, work, demand)

    def launch(self, kernel: Kernel, shape: LaunchShape, *arguments: Any) -> None:
        self.prepare(kernel, shape, *arguments)()

    def for_rows(self, kernel: Kernel, n_rows: int, row_work: int, *arguments: Any) -> None:
        """Launch a kernel whose tasks are blocks of rows."""
        shape = self.launch_shape(-(-n_rows // ROWS_PER_TASK), n_rows * row_work)
        self.launch(kernel, shape, *arguments)

    def scratch(self, name: str, shape: tuple[int, ...], dtype: DTypeLike = np.int64) -> Array:
        """Uninitialised memory that is good until the same name is asked for again."""
        size = math.prod(shape)
        kept = self._scratch.get(name)
        if kept is None or kept.size < size or kept.dtype != dtype:
            self._scratch[name] = kept = None
            self._scratch[name] = kept = self.xp.empty(size + self.tuning.spare_scratch, dtype)
        return kept[:size].reshape(shape)

    def lane_scratch(self, shape: LaunchShape, rules: Rules) -> Array:
        return self.scratch("lanes", (shape.n_workers, SCRATCH_ROWS, _scratch_width(rules)))

    def release(self) -> None:
        """Free the scratch memory."""
        self._scratch.clear()
