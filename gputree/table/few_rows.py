"""Conforms a frame of a few rows cell by cell, since its library takes long over each column."""

from typing import Any

import numpy as np

from gputree.table.columns import Column
from gputree.table.encoding import MISSING_CODE
from gputree.table.schema import Feature
from gputree.table.source import Source

_MOST_ROWS = 32
_EXACT = 2**53  # smaller integers are the same as floats


def plain_column(source: Source, position: int, feature: Feature) -> Column | None:
    """None if the rows are many, or the column could need converting, a warning or an error."""
    is_converted = feature.unit or feature.offset or feature.missing_numbers
    if is_converted or source.read_cells is None or source.n_rows > _MOST_ROWS:
        return None
    cells = source.read_cells(position)
    known = [cell for cell in cells if not _is_gap(cell)]
    if not known or not all(_is_plain(cell, feature) for cell in known):
        return None
    if feature.is_number:
        return Column(np.array(cells, None if len(known) == len(cells) else np.float64))
    return Column(np.array([feature.codes.get(cell, MISSING_CODE) for cell in cells]), MISSING_CODE)


def _is_gap(cell: Any) -> bool:
    return cell is None or (type(cell) is float and cell != cell)


def _is_plain(cell: Any, feature: Feature) -> bool:
    if feature.is_number:
        return type(cell) in (int, float) and abs(cell) < _EXACT
    return type(cell) in (str, int, bool) and cell in feature.codes
