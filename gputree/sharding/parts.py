"""Cuts an input that is too large to read at once into parts, each with its own targets."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from gputree.backends.shelf import forget_pages, mapping_of
from gputree.extras import needs_extra
from gputree.memory import DEFAULT_LIMIT
from gputree.sharding.files import is_arrow_source, schema_of, tables_of
from gputree.table.target import check_length

# Some rows of X, and what belongs to them of each vector: values, a column's name, or None.
Part = tuple[Any, ...]

VECTORS = ("y", "sample_weight", "groups")
_PART_SHARE = 16  # of the memory limit
_LEAST_ROWS = 1024


def is_dask(X: Any) -> bool:
    dask = sys.modules.get("dask")
    return dask is not None and dask.is_dask_collection(X) and hasattr(X, "to_delayed")


def is_lazy(X: Any) -> bool:
    """Whether the rows can be had only part by part."""
    return not isinstance(X, np.ndarray) and (is_arrow_source(X) or is_dask(X))


def is_large_mapping(X: Any, limit: int) -> bool:
    return mapping_of(X) is not None and X.ndim > 0 and X.nbytes > limit / 4


def parts_of(
    X: Any, vectors: Sequence[Any], limit: int = DEFAULT_LIMIT, columns: Sequence[str] = ()
) -> Iterator[Part]:
    """The parts of a lazy or mapped table, in turn. If X has all `columns`, it may skip others."""
    if is_dask(X):
        yield from (_dask().compute(*part) for part in delayed_parts(X, vectors))
        return
    n_bytes, first = limit // _PART_SHARE, 0
    if is_arrow_source(X):
        wanted = [*columns, *(name for name in vectors if isinstance(name, str))]
        is_known = columns and set(wanted) <= set(schema_of(X).names)
        tables = tables_of(X, n_bytes, list(dict.fromkeys(wanted)) if is_known else None)
    else:
        step = max(n_bytes // (X[0].nbytes + 32), _LEAST_ROWS)
        tables = (X[start : start + step] for start in range(0, len(X), step))
    for table in tables:
        rows, first = slice(first, first + len(table)), first + len(table)
        if all(len(vector) >= first for vector in vectors if _has_rows(vector)):
            yield table, *(_safe_indexing(v, rows) if _has_rows(v) else v for v in vectors)
        del table
        forget_pages([array for array in (X, *vectors) if isinstance(array, np.ndarray)])
    for name, vector in zip(VECTORS, vectors, strict=False):
        if _has_rows(vector):
            check_length(name, len(vector), first)


def delayed_parts(X: Any, vectors: Sequence[Any]) -> list[Part]:
    """A Dask collection's partitions, and the same rows of each vector."""
    blocks = _blocks_of(X)
    if all(not _has_rows(vector) or _is_aligned(vector, X) for vector in vectors):
        columns = [_blocks_of(v) if _has_rows(v) else [v] * len(blocks) for v in vectors]
        return list(zip(blocks, *columns, strict=True))
    sizes = _sizes_of(X)
    columns = [
        _cut(name, vector, sizes) if _has_rows(vector) else [vector] * len(blocks)
        for name, vector in zip(VECTORS, vectors, strict=False)
    ]
    return list(zip(blocks, *columns, strict=True))


def results_of(
    function: Callable[..., Any], X: Any, vectors: Sequence[Any], limit: int, columns: Sequence[str]
) -> list[Any]:
    """`function(*part)` for each part of a lazy table, computed where the part is."""
    if is_dask(X):
        dask = _dask()
        task = dask.delayed(function)
        return list(dask.compute(*(task(*part) for part in delayed_parts(X, vectors))))
    return [function(*part) for part in parts_of(X, vectors, limit, columns)]


def lazy_results(function: Callable[[Any], Any], X: Any, like: Any) -> Any:
    """A Dask array of `function(partition)`, whose rows are like those of `like`."""
    dask, blocks = _dask(), _blocks_of(X)
    sizes, task = (
        X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(blocks),
        dask.delayed(function),
    )
    results = [
        dask.array.from_delayed(task(block), (size, *like.shape[1:]), meta=like)
        for block, size in zip(blocks, sizes, strict=True)
    ]
    return dask.array.concatenate(results)


def _dask() -> Any:
    with needs_extra("dask"):
        import dask.array
    return dask


def _has_rows(vector: Any) -> bool:
    return is_dask(vector) or (hasattr(vector, "__len__") and not isinstance(vector, str))


def _blocks_of(collection: Any) -> list[Any]:
    if hasattr(collection, "chunks") and collection.ndim == 2:
        collection = collection.rechunk({1: -1})
    return np.ravel(np.array(collection.to_delayed(), dtype=object)).tolist()


def _is_aligned(vector: Any, X: Any) -> bool:
    """Whether a vector is known to be cut as X is. Partitions of unknown sizes must be counted."""
    if not (hasattr(vector, "chunks") and hasattr(X, "chunks") and is_dask(vector)):
        return False
    return vector.chunks[0] == X.chunks[0] and not np.isnan(X.shape[0])


def _sizes_of(collection: Any) -> list[int]:
    if hasattr(collection, "chunks") and not np.isnan(collection.shape[0]):
        return list(collection.chunks[0])
    dask = _dask()
    return list(dask.compute(*map(dask.delayed(len), _blocks_of(collection))))


def _cut(name: str, vector: Any, sizes: list[int]) -> list[Any]:
    dask, own_sizes = _dask(), _sizes_of(vector) if is_dask(vector) else [len(vector)]
    check_length(name, sum(own_sizes), sum(sizes))
    if is_dask(vector) and own_sizes == sizes:
        return _blocks_of(vector)
    if is_dask(vector) and hasattr(vector, "chunks"):
        return _blocks_of(vector.compute_chunk_sizes().rechunk({0: tuple(sizes)}))
    vector, stops = vector.compute() if is_dask(vector) else vector, np.cumsum(sizes).tolist()
    slices = (slice(stop - size, stop) for stop, size in zip(stops, sizes, strict=True))
    return [dask.delayed(_safe_indexing(vector, rows), traverse=False) for rows in slices]
