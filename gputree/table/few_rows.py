"""Conforms a frame of a few rows cell by cell, since its library takes long over each column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gputree.table.columns import Column
from gputree.table.encoding import MISSING_CODE
from gputree.table.schema import Feature, Schema
from gputree.table.source import Source

_MOST_ROWS = 32
_EXACT = 2**53  # smaller integers are the same as floats


def conform_few_rows(source: Source, positions: Sequence[int], schema: Schema) -> list[Column]:
    """The columns, or none if any cell could need converting, a warning or an error."""
    if source.to_cells is None or source.n_rows > _MOST_ROWS or not schema.takes_cells:
        return []
    cells, columns = source.to_cells(), []
    for index, (position, feature) in enumerate(zip(positions, schema.features, strict=True)):
        own = cells[position]
        known = [cell for cell in own if not _is_gap(cell)]
        is_plain = all(_is_plain(cell, feature) for cell in known)
        if not is_plain or (not known and index in schema.complete):
            return []
        if feature.is_number:
            columns.append(Column(np.array(own, None if len(known) == len(own) else np.float64)))
        else:
            codes = [feature.codes.get(cell, MISSING_CODE) for cell in own]
            columns.append(Column(np.array(codes), MISSING_CODE))
    return columns


def _is_gap(cell: Any) -> bool:
    return cell is None or (type(cell) is float and cell != cell)


def _is_plain(cell: Any, feature: Feature) -> bool:
    if feature.is_number:
        return type(cell) is float or (type(cell) is int and abs(cell) < _EXACT)
    return type(cell) in (str, int, bool) and cell in feature.codes
