"""Divides large nodes' entries among their children."""

from typing import NamedTuple

import numpy as np

from .. import fields as at
from ..arithmetic import LARGEST, SMALLEST
from ..cells import layout_of, read_key
from ..compiling import Array, compiled
from ..primitives import (
    Team,
    add_atomically,
    dealt,
    float_from,
    lower_atomically,
    multiply,
    raise_atomically,
    synchronize,
    unsigned,
)
from ..rules.judging import Rules
from ..rules.routing import branch_of, test_of
from ..statistics import (
    Entries,
    add_to,
    deposit,
    fraction_of,
    prefetch_outcome,
    row_of,
    sample_of,
    scale_of,
)
from .coding import Binning
from .refining import Rows, coming_row, prefetch_code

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
    task: int, team: Team, rules: Rules, rows: Rows, tiles: Array, binning: Binning, splits: Splits
) -> None:
    """A team finds the branch of each entry of one tile, and adds it to that branch's tally."""
    tile = tiles[task]
    node, tally = splits.nodes[tile[at.TILE_NODE]], splits.tallies[tile[at.TILE_NODE]]
    if node[at.KIND] == at.LEAF:
        return
    _find_branches(rows, tile, binning, node, splits)
    scale, width = scale_of(node), rules.form.width
    n_sums = (node[at.N_CHILDREN] + 1) * width
    is_own = n_sums <= TEAM_SUMS
    sums = _cleared(team, splits.team_sums[team.number], n_sums) if is_own else tally
    for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
        row, fraction = row_of(rows.entries, entry), fraction_of(rows.entries, entry)
        sample = sample_of(rules.form, rows.outcomes, row, fraction, scale)
        deposit(
            rules.form, sums, np.int64(splits.branches[unsigned(entry)]) * width, sample, is_own
        )
    synchronize(team)
    for place in dealt(0, n_sums if is_own else 0):
        if sums[place]:
            add_atomically(tally, place, sums[place])


@compiled
def _find_branches(rows: Rows, tile: Array, binning: Binning, node: Array, splits: Splits) -> None:
    """Also finds the values on each side of the cut. Far from it, a bin's edge stands for its rows."""
    feature, test, stop = node[at.FEATURE], test_of(node), tile[at.TILE_STOP]
    first_bin, missing_bin = binning.first_bin[feature], binning.first_bin[feature + 1] - 1
    first_near, n_near = node[at.FIRST_NEAR], node[at.STOP_NEAR] - node[at.FIRST_NEAR]
    layout, below, above = layout_of(rows.source, feature), np.int64(SMALLEST), np.int64(LARGEST)
    for entry in dealt(tile[at.TILE_START], stop):
        coming, row = coming_row(rows.entries, entry, stop), row_of(rows.entries, entry)
        prefetch_code(rows, coming, feature)
        prefetch_outcome(rows.outcomes, coming)
        position = first_bin + np.int64(rows.codes[unsigned(row), unsigned(feature)])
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
    is_own = n_children < TEAM_SUMS
    cursors = _cleared(team, splits.team_sums[team.number], n_children + 1 if is_own else 0)
    if is_own:
        for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
            add_to(cursors, np.int64(splits.branches[unsigned(entry)]), 1, True)
        synchronize(team)
        for child in dealt(0, n_children):
            wanted = cursors[child] + cursors[n_children]
            cursors[child] = _claim(family[child], wanted)
        synchronize(team)
    for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
        branch, row = np.int64(splits.branches[unsigned(entry)]), entries.rows[unsigned(entry)]
        if is_own and not len(moved.fractions):
            moved.rows[unsigned(add_to(cursors, branch, 1, True))] = row
            continue
        takes_all = branch == n_children
        for child in range(0 if takes_all else branch, min(branch + 1, n_children)):
            place = add_to(cursors, child, 1, True) if is_own else _claim(family[child], 1)
            moved.rows[place] = row
            if len(moved.fractions):
                moved.fractions[place] = passed_on(
                    entries.fractions[entry], family[child], takes_all
                )


@compiled
def passed_on(fraction: float, child: Array, takes_all: bool) -> float:
    """The part of a row that reaches a child."""
    return multiply(fraction, float_from(child[at.SHARE])) if takes_all else fraction


@compiled
def _claim(child: Array, n_entries: int) -> int:
    return child[at.START] + add_atomically(child, at.FILLED, n_entries)


@compiled
def _cleared(team: Team, sums: Array, size: int) -> Array:
    for place in dealt(0, size):
        sums[place] = 0
    synchronize(team)
    return sums
