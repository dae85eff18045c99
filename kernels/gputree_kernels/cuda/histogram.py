"""Counts entries into histograms, in shared memory where that pays."""

from typing import NamedTuple

from ..compiling import Array, Int64s, compiled, int64
from ..formats import StatsFormat
from ..primitives import Team, dealt, lane, n_lanes, unsigned
from ..records import Node, Records, Tile
from ..rows import Entries, Outcomes, fraction_of, row_of
from ..statistics import scale_of
from ..steps.counting import add_to_bin, clear, hand_in, sample_for

# Adding straight to global memory moves a whole sector for each cell that is counted.
_CELLS_PER_SECTOR = 8


class Counter(NamedTuple):
    words: Int64s  # the codes, viewed as int64
    code_bits: int
    groups: Int64s  # where each group starts among the features
    first_cell: Int64s  # where each feature starts in a histogram
    histograms: Array


@compiled
def count_entries(
    task: int,
    team: Team,
    fmt: StatsFormat,
    outcomes: Outcomes,
    entries: Entries,
    tiles: Records[Tile],
    nodes: Records[Node],
    counter: Counter,
) -> None:
    """A block counts one tile for one group of features, and a thread one word of a row's codes.

    `team.shared` holds where the group's features start, and then their bins if they fit.
    """
    n_groups, first_cell = len(counter.groups) - 1, counter.first_cell
    tile, group = tiles[task // n_groups], task % n_groups
    first, stop = counter.groups[group], counter.groups[group + 1]
    node = nodes[tile.node]
    result = counter.histograms[tile.slot][first_cell[first] : first_cell[stop]]
    starts, sums = team.shared[: stop - first], team.shared[stop - first :]
    n_counted = (tile.stop - tile.start) * (stop - first)
    is_shared = len(result) <= len(sums) and len(result) <= _CELLS_PER_SECTOR * n_counted
    for feature in dealt(first, stop):
        starts[feature - first] = first_cell[feature] - first_cell[first]
    clear(team, sums, len(result) if is_shared else 0)
    if is_shared:
        _count(fmt, outcomes, entries, tile, node, counter, first, starts, sums)
        hand_in(team, sums, len(result), result)
    else:
        _count(fmt, outcomes, entries, tile, node, counter, first, starts, result)


@compiled
def _count(
    fmt: StatsFormat,
    outcomes: Outcomes,
    entries: Entries,
    tile: Tile,
    node: Node,
    counter: Counter,
    first: int,
    starts: Array,
    sums: Array,
) -> None:
    scale, bits, stop = scale_of(node), counter.code_bits, first + len(starts)
    per_word, end = 64 // bits, tile.stop
    first_word, n_words = first // per_word, (stop - 1) // per_word + 1 - first // per_word
    # Neighbouring lanes read one row between them, and so each sector of it only once.
    lanes_per_row = min(n_words, n_lanes())
    rows_at_once = n_lanes() // lanes_per_row
    if lane() >= rows_at_once * lanes_per_row:
        return
    for word in range(first_word + lane() % lanes_per_row, first_word + n_words, lanes_per_row):
        low, high = max(word * per_word, first) - first, min((word + 1) * per_word, stop) - first
        skipped_bits = max(first - word * per_word, 0) * bits
        entry = tile.start + lane() // lanes_per_row
        while entry < end:
            row = row_of(entries, entry)
            codes = counter.words[unsigned(row), unsigned(word)] >> skipped_bits
            sample = sample_for(sums, fmt, outcomes, row, fraction_of(entries, entry), scale)
            for feature in range(low, high):
                code, codes = codes & ((1 << bits) - 1), codes >> bits
                add_to_bin(sums, fmt, int64(starts[unsigned(feature)]), code, sample)
            entry += rows_at_once
