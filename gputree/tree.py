"""A fitted tree, as flat host arrays."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from gputree_kernels import records

# C4.5 takes a later class only if it is more probable by more than this.
BLENDED_TIE_SLACK = 1e-6
# Below both of these, a variance has lost digits to underflow.
_FAINT_IMPURITY, _FAINT_MEAN = 1e-290, 1e-130


class NodeKind(enum.IntEnum):
    """How a node sends a value that is present to one of its branches."""

    LEAF = records.LEAF
    THRESHOLD = records.THRESHOLD  # branch 0 if the value is at most the threshold, else 1
    IS_MISSING = records.IS_MISSING  # branch 0 for every value; branch 1 is for missing ones
    # A listed category takes its listed branch; others go as missing ones do.
    SUBSET = records.SUBSET
    # The branch is the category's code; a further one is for missing values.
    MULTIWAY = records.MULTIWAY


@dataclass(frozen=True, eq=False)
class Observed:
    """What the rows at each node hold, by `sample_weight` alone.

    Predictions also follow `class_weight` and `monotonic_cst`, which say nothing of a population.
    """

    is_weighted: bool  # whether the figures are
    weight: NDArray[np.float64]
    value: NDArray[np.float64]  # (nodes, classes) rates or (nodes, 1) means; 0 if empty
    # Shaped like `value`: the sum of the squares of the rows' shares of the node's weight.
    squared_shares: NDArray[np.float64]
    standard_error: NDArray[np.float64]  # of a mean; 0 for classes

    @classmethod
    def of_plain_rates(cls, n_rows: NDArray[np.float64], rates: NDArray[np.float64]) -> "Observed":
        """Those of rows without weights."""
        size = np.where(n_rows > 0, n_rows, np.inf)[:, None]
        return cls(False, n_rows, rates, rates / size, np.zeros(len(rates)))

    def at(self, nodes: NDArray[Any]) -> "Observed":
        arrays = self.weight, self.value, self.squared_shares, self.standard_error
        return Observed(self.is_weighted, *(array[nodes] for array in arrays))


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in breadth-first order, so that a node's children are neighbours. The root is 0.

    Branch `b` of a node leads to node `first_child[node] + b`. The arrays are never modified.
    Fields that do not apply to a node are 0, and `feature` is -1 at a leaf.
    """

    kind: NDArray[np.uint8]  # a NodeKind
    n_children: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]  # floats are compared with this, in float64
    integer_threshold: NDArray[np.int64]  # stored integers of a non-FLOAT feature, with this
    missing_branch: NDArray[np.int32]
    n_listed: NDArray[np.int32]  # how many categories a SUBSET node lists
    n_rows: NDArray[np.int64]  # training rows that reach the node, whole or in part
    weight: NDArray[np.float64]
    impurity: NDArray[np.float64]  # per unit of weight
    value: NDArray[np.float64]  # (nodes, classes) shares or (nodes, 1) means; if empty, parent's
    listed_category: NDArray[np.int32]  # the SUBSET nodes' lists end to end, each ascending
    listed_branch: NDArray[np.int32]
    class_order: NDArray[np.int32]  # classes in the order that they win ties; empty for regression
    # C4.5: a missing value's prediction is the mean over all branches, weighted by `weight`.
    # `missing_branch` is then the heaviest branch, for questions that need a single leaf.
    blends_missing: bool = False
    # For reports, where `weight` and `value` are not plain counts, rates and means.
    observed: Observed | None = field(default=None, compare=False)

    @property
    def n_nodes(self) -> int:
        return len(self.kind)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @property
    def max_depth(self) -> int:
        return len(self.level_starts) - 2

    @property
    def has_usable_impurity(self) -> bool:
        """False for targets whose squares overflow or underflow."""
        if self.n_nodes > 1 and self.impurity[0] < _FAINT_IMPURITY:
            return not 0 < abs(self.value).max() < _FAINT_MEAN
        return bool(np.isfinite(self.impurity).all())

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return self.n_children == 0

    @cached_property
    def first_child(self) -> NDArray[np.int64]:
        return 1 + starts_of(self.n_children)

    @cached_property
    def first_listed(self) -> NDArray[np.int64]:
        return starts_of(self.n_listed)

    @cached_property
    def parent(self) -> NDArray[np.int64]:
        """Each node's parent; -1 for the root."""
        return np.concatenate([[-1], np.repeat(np.arange(self.n_nodes), self.n_children)])

    @cached_property
    def level_starts(self) -> list[int]:
        """The first node of each depth, and then the number of nodes."""
        starts = [0, 1]
        while starts[-1] < self.n_nodes:
            starts.append(int(self.first_child[starts[-1]]))
        return starts

    @cached_property
    def depth(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(self.max_depth + 1), np.diff(self.level_starts))

    @cached_property
    def predicted_class(self) -> NDArray[np.int64]:
        return self.most_probable(self.value)

    @property
    def is_weighted(self) -> bool:
        """Whether its impurities and pruning scores are, by sample or by class."""
        observed = self.observed
        if observed is None:
            return False
        by_class = observed.weight[0] * observed.value[0], self.weight[0] * self.value[0]
        return observed.is_weighted or (len(self.class_order) > 0 and not np.allclose(*by_class))

    @cached_property
    def tested_features(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.feature + 1)[1:]).tolist()

    def check_impurity(self) -> None:
        if not self.has_usable_impurity:
            raise ValueError(
                "The square of y is too large or too small for a float, so impurities cannot be "
                "compared. Rescale y."
            )

    def levels(self) -> Iterator[slice]:
        """The nodes of each depth, from the root down."""
        return map(slice, self.level_starts, self.level_starts[1:])

    def most_probable(self, shares: Any) -> Any:
        """The class that each row of a NumPy or CuPy array of class shares predicts."""
        slack = BLENDED_TIE_SLACK if self.blends_missing else 0.0
        first, *others = self.class_order.tolist()
        best = shares[:, first]
        winner = np.full_like(best, first, dtype=np.int64)
        for label in others:
            wins = shares[:, label] > best + slack
            best, winner = np.where(wins, shares[:, label], best), np.where(wins, label, winner)
        return winner

    def cut(self, to_leaves: NDArray[np.bool_]) -> "Tree":
        """The tree in which the marked nodes are leaves, without their descendants."""
        splits = ~(self.is_leaf | to_leaves)
        kept = np.ones(self.n_nodes, np.bool_)
        for level in list(self.levels())[1:]:
            kept[level] = splits[self.parent[level]]
            splits[level] &= kept[level]
        listed = np.repeat(splits, self.n_listed)
        tests = ("kind", "n_children", "threshold", "integer_threshold", "missing_branch")
        changes: dict[str, Any] = {
            name: getattr(self, name)[kept] for name in ("n_rows", "weight", "impurity", "value")
        }
        changes |= {n: np.where(splits, getattr(self, n), 0)[kept] for n in (*tests, "n_listed")}
        return replace(
            self,
            feature=np.where(splits, self.feature, -1)[kept],
            listed_category=self.listed_category[listed],
            listed_branch=self.listed_branch[listed],
            observed=self.observed and self.observed.at(kept),
            **changes,
        )

    # scikit-learn's names for what means the same here.
    node_count = n_nodes
    n_node_samples = property(lambda self: self.n_rows)
    weighted_n_node_samples = property(lambda self: self.weight)

    @property
    def children_left(self) -> NoReturn:
        raise AttributeError(
            "This tree's nodes can have any number of children. For scikit-learn's layout, "
            "read gputree.to_sklearn(model).tree_."
        )

    children_right = missing_go_to_left = n_classes = n_features = n_outputs = children_left

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and all(
            np.array_equal(getattr(self, own.name), getattr(other, own.name))
            for own in fields(self)
            if own.compare
        )

    def __getstate__(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}


def starts_of(sizes: NDArray[Any]) -> NDArray[np.int64]:
    """Where each of some segments starts when they are laid end to end."""
    return sizes.cumsum(dtype=np.int64) - sizes


def ranges(starts: Any, sizes: NDArray[Any]) -> NDArray[np.int64]:
    """The numbers in some ranges, end to end. `starts` is an array, or one start for all."""
    numbers = (starts - starts_of(sizes)).repeat(sizes)
    numbers += np.arange(len(numbers))
    return numbers
