"""One level of a batch of large nodes: histogram, scan, refine, choose, partition."""

from gputree.devices.device import BLOCK, WARP, Kernel, Launch, LaunchShape, lane_scratch_bytes
from gputree.grower.monitor import Monitor
from gputree.grower.node_rows import NodeRows
from gputree.grower.subtrees import level_bytes, level_scratch
from gputree.grower.workspace import packed_once
from gputree.table.placement import to_host
from gputree_kernels import counters as at
from gputree_kernels.rows import ROWS_PER_TASK
from gputree_kernels.steps import choosing, marking, refining, scanning, steering, weighing

_LONG_RUNS_ROWS = 2**14  # from this size, a node's runs can keep a whole block busy


class Level:
    """Each step ends at once if it is not due, so the host need not know which are."""

    def __init__(self, rows: NodeRows, monitor: Monitor, pauses: bool) -> None:
        """With `pauses`, the children are there between `split` and `advance`."""
        self._rows, self.workspace, self._lap = rows, rows.workspace, monitor.lap
        self._is_plain = rows.moves_while_routing and not (self.workspace.rules.is_scaled or pauses)

    def split(self, largest: int) -> None:
        """`largest` is a guess at the rows of the batch's largest node."""
        search = self._search_in_groups if len(self.workspace.groups) > 1 else self._search
        search(BLOCK if largest >= _LONG_RUNS_ROWS else WARP)
        self._rows.route()
        if not self._is_plain:
            self._steer(steering.open_families)
            self._rows.move()
        if self.workspace.rules.is_scaled:
            self._rows.weigh()
            self._note_totals()
        self._lap("partition")

    def advance(self) -> None:
        self._steer(steering.advance, int(self._is_plain))

    def _search(self, lanes: int) -> None:
        self._rows.count()
        self._lap("histogram")
        self._for_nodes(scanning.scan_bins)
        self._lap("scan")
        self._for_nodes(marking.mark_bins)
        if self.workspace.binned.spec.max_bins is None and self._rows.gather():
            self._refine(lanes)
        self._for_nodes(choosing.choose_splits)
        self._lap("refine")

    def _search_in_groups(self, lanes: int) -> None:
        """Search one node, a few features at a time, and then the winner again, to complete it."""
        space = self.workspace
        unsearched = space.table.counters[: at.SPLIT_ENTRIES].copy()
        for features in [*space.groups, None] if space.look()[at.N_SLOTS] else []:
            if features is None:
                node = space.table.nodes[int(to_host(space.search.slots)["node"][0]) :][:1]
                winner = int(to_host(node)["feature"][0]) % len(space.rules.features)
                features = range(winner, winner + 1)  # any will do, if the node stays a leaf
            space.table.counters[: at.SPLIT_ENTRIES] = unsearched
            space.search_only(features)
            self._search(lanes)
            while (seen := space.look())[at.IS_UNFINISHED]:
                space.make_room(seen)
                self.advance()
                self._search(lanes)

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

    @packed_once
    def _for_nodes(self, kernel: Kernel) -> Launch:
        """Its tasks are the batch's nodes for choosing, and otherwise each one's features."""
        space, rules = self.workspace, self.workspace.rules
        n_cells = int(space.first_cell[-1])
        counter = at.SLOTS_TO_SCAN if kernel is scanning.scan_bins else at.N_SLOTS
        n_tasks = 1 if kernel is choosing.choose_splits else len(rules.features)
        sizes = WARP, lane_scratch_bytes(rules), level_bytes(rules, space.n_levels)
        demand, work = space.demand(space.search.slots, counter, counter), 2 * n_cells * n_tasks
        shape = space.device.launch_shape(n_tasks, work // len(rules.features), *sizes, demand)
        levels = level_scratch(space.device, rules, shape.n_teams, space.n_levels)
        listed, routing, _ = space.results
        own = {
            scanning.scan_bins: (levels,),
            marking.mark_bins: (space.marks, int(space.binned.spec.max_bins is None)),
            choosing.choose_splits: (space.marks, listed, routing, levels),
        }
        return self._prepare(kernel, shape, *own[kernel])

    @packed_once
    def _refine(self, lanes: int) -> Launch:
        space = self.workspace
        own = space.marks, self._rows.gathered, space.run_scratch
        return self._prepare(refining.refine_runs, space.refining[lanes], *own)

    def _prepare(self, kernel: Kernel, shape: LaunchShape, *own: object) -> Launch:
        space = self.workspace
        shared = space.rules, space.bins.on_device, space.table, space.search
        scratch = space.device.lane_scratch(shape, space.rules)
        return space.device.prepare(kernel, shape, *shared, scratch, *own)
