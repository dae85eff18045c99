"""Sizes and allocates all that the level loop works in."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.dataset import BinnedTable
from gputree.devices.device import BLOCK, WARP, Demand, Device, Launch, lane_scratch_bytes
from gputree.grower.histograms import bin_bytes, bin_shape, feature_groups, only_of
from gputree.grower.node_table import enlarged, new_weighing
from gputree.grower.subtrees import most_branches
from gputree.table.placement import to_host
from gputree_kernels import counters as at
from gputree_kernels.compiling import Int64s
from gputree_kernels.records import NO_NODE, Candidate, Records, Run, Slot, SmallNode, Tile
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.marking import LEAST_ROOM
from gputree_kernels.steps.refining import RunScratch, n_finer_bins
from gputree_kernels.steps.steering import Plan, Results
from gputree_kernels.workspace import Marks, NodeTable, Queue, Routing, Search


def packed_once(prepare: Callable[..., Launch]) -> Callable[..., None]:
    """Make a method that prepares a launch run it, and prepare it again only for new arrays."""

    @functools.wraps(prepare)
    def launch(owner: Any, *variant: Any) -> None:
        launches, key = owner.workspace.launches, (prepare, *variant)
        (launches.get(key) or launches.setdefault(key, prepare(owner, *variant)))()

    return launch


class Workspace:
    """The node table and a round's cells grow if the loop asks. The rest is sized once."""

    search: Search

    def __init__(self, device: Device, rules: Rules, table: NodeTable, n_levels: int) -> None:
        self.device, self.rules, self.table, self.n_levels = device, rules, table, n_levels
        self.n_branches, self.launches = most_branches(rules, n_levels), dict[Any, Launch]()
        self.branch_type = np.int8 if self.n_branches < 2**7 - 1 else np.int32
        kinds = np.int32, SmallNode.dtype, *[Tile.dtype] * 3
        self.queue = Queue(*(device.xp.empty(0, kind) for kind in kinds))

    def most_slots(self, binned: BinnedTable) -> int:
        """The nodes that a batch has memory for."""
        rules, tuning = self.rules, self.device.tuning
        if len(feature_groups(binned.bins, rules, tuning)) > 1:
            return 1
        n_bytes = len(binned.bins.on_host.edges) * ((1 + tuning.kept_depths) * bin_bytes(rules) + 4)
        n_bytes += len(rules.features) * Candidate.dtype.itemsize
        n_bytes += (self.n_branches + 1) * (16 * rules.fmt.width + 3 * Tile.dtype.itemsize)
        return max(tuning.batch_bytes // n_bytes, 1)

    def allocate(self, binned: BinnedTable, plan: Plan, roots: Records[Any]) -> None:
        """A batch of nodes that are searched by their histograms."""
        xp, rules, tuning = self.device.xp, self.rules, self.device.tuning
        self.binned, self.groups = binned, feature_groups(binned.bins, rules, tuning)
        first_bin, n_features = binned.bins.on_host.first_bin, len(rules.features)
        n_bins = max(int(first_bin[own.stop] - first_bin[own.start]) for own in self.groups)
        most_slots, n_codes = self.most_slots(binned), int(np.diff(first_bin).max())
        n_slots = self.allocate_batch(plan, roots, most_slots, n_codes)
        n_depths = tuning.kept_depths if 1 < n_slots == most_slots else 2
        n_depths = 1 if len(self.groups) > 1 else n_depths  # a part is of no use to the children
        (width, dtype), none = bin_shape(rules), xp.empty(0)
        self.search = self.search._replace(
            counts=self.device.histograms((n_slots, n_bins * width), dtype),
            histograms=xp.empty((n_depths * n_slots, n_bins * width), dtype),
            owners=xp.full(n_depths * n_slots, NO_NODE),
            candidates=xp.zeros(n_slots * n_features, Candidate.dtype),
        )
        run_of = xp.empty((n_slots, n_bins), np.int32)
        self.marks = Marks(xp.zeros((n_slots, n_features), np.int32), run_of, none, none)
        n_cells = int(roots["n_rows"].sum()) * n_features
        self._hold_cells(min(tuning.round_cells, LEAST_ROOM * n_cells))
        self.search_only(self.groups[0])

    def allocate_batch(self, plan: Plan, roots: Records[Any], most_slots: int, n_codes: int) -> int:
        """What a batch needs however it is searched. Returns its number of slots."""
        device, xp, rules = self.device, self.device.xp, self.rules
        self.plan, n_entries = device.upload_all(plan), int(roots["n_rows"].sum())
        widest = len(roots) * self.n_branches ** min(rules.max_depth - 1, 32)
        widest = min(widest, n_entries // max(int(plan.small_rows[0, 1:].min()), 2) + 1)
        n_slots, (width, dtype) = min(most_slots, widest), bin_shape(rules)
        n_children = n_slots * self.n_branches
        n_tiles = n_children + 2 * max(plan.tiling.n_shares, plan.counting.n_shares)
        self.queue = Queue(*self.queue[:2], *(xp.empty(n_tiles, Tile.dtype) for _ in range(3)))
        self.search = Search(
            slots=xp.empty(n_slots, Slot.dtype),
            counts=xp.empty((n_slots, 0), dtype),
            histograms=xp.empty((n_slots, 0), dtype),
            owners=xp.empty(n_slots, np.int64),
            bin_width=width,
            best_scores=xp.empty(n_slots, np.int64),
            candidates=xp.empty(0, Candidate.dtype),
            runs=xp.empty(0, Run.dtype),
        )
        sizes = (self.n_branches + 1) * rules.fmt.width, 2, self.n_branches
        branch_of_bin = xp.empty((n_slots, n_codes), self.branch_type)
        routing = Routing(branch_of_bin, *(xp.empty((n_slots, size), np.int64) for size in sizes))
        weighing = new_weighing(device, rules, n_children * rules.is_scaled)
        self.results = Results(xp.empty(n_slots * self.n_levels, np.int64), routing, weighing)
        self._hold_nodes(len(roots) + 2 * n_children, 2 * n_slots * self.n_levels)
        return n_slots

    def free(self) -> None:
        """All but the nodes and their queue."""
        self.launches.clear()
        del self.binned, self.bins, self.search, self.marks, self.results, self.run_scratch

    def search_only(self, features: range) -> None:
        self.bins = only_of(features, self.binned.bins, self.device)
        self.first_cell = self.bins.on_host.first_bin * self.search.bin_width
        self.launches.clear()

    def look(self) -> list[int]:
        """The counters, once all that has been enqueued is done."""
        return to_host(self.table.counters).tolist()

    def demand(self, tasks: Records[Any], counter: int, load: int) -> Demand:
        counters = self.table.counters
        return Demand(len(tasks), counters[counter : counter + 1], counters[load : load + 1])

    def waiting(self, seen: list[int]) -> Int64s:
        """The nodes that need their entries once the batch is done, ascending."""
        large = to_host(self.queue.large[: seen[at.N_QUEUED] - seen[at.N_SLOTS]])
        small = to_host(self.queue.small[: seen[at.N_SMALL]])["node"]
        return np.sort(np.r_[large, small, seen[at.N_SETTLED] : seen[at.N_NODES]])

    def make_room(self, seen: list[int]) -> None:
        if seen[at.NEEDED_CELLS] and seen[at.NEEDED_CELLS] > len(self.marks.members):
            self._hold_cells(seen[at.NEEDED_CELLS])
        n_nodes, n_listed = seen[at.NEEDED_NODES], seen[at.NEEDED_LISTED]
        if n_nodes > len(self.table.nodes) or n_listed > len(self.table.listed):
            self._hold_nodes(3 * n_nodes, 3 * n_listed)

    def _hold_nodes(self, n_nodes: int, n_listed: int) -> None:
        (nodes, totals, listed, counters), (large, small, *_) = self.table, self.queue
        n_nodes = max(n_nodes, len(nodes))
        nodes, totals, large, small = (enlarged(a, n_nodes) for a in (nodes, totals, large, small))
        self.table = NodeTable(nodes, totals, enlarged(listed, n_listed), counters)
        self.queue = self.queue._replace(large=large, small=small)
        self.launches.clear()

    def _hold_cells(self, n_cells: int) -> None:
        """Only between rounds. One feature's runs may be listed beyond the round's end."""
        device, xp, width = self.device, self.device.xp, self.rules.fmt.width
        n_runs = n_cells // LEAST_ROOM + int(np.diff(self.binned.bins.on_host.first_bin).max())
        self.search = self.search._replace(runs=xp.empty(n_runs, Run.dtype))
        self.marks = Marks(*self.marks[:2], xp.empty(n_runs, np.int64), xp.empty(n_cells, np.int32))
        n_bins, demand = n_finer_bins(width), self.demand(self.search.runs, at.N_RUNS, at.N_CELLS)
        sizes = lane_scratch_bytes(self.rules), 8 * n_bins * width, demand
        self.refining = {n: device.launch_shape(1, 4 * width, n, *sizes) for n in (WARP, BLOCK)}
        n_teams = self.refining[WARP].n_teams
        own_cells = min(device.tuning.cached_cells, n_cells // (4 * n_teams))
        n_cells += n_teams * own_cells
        self.run_scratch = RunScratch(
            own_cells=own_cells,
            keys=xp.empty(n_cells, np.int64),
            samples=xp.empty((n_cells, 3), np.int64),
            sorting=device.sort_scratch(n_cells),
            sums=xp.empty((n_teams, n_bins * self.search.bin_width), self.search.counts.dtype),
            marked=xp.empty((n_teams, n_bins + 1), np.int32),
        )
        self.launches.clear()
