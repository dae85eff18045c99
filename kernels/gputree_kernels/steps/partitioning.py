"""Divides large nodes' entries among their children."""

from typing import NamedTuple

from ..arithmetic import select
from ..cells import Layout, is_missing, layout_of, prefetch_cell, read_key
from ..compiling import Array, Int64s, compiled, int64, variant
from ..formats import StatsFormat
from ..primitives import (
    Team,
    add_atomically,
    add_in_team,
    count_in_warp,
    dealt,
    lane,
    multiply,
    of_first_in_warp,
    raise_atomically,
    synchronize,
    unsigned,
    warp_size,
    warp_stretch,
)
from ..records import LEAF, Node, Records, Tile
from ..rows import (
    Codes,
    Entries,
    Rows,
    code_at,
    coming_row,
    fraction_of,
    prefetch_code,
    prefetch_outcome,
    row_of,
)
from ..rules.routing import test_of, threshold_branch
from ..statistics import add_to, deposit, sample_of, scale_of
from ..workspace import NEAR, Routing
from .counting import claim_as_team, clear, hand_in

# Each team has this many int64 to count in. A split that needs more counts in place, atomically.
TEAM_SUMS = 2048


class Splits(NamedTuple):
    """A batch's splits, and one shard's memory for applying them."""

    nodes: Records[Node]
    branches: Array  # of each entry
    team_sums: Int64s


@compiled
def other_half(start: int, half: int) -> int:
    """A node's entries are in one half of an array, and its children's in the other."""
    return start + half if start < half else start - half


