"""A Dask collection's partitions, each with the same rows of the vectors that go with it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from gputree.extras import needs_extra
from gputree.table.target import check_length

# Some rows of X, and what belongs to them of each vector: values, a column's name, or None.
type Part = tuple[Any, ...]
type Blocks = list[Any]

VECTORS = ("y", "sample_weight", "groups")


def is_dask(X: Any) -> bool:
    dask = sys.modules.get("dask")
    return dask is not None and dask.is_dask_collection(X) and hasattr(X, "to_delayed")


def has_rows(vector: Any) -> bool:
    return hasattr(vector, "__len__") and not isinstance(vector, str)


def delayed_parts(
    X: Any, vectors: Sequence[Any], persist: Callable[[Blocks], Blocks] = list
) -> list[Part]:
    """`persist` can keep the partitions, which may have to be counted before they are used."""
    blocks = persist(_blocks_of(X))
    sizes = _sizes_of(X, blocks) if any(map(has_rows, vectors)) else []
    columns = [
        _cut(name, vector, sizes, persist) if has_rows(vector) else [vector] * len(blocks)
        for name, vector in zip(VECTORS, vectors, strict=False)
    ]
    return list(zip(blocks, *columns, strict=True))


def computed_in_turn(X: Any, vectors: Sequence[Any]) -> Iterator[Part]:
    return (_dask().compute(*part) for part in delayed_parts(X, vectors))


def computed_results(function: Callable[..., Any], X: Any, vectors: Sequence[Any]) -> list[Any]:
    task = _dask().delayed(function)
    return list(_dask().compute(*(task(*part) for part in delayed_parts(X, vectors))))


def lazy_results(function: Callable[[Any], Any], X: Any, like: Any) -> Any:
    """A Dask array of `function(partition)`, whose rows are like those of `like`."""
    dask, blocks = _dask(), _blocks_of(X)
    sizes = X.chunks[0] if _is_array(X) else [np.nan] * len(blocks)
    task = dask.delayed(function)
    results = [
        dask.array.from_delayed(task(block), (size, *like.shape[1:]), meta=like)
        for block, size in zip(blocks, sizes, strict=True)
    ]
    return dask.array.concatenate(results)


def _dask() -> Any:
    with needs_extra("dask"):
        import dask.array
    return dask


def _is_array(collection: Any) -> bool:
    return isinstance(collection, _dask().array.Array)


def _blocks_of(collection: Any) -> Blocks:
    if not _is_array(collection):
        return collection.to_delayed()
    whole_rows = dict.fromkeys(range(1, collection.ndim), -1)
    return collection.rechunk(whole_rows).to_delayed().ravel().tolist()


def _sizes_of(collection: Any, blocks: Blocks) -> list[int]:
    """Even a frame and its own column may be partitioned differently."""
    if _is_array(collection) and not np.isnan(collection.shape[0]):
        return list(collection.chunks[0])
    return list(_dask().compute(*map(_dask().delayed(len), blocks)))


def _cut(name: str, vector: Any, sizes: list[int], persist: Callable[[Blocks], Blocks]) -> Blocks:
    delayed, wanted = _dask().delayed, list(pairwise(accumulate(sizes, initial=0)))
    if not is_dask(vector):
        check_length(name, len(vector), sum(sizes))
        return [delayed(_safe_indexing(vector, slice(*rows)), traverse=False) for rows in wanted]
    blocks = persist(_blocks_of(vector))
    own_sizes = _sizes_of(vector, blocks)
    check_length(name, sum(own_sizes), sum(sizes))
    if own_sizes == sizes:
        return blocks
    starts, cuts = np.cumsum([0, *own_sizes[:-1]]), []
    for first, stop in wanted:
        low = int(starts.searchsorted(first, "right")) - 1
        high = max(int(starts.searchsorted(stop)), low + 1)
        rows = slice(int(first - starts[low]), int(stop - starts[low]))
        cuts.append(delayed(_rows_of)(blocks[low:high], rows))
    return cuts


def _rows_of(blocks: Blocks, rows: slice) -> Any:
    if not hasattr(blocks[0], "iloc"):
        return np.concatenate(blocks)[rows]
    from dask.dataframe.dispatch import concat

    return concat(blocks).iloc[rows]
