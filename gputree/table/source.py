"""Any table, as a shape, names and a way to read each column."""

from collections.abc import Callable
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_cudf_dataframe, is_pandas_like_dataframe
from scipy import sparse

from gputree.table.arrays import PLAIN_DTYPES, read_array
from gputree.table.columns import Array
from gputree.table.encoding import Typed
from gputree.table.placement import as_array, is_on_gpu
from gputree.table.series import is_series, read_series

# Up to this many cells, copying a frame of floats is quicker than taking it column by column.
_COPIED_CELLS = 2**16


class Source(NamedTuple):
    n_rows: int
    n_columns: int
    read: Callable[[int, str], Typed]  # the column at a position, under a name
    names: list[str] | None = None
    matrix: Array | None = None  # the whole table, if the backends can read it as it is
    on_gpu: bool = False
    gpu_array: Array | None = None  # tells which GPU, where that need not be the current one


def open_source(X: Any) -> Source:
    """Look at a table without reading its values."""
    if isinstance(X, np.ndarray | list | tuple):
        source = _open_array(as_array(X))
    elif sparse.issparse(X):
        source = _open_sparse(X)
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
        labels = X.columns.tolist()
        names = None if labels == list(range(len(labels))) else list(map(str, labels))
        on_gpu = is_cudf_dataframe(X)
        return Source(
            len(X),
            len(labels),
            lambda i, name: read_series(name, X[labels[i]]),
            names,
            None if on_gpu else _small_matrix(X),
            on_gpu,
        )
    if is_series(X):
        return None
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"X is a lazy {type(X).__name__}. Collect it into a table first.")
    if not isinstance(frame, nw.DataFrame):
        if not hasattr(X, "__arrow_c_stream__"):
            return None
        frame = nw.from_arrow(X, backend="pyarrow")
    columns = frame.columns
    return Source(
        len(frame),
        len(columns),
        lambda i, name: read_series(name, frame.get_column(columns[i]).to_native()),
        columns,
        _small_matrix(frame.to_native()) if frame.implementation.is_polars() else None,
    )


def _small_matrix(frame: Any) -> Array | None:
    n_rows, n_columns = frame.shape
    if not 0 < n_rows * n_columns <= _COPIED_CELLS:
        return None
    dtypes = set(frame.dtypes)
    if len(dtypes) > 1 or str(dtypes.pop()).lower() not in ("float32", "float64"):
        return None
    matrix = frame.to_numpy()
    return matrix if matrix.dtype in PLAIN_DTYPES else None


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
    on_gpu = is_on_gpu(X)
    is_plain = X.dtype in PLAIN_DTYPES and (on_gpu or (type(X) is np.ndarray and X.flags.aligned))
    return Source(
        X.shape[0],
        X.shape[1],
        lambda i, name: read_array(name, X[:, i]),
        None,
        X if is_plain else None,
        on_gpu,
        X if on_gpu else None,
    )


def _open_sparse(X: Any) -> Source:
    if X.ndim != 2:
        raise _not_a_table(X.shape)
    matrix = X.tocsc()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.dtype not in PLAIN_DTYPES:
        feature, column = read_array("X", matrix.data)
        if feature.offset:
            raise ValueError("X is sparse and holds integers beyond int64. Make it dense.")
        matrix = sparse.csc_array((column.values, matrix.indices, matrix.indptr), matrix.shape)
    return Source(
        X.shape[0],
        X.shape[1],
        lambda i, name: read_array(name, matrix[:, [i]].toarray().ravel()),
        None,
        matrix,
    )


def _not_a_table(shape: tuple[int, ...]) -> ValueError:
    if shape == (0,):
        return ValueError("X has no rows.")
    return ValueError(
        f"Expected 2D array or a data frame, but X has shape {shape}. Reshape your data: "
        "X.reshape(-1, 1) is one column, and X.reshape(1, -1) one row."
    )
