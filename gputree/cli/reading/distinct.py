"""A column's different values."""

from collections.abc import Container, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.pieces import Column, chunks_of, joined

MOST_COUNTED = 100_000


def first_distinct(pieces: Iterable[Any], limit: int | None = None) -> pa.Array:
    """The different values in the order that they are met, up to a limit."""
    found = None
    for values in pieces:
        new = _decoded(values.unique()).drop_null()
        found = new if found is None else pa.concat_arrays([found, new]).unique()
        if limit and len(found) >= limit:
            break
    assert found is not None
    return found[:limit]


def count_distinct(column: Column) -> int:
    """Exact up to MOST_COUNTED. Further values are taken to repeat as often as those do."""
    counted = first_distinct(column, MOST_COUNTED)
    if len(counted) < MOST_COUNTED:
        return len(counted)
    counts = count_each(column, counted)
    n_other_cells = len(column) - column.null_count - counts.sum()
    return len(counted) + round(n_other_cells * np.mean(1 / counts))


def count_each(column: Column, levels: pa.Array) -> Any:
    """How often each of some values occurs."""
    found = (np.asarray(positions_in(values, levels).drop_null()) for values in column)
    return sum(np.bincount(positions, minlength=len(levels)) for positions in found)


def as_categories(column: Column, declared: pa.Array | None = None) -> Column:
    """The column with one dictionary, which is sorted so that the rows' order does not matter."""
    levels = first_distinct(column).sort() if declared is None else declared
    ordered = declared is not None and column.type.ordered
    return column.map(
        lambda values: pa.DictionaryArray.from_arrays(
            positions_in(values, levels), levels, ordered=ordered
        )
    )


def declared_levels(column: Column, markers: Container[str]) -> pa.Array | None:
    """The categories that a typed file lists; None if its parts list different ones."""
    if not pa.types.is_dictionary(column.type):
        return None
    longest = pa.array([], column.type.value_type)
    for levels in (chunk.dictionary for values in column for chunk in chunks_of(values)):
        shorter, longest = sorted([levels, longest], key=len)
        if not longest.filter(pc.is_in(longest, shorter)).equals(shorter):
            return None
    return pa.array([level for level in longest.to_pylist() if level not in markers], longest.type)


def positions_in(values: Any, levels: pa.Array) -> pa.Array:
    values = joined(values)
    if pa.types.is_dictionary(values.type):
        return pc.index_in(values.dictionary, levels).take(values.indices)
    return pc.index_in(values, levels)


def _decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
