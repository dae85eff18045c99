"""ID3 and C4.5: trees with a branch for each category."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from gputree.dataset.reading.data import Data
from gputree.dataset.reading.pieces import Piece
from gputree.estimators.base import TreeClassifier
from gputree.executors.sums import Sums, summed
from gputree.settings import Algorithm
from gputree.table.placement import device_of
from gputree.table.weights import with_weightless_classes, with_weights_over


@dataclass(kw_only=True, eq=False, repr=False)
class ID3Classifier(TreeClassifier):
    """Quinlan's ID3: a branch for each category, chosen by information gain.

    A numeric column gets threshold splits. Takes the parameters of `DecisionTreeClassifier`,
    without `splitter`, `monotonic_cst` and `category_penalty`, and with these values:

    Parameters
    ----------
    criterion : {"entropy", "gini", "error"}, default="entropy"
    """

    criterion: str = "entropy"

    _algorithm = Algorithm.ID3
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TreeClassifier._parameter_constraints,
        "criterion": [StrOptions({"entropy", "gini", "error"})],
    }

    def _criterion(self) -> str:
        return self.criterion


@dataclass(kw_only=True, eq=False, repr=False)
class C45Classifier(TreeClassifier):
    """Quinlan's C4.5: gain ratio, fractional rows for missing values, and error-based pruning.

    Takes the parameters of `DecisionTreeClassifier`, without `criterion`, `splitter`,
    `monotonic_cst` and `category_penalty`, and with these defaults:

    Parameters
    ----------
    min_samples_leaf : int or float, default=2
        The weight that at least two branches of a split must reach.
    pruning : {"error_based", "pessimistic", "reduced_error", "cross_validation"} or None, \
default="error_based"
    confidence : float, default=0.25
        Smaller values prune more.
    subtree_raising : bool, default=True
        Whether pruning may replace a node by its heaviest child's subtree.
    """

    min_samples_leaf: int | float = 2
    pruning: str | None = "error_based"

    _algorithm = Algorithm.C45

    def _criterion(self) -> str:
        return "entropy"

    def _prepare(self, data: Data) -> Data:
        if data.target.weights is None:
            return data
        sizes = data.class_sizes()
        if not sizes.all():
            data = data.with_targets(with_weightless_classes, int((sizes == 0).sum()))
        # C4.5 reads a weight as a number of rows. Weights that add up to 1, as in boosting, would
        # make the whole table smaller than one leaf.
        (total,), n_rows = summed(data.pieces, _add_weights, 1), sizes.sum()
        return data.with_targets(with_weights_over, total / n_rows) if total < n_rows else data


def _add_weights(piece: Piece, sums: Sums) -> None:
    weights: Any = piece.target.weights
    with device_of(weights):
        sums.add(np.zeros_like(weights, np.int32), weights)
