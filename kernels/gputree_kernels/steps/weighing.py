"""Gives large nodes their own fixed point and their totals in it."""

from .. import counters as at
from ..compiling import Int64s, compiled, int64
from ..limbs import place_of
from ..primitives import Team, dealt, lane, raise_atomically, scratch_of, team_max
from ..records import Node, Records, Tile
from ..rows import (
    Entries,
    Outcomes,
    coming_row,
    fraction_of,
    prefetch_outcome,
    row_of,
    rows_of_task,
)
from ..rules.nodes import (
    Extent,
    add_deviation,
    extended,
    loss_and_remainder,
    no_extent,
    note_weighing,
    scale_for,
)
from ..rules.scoring import Rules
from ..statistics import (
    OWN,
    SQUARES,
    add_as_team,
    as_stats,
    blank,
    sample_of,
    scaled_mean,
    store,
    with_sample,
)
from ..workspace import NodeTable, Weighing


@compiled
def _extent_in(extents: Int64s, slot: int) -> Extent:
    return -extents[slot, 0], extents[slot, 1], extents[slot, 2]


@compiled
def measure_nodes(
    task: int,
    team: Team,
    outcomes: Outcomes,
    entries: Entries,
    tiles: Records[Tile],
    extents: Int64s,
) -> None:
    """A team widens a node's extent by one tile's targets and weights."""
    tile, extent = tiles[task], no_extent()
    for entry in dealt(tile.start, tile.stop):
        prefetch_outcome(outcomes, coming_row(entries, entry, tile.stop))
        row = row_of(entries, entry)
        extent = extended(extent, outcomes, row, fraction_of(entries, entry))
    widest = team_max(team, -extent[0]), team_max(team, extent[1]), team_max(team, extent[2])
    for k in range(3 if lane() == 0 else 0):
        raise_atomically(extents[tile.slot], k, widest[k])


@compiled
def total_nodes(
    task: int,
    team: Team,
    rules: Rules,
    outcomes: Outcomes,
    entries: Entries,
    tiles: Records[Tile],
    nodes: Records[Node],
    weighing: Weighing,
    lane_scratch: Int64s,
) -> None:
    """A team adds one tile to its node's sums."""
    tile, fmt = tiles[task], rules.fmt
    sums, loss, remainder = weighing.sums[tile.slot], int64(0), int64(0)
    scale = scale_for(rules, _extent_in(weighing.extents, tile.slot), nodes[tile.node].n_rows)
    total = blank(as_stats(fmt, sums[: fmt.width]), scratch_of(team, lane_scratch), OWN)
    for entry in dealt(tile.start, tile.stop):
        prefetch_outcome(outcomes, coming_row(entries, entry, tile.stop))
        row = row_of(entries, entry)
        sample = sample_of(fmt, outcomes, row, fraction_of(entries, entry), scale)
        total = with_sample(fmt, total, sample, 1)
        own = loss_and_remainder(fmt, rules, outcomes, row, sample, scale)
        loss, remainder = loss + own[0], remainder + own[1]
    for k in range(len(total)):
        add_as_team(team, sums, k, total[k])
    add_as_team(team, sums, fmt.width, loss)
    add_as_team(team, sums, fmt.width + 1, remainder)


@compiled
def total_deviations(
    task: int,
    team: Team,
    rules: Rules,
    outcomes: Outcomes,
    entries: Entries,
    tiles: Records[Tile],
    nodes: Records[Node],
    weighing: Weighing,
    lane_scratch: Int64s,
) -> None:
    """A team adds one tile's deviations from the mean to its wide regression node's limbs."""
    tile, first = tiles[task], place_of(rules.fmt, SQUARES)
    scale = scale_for(rules, _extent_in(weighing.extents, tile.slot), nodes[tile.node].n_rows)
    total = weighing.sums[tile.slot][: rules.fmt.width]
    mean, own = scaled_mean(rules.fmt, total), blank(total, scratch_of(team, lane_scratch), OWN)
    for entry in dealt(tile.start, tile.stop):
        prefetch_outcome(outcomes, coming_row(entries, entry, tile.stop))
        add_deviation(rules, outcomes, row_of(entries, entry), mean, scale, own)
    for limb in range(rules.fmt.n_limbs):
        add_as_team(team, weighing.deviations[tile.slot], limb, own[first + limb])


@compiled
def note_totals(task: int, team: Team, rules: Rules, table: NodeTable, weighing: Weighing) -> None:
    """A team hands a block of the new nodes what has been found of them."""
    first, width = table.counters[at.N_SETTLED], rules.fmt.width
    for slot in rows_of_task(task, table.counters[at.N_NODES] - first):
        node, total, sums = (
            table.nodes[first + slot],
            table.totals[first + slot],
            weighing.sums[slot],
        )
        extent = _extent_in(weighing.extents, slot)
        scale = scale_for(rules, extent, node.n_rows)
        note_weighing(node, extent, scale, sums[width], sums[width + 1])
        store(sums[:width], total)
        store(weighing.deviations[slot], total[width - weighing.deviations.shape[1] :])
