"""Puts each class's rows in a random order that depends on their values, not on their places."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset
from gputree.dataset.shard import HASH_RANGE, Shard
from gputree.dataset.targets import ShardTargets, join_outcomes
from gputree.executors.sharded import Sharded
from gputree.pruning.subtrees import Indices
from gputree.table.placement import to_host
from gputree.tree import ranges
from gputree_kernels.rows import Outcomes

type Marks = NDArray[np.int32]
WEIGHTLESS = -1  # as a mark


class _Hashed(NamedTuple):
    """Rows that have weight; on the host."""

    hashes: Indices
    outcomes: Outcomes


def weighty_sizes(dataset: Dataset) -> Indices:
    """How many rows of each class have weight. Regression has one class."""
    targets = dataset.targets
    return np.sum(targets.parts.collect(_class_sizes, targets.n_classes or 1), axis=0)


def marks_by_rank(
    dataset: Dataset, seed: int, mark: Callable[[Indices, Indices], NDArray[np.generic]]
) -> Sharded[Marks]:
    """`mark(label, rank in the class)` for each row.

    Rows are ranked by a hash. Only rows that are alike in everything can change places.
    """
    hashes = dataset.shards.map(_hashes, dataset.targets.parts, seed)
    n_passes = (
        1 if dataset.migration is None else -(-dataset.n_rows // dataset.device.tuning.round_cells)
    )
    span = -(-HASH_RANGE // n_passes)
    n_seen, marks = (
        np.zeros(dataset.targets.n_classes or 1, np.int64),
        [],
    )
    for lowest in range(0, HASH_RANGE, span):
        of_shards = dataset.targets.parts.collect(_hashed_in, hashes, lowest, span - 1)
        outcomes = join_outcomes(own.outcomes for own in of_shards)
        order = _ranked(
            _Hashed(np.concatenate([own for own, _ in of_shards]), outcomes), len(n_seen)
        )
        sizes = (
            np.bincount(outcomes.labels, minlength=len(n_seen))
            if len(n_seen) > 1
            else np.array([len(order)])
        )
        marked = np.empty(len(order), np.int32)
        marked[order] = mark(np.repeat(np.arange(len(sizes)), sizes), ranges(n_seen, sizes))
        n_seen += sizes
        stops = np.cumsum([len(own) for own, _ in of_shards])
        marks.append(Sharded.of(dataset.shards.executor, np.split(marked, stops[:-1])))
    return hashes.map(_assembled, span, *marks)


def _ranked(rows: _Hashed, n_classes: int) -> Indices:
    """Positions of the rows, class after class."""
    order, (labels, values, weights) = np.argsort(rows.hashes), rows.outcomes
    if tie_breakers := [column for column in (weights, values) if len(column)]:
        is_tied = np.diff(rows.hashes[order]) == 0
        tied = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))[: len(order)]
        alike = order[tied]
        order[tied] = alike[np.lexsort([column[alike] for column in (*tie_breakers, rows.hashes)])]
    if n_classes == 1:
        return order
    narrow = labels.astype(np.min_scalar_type(n_classes))  # sorts faster
    return order[np.argsort(narrow[order], kind="stable")]


def _class_sizes(targets: ShardTargets, n_classes: int) -> Indices:
    rows = targets.weighty_rows()
    if n_classes == 1 or not len(rows):
        return np.full(n_classes, len(rows))
    return to_host(np.bincount(targets.outcomes.labels.take(rows), minlength=n_classes))


def _hashes(shard: Shard, targets: ShardTargets, seed: int) -> Indices:
    hashes = to_host(shard.hashes(shard.every_row(), shard.table.n_features, seed))
    if len(targets.outcomes.weights):
        hashes[to_host(targets.outcomes.weights == 0)] = WEIGHTLESS
    return hashes


def _hashed_in(targets: ShardTargets, hashes: Indices, lowest: int, reach: int) -> _Hashed:
    rows = np.flatnonzero((hashes >= lowest) & (hashes <= min(lowest + reach, HASH_RANGE - 1)))
    return _Hashed(hashes[rows], targets.on_host(rows))


def _assembled(hashes: Indices, span: int, *of_passes: Marks) -> Marks:
    marks = np.full(len(hashes), WEIGHTLESS, np.int32)
    pass_of = hashes // span if len(of_passes) > 1 else np.minimum(hashes, 0)
    for number, own in enumerate(of_passes):
        marks[pass_of == number] = own
    return marks
