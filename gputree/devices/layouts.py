"""Describes where a table's values are in memory, for `gputree_kernels.cells`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gputree.table.columns import Array, Column, Table
from gputree_kernels.cells import DENSE, FLOAT, SIGNED, UNSIGNED, Layout

_NUMBER_TYPES = {"f": FLOAT, "i": SIGNED, "u": UNSIGNED}
_ADDRESS, _N_STORED, _ROWS_ADDRESS = map(
    Layout._fields.index, ("address", "n_stored", "rows_address")
)
# An array's address and strides, once the device has placed it.
type Place = tuple[int, tuple[int, ...]]


def arrays_of(table: Table) -> list[Array]:
    """The arrays that hold a table's values."""
    data: Any = table.data
    if sparse.issparse(data):
        return [data.data, np.ascontiguousarray(data.indices, np.int32)]
    return [data] if hasattr(data, "ndim") else [column.values for column in data]


def layouts_of(table: Table, places: list[Place]) -> NDArray[np.int64]:
    """A `Layout` for each feature, given the places of `arrays_of(table)`."""
    data: Any = table.data
    if not hasattr(data, "ndim"):
        return np.array(list(map(_layout, data, places)), np.int64)
    address, strides = places[0]
    layouts = np.empty((table.n_features, len(Layout._fields)), np.int64)
    layouts[:] = _layout(Column(data), places[0])
    if len(places) == 1:
        layouts[:, _ADDRESS] = address + np.arange(table.n_features) * strides[1]
    else:
        starts = data.indptr[:-1].astype(np.int64)
        layouts[:, _ADDRESS] = address + starts * strides[0]
        layouts[:, _N_STORED] = np.diff(data.indptr)
        layouts[:, _ROWS_ADDRESS] = places[1][0] + starts * 4
    return layouts


def kinds_of(table: Table) -> NDArray[np.int64]:
    """The layouts, with nothing but the type of number and whether a value can be missing."""
    layouts = layouts_of(table, [(0, (0, 0))] * len(arrays_of(table)))
    return layouts * [field in ("number_type", "is_nullable") for field in Layout._fields]


def _layout(column: Column, place: Place) -> Layout:
    dtype, marker = column.values.dtype, column.missing_marker
    is_nullable = dtype.kind == "f" or marker is not None
    number_type = _NUMBER_TYPES[dtype.kind]
    return Layout(
        place[0], place[1][0], dtype.itemsize, number_type, is_nullable, marker or 0, DENSE, 0
    )
