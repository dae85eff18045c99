"""The host's part of growth: it enqueues levels, and looks now and then at what they need."""

from typing import Any

import numpy as np

from gputree.grower.best_first import merit_to_beat
from gputree.grower.level import Level
from gputree.grower.monitor import Monitor
from gputree.grower.node_table import Pieces, export
from gputree.settings import Algorithm
from gputree.table.placement import to_host
from gputree_kernels import counters as at
from gputree_kernels.records import Records, SmallNode
from gputree_kernels.steps.exporting import Grown


class LevelLoop:
    """Splits the large nodes a batch at a time, and then has the rows finish the small ones."""

    def __init__(self, level: Level, monitor: Monitor) -> None:
        self._level, self._monitor = level, monitor
        self._rows, self._space = level.rows, level.workspace
        self._pieces = Pieces(self._space.device)
        self.features_with_gaps: list[int] | None = None

    def run(self, n_known_roots: int = 0) -> Grown:
        """The nodes on the host, without the figures of the first `n_known_roots`."""
        space, small = self._space, self._rows.roots
        seen = [0] * at.FIRST_GAP
        seen[at.N_NODES] = len(small)
        if self._level.has_large_root():
            seen = self._split_large_nodes(seen)
            small, self.features_with_gaps = self._small(seen), self._level.close(seen)
        self._finish(small, 0.0)
        space.device.release()
        self._monitor.report(0.0)
        top = export(
            space.device, space.rules, space.table, seen, n_known_roots, self._rows.settings
        )
        return self._pieces.grafted_on(top, n_known_roots)

    def _split_large_nodes(self, seen: list[int]) -> list[int]:
        rows, space, monitor, settings = self._rows, self._space, self._monitor, self._rows.settings
        max_leaves = settings.max_leaf_nodes if settings.algorithm is Algorithm.CART else None
        level, largest = self._level, int(rows.roots["n_rows"].max())
        level.allocate()
        while True:
            if not seen[at.N_SLOTS]:
                level.advance()
            # As many as a balanced tree would need, since an idle level costs a GPU little.
            is_ahead = space.device.is_asynchronous and not monitor.is_watched
            for step in range(min(space.rules.max_depth, largest.bit_length()) if is_ahead else 1):
                level.split(largest >> step)
                if max_leaves:
                    self._raise_bar(max_leaves)
                level.advance()
            seen = space.look()
            monitor.sorted_cells = seen[at.SORTED_CELLS]
            monitor.work_in_levels = seen[at.SPLIT_ENTRIES]
            monitor.lap("partition")
            if not seen[at.N_QUEUED]:
                return seen
            monitor.report(work_left := self._work_left(seen))
            if seen[at.SMALL_ENTRIES] > rows.most_pooled:
                small = self._small(seen)
                self._finish(small, work_left - self._work_below(small))
                space.table.counters[at.N_SMALL : at.SMALL_ENTRIES + 1] = 0
            level.make_room(seen)
            largest = seen[at.LARGEST_NODE] or largest

    def _small(self, seen: list[int]) -> Records[SmallNode]:
        # A copy, since the queue's place is used again.
        return to_host(self._space.queue.small[: seen[at.N_SMALL]]).copy()

    def _raise_bar(self, max_leaves: int) -> None:
        """Spare the nodes that best-first growth would never reach."""
        space = self._space
        needed = merit_to_beat(to_host(space.table.nodes[: space.look()[at.N_NODES]]), max_leaves)
        if needed > space.rules.merit_to_beat:
            space.rules = space.rules._replace(merit_to_beat=needed)
            space.launches.clear()

    def _finish(self, small: Records[SmallNode], also_left: float) -> None:
        monitor, left = self._monitor, also_left + self._work_below(small)
        binned = self._level.deciding_bins()
        for group, grown in self._rows.finish(small, binned) if len(small) else ():
            self._pieces.add(group["node"], grown)
            monitor.presorted_cells += int(group["n_rows"].sum()) * len(self._space.rules.features)
            monitor.work_in_subtrees += (work := self._work_below(group))
            monitor.report(left := max(left - work, 0.0))
        monitor.lap("subtrees")

    def _work_left(self, seen: list[int]) -> float:
        if not self._monitor.is_watched:
            return 0.0
        large = to_host(self._space.queue.large[: seen[at.N_QUEUED]])
        nodes = to_host(self._space.table.nodes[: seen[at.N_NODES]])
        return self._work_below(nodes[large]) + self._work_below(self._small(seen))

    def _work_below(self, nodes: Records[Any]) -> float:
        """A guess at the entries that remain to be handled in these nodes' subtrees."""
        sizes, depths = nodes["n_rows"], nodes["depth"].astype(float)
        return float(sizes @ np.minimum(np.log2(sizes), self._space.rules.max_depth - depths))
