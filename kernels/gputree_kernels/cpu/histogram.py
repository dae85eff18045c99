"""Counts entries into histograms."""

from .. import fields as at
from ..compiling import Array, compiled, int64
from ..primitives import Team, add_atomically, unsigned
from ..statistics import Form, deposit, fraction_of, prefetch_outcome, row_of, sample_of, scale_of
from ..steps.refining import Rows, coming_row, prefetch_code


@compiled
def count_entries(
    task: int,
    team: Team,
    form: Form,
    rows: Rows,
    table_codes: Array,
    tiles: Array,
    nodes: Array,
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
    shared = histograms[tile[at.TILE_NODE]][first_cell[first] : first_cell[stop]]
    sums = shared if tile[at.TILE_IS_ALONE] else own_histograms[team.number][: len(shared)]
    for cell in range(0 if tile[at.TILE_IS_ALONE] else len(sums)):
        sums[cell] = 0
    starts, width = first_cell[first:stop], form.width
    scale, end = scale_of(nodes[tile[at.TILE_NODE]]), tile[at.TILE_STOP]
    for entry in range(tile[at.TILE_START], end):
        coming = coming_row(rows.entries, entry, end)
        prefetch_code(table_codes, coming, first)
        prefetch_outcome(rows.outcomes, coming)
        row = row_of(rows.entries, entry)
        codes = table_codes[unsigned(row)][first:stop]
        if sums.itemsize == 4:
            offset = rows.outcomes.labels[unsigned(row)] - first_cell[first]
            for feature in range(len(starts)):
                cell = starts[feature] + int64(codes[feature]) * (width - 2) + offset
                sums[unsigned(cell)] += 1
        else:
            sample = sample_of(form, rows.outcomes, row, fraction_of(rows.entries, entry), scale)
            offset = -first_cell[first]
            for feature in range(len(starts)):
                cell = starts[feature] + int64(codes[feature]) * width + offset
                deposit(form, sums, cell, sample, True)
    for cell in range(0 if tile[at.TILE_IS_ALONE] else len(sums)):
        if sums[cell]:
            add_atomically(shared, cell, sums[cell])
