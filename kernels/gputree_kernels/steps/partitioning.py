"""Divides large nodes' entries among their children."""

from typing import NamedTuple

from ..arithmetic import LARGEST, SMALLEST, select
from ..cells import layout_of, read_key
from ..compiling import Array, Int64s, compiled, int64
from ..formats import StatsFormat
from ..primitives import (
    Team,
    add_atomically,
    add_in_team,
    dealt,
    multiply,
    raise_atomically,
    stretch,
    synchronize,
    unsigned,
    worker,
)
from ..records import LEAF, Node, Records, Tile
from ..rows import Entries, Rows, coming_row, fraction_of, prefetch_code, prefetch_outcome, row_of
from ..rules.routing import branch_of, test_of
from ..statistics import (
    AFTER,
    OWN,
    add_as_team,
    as_stats,
    blank,
    deposit,
    sample_of,
    scale_of,
    with_sample,
)
from ..workspace import Routing
from .coding import Binning
from .counting import claim_as_team, clear, hand_in

# Each team has this many int64 to count in. A split that needs more counts in place, atomically.
TEAM_SUMS = 2048


class Splits(NamedTuple):
    """A batch's splits, and one shard's memory for applying them."""

    nodes: Records[Node]
    listed: Int64s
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
    codes: Array,
    tiles: Records[Tile],
    binning: Binning,
    splits: Splits,
    routing: Routing,
    lane_scratch: Int64s,
    moved_depths: int,
) -> None:
    """A team finds the branch of each entry of one tile, and adds it to that branch's tally.

    At the first `moved_depths` it also moves the entries, which two branches can do without
    knowing their sizes: they fill their room from both ends.
    """
    tile = tiles[task]
    node, tally = splits.nodes[tile.node], routing.tallies[tile.slot]
    if node.kind == LEAF:
        return
    _find_branches(rows, codes, tile, binning, splits, routing.nearest[tile.slot])
    if _is_two_way(node, rows.entries):
        _tally_two(team, fmt, rows, tile, splits, lane_scratch[worker(team)], tally)
        if node.depth < moved_depths:
            start = other_half(node.start, len(rows.entries.rows) // 2)
            room, cursors = (start, start + node.n_rows), routing.cursors[tile.slot]
            synchronize(team)
            _move_two(team, rows.entries, tile, splits.branches, cursors, room, rows.entries)
        return
    scale, n_sums = scale_of(node), (node.n_children + 1) * fmt.width
    is_own = n_sums <= TEAM_SUMS
    sums = splits.team_sums[team.number] if is_own else tally
    clear(team, sums, n_sums if is_own else 0)
    for entry in dealt(tile.start, tile.stop):
        row, fraction = row_of(rows.entries, entry), fraction_of(rows.entries, entry)
        first = int64(splits.branches[unsigned(entry)]) * fmt.width
        deposit(fmt, sums, first, sample_of(fmt, rows.outcomes, row, fraction, scale), is_own)
    hand_in(team, sums, n_sums if is_own else 0, tally)


@compiled
def _is_two_way(node: Node, entries: Entries) -> bool:
    """Whether each entry goes either left or right, so that a lane can count on its own."""
    return node.n_children == 2 and len(entries.fractions) == 0


@compiled
def _tally_two(
    team: Team,
    fmt: StatsFormat,
    rows: Rows,
    tile: Tile,
    splits: Splits,
    scratch: Int64s,
    tally: Int64s,
) -> None:
    like, scale = as_stats(fmt, tally[: fmt.width]), scale_of(splits.nodes[tile.node])
    both, right = blank(like, scratch, OWN), blank(like, scratch, AFTER)
    for entry in dealt(tile.start, tile.stop):
        sample = sample_of(fmt, rows.outcomes, row_of(rows.entries, entry), 1.0, scale)
        both = with_sample(fmt, both, sample, 1)
        right = with_sample(fmt, right, sample, int64(splits.branches[unsigned(entry)]))
    for k in range(len(both)):
        add_as_team(team, tally, k, both[k] - right[k])
        add_as_team(team, tally, fmt.width + k, right[k])


@compiled
def _find_branches(
    rows: Rows, codes: Array, tile: Tile, binning: Binning, splits: Splits, nearest: Int64s
) -> None:
    """Also finds the values beside the cut. Far from it, a bin's edge stands for its rows."""
    node = splits.nodes[tile.node]
    feature, test, stop = node.feature, test_of(node), tile.stop
    first_bin, missing_bin = binning.first_bin[feature], binning.first_bin[feature + 1] - 1
    first_near, n_near = first_bin + node.first_near, node.stop_near - node.first_near
    layout, below, above = layout_of(rows.source, feature), int64(SMALLEST), int64(LARGEST)
    for entry in dealt(tile.start, stop):
        coming, row = coming_row(rows.entries, entry, stop), row_of(rows.entries, entry)
        prefetch_code(codes, coming, feature)
        prefetch_outcome(rows.outcomes, coming)
        position = first_bin + int64(codes[unsigned(row), unsigned(feature)])
        key = binning.edges[unsigned(position)]
        if unsigned(position - first_near) < unsigned(n_near):
            key = read_key(rows.source, layout, row)
            below = max(below, key) if key <= test.cut else below
            above = min(above, key) if key > test.cut else above
        branch = branch_of(test, splits.listed, key, position == missing_bin)
        splits.branches[unsigned(entry)] = branch
    if below > nearest[0]:
        raise_atomically(nearest, 0, below)
    if -above > nearest[1]:
        raise_atomically(nearest, 1, -above)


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
            place = add_in_team(own, child, 1) if is_own else add_atomically(filled, child, 1)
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
    """Each lane moves a stretch, whose entries keep their order."""
    part, n_right = stretch(tile.start, tile.stop), int64(0)
    for entry in range(part[0], part[1]):
        n_right += branches[unsigned(entry)]
    left = room[0] + claim_as_team(team, cursors, 0, part[1] - part[0] - n_right)
    right = room[1] - n_right - claim_as_team(team, cursors, 1, n_right)
    for entry in range(part[0], part[1]):
        branch = int64(branches[unsigned(entry)])
        moved.rows[unsigned(select(branch != 0, right, left))] = entries.rows[unsigned(entry)]
        left, right = left + 1 - branch, right + branch


@compiled
def passed_on(fraction: float, child: Node, takes_all: bool) -> float:
    """The part of a row that reaches a child."""
    return multiply(fraction, child.share) if takes_all else fraction
