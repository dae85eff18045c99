"""Each open node's stored cells, as an ascending list, and how a split divides it."""

from typing import NamedTuple

from .. import counters as at
from ..compiling import Array, Int32s, Int64s, compiled, int64
from ..primitives import (
    Team,
    count_in_warp,
    dealt,
    lane,
    synchronize,
    team_sum,
    unsigned,
    warp_size,
)
from ..records import LEAF, Node, Records, Slot, Tile
from ..rows import Entries, row_of
from ..steps.tiling import Segment, Tiling, add_tiles, tile_length
from ..workspace import NodeTable

N_TILES, N_CELLS = range(2)  # of the batch


class CellLists(NamedTuple):
    """A node's list is a range of one side, and its children's take that range of the other."""

    sides: Int32s  # [depth % 2, place]
    tiles: Records[Tile]  # of the batch's lists
    counts: Int64s
    tiles_of: Int64s  # [slot]: its first tile, and the one after its last
    n_right: Int64s  # [tile]
    branches: Array  # [row]


@compiled
def side_of(lists: CellLists, node: Node) -> Int32s:
    return lists.sides[unsigned(node.depth & 1)]


@compiled
def tile_cells(
    task: int, team: Team, table: NodeTable, slots: Records[Slot], tiling: Tiling, lists: CellLists
) -> None:
    """One team cuts the batch's lists into tiles."""
    n_slots, n_cells = table.counters[at.N_SLOTS], int64(0)
    for slot in dealt(0, n_slots):
        n_cells += table.nodes[slots[slot].node].n_cells
    n_cells = team_sum(team, n_cells)
    if lane() == 0:
        lists.counts[N_TILES], lists.counts[N_CELLS] = 0, n_cells
    synchronize(team)
    length = tile_length(tiling, n_cells)
    for slot in dealt(0, n_slots):
        number = slots[slot].node
        start, size = int64(table.nodes[number].first_cell), int64(table.nodes[number].n_cells)
        whole = Segment(number, number, slot, start, size, int64(1))
        first = add_tiles(lists.tiles, lists.counts, N_TILES, whole, length)
        lists.tiles_of[slot, 0] = first
        lists.tiles_of[slot, 1] = first + (size + length - 1) // length


@compiled
def note_branches(
    task: int, team: Team, entries: Entries, tiles: Records[Tile], branches: Array, of_rows: Array
) -> None:
    """A team files the branches of one tile's entries under their rows."""
    for entry in dealt(tiles[task].start, tiles[task].stop):
        of_rows[unsigned(row_of(entries, entry))] = branches[unsigned(entry)]


@compiled
def _is_divided(node: Node, max_depth: int) -> bool:
    return node.kind != LEAF and node.depth + 1 < max_depth


@compiled
def count_right_cells(
    task: int, team: Team, nodes: Records[Node], rows: Int32s, lists: CellLists, max_depth: int
) -> None:
    tile, n_right = lists.tiles[task], int64(0)
    node = nodes[tile.node]
    cells = side_of(lists, node)
    for place in dealt(tile.start, tile.stop if _is_divided(node, max_depth) else 0):
        n_right += lists.branches[unsigned(rows[unsigned(cells[unsigned(place)])])]
    lists.n_right[task] = team_sum(team, n_right)


@compiled
def divide_cells(
    task: int, team: Team, nodes: Records[Node], rows: Int32s, lists: CellLists, max_depth: int
) -> None:
    """A team of one warp copies a tile's cells to the two children, and keeps their order."""
    tile, n_earlier, n_right = lists.tiles[task], int64(0), int64(0)
    node = nodes[tile.node]
    if not _is_divided(node, max_depth):
        return
    for other in dealt(lists.tiles_of[tile.slot, 0], lists.tiles_of[tile.slot, 1]):
        n_earlier += lists.n_right[other] * int64(other < task)
        n_right += lists.n_right[other]
    n_earlier, n_right = team_sum(team, n_earlier), team_sum(team, n_right)
    first, second = nodes[node.first_child], nodes[node.first_child + 1]
    middle = node.first_cell + node.n_cells - n_right
    if lane() == 0 and tile.start == node.first_cell:
        first.first_cell, first.n_cells = node.first_cell, node.n_cells - n_right
        second.first_cell, second.n_cells = middle, n_right
    cells, divided, stop = side_of(lists, node), side_of(lists, first), tile.stop
    left, right = tile.start - n_earlier, middle + n_earlier
    for start in range(tile.start, stop, warp_size()):
        cell = cells[unsigned(min(start + lane(), stop - 1))]
        branch = int64(lists.branches[unsigned(rows[unsigned(cell)])])
        n_earlier, n_right = count_in_warp(branch)
        if start + lane() < stop:
            place = right + n_earlier if branch else left + lane() - n_earlier
            divided[unsigned(place)] = cell
        left, right = left + warp_size() - n_right, right + n_right
