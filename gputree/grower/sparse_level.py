"""Searches a sparse table by its sorted cells, with no histograms and no small nodes."""

import numpy as np

from gputree.devices.device import BLOCK, WARP, Demand, Kernel, Launch, lane_scratch_bytes
from gputree.grower.level import Level
from gputree.grower.monitor import Monitor
from gputree.grower.resident_rows import ResidentRows
from gputree.grower.workspace import packed_once
from gputree.table.placement import to_host
from gputree_kernels import counters as at
from gputree_kernels.arithmetic import LARGEST
from gputree_kernels.compiling import Array
from gputree_kernels.records import Candidate, Node, Tile
from gputree_kernels.rows import Codes
from gputree_kernels.sparse import lists, searching
from gputree_kernels.sparse.sorting import SortedCells
from gputree_kernels.steps.steering import Plan
from gputree_kernels.steps.tiling import Tiling
from gputree_kernels.workspace import NEAR

_TILES_PER_TEAM = 8
_MOST_TILES = 2048  # of one node, since each adds up the counts of all
_NODES_PER_SLOT = 8  # about the memory that a slot takes
_SEARCH_WORK = 16  # for each cell


class UncodedRows(ResidentRows):
    """Every row is routed by its value, as if all were in one bin that is NEAR the threshold."""

    def _routed_codes(self) -> Codes:
        self.workspace.results.routing.branch_of_bin.fill(NEAR)
        return Codes(self.workspace.device.xp.zeros(1, np.uint8), 0, 0)


class SparseLevel(Level):
    rows: UncodedRows

    def __init__(self, rows: UncodedRows, monitor: Monitor, stored: SortedCells) -> None:
        super().__init__(rows, monitor)
        self._stored, self._is_plain = stored, False

    def allocate(self) -> None:
        space, device, xp = self.workspace, self.workspace.device, self.workspace.device.xp
        cells = self._cells_of_root()
        root = to_host(space.table.nodes).copy()
        root["n_cells"], counters = len(cells), space.table.counters[: at.FIRST_GAP]
        space.table = space.table._replace(nodes=device.upload(root), counters=counters)
        plan = Plan(2, 0, np.zeros((2, 2), np.int64), 0.0, LARGEST, 0)  # no node is small
        slot_bytes = _NODES_PER_SLOT * (Node.dtype.itemsize + 8 * space.rules.fmt.width)
        most_slots = max(device.tuning.batch_bytes // slot_bytes, 1)
        n_slots = space.allocate_batch(self.rows.with_entries(plan), self.rows.roots, most_slots, 1)
        n_shares = min(_TILES_PER_TEAM * device.most_teams(WARP)[0], _MOST_TILES)
        self._tiling = Tiling(max(device.tuning.tile_rows // 8, 1), n_shares)
        n_tiles = n_slots + 2 * n_shares
        self._lists = lists.CellLists(
            sides=xp.empty((2, len(cells)), np.int32),
            tiles=xp.empty(n_tiles, Tile.dtype),
            counts=xp.empty(2, np.int64),
            tiles_of=xp.empty((n_slots, 2), np.int64),
            n_right=xp.empty(n_tiles, np.int64),
            branches=xp.empty(self.rows.dataset.n_rows, np.int8),
        )
        self._lists.sides[0] = cells
        n_candidates = len(cells) if space.rules.is_c45 else searching.TILE_CANDIDATES * n_tiles
        space.search = space.search._replace(candidates=xp.empty(n_candidates, Candidate.dtype))
        self._lap("code")

    def search(self, largest: int) -> None:
        self._tile()
        self._sweep()
        self._choose()
        self._lap("scan")

    def _move(self) -> None:
        self._note_branches()
        self._for_tiles(lists.count_right_cells)
        self._for_tiles(lists.divide_cells)

    def _cells_of_root(self) -> Array:
        xp = self.workspace.device.xp
        is_in_root = xp.zeros(self.rows.dataset.n_rows, np.bool_)
        is_in_root[self.rows.gathered.entries.rows] = True
        return xp.flatnonzero(is_in_root[self._stored.rows])

    def _demand(self) -> Demand:
        counts = self._lists.counts
        return Demand(len(self._lists.tiles), counts[: lists.N_CELLS], counts[lists.N_CELLS :])

    @packed_once
    def _tile(self) -> Launch:
        space, device = self.workspace, self.workspace.device
        arguments = space.table, space.search.slots, self._tiling, self._lists
        return device.prepare(lists.tile_cells, device.launch_shape(1, 0, BLOCK), *arguments)

    @packed_once
    def _sweep(self) -> Launch:
        space, device, rules = self.workspace, self.workspace.device, self.workspace.rules
        shape = device.launch_shape(
            1, _SEARCH_WORK, WARP, lane_scratch_bytes(rules), 0, self._demand()
        )
        cells = self.rows.gathered.outcomes, self._stored, self._lists
        batch = space.table, space.search, device.lane_scratch(shape, rules)
        return device.prepare(searching.search_cells, shape, rules, *cells, *batch)

    @packed_once
    def _choose(self) -> Launch:
        space = self.workspace
        demand = space.demand(space.search.slots, at.N_SLOTS, at.N_SLOTS)
        shape = space.device.launch_shape(1, _SEARCH_WORK, demand=demand)
        batch = self._lists, space.table, space.search, space.results.routing
        return space.device.prepare(searching.choose_among_cells, shape, space.rules, *batch)

    @packed_once
    def _note_branches(self) -> Launch:
        space, rows, tiles = self.workspace, self.rows, self.workspace.queue.tiles
        demand = space.demand(tiles, at.TILES_TO_MOVE, at.N_ENTRIES)
        shape = space.device.launch_shape(1, 1, BLOCK, demand=demand)
        arguments = rows.gathered.entries, tiles, rows.branches, self._lists.branches
        return space.device.prepare(lists.note_branches, shape, *arguments)

    @packed_once
    def _for_tiles(self, kernel: Kernel) -> Launch:
        space = self.workspace
        shape = space.device.launch_shape(1, 1, demand=self._demand())
        arguments = space.table.nodes, self._stored.rows, self._lists, space.rules.max_depth
        return space.device.prepare(kernel, shape, *arguments)
