"""Divides large nodes' entries among their children."""

from typing import NamedTuple

from .. import fields as at
from ..arithmetic import LARGEST, SMALLEST, select
from ..cells import layout_of, read_key
from ..compiling import Array, compiled, int64
from ..formats import StatsFormat
from ..primitives import (
    Team,
    add_atomically,
    add_in_team,
    dealt,
    float_from,
    lane,
    lower_atomically,
    multiply,
    raise_atomically,
    stretch,
    sum_before_lane,
    synchronize,
    team_max,
    team_sum,
    unsigned,
    worker,
)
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
from .coding import Binning
from .counting import clear, hand_in

# Each team has this many int64 to count in. A split that needs more counts in place, atomically.
TEAM_SUMS = 2048


class Splits(NamedTuple):
    nodes: Array
    listed: Array
    tallies: Array  # for each node, the statistics of each branch and then of rows that take all
    branches: Array  # of each entry
    team_sums: Array


@compiled
def route_entries(
    task: int,
    team: Team,
    fmt: StatsFormat,
    rows: Rows,
    codes: Array,
    tiles: Array,
    binning: Binning,
    splits: Splits,
    lane_scratch: Array,
) -> None:
    """A team finds the branch of each entry of one tile, and adds it to that branch's tally."""
    tile = tiles[task]
    node, tally = splits.nodes[tile[at.TILE_NODE]], splits.tallies[tile[at.TILE_NODE]]
    if node[at.KIND] == at.LEAF:
        return
    _find_branches(rows, codes, tile, binning, node, splits)
    if _is_two_way(node, rows.entries):
        _tally_two(team, fmt, rows, tile, node, splits.branches, lane_scratch[worker(team)], tally)
        return
    scale, n_sums = scale_of(node), (node[at.N_CHILDREN] + 1) * fmt.width
    is_own = n_sums <= TEAM_SUMS
    sums = splits.team_sums[team.number] if is_own else tally
    clear(team, sums, n_sums if is_own else 0)
    for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
        row, fraction = row_of(rows.entries, entry), fraction_of(rows.entries, entry)
        first = int64(splits.branches[unsigned(entry)]) * fmt.width
        deposit(fmt, sums, first, sample_of(fmt, rows.outcomes, row, fraction, scale), is_own)
    hand_in(team, sums, n_sums if is_own else 0, tally)


@compiled
def _is_two_way(node: Array, entries: Entries) -> bool:
    """Whether each entry goes either left or right, so that a lane can count on its own."""
    return node[at.N_CHILDREN] == 2 and len(entries.fractions) == 0


@compiled
def _tally_two(
    team: Team,
    fmt: StatsFormat,
    rows: Rows,
    tile: Array,
    node: Array,
    branches: Array,
    scratch: Array,
    tally: Array,
) -> None:
    like, scale = as_stats(fmt, node[at.TOTALS :]), scale_of(node)
    both, right = blank(like, scratch, OWN), blank(like, scratch, AFTER)
    for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
        sample = sample_of(fmt, rows.outcomes, row_of(rows.entries, entry), 1.0, scale)
        both = with_sample(fmt, both, sample, 1)
        right = with_sample(fmt, right, sample, int64(branches[unsigned(entry)]))
    for k in range(len(both)):
        add_as_team(team, tally, k, both[k] - right[k])
        add_as_team(team, tally, fmt.width + k, right[k])


@compiled
def _find_branches(
    rows: Rows, codes: Array, tile: Array, binning: Binning, node: Array, splits: Splits
) -> None:
    """Also finds the values beside the cut. Far from it, a bin's edge stands for its rows."""
    feature, test, stop = node[at.FEATURE], test_of(node), tile[at.TILE_STOP]
    first_bin, missing_bin = binning.first_bin[feature], binning.first_bin[feature + 1] - 1
    first_near, n_near = node[at.FIRST_NEAR], node[at.STOP_NEAR] - node[at.FIRST_NEAR]
    layout, below, above = layout_of(rows.source, feature), int64(SMALLEST), int64(LARGEST)
    for entry in dealt(tile[at.TILE_START], stop):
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
    if below > node[at.BELOW]:
        raise_atomically(node, at.BELOW, below)
    if above < node[at.ABOVE]:
        lower_atomically(node, at.ABOVE, above)


@compiled
def move_entries(
    task: int,
    team: Team,
    entries: Entries,
    tiles: Array,
    splits: Splits,
    children: Array,
    moved: Entries,
) -> None:
    """A team claims room in each child for one tile's entries, and copies them there."""
    tile = tiles[task]
    node = splits.nodes[tile[at.TILE_NODE]]
    n_children, family = node[at.N_CHILDREN], children[node[at.FIRST_CHILD] :]
    if _is_two_way(node, entries):
        _move_two(team, entries, tile, splits.branches, family, moved)
        return
    is_own, cursors = n_children < TEAM_SUMS, splits.team_sums[team.number]
    if is_own:
        clear(team, cursors, n_children + 1)
        for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
            add_in_team(cursors, int64(splits.branches[unsigned(entry)]), 1)
        synchronize(team)
        for child in dealt(0, n_children):
            wanted = cursors[child] + cursors[n_children]
            cursors[child] = _claim(family[child], wanted)
        synchronize(team)
    for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
        branch, row = int64(splits.branches[unsigned(entry)]), entries.rows[unsigned(entry)]
        takes_all = branch == n_children
        for child in range(0 if takes_all else branch, min(branch + 1, n_children)):
            place = add_in_team(cursors, child, 1) if is_own else _claim(family[child], 1)
            moved.rows[place] = row
            if len(moved.fractions):
                moved.fractions[place] = passed_on(
                    entries.fractions[entry], family[child], takes_all
                )


@compiled
def _move_two(
    team: Team, entries: Entries, tile: Array, branches: Array, family: Array, moved: Entries
) -> None:
    """Each lane moves a stretch, so the entries keep their order."""
    first, stop = stretch(tile[at.TILE_START], tile[at.TILE_STOP])
    n_right = int64(0)
    for entry in range(first, stop):
        n_right += branches[unsigned(entry)]
    left = _claim_as_team(team, family[0], stop - first - n_right)
    right = _claim_as_team(team, family[1], n_right)
    for entry in range(first, stop):
        branch = int64(branches[unsigned(entry)])
        moved.rows[unsigned(select(branch != 0, right, left))] = entries.rows[unsigned(entry)]
        left, right = left + 1 - branch, right + branch


@compiled
def _claim_as_team(team: Team, child: Array, n_entries: int) -> int:
    wanted = team_sum(team, n_entries)
    start = team_max(team, _claim(child, wanted) if lane() == 0 else int64(0))
    return start + sum_before_lane(team, n_entries)


@compiled
def passed_on(fraction: float, child: Array, takes_all: bool) -> float:
    """The part of a row that reaches a child."""
    return multiply(fraction, float_from(child[at.SHARE])) if takes_all else fraction


@compiled
def _claim(child: Array, n_entries: int) -> int:
    return child[at.START] + add_atomically(child, at.FILLED, n_entries)
