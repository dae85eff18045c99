"""Which rows a tree is grown on, and which it is judged on."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.executors.sharded import Sharded
from gputree.pruning.sample import Rows, Sample
from gputree.pruning.shuffling import WEIGHTLESS, Marks, marks_by_rank, weighty_sizes
from gputree.pruning.subtrees import Indices
from gputree.tree import starts_of


class Fold(NamedTuple):
    training: Sharded[Rows]
    held_out: Sharded[Rows]


class _Column(NamedTuple):
    y: NDArray[Any]
    has_weight: NDArray[np.bool_]


class FoldMaker:
    """Divides the rows that have any weight. Classes are spread evenly and groups stay whole."""

    def __init__(self, dataset: Dataset, groups: NDArray[Any] | None, seed: int) -> None:
        self.dataset, self.groups, self.seed = dataset, groups, seed

    def hold_out(self, fraction: float) -> Fold:
        """Hold out a fraction of each class, rounded down so that every class is learnt."""
        from sklearn.model_selection import GroupShuffleSplit

        if self.groups is not None:
            splitter = GroupShuffleSplit(1, test_size=fraction, random_state=self.seed)
            return self._by_group(splitter)[0]
        if not ((sizes := weighty_sizes(self.dataset)) * fraction >= 1).any():
            raise ValueError(
                f"validation_fraction={fraction} holds out no rows, with n_samples={sizes.sum()}. "
                "Raise it, or pass validation_data to fit."
            )

        def is_held_out(label: Indices, rank: Indices) -> NDArray[np.bool_]:
            return np.floor((rank + 1) * fraction) > np.floor(rank * fraction)

        return _fold(marks_by_rank(self.dataset, self.seed, is_held_out), 1)

    def folds(self, cv: Any, X: Any) -> list[Fold]:
        """`cv` is a number of folds, a scikit-learn splitter, or pairs of index arrays."""
        from sklearn.model_selection import GroupKFold, check_cv

        cv = 5 if cv is None else cv
        if not isinstance(cv, Integral):
            y = self._column.y
            X = np.empty((len(y), 0)) if X is None else X
            return self._checked(check_cv(cv).split(X, y, self.groups))
        if self.groups is not None:
            return self._by_group(GroupKFold(cv, shuffle=True, random_state=self.seed))
        n_folds, sizes = int(cv), weighty_sizes(self.dataset)
        if n_folds > sizes.sum():
            raise ValueError(f"cv={cv} needs at least {cv} rows, but n_samples={sizes.sum()}.")
        starts = starts_of(sizes)
        marks = marks_by_rank(self.dataset, self.seed, lambda c, rank: (starts[c] + rank) % n_folds)
        return [_fold(marks, k) for k in range(n_folds)]

    @cached_property
    def _column(self) -> _Column:
        """In the table's order, for splitters that go by position."""
        sample = Sample(self.dataset)
        target, order = sample.target(), np.argsort(sample.positions(), kind="stable")
        has_weight = np.ones(len(order), np.bool_) if target.weights is None else target.weights > 0
        y = target.values if target.classes is None else target.classes[target.values]
        return _Column(y[order], has_weight[order])

    def _by_group(self, splitter: Any) -> list[Fold]:
        assert self.groups is not None
        rows = np.flatnonzero(self._column.has_weight)
        splits = splitter.split(rows, groups=self.groups[rows])
        return self._checked((rows[training], rows[held_out]) for training, held_out in splits)

    def _checked(self, splits: Iterable[tuple[Any, Any]]) -> list[Fold]:
        every_row = np.arange(self.dataset.n_rows)
        folds = [Fold(*(self._sharded(every_row[part]) for part in split)) for split in splits]
        if not folds:
            raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
        return folds

    def _sharded(self, positions: Indices) -> Sharded[Rows]:
        positions = np.sort(positions[self._column.has_weight[positions]])
        if not len(positions):
            raise ValueError("cv gave a split with no rows on one side, or none with any weight.")
        parts = self.dataset.shards
        bounds = parts.collect(_bounds)
        own = (positions[slice(*positions.searchsorted(both))] - both[0] for both in bounds)
        return Sharded.of(parts.executor, (rows.astype(np.int32) for rows in own))


def _fold(marks: Sharded[Marks], held_out: int) -> Fold:
    return Fold(marks.map(_rows, held_out, False), marks.map(_rows, held_out, True))


def _rows(marks: Marks, mark: int, has_it: bool) -> Rows:
    return np.flatnonzero(((marks == mark) == has_it) & (marks != WEIGHTLESS)).astype(np.int32)


def _bounds(shard: Shard) -> tuple[int, int]:
    return shard.first_row, shard.first_row + shard.table.n_rows
