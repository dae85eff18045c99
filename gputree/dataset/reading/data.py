"""Reads a table part by part, and makes the parts agree on categories, types and classes."""

import itertools
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree import limits
from gputree.dataset.reading.close_values import check_largest_integers, kept_apart
from gputree.dataset.reading.inputs import is_large_mapping, is_lazy, known_rows, parts_of
from gputree.dataset.reading.pieces import Piece, Reader
from gputree.executors.local import LocalExecutor
from gputree.executors.partitions import is_dask
from gputree.executors.sharded import Sharded
from gputree.executors.tiers import Tiers
from gputree.memory import DEFAULT_LIMIT, RESIDENT_SHARE
from gputree.table.columns import Target
from gputree.table.joining import common_schema, has_markers, in_common_terms
from gputree.table.placement import device_of
from gputree.table.schema import Schema
from gputree.table.target import common_target, in_classes_of
from gputree.table.weights import (
    check_total,
    class_sizes,
    class_weights,
    total_weight,
    with_class_weights,
    with_weights_over,
)

# Weights that add up to less are scaled up, since no float could scale them into fixed point.
_FAINT_WEIGHT = 2.0**-900


@dataclass(frozen=True)
class Data:
    """Pieces that agree. Those of a table in memory are one piece."""

    pieces: Sharded[Piece]
    schema: Schema
    target: Target  # without rows
    sizes: dict[int, int]  # by the pieces' numbers, in order
    groups: NDArray[Any] | None
    is_borrowed: bool  # whether the table is in the caller's memory, and so costs the fit none

    @property
    def n_rows(self) -> int:
        return sum(self.sizes.values())

    def of_targets[Result](self, step: Callable[..., Result], *arguments: Any) -> list[Result]:
        """`step(target, ...)` for each piece."""
        return self.pieces.collect(_of_target, step, *arguments)

    def with_targets(self, step: Callable[..., Target], *arguments: Any) -> "Data":
        """Each piece's target replaced by `step(target, ...)`."""
        pieces = self.pieces.map(_with_target, step, *arguments)
        return replace(self, pieces=pieces, target=step(self.target, *arguments))

    def class_sizes(self) -> NDArray[np.int64]:
        """How many rows of each class have weight."""
        return np.sum(self.of_targets(class_sizes), axis=0)

    def class_weights(self, class_weight: Any) -> NDArray[np.float64] | None:
        if class_weight is None or self.target.classes is None:
            return None
        return class_weights(class_weight, self.class_sizes(), self.target.classes)

    def weighted(self, by_class: NDArray[np.float64] | None) -> "Data":
        """With each class's weight, and checked to have some weight."""
        data = self if by_class is None else self.with_targets(with_class_weights, by_class)
        if data.target.weights is None:
            return data
        check_total(total := sum(data.of_targets(total_weight)))
        return (
            data.with_targets(with_weights_over, _FAINT_WEIGHT) if total < _FAINT_WEIGHT else data
        )


@contextmanager
def open_data(
    X: Any, y: Any, sample_weight: Any, groups: Any, reader: Reader, limit: int | None
) -> Iterator[Data]:
    """The vectors may be names of X's columns. Whatever is made from the data ends with this."""
    vectors, file_limit = (y, sample_weight, groups), limit or DEFAULT_LIMIT
    in_parts = is_lazy(X) or is_large_mapping(X, file_limit)
    if in_parts:
        limits.ROWS.check("X", known_rows(X))
    with _current_cluster(X, limit) as cluster, closing(LocalExecutor()) as executor:
        executor.tiers = Tiers(RESIDENT_SHARE * file_limit) if in_parts else None
        try:
            if cluster is not None:
                yield _agreed(cluster.load(X, vectors, reader.read_part), file_limit, True)
            elif in_parts:
                parts = parts_of(X, vectors, file_limit)
                # Unlike a loop, these hold on to no part while the next is read.
                pieces = filter(None, map(reader.read_part, itertools.count(), parts))
                yield _agreed(Sharded.of(executor, pieces), file_limit, False)
            else:
                yield _agreed(
                    Sharded.of(executor, [reader.read(0, (X, *vectors))]), file_limit, True
                )
        except BaseException as error:
            if in_parts or executor.tiers:  # a notebook keeps the traceback, and with it the shards
                traceback.clear_frames(error.__traceback__)
            raise


def _current_cluster(X: Any, limit: int | None) -> AbstractContextManager[Any]:
    if "distributed" not in sys.modules or not is_dask(X):
        return nullcontext()
    from gputree.executors.cluster import current_cluster

    return current_cluster(limit)


class _Summary(NamedTuple):
    number: int
    n_rows: int
    schema: Schema
    marked: list[bool]
    target: Target
    groups: NDArray[Any] | None


def _agreed(pieces: Sharded[Piece], limit: int, is_borrowed: bool) -> Data:
    pieces = kept_apart(pieces, limit)
    summaries = sorted(pieces.collect(_summary), key=attrgetter("number"))
    if not summaries:
        raise ValueError("X has no rows.")
    numbers, sizes, schemas, marked, targets, groups = zip(*summaries, strict=True)
    schema, target = schemas[0], targets[0]
    if len(summaries) > 1:
        schema, target = common_schema(schemas), common_target(targets)
        pieces = pieces.map(_in_common_terms, schema, np.any(marked, axis=0).tolist(), target)
        check_largest_integers(pieces, schema)
    all_groups = None if groups[0] is None else np.concatenate(groups)
    sizes_by_number = dict(zip(numbers, sizes, strict=True))
    return Data(pieces, schema, target, sizes_by_number, all_groups, is_borrowed)


def _summary(piece: Piece) -> _Summary:
    number, table, schema, target, groups, _ = piece
    return _Summary(number, table.n_rows, schema, has_markers(table), target.without_rows(), groups)


def _in_common_terms(piece: Piece, schema: Schema, marked: list[bool], target: Target) -> Piece:
    table = in_common_terms(piece.table, piece.schema, schema, marked)
    return _with_target(
        Piece(piece.number, table, schema, piece.target, None), in_classes_of, target
    )


def _of_target[Result](piece: Piece, step: Callable[..., Result], *arguments: Any) -> Result:
    with device_of(piece.target.values):
        return step(piece.target, *arguments)


def _with_target(piece: Piece, step: Callable[..., Target], *arguments: Any) -> Piece:
    return piece._replace(target=_of_target(piece, step, *arguments))
