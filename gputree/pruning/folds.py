"""Which rows a tree is grown on, and which it is judged on."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.pruning.subtrees import Indices
from gputree.table.columns import Target
from gputree.table.placement import as_array, to_host
from gputree.tree import starts_of


class Fold(NamedTuple):
    training: Indices
    held_out: Indices


class Splitter:
    """Divides the rows that have any weight. Classes are spread evenly and groups stay whole."""

    def __init__(self, target: Target, groups: Any, seed: int) -> None:
        self.target, self.seed = target, seed
        n_rows = len(target.values)
        weights = target.weights
        self.has_weight = np.ones(n_rows, np.bool_) if weights is None else to_host(weights > 0)
        self.rows = np.flatnonzero(self.has_weight)
        self.groups = None if groups is None else to_host(as_array(groups))
        if self.groups is not None and self.groups.shape != (n_rows,):
            raise ValueError(f"X has {n_rows} rows, but groups has shape {self.groups.shape}.")

    def hold_out(self, fraction: float) -> Fold:
        """Hold out a fraction of each class, rounded down so that every class is learnt."""
        from sklearn.model_selection import GroupShuffleSplit

        if self.groups is not None:
            splitter = GroupShuffleSplit(1, test_size=fraction, random_state=self.seed)
            return self._by_group(splitter)[0]
        order, class_sizes = self._shuffled_by_class()
        rank = np.arange(len(order)) - np.repeat(starts_of(class_sizes), class_sizes)
        held_out = np.zeros(len(order), np.bool_)
        held_out[order] = rank + 1 <= np.repeat(class_sizes * fraction, class_sizes)
        if not held_out.any():
            raise ValueError(
                f"validation_fraction={fraction} holds out no rows, with n_samples={len(order)}. "
                "Raise it, or pass validation_data to fit."
            )
        return Fold(self.rows[~held_out], self.rows[held_out])

    def folds(self, cv: Any, X: Any) -> list[Fold]:
        """`cv` is a number of folds, a scikit-learn splitter, or pairs of index arrays."""
        from sklearn.model_selection import GroupKFold, check_cv

        cv = 5 if cv is None else cv
        if not isinstance(cv, Integral):
            values, classes = to_host(self.target.values), self.target.classes
            y = values if classes is None else classes[values]
            return self._checked(check_cv(cv).split(X, y, self.groups))
        if self.groups is not None:
            return self._by_group(GroupKFold(cv, shuffle=True, random_state=self.seed))
        n_folds = int(cv)
        if n_folds > len(self.rows):
            raise ValueError(f"cv={cv} needs at least {cv} rows, but n_samples={len(self.rows)}.")
        fold = np.empty(len(self.rows), np.int64)
        fold[self._shuffled_by_class()[0]] = np.arange(len(fold)) % n_folds
        return [Fold(self.rows[fold != k], self.rows[fold == k]) for k in range(n_folds)]

    def _shuffled_by_class(self) -> tuple[Indices, Indices]:
        """Positions in `rows`, class after class, and the size of each class."""
        order = np.random.RandomState(self.seed).permutation(len(self.rows))
        if self.target.classes is None:
            return order, np.array([len(order)])
        labels = to_host(self.target.values)[self.rows]
        labels = labels.astype(np.min_scalar_type(len(self.target.classes)))  # sorts faster
        return order[np.argsort(labels[order], kind="stable")], np.bincount(labels)

    def _by_group(self, splitter: Any) -> list[Fold]:
        assert self.groups is not None
        splits = splitter.split(self.rows, groups=self.groups[self.rows])
        return [Fold(self.rows[training], self.rows[held_out]) for training, held_out in splits]

    def _checked(self, splits: Iterable[tuple[Any, Any]]) -> list[Fold]:
        every_row = np.arange(len(self.has_weight))
        folds = [Fold(*(self._with_weight(every_row, part) for part in split)) for split in splits]
        if not folds:
            raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
        return folds

    def _with_weight(self, every_row: Indices, selection: NDArray[Any]) -> Indices:
        rows = every_row[selection]
        rows = rows[self.has_weight[rows]]
        if not len(rows):
            raise ValueError("cv gave a split with no rows on one side, or none with any weight.")
        return rows
