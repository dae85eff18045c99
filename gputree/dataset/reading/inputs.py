"""Cuts an input that is too large to read at once into parts, each with its own targets."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from gputree.dataset.reading.files import (
    ROW_OVERHEAD,
    is_arrow_source,
    listed_rows,
    schema_of,
    tables_of,
)
from gputree.executors import partitions
from gputree.executors.partitions import VECTORS, Part, has_rows, is_dask
from gputree.executors.tiers import forget_pages, mapping_of
from gputree.memory import DEFAULT_LIMIT, return_freed_memory
from gputree.table.target import check_length

_PART_SHARE = 16  # of the memory limit
_LEAST_ROWS = 1024


def is_lazy(X: Any) -> bool:
    """Whether the rows can be had only part by part."""
    return not isinstance(X, np.ndarray) and (is_arrow_source(X) or is_dask(X))


def is_large_mapping(X: Any, limit: int) -> bool:
    return mapping_of(X) is not None and X.ndim > 0 and X.nbytes > limit / 4


def known_rows(X: Any) -> int:
    """How many rows a lazy or mapped table is known to have without reading it, or else 0."""
    if is_arrow_source(X):
        return listed_rows(X)
    return int(np.nan_to_num(X.shape[0])) if hasattr(X, "dtype") and X.ndim == 2 else 0


def parts_of(
    X: Any, vectors: Sequence[Any], limit: int = DEFAULT_LIMIT, columns: Sequence[str] = ()
) -> Iterator[Part]:
    """The parts of a lazy or mapped table, in turn. If X has all `columns`, it may skip others."""
    if is_dask(X):
        yield from partitions.computed_in_turn(X, vectors)
        return
    n_bytes, first = limit // _PART_SHARE, 0
    if is_arrow_source(X):
        wanted = [*columns, *(name for name in vectors if isinstance(name, str))]
        is_known = columns and set(wanted) <= set(schema_of(X).names)
        tables = tables_of(X, n_bytes, list(dict.fromkeys(wanted)) if is_known else None)
    else:
        step = max(n_bytes // (X[0].nbytes + ROW_OVERHEAD), _LEAST_ROWS)
        tables = (X[start : start + step] for start in range(0, len(X), step))
    for table in tables:
        rows, first = slice(first, first + len(table)), first + len(table)
        if all(len(vector) >= first for vector in vectors if has_rows(vector)):
            yield table, *(_safe_indexing(v, rows) if has_rows(v) else v for v in vectors)
        del table
        forget_pages([array for array in (X, *vectors) if isinstance(array, np.ndarray)])
        return_freed_memory()
    return_freed_memory()  # the reader's own
    for name, vector in zip(VECTORS, vectors, strict=False):
        if has_rows(vector):
            check_length(name, len(vector), first)


def results_of(
    function: Callable[..., Any], X: Any, vectors: Sequence[Any], columns: Sequence[str]
) -> list[Any]:
    """`function(*part)` for each part of a lazy table, computed where the part is."""
    if is_dask(X):
        return partitions.computed_results(function, X, vectors)
    return [function(*part) for part in parts_of(X, vectors, columns=columns)]
