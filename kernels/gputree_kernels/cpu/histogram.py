"""Counts entries into histograms."""

from ..compiling import Array, compiled, int64, variant
from ..formats import StatsFormat, Wide
from ..primitives import Team, add_four_in_team, add_in_team, address_of, prefetch, unsigned
from ..records import Node, Records, Tile
from ..rows import (
    Entries,
    Outcomes,
    coming_row,
    fraction_of,
    prefetch_outcome,
    row_of,
)
from ..statistics import Sample, scale_of
from ..steps.counting import add_to_bin, clear, hand_in, sample_for


@compiled
def count_entries(
    task: int,
    team: Team,
    fmt: StatsFormat,
    outcomes: Outcomes,
    entries: Entries,
    tiles: Records[Tile],
    nodes: Records[Node],
    table_codes: Array,
    groups: Array,
    first_cell: Array,
    histograms: Array,
    own_histograms: Array,
) -> None:
    """Counts one tile for one group of features, whose bins fit in the cache.

    `first_cell` is where each feature starts in a histogram, and `groups` where each group does
    among the features.
    """
    tile, group = tiles[task // (len(groups) - 1)], task % (len(groups) - 1)
    first, stop = groups[group], groups[group + 1]
    shared = histograms[tile.slot][first_cell[first] : first_cell[stop]]
    sums = shared if tile.is_alone else own_histograms[team.number][: len(shared)]
    n_own = 0 if tile.is_alone else len(sums)
    clear(team, sums, n_own)
    spare_bin = own_histograms[team.number][-fmt.width :]
    starts, offset = first_cell[first:stop], first_cell[first]
    scale, end = scale_of(nodes[tile.node]), tile.stop
    for entry in range(tile.start, end):
        coming = coming_row(entries, entry, end)
        prefetch(address_of(table_codes, coming) + first * table_codes.itemsize)
        prefetch_outcome(outcomes, coming)
        row = row_of(entries, entry)
        codes = table_codes[unsigned(row)][first:stop]
        sample = sample_for(sums, fmt, outcomes, row, fraction_of(entries, entry), scale)
        _add_row(fmt, sums, starts, offset, codes, sample, spare_bin)
    hand_in(team, sums, n_own, shared)


@compiled
def _add_row(
    fmt: StatsFormat,
    sums: Array,
    starts: Array,
    offset: int,
    codes: Array,
    sample: Sample,
    spare: Array,
) -> None:
    for feature in range(len(starts)):
        add_to_bin(sums, fmt, starts[feature] - offset, int64(codes[feature]), sample)


@variant(_add_row, Wide)
def _add_wide_row(
    fmt: Wide, sums: Array, starts: Array, offset: int, codes: Array, sample: Sample, spare: Array
) -> None:
    """Cuts the sample into limbs once, and not for each feature."""
    for k in range(fmt.width):
        spare[k] = 0
    add_to_bin(spare, fmt, 0, int64(0), sample)
    for first in range(0, fmt.width - 3, 4):
        limbs = spare[first], spare[first + 1], spare[first + 2], spare[first + 3]
        for feature in range(len(starts) if limbs[0] | limbs[1] | limbs[2] | limbs[3] else 0):
            start = starts[feature] - offset + int64(codes[feature]) * fmt.width
            add_four_in_team(sums, start + first, limbs)
    for k in range(fmt.width & -4, fmt.width):
        limb = spare[k]
        if limb:
            for feature in range(len(starts)):
                start = starts[feature] - offset + int64(codes[feature]) * fmt.width
                add_in_team(sums, start + k, limb)
