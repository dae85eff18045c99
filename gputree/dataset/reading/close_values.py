"""Values that each part can tell apart, but that would become equal once the parts are joined.

They get what they would in one table: whole numbers are read as integers, and the rest refused.
"""

import math
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.reading.pieces import Piece
from gputree.executors.sharded import Sharded
from gputree.table.arrays import read_objects, too_close
from gputree.table.encoding import INT64_MAX, Typed, numbers_of, two_largest
from gputree.table.joining import check_names, columns_of
from gputree.table.placement import device_of, to_host
from gputree.table.remainders import remainders_of
from gputree.table.schema import FeatureKind, Schema

_BYTES_PER_COMPARED_ROW = 256  # of the memory limit
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)

type Floats = NDArray[np.float64]


class _Rounding(NamedTuple):
    n_rows: int
    is_float: bool
    is_exact: bool
    is_whole: bool


def kept_apart(pieces: Sharded[Piece], limit: int) -> Sharded[Piece]:
    """Compare the columns that some piece has rounded, across all pieces."""
    rounded = sorted(set().union(*pieces.collect(_rounded_columns)))
    if rounded:
        check_names(pieces.collect(attrgetter("schema.names")))
    for name, column in rounded:
        sizes, is_float, is_exact, is_whole = zip(*pieces.collect(_rounding, column), strict=True)
        n_passes = math.ceil(sum(sizes) * _BYTES_PER_COMPARED_ROW / max(limit, 2**24))
        if any(is_float) and not all(is_exact) and _any_merge(pieces, column, n_passes):
            if not all(is_whole):
                raise too_close(name)
            pieces = pieces.map(_with_integers, column)
            if any(rounding.is_float for rounding in pieces.collect(_rounding, column)):
                raise too_close(name)  # they are beyond 64 bits
    return pieces


def check_largest_integers(pieces: Sharded[Piece], schema: Schema) -> None:
    """In pieces that agree, the largest int64 may have been moved onto another piece's value."""
    for column in sorted(set().union(*pieces.collect(_lowered_columns))):
        if any(pieces.collect(_holds_second_largest, column)):
            raise two_largest(schema.names[column])


def _rounded_columns(piece: Piece) -> list[tuple[str, int]]:
    return [(piece.schema.names[column], column) for column, _ in piece.remainders]


def _numbers(piece: Piece, column: int) -> tuple[Floats, Floats]:
    """A column's floats, with NaN for a gap, and their remainders."""
    feature, own = piece.schema.features[column], columns_of(piece.table)[column]
    if not feature.is_number:  # it has no values here, or is about to be refused
        return np.full(piece.table.n_rows, np.nan), np.zeros(piece.table.n_rows)
    own = replace(own, values=to_host(own.values))
    numbers = numbers_of(Typed(feature, own))
    floats = np.where(own.missing(), np.nan, numbers.astype(np.float64)) + 0.0  # without -0.0
    if feature.kind is FeatureKind.INTEGER:
        return floats, remainders_of(numbers, floats)
    return floats, dict(piece.remainders).get(column, np.zeros(len(floats)))


def _rounding(piece: Piece, column: int) -> _Rounding:
    floats, remainders = _numbers(piece, column)
    is_whole = (floats == np.rint(floats)) & (remainders == np.rint(remainders)) & ~np.isinf(floats)
    is_float = piece.schema.features[column].kind is FeatureKind.FLOAT
    return _Rounding(
        len(floats), is_float, not remainders.any(), bool((is_whole | np.isnan(floats)).all())
    )


def _any_merge(pieces: Sharded[Piece], column: int, n_passes: int) -> bool:
    for turn in range(n_passes):
        floats = np.unique(np.concatenate(pieces.collect(_distinct, column, turn, n_passes))).real
        if (floats[1:] == floats[:-1]).any():
            return True
    return False


def _distinct(piece: Piece, column: int, turn: int, n_passes: int) -> NDArray[np.complex128]:
    """One pass's share of the pairs of a float and a remainder, which sort as complex numbers."""
    floats, remainders = _numbers(piece, column)
    hashes = floats.view(np.uint64) * _SCRAMBLER >> np.uint64(32)
    rows = (hashes % np.uint64(n_passes) == turn) & np.isfinite(floats)
    return np.unique(floats[rows] + 1j * remainders[rows])


def _with_integers(piece: Piece, column: int) -> Piece:
    features, columns = list(piece.schema.features), list(columns_of(piece.table))
    if features[column].kind is not FeatureKind.FLOAT:
        return piece
    pairs = zip(*(numbers.tolist() for numbers in _numbers(piece, column)), strict=True)
    integers = [None if math.isnan(near) else int(near) + int(rest) for near, rest in pairs]
    features[column], read = read_objects(features[column].name, integers)
    columns[column] = replace(read, unrounded=None)
    schema = replace(piece.schema, features=tuple(features))
    return piece._replace(table=replace(piece.table, data=columns), schema=schema)


def _lowered_columns(piece: Piece) -> list[int]:
    columns = piece.table.data if isinstance(piece.table.data, list) else []
    return [index for index, column in enumerate(columns) if column.has_lowered_largest]


def _holds_second_largest(piece: Piece, column: int) -> bool:
    own = columns_of(piece.table)[column]
    with device_of(own.values):
        is_wide = own.values.dtype == np.int64 and not own.has_lowered_largest
        return is_wide and bool((own.values == INT64_MAX - 1).any())
