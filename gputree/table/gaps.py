"""Which columns have a value in every row, and which have none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gputree.table.columns import Array, Column, Table
from gputree.table.placement import device_of, to_host


def columns_with_gaps(table: Table, weights: Array, among: Sequence[int]) -> list[int]:
    """Those that lack a value in a row of some weight. `weights` is empty if there are none."""
    data: Any = table.data
    if isinstance(data, Sequence):
        found = [index for index in among if _has_gap(data[index])]
    else:
        found = sorted(set(map(int, _columns_with_nan(data))) & set(among))
    if not found or not len(weights):
        return found
    has_weight = to_host(weights) > 0
    if has_weight.all():
        return found
    return [index for index in found if _missing(table, index)[has_weight].any()]


def is_blank(column: Column) -> bool:
    """The first row nearly always settles it."""
    first = Column(to_host(column.values[:1]), column.missing_marker)
    return bool(first.missing()[0] and column.missing().all())


def blank_columns(matrix: Any, among: Sequence[int]) -> list[int]:
    """Those of a matrix that are NaN throughout."""
    if not among or matrix.dtype.kind != "f":
        return []
    if sparse.issparse(matrix):
        if not (is_nan := np.isnan(matrix.data)).any():
            return []
        n_missing = np.bincount(matrix.tocoo().col[is_nan])
        return np.intersect1d(np.flatnonzero(n_missing == matrix.shape[0]), among).tolist()
    with device_of(matrix):
        begins_blank = np.isnan(to_host(matrix[0]))
        if not begins_blank.any():
            return []
        return [i for i in among if begins_blank[i] and np.isnan(matrix[:, i]).all()]


def _has_gap(column: Column) -> bool:
    if column.missing_marker is None and column.values.dtype.kind != "f":
        return False
    with device_of(column.values):
        return bool(column.missing().any())


def _columns_with_nan(matrix: Any) -> Any:
    if matrix.dtype.kind != "f":
        return []
    if sparse.issparse(matrix):
        places = np.flatnonzero(np.isnan(matrix.data))
        return np.unique(matrix.indptr.searchsorted(places, "right") - 1)
    # A minimum is NaN if any value is, and takes no memory. That of all cells is the quickest.
    with device_of(matrix):
        return np.flatnonzero(np.isnan(to_host(matrix.min(0)))) if np.isnan(matrix.min()) else []


def _missing(table: Table, index: int) -> Array:
    data: Any = table.data
    if sparse.issparse(data):
        return np.isnan(data[:, [index]].toarray().ravel())
    column = data[index] if isinstance(data, Sequence) else Column(data[:, index])
    with device_of(column.values):
        return to_host(column.missing())
