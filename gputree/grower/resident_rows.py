"""Rows that are all on the device of the level loop, which then needs no word from the host."""

import numpy as np

from gputree.dataset import BinnedTable, Dataset
from gputree.dataset.binning import no_binning
from gputree.devices.device import Launch
from gputree.grower.histograms import bin_shape
from gputree.grower.node_rows import NodeRows, Subtrees
from gputree.grower.node_table import enlarged
from gputree.grower.roots import Roots
from gputree.grower.row_kernels import RowKernels, Tiles, repacked, weighing_stages
from gputree.grower.subtrees import grow_subtrees, in_groups, most_sorted
from gputree.grower.workspace import packed_once
from gputree.settings import Settings
from gputree.table.placement import to_host
from gputree.tree import starts_of
from gputree_kernels import counters as at
from gputree_kernels.compiling import Floats
from gputree_kernels.records import Node, Records, SmallNode, Tile
from gputree_kernels.rows import Codes, Entries, Rows
from gputree_kernels.steps.steering import Plan

_PLAIN_HISTOGRAM_BYTES = 256 * 2 * 4
# By the levels left: sorting a node's cells pays less when few levels will use the order.
_SORTED_SHARE = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])


class ResidentRows(NodeRows):
    """Children's entries take their parent's place in the other half of one array.

    Where C4.5 sends rows down several branches they need more, and go to the array's end.
    """

    def __init__(self, dataset: Dataset, settings: Settings, roots: Roots) -> None:
        super().__init__(dataset, settings, roots)
        space, entries = self.workspace, self.partition.only().entries
        self.partition.drop()
        source, outcomes = dataset.shards.only().source, self.targets.parts.only().outcomes
        self.gathered, self._n_entries = Rows(source, outcomes, entries), len(entries.rows)
        self.branches, self._most_used = space.device.xp.empty(0, space.branch_type), 0
        self._divides = len(entries.fractions) > 0
        self.moves_while_routing = space.n_branches == 2 and not self._divides
        # Each entry has its cells, and may end up with two nodes.
        size = max(len(space.rules.features), Node.dtype.itemsize // 8 + space.rules.fmt.width)
        self._group_entries = space.device.tuning.pool_cells // size
        self.most_pooled = self._group_entries if self._divides else self.most_pooled

    def plan(self, binned: BinnedTable) -> Plan:
        device, rules = self.workspace.device, self.workspace.rules
        first_cell = binned.bins.on_host.first_bin * bin_shape(rules)[0]
        plan = super().plan(binned)._replace(counting=device.counting_tiling(rules, first_cell))
        return self.with_entries(plan)

    def with_entries(self, plan: Plan) -> Plan:
        """Make room for the children's entries, and say how they are laid out."""
        tiling, n_entries = self.workspace.device.tiling(self._n_entries), self._n_entries
        self._hold(2 * n_entries)
        return plan._replace(tiling=tiling, half=n_entries * (not self._divides))

    def _small_rows(self, histogram_bytes: int) -> Floats:
        device, rules = self.workspace.device, self.workspace.rules
        relative = histogram_bytes / len(rules.features) / _PLAIN_HISTOGRAM_BYTES
        relative /= rules.fmt.n_limbs  # which sorted cells must add up too
        sizes = [device.tuning.small_rows * relative * _SORTED_SHARE, _SORTED_SHARE + np.inf]
        return np.minimum(sizes, min(device.tuning.most_small_rows, most_sorted(device, rules)))

    @packed_once
    def count(self) -> Launch:
        space = self.workspace
        kernels = self._over(space.queue.tiles_to_count, at.TILES_TO_COUNT, at.COUNTED_ENTRIES)
        return kernels.counting(space.binned.codes.only(), space.first_cell, space.search.counts)

    def gather(self) -> bool:
        self._gather()
        return True

    @packed_once
    def _gather(self) -> Launch:
        space, kernels = self.workspace, self._over(self.workspace.queue.tiles, at.N_TILES)
        first_bin = space.bins.on_host.first_bin
        return kernels.gathering(space.binned.columns, first_bin, space.marks)

    @packed_once
    def route(self) -> Launch:
        space, kernels = self.workspace, self._over(self.workspace.queue.tiles, at.TILES_TO_ROUTE)
        # Plain counts give the last level's totals, so its entries need not move.
        depths = self.moves_while_routing * (space.rules.max_depth - 1 + space.rules.is_scaled)
        source, found = self.gathered.source, space.results.routing
        return kernels.routing(source, self._routed_codes(), found, self.branches, depths)

    def _routed_codes(self) -> Codes:
        return self.workspace.binned.columns

    def move(self) -> None:
        if self._divides and (used := self.workspace.look()[at.ENTRIES_USED]) > len(self.branches):
            self._hold(used + used // 4)
        if not self.moves_while_routing:
            self._move()

    @packed_once
    def _move(self) -> Launch:
        space, kernels = self.workspace, self._over(self.workspace.queue.tiles, at.TILES_TO_MOVE)
        cursors = space.results.routing.cursors
        return kernels.moving(self.branches, space.table.nodes, cursors, kernels.entries)

    def weigh(self) -> None:
        for stage in weighing_stages(self.workspace.rules):
            self._weigh(stage)
        if self._divides:
            self._close_gaps()

    @packed_once
    def _weigh(self, stage: str) -> Launch:
        kernels = self._over(self.workspace.queue.tiles_to_weigh, at.TILES_TO_WEIGH)
        return kernels.weighing(stage, self.workspace.results.weighing)

    def finish(self, small: Records[SmallNode], binned: BinnedTable | None) -> Subtrees:
        space = self.workspace
        binning = no_binning(space.device) if binned is None else binned.bins.on_device
        for group in in_groups(small, self._group_entries):
            data = space.rules, self.gathered, binning, space.table, group
            yield group, grow_subtrees(space.device, *data, space.n_levels, self.settings)

    def _over(self, tiles: Records[Tile], counter: int, load: int = at.N_ENTRIES) -> RowKernels:
        space, (_, outcomes, entries) = self.workspace, self.gathered
        listed = Tiles(tiles, space.demand(tiles, counter, load), space.table.nodes)
        return RowKernels(space.device, space.rules, outcomes, entries, listed)

    def _hold(self, n_entries: int) -> None:
        entries = self.gathered.entries
        entries = Entries(*(enlarged(own, n_entries * bool(len(own))) for own in entries))
        self.gathered = self.gathered._replace(entries=entries)
        self.branches = enlarged(self.branches, n_entries)
        self.workspace.launches.clear()

    def _close_gaps(self) -> None:
        """Those that finished nodes leave, once they are half of the array."""
        space, seen, entries = self.workspace, self.workspace.look(), self.gathered.entries
        if seen[at.ENTRIES_USED] > self._most_used and not seen[at.IS_UNFINISHED]:
            waiting, nodes = space.waiting(seen), to_host(space.table.nodes[: seen[at.N_NODES]])
            sizes = nodes["n_rows"][waiting]
            repacked(space.device, entries, nodes["start"][waiting], sizes, entries)
            nodes["start"][waiting], self._most_used = starts_of(sizes), 2 * sizes.sum()
            space.table.nodes[: len(nodes)] = space.device.upload(nodes)
            space.table.counters[at.ENTRIES_USED] = sizes.sum()
