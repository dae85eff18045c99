"""One feature of one node as a sequence: its stored cells, and all its zeros as one item."""

from typing import NamedTuple

from ..compiling import Int32s, Int64s, compiled, int64, record, variant
from ..formats import StatsFormat
from ..primitives import unsigned
from ..rows import Outcomes
from ..sequences import can_bound, key_at, weight_at, with_items
from ..statistics import WEIGHT, Scale, Stats, sample_of, with_sample, with_stats


@record
class SparseColumn(NamedTuple):
    cells: Int32s
    keys: Int64s  # of all cells
    rows: Int32s
    fmt: StatsFormat
    outcomes: Outcomes
    scale: Scale
    zeros: Stats
    zero_key: int
    zeros_position: int  # beyond every item, if all of the node's cells are stored


@compiled
def _cell_at(column: SparseColumn, position: int) -> int:
    return unsigned(column.cells[unsigned(position - int64(position > column.zeros_position))])


@compiled
def with_cells(column: SparseColumn, stats: Stats, first: int, stop: int) -> Stats:
    """Add stored cells, by their places among those."""
    for place in range(first, stop):
        row = int64(column.rows[unsigned(column.cells[unsigned(place)])])
        sample = sample_of(column.fmt, column.outcomes, row, 1.0, column.scale)
        stats = with_sample(column.fmt, stats, sample, 1)
    return stats


@variant(with_items, SparseColumn)
def _with_items(
    column: SparseColumn, fmt: StatsFormat, stats: Stats, first: int, stop: int
) -> Stats:
    middle = column.zeros_position
    if first <= middle and middle < stop:
        stats = with_stats(stats, column.zeros)
    return with_cells(column, stats, first - int64(first > middle), stop - int64(stop > middle))


@variant(key_at, SparseColumn)
def _key_at(column: SparseColumn, position: int) -> int:
    if position == column.zeros_position:
        return column.zero_key
    return column.keys[_cell_at(column, position)]


@variant(weight_at, SparseColumn)
def _weight_at(column: SparseColumn, position: int) -> int:
    if position == column.zeros_position:
        return column.zeros[WEIGHT]
    row = int64(column.rows[_cell_at(column, position)])
    return sample_of(column.fmt, column.outcomes, row, 1.0, column.scale)[0]


@variant(can_bound, SparseColumn)
def _has_no_zeros(column: SparseColumn, first: int, stop: int) -> bool:
    """Theirs would be a loose bound. It would also need their squares, which wide totals lack."""
    return column.zeros_position < first or column.zeros_position >= stop
