"""Any table, as a shape, names and a way to read each column."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_cudf_dataframe, is_pandas_like_dataframe
from scipy import sparse

from gputree import limits
from gputree.table.arrays import PLAIN_DTYPES, read_array
from gputree.table.columns import Array
from gputree.table.encoding import Typed
from gputree.table.placement import as_array, device_of, is_on_gpu, may_be_rounded
from gputree.table.series import is_series, read_cudf, read_pandas, read_series

# Up to this many cells, copying a frame of numbers is quicker than taking it column by column.
_COPIED_CELLS = 2**14
# What pandas and Dask call the row numbers that they add to a Parquet file.
_SAVED_INDEX = re.compile(r"__index_level_[0-9]+__|__null_dask_index__")
_PLAIN_NAMES = {dtype.name for dtype in PLAIN_DTYPES}


class Source(NamedTuple):
    n_rows: int
    n_columns: int
    read: Callable[[int, str], Typed]  # the column at a position, under a name
    names: list[str] | None = None
    matrix: Array | None = None  # the whole table, if the kernels can read it as it is
    on_gpu: bool = False
    gpu_array: Array | None = None  # tells which GPU, where that need not be the current one
    to_numpy: Callable[[], Array] | None = None  # a frame's own conversion, which may round
    read_cells: Callable[[int], list[Any]] | None = None  # a column, as Python's values


def open_source(X: Any, *, by_rows: bool = False) -> Source:
    """Look at a table without reading its values. A sparse one becomes CSC, or else CSR."""
    if isinstance(X, np.ndarray | list | tuple):
        source = _open_array(as_array(X))
    elif sparse.issparse(X):
        source = _open_sparse(X, by_rows)
    else:
        source = open_frame(X) or _open_array(_other_array(X))
    shape = (source.n_rows, source.n_columns)
    if not source.n_rows:
        raise ValueError(f"X has no rows: 0 sample(s) (shape={shape}).")
    if not source.n_columns:
        raise ValueError(
            f"X has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    return source


def open_frame(X: Any) -> Source | None:
    """Open a data frame of any library; None if this is something else."""
    if is_pandas_like_dataframe(X):
        return _open_pandas_like(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"X is a lazy {type(X).__name__}. Collect it into a table first.")
    if not isinstance(frame, nw.DataFrame):
        if is_series(X) or not hasattr(X, "__arrow_c_stream__"):
            return None
        frame = nw.from_arrow(X, backend="pyarrow")
    if saved_indexes := _saved_indexes(frame):
        frame = frame.drop(saved_indexes)
    native, names = frame.to_native(), frame.columns
    # Polars would also turn dates and decimals into floats.
    copies_numbers = frame.implementation.is_polars() and all(
        type(dtype).__name__.lower() in _PLAIN_NAMES for dtype in native.dtypes
    )
    return Source(
        len(frame),
        len(names),
        lambda i, name: read_series(name, native[names[i]]),
        names,
        to_numpy=native.to_numpy if copies_numbers else None,
        read_cells=lambda i: frame.get_column(names[i]).to_list(),
    )


def matrix_of_numbers(source: Source) -> Array | None:
    """The table as one matrix, if it is one or is a small frame that converts without loss."""
    if source.to_numpy is None or source.n_rows * source.n_columns > _COPIED_CELLS:
        return source.matrix
    matrix = source.to_numpy()
    return matrix if matrix.dtype in PLAIN_DTYPES and not may_be_rounded(matrix) else None


def _saved_indexes(frame: "nw.DataFrame[Any]") -> list[str]:
    """Columns that pandas and Dask would read back as the index. An id there could leak y."""
    metadata = frame.to_native().schema.pandas_metadata if frame.implementation.is_pyarrow() else {}
    listed = (metadata or {}).get("index_columns", [])
    return [name for name in frame.columns if name in listed or _SAVED_INDEX.fullmatch(name)]


def _open_pandas_like(X: Any) -> Source:
    labels = X.columns.tolist()
    on_gpu = is_cudf_dataframe(X)
    read = read_cudf if on_gpu else read_pandas
    cells = cache(lambda: X.to_numpy(object))
    return Source(
        len(X),
        len(labels),
        lambda i, name: read(name, X[labels[i]]),
        None if labels == list(range(len(labels))) else list(map(str, labels)),
        on_gpu=on_gpu,
        to_numpy=None if on_gpu else X.to_numpy,
        read_cells=None if on_gpu else lambda i: cells()[:, i].tolist(),
    )


def _other_array(X: Any) -> Array:
    if is_series(X):
        raise _not_a_table((len(X),))
    if type(X).__module__.startswith("cupyx.scipy.sparse"):
        raise TypeError("X is a sparse matrix on the GPU. Pass X.get() or X.toarray().")
    array = as_array(X)
    if not array.ndim:
        raise TypeError(f"X must be an array, a data frame or a list, not {type(X).__name__}.")
    return array


def _open_array(X: Array) -> Source:
    if X.dtype.names and X.ndim == 1:
        names = list(X.dtype.names)
        return Source(len(X), len(names), lambda i, name: read_array(name, X[names[i]]), names)
    if X.ndim != 2:
        raise _not_a_table(X.shape)
    # These are converted in one pass, not one a column. Dask often hands over unaligned arrays.
    if type(X) is np.ndarray and not (X.flags.aligned and X.dtype.isnative):
        X = X.astype(X.dtype.newbyteorder("="))
    if X.dtype == np.float16:
        with device_of(X):
            X = X.astype(np.float32)
    on_gpu = is_on_gpu(X)
    is_plain = X.dtype in PLAIN_DTYPES and (on_gpu or type(X) is np.ndarray)
    return Source(
        X.shape[0],
        X.shape[1],
        lambda i, name: read_array(name, X[:, i]),
        matrix=X if is_plain else None,
        on_gpu=on_gpu,
        gpu_array=X if on_gpu else None,
    )


def _open_sparse(X: Any, by_rows: bool) -> Source:
    if X.ndim != 2:
        raise _not_a_table(X.shape)
    limits.COLUMNS.check("X", X.shape[1])  # before each is given room
    matrix = X.tocsr() if by_rows else X.tocsc()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.dtype not in PLAIN_DTYPES:
        feature, column = read_array("X", matrix.data)
        if feature.offset:
            raise ValueError("X is sparse and holds integers beyond int64. Make it dense.")
        matrix = type(matrix)((column.values, matrix.indices, matrix.indptr), matrix.shape)
    return Source(
        X.shape[0],
        X.shape[1],
        lambda i, name: read_array(name, matrix[:, [i]].toarray().ravel()),
        matrix=matrix,
    )


def _not_a_table(shape: tuple[int, ...]) -> ValueError:
    if shape == (0,):
        return ValueError("X has no rows.")
    return ValueError(
        f"Expected 2D array or a data frame, but X has shape {shape}. Reshape your data: "
        "X.reshape(-1, 1) is one column, and X.reshape(1, -1) one row."
    )
