"""Gives large nodes their own fixed point and their totals in it."""

from .. import fields as at
from ..compiling import Array, compiled, int64
from ..limbs import place_of
from ..primitives import (
    Team,
    dealt,
    lane,
    lower_atomically,
    raise_atomically,
    team_max,
    worker,
)
from ..rows import Entries, Outcomes, fraction_of, row_of
from ..rules.nodes import (
    add_deviation,
    extended,
    loss_and_remainder,
    no_extent,
    note_scale,
    scale_for,
)
from ..rules.scoring import Rules, totals_of
from ..statistics import (
    OWN,
    SQUARES,
    WEIGHT,
    add_as_team,
    blank,
    sample_of,
    scale_of,
    scaled_mean,
    with_sample,
)


@compiled
def measure_nodes(
    task: int, team: Team, outcomes: Outcomes, entries: Entries, tiles: Array, nodes: Array
) -> None:
    """A team widens a node's extent by one tile's targets and weights."""
    tile, extent = tiles[task], no_extent()
    for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
        row = row_of(entries, entry)
        extent = extended(extent, outcomes, row, fraction_of(entries, entry))
    lowest, highest = -team_max(team, -extent[0]), team_max(team, extent[1])
    heaviest = team_max(team, extent[2])
    if lane() == 0:
        node = nodes[tile[at.TILE_NODE]]
        lower_atomically(node, at.LOWEST, lowest)
        raise_atomically(node, at.HIGHEST, highest)
        raise_atomically(node, at.HEAVIEST, heaviest)


@compiled
def total_nodes(
    task: int,
    team: Team,
    rules: Rules,
    outcomes: Outcomes,
    entries: Entries,
    tiles: Array,
    nodes: Array,
    lane_scratch: Array,
) -> None:
    """A team adds one tile to its node's totals, of which only the size is already there."""
    tile = tiles[task]
    node = nodes[tile[at.TILE_NODE]]
    scale = scale_for(rules, (node[at.LOWEST], node[at.HIGHEST], node[at.HEAVIEST]), node[at.SIZE])
    total = blank(totals_of(rules, node), lane_scratch[worker(team)], OWN)
    loss, remainder = int64(0), int64(0)
    for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
        row = row_of(entries, entry)
        sample = sample_of(rules.fmt, outcomes, row, fraction_of(entries, entry), scale)
        total = with_sample(rules.fmt, total, sample, 1)
        own = loss_and_remainder(rules.fmt, rules, outcomes, row, sample, scale)
        loss, remainder = loss + own[0], remainder + own[1]
    for k in range(WEIGHT, len(total)):
        add_as_team(team, node, at.TOTALS + k, total[k])
    add_as_team(team, node, at.LOSS, loss)
    add_as_team(team, node, at.REMAINDER, remainder)
    if lane() == 0:
        note_scale(node, scale)


@compiled
def total_deviations(
    task: int,
    team: Team,
    rules: Rules,
    outcomes: Outcomes,
    entries: Entries,
    tiles: Array,
    nodes: Array,
    lane_scratch: Array,
    sums: Array,
) -> None:
    """A team adds one tile's deviations from the mean to its wide regression node's limbs."""
    tile, first = tiles[task], place_of(rules.fmt, SQUARES)
    node = nodes[tile[at.TILE_NODE]]
    total, scale = totals_of(rules, node), scale_of(node)
    mean, own = scaled_mean(rules.fmt, total), blank(total, lane_scratch[worker(team)], OWN)
    for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
        add_deviation(rules, outcomes, row_of(entries, entry), mean, scale, own)
    for limb in range(rules.fmt.n_limbs):
        add_as_team(team, sums[tile[at.TILE_NODE]], limb, own[first + limb])
