"""Counts entries into histograms, in shared memory where that pays."""

from typing import NamedTuple

import numpy as np

from .. import fields as at
from ..compiling import Array, compiled
from ..primitives import Team, add_atomically, dealt, synchronize, unsigned
from ..statistics import FIRST_CLASS, Form, deposit, fraction_of, row_of, sample_of, scale_of
from ..steps.refining import Rows


class Counter(NamedTuple):
    words: Array  # the codes, viewed as int64
    code_bits: int
    groups: Array  # where each group starts among the features
    first_cell: Array  # where each feature starts in a histogram
    histograms: Array


@compiled
def count_entries(
    task: int, team: Team, form: Form, rows: Rows, tiles: Array, nodes: Array, counter: Counter
) -> None:
    """A block counts one tile for one group of features, and each thread a row at a time.

    `team.shared` holds where the group's features start, and then their bins if they fit.
    """
    n_groups, first_cell = len(counter.groups) - 1, counter.first_cell
    tile, group = tiles[task // n_groups], task % n_groups
    first, stop = counter.groups[group], counter.groups[group + 1]
    node = nodes[tile[at.TILE_NODE]]
    result = counter.histograms[tile[at.TILE_NODE]][first_cell[first] : first_cell[stop]]
    starts, sums = team.shared[: stop - first], team.shared[stop - first :]
    n_counted = (tile[at.TILE_STOP] - tile[at.TILE_START]) * (stop - first)
    is_shared = len(result) <= len(sums) and len(result) <= n_counted
    for feature in dealt(first, stop):
        starts[feature - first] = first_cell[feature] - first_cell[first]
    for cell in dealt(0, len(result) if is_shared else 0):
        sums[cell] = 0
    synchronize(team)
    if is_shared:
        _count(form, rows, tile, node, counter, first, starts, sums)
        synchronize(team)
        for cell in dealt(0, len(result)):
            if sums[cell]:
                add_atomically(result, cell, sums[cell])
    else:
        _count(form, rows, tile, node, counter, first, starts, result)


@compiled
def _count(
    form: Form,
    rows: Rows,
    tile: Array,
    node: Array,
    counter: Counter,
    first: int,
    starts: Array,
    sums: Array,
) -> None:
    scale, bits = scale_of(node), counter.code_bits
    for entry in dealt(tile[at.TILE_START], tile[at.TILE_STOP]):
        row = row_of(rows.entries, entry)
        if sums.itemsize == 4:
            sample = np.int64(rows.outcomes.labels[unsigned(row)]), row, row
        else:
            sample = sample_of(form, rows.outcomes, row, fraction_of(rows.entries, entry), scale)
        word, bit = counter.words[unsigned(row), unsigned(first * bits >> 6)], first * bits
        for feature in range(len(starts)):
            if feature and bit & 63 == 0:
                word = counter.words[unsigned(row), unsigned(bit >> 6)]
            code, bit = word >> (bit & 63) & ((1 << bits) - 1), bit + bits
            if sums.itemsize == 4:
                cell = starts[feature] + code * (form.width - FIRST_CLASS) + sample[0]
                add_atomically(sums, cell, np.int32(1))
            else:
                deposit(form, sums, starts[feature] + code * form.width, sample, True)