@compiled
def route_entries(
    task: int,
    team: Team,
    fmt: StatsFormat,
    rows: Rows,
    codes: Codes,
    tiles: Records[Tile],
    splits: Splits,
    routing: Routing,
    moved_depths: int,
) -> None:
    """A team finds the branch of each entry of one tile.

    At the first `moved_depths` it also moves the entries, which two branches can do without
    knowing their sizes: they fill their room from both ends.
    """
    tile = tiles[task]
    node = splits.nodes[tile.node]
    if node.kind == LEAF:
        return
    _route_by_code(rows, codes, tile, node.feature, routing.branch_of_bin[tile.slot], splits)
    if node.n_listed == 0:
        _route_by_value(team, fmt, rows, tile, splits, routing)
    if node.depth < moved_depths:
        start = other_half(node.start, len(rows.entries.rows) // 2)
        room, cursors = (start, start + node.n_rows), routing.cursors[tile.slot]
        synchronize(team)
        _move_two(team, rows.entries, tile, splits.branches, cursors, room, rows.entries)


@compiled
def _route_by_code(
    rows: Rows, codes: Codes, tile: Tile, feature: int, branch_of_bin: Array, splits: Splits
) -> None:
    stop = tile.stop
    for entry in dealt(tile.start, stop):
        prefetch_code(codes, coming_row(rows.entries, entry, stop), feature)
        code = code_at(codes, row_of(rows.entries, entry), feature)
        splits.branches[unsigned(entry)] = branch_of_bin[unsigned(code)]


@compiled
def _route_by_value(
    team: Team, fmt: StatsFormat, rows: Rows, tile: Tile, splits: Splits, routing: Routing
) -> None:
    """Tally the entries that are NEAR the threshold, and find the two values beside it."""
    node, tally = splits.nodes[tile.node], routing.tallies[tile.slot]
    layout, test, scale = layout_of(rows.source, node.feature), test_of(node), scale_of(node)
    is_own, nearest = 3 * fmt.width <= TEAM_SUMS, routing.nearest[tile.slot]
    sums, n_own = splits.team_sums[team.number] if is_own else tally, 3 * fmt.width * int64(is_own)
    clear(team, sums, n_own)
    fetch_near(rows, layout, tile, splits.branches)
    for entry in dealt(tile.start, tile.stop):
        if splits.branches[unsigned(entry)] == NEAR:
            row = row_of(rows.entries, entry)
            key = read_key(rows.source, layout, row)
            branch = threshold_branch(key, test.cut, is_missing(layout, key), test.missing_branch)
            side = int64(key > test.cut)
            if select(side != 0, -key, key) > nearest[unsigned(side)]:
                raise_atomically(nearest, side, select(side != 0, -key, key))
            sample = sample_of(fmt, rows.outcomes, row, fraction_of(rows.entries, entry), scale)
            deposit(fmt, sums, branch * fmt.width, sample, is_own)
            splits.branches[unsigned(entry)] = branch
    hand_in(team, sums, n_own, tally)


@compiled
def fetch_near(rows: Rows, layout: Layout, tile: Tile, branches: Array) -> None:
    """Have memory deliver all their values at once. A GPU's other warps hide the wait."""


@variant(fetch_near, on="cpu")
def _fetch_near(rows: Rows, layout: Layout, tile: Tile, branches: Array) -> None:
    for entry in range(tile.start, tile.stop):
        if branches[unsigned(entry)] == NEAR:
            prefetch_cell(layout, row_of(rows.entries, entry))
            prefetch_outcome(rows.outcomes, row_of(rows.entries, entry))


@compiled
def _is_two_way(node: Node, entries: Entries) -> bool:
    return node.n_children == 2 and len(entries.fractions) == 0


@compiled
def count_branches(
    task: int, team: Team, tiles: Records[Tile], splits: Splits, sizes: Int64s
) -> None:
    """A team adds one tile's routed entries to `sizes[slot, branch]`."""
    tile, is_own = tiles[task], sizes.shape[1] <= TEAM_SUMS
    if splits.nodes[tile.node].kind == LEAF:
        return
    own = splits.team_sums[team.number] if is_own else sizes[tile.slot]
    clear(team, own, sizes.shape[1] * int64(is_own))
    for entry in dealt(tile.start, tile.stop):
        add_to(own, int64(splits.branches[unsigned(entry)]), 1, is_own)
    hand_in(team, own, sizes.shape[1] * int64(is_own), sizes[tile.slot])


@compiled
def move_entries(
    task: int,
    team: Team,
    entries: Entries,
    tiles: Records[Tile],
    splits: Splits,
    children: Records[Node],
    cursors: Int64s,
    moved: Entries,
) -> None:
    """A team claims room in each child for one tile's entries, and copies them there."""
    tile = tiles[task]
    node, filled = splits.nodes[tile.node], cursors[tile.slot]
    if node.kind == LEAF:
        return
    n_children, family = node.n_children, children[node.first_child :]
    if _is_two_way(node, entries):
        stop = family[1].start + family[1].n_rows
        _move_two(team, entries, tile, splits.branches, filled, (family[0].start, stop), moved)
        return
    is_own, own = n_children < TEAM_SUMS, splits.team_sums[team.number]
    if is_own:
        clear(team, own, n_children + 1)
        for entry in dealt(tile.start, tile.stop):
            add_in_team(own, int64(splits.branches[unsigned(entry)]), 1)
        synchronize(team)
        for child in dealt(0, n_children):
            own[child] = add_atomically(filled, child, own[child] + own[n_children])
        synchronize(team)
    for entry in dealt(tile.start, tile.stop):
        branch, row = int64(splits.branches[unsigned(entry)]), entries.rows[unsigned(entry)]
        takes_all = branch == n_children
        for child in range(0 if takes_all else branch, min(branch + 1, n_children)):
            place = add_to(own if is_own else filled, child, 1, is_own)
            place += family[child].start
            moved.rows[place] = row
            if len(moved.fractions):
                moved.fractions[place] = passed_on(
                    entries.fractions[entry], family[child], takes_all
                )


@compiled
def _move_two(
    team: Team,
    entries: Entries,
    tile: Tile,
    branches: Array,
    cursors: Int64s,
    room: tuple[int, int],
    moved: Entries,
) -> None:
    """Each warp moves a stretch, whose order is kept on the left and reversed on the right."""
    first, stop = warp_stretch(tile.start, tile.stop)
    own, n_own, n_right = lane() % warp_size(), int64(0), int64(0)
    for entry in range(first + own, stop, warp_size()):
        n_own, n_right = n_own + 1, n_right + branches[unsigned(entry)]
    left = room[0] + of_first_in_warp(claim_as_team(team, cursors, 0, n_own - n_right))
    right = room[1] - 1 - of_first_in_warp(claim_as_team(team, cursors, 1, n_right))
    for start in range(first, stop, warp_size()):
        entry = start + own
        branch = int64(branches[unsigned(entry)]) if entry < stop else int64(0)
        n_earlier, n_right = count_in_warp(branch)
        if entry < stop:
            place = select(branch != 0, right - n_earlier, left + own - n_earlier)
            moved.rows[unsigned(place)] = entries.rows[unsigned(entry)]
        left, right = left + warp_size() - n_right, right - n_right


@compiled
def passed_on(fraction: float, child: Node, takes_all: bool) -> float:
    """The part of a row that reaches a child."""
    return multiply(fraction, child.share) if takes_all else fraction
