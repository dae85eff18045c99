"""One level of a batch of large nodes: search, partition, and on to the next batch."""

from abc import ABC, abstractmethod

from gputree.dataset import BinnedTable
from gputree.devices.device import BLOCK, Kernel, Launch
from gputree.grower.monitor import Monitor
from gputree.grower.node_rows import NodeRows
from gputree.grower.workspace import packed_once
from gputree_kernels.rows import ROWS_PER_TASK
from gputree_kernels.steps import steering, weighing


class Level(ABC):
    """Each step ends at once if it is not due, so the host need not know which are."""

    def __init__(self, rows: NodeRows, monitor: Monitor) -> None:
        self.rows, self.workspace, self._lap = rows, rows.workspace, monitor.lap
        # Otherwise the children must be there between `split` and `advance`.
        self._is_plain = rows.moves_while_routing and not (
            self.workspace.rules.is_scaled or rows.settings.max_leaf_nodes
        )

    def has_large_root(self) -> bool:
        return True

    @abstractmethod
    def allocate(self) -> None: ...

    @abstractmethod
    def search(self, largest: int) -> None:
        """Choose the batch's splits. `largest` is a guess at the rows of its largest node."""

    def make_room(self, seen: list[int]) -> None:
        """Supply whatever the loop stands still for."""
        self.workspace.make_room(seen)

    def close(self, seen: list[int]) -> list[int] | None:
        """Free the batch's memory. Returns the features that have gaps, if it found them out."""
        return None

    def deciding_bins(self) -> BinnedTable | None:
        """For the small nodes, where only the edges of bins may be cut."""
        return None

    def split(self, largest: int) -> None:
        self.search(largest)
        self.rows.route()
        if not self._is_plain:
            self._steer(steering.open_families)
            self._move()
        if self.workspace.rules.is_scaled:
            self.rows.weigh()
            self._note_totals()
        self._lap("partition")

    def advance(self) -> None:
        self._steer(steering.advance, int(self._is_plain))

    def _move(self) -> None:
        self.rows.move()

    @packed_once
    def _steer(self, kernel: Kernel, *options: int) -> Launch:
        space, rules = self.workspace, self.workspace.rules.for_any_criterion()
        steered = rules, space.plan, space.table, space.queue, space.search, space.results
        return space.device.prepare(
            kernel, space.device.launch_shape(1, 0, BLOCK), *steered, *options
        )

    @packed_once
    def _note_totals(self) -> Launch:
        space, found = self.workspace, self.workspace.results.weighing
        shape = space.device.launch_shape(-(-len(found.sums) // ROWS_PER_TASK), 0)
        rules = space.rules.for_any_criterion()
        return space.device.prepare(weighing.note_totals, shape, rules, space.table, found)
