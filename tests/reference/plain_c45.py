"""Unpruned C4.5, a node at a time, by the rules of Weka's J48.

Unlike J48, it will cut between any two values that differ, however little, and it reads a weight
as a number of rows in every rule.
"""

import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from reference.brute_force import cuts, entropy, sums_by
from reference.walk import read_columns, threshold_of

SLACK = 1e-6


@dataclass
class Node:
    counts: np.ndarray  # the weight of each class
    feature: int = -1
    threshold: float | None = None
    children: list["Node"] = field(default_factory=list)

    def errors_as_leaf(self):
        return self.counts.sum() - self.counts.max()

    def errors(self):
        return sum(c.errors() for c in self.children) if self.children else self.errors_as_leaf()

    def collapse(self):
        if self.errors() >= self.errors_as_leaf() - 1e-3:
            return Node(self.counts)
        return Node(
            self.counts, self.feature, self.threshold, [c.collapse() for c in self.children]
        )

    def breadth_first(self):
        nodes = [self]
        for node in nodes:
            nodes.extend(node.children)
        return nodes

    def predict(self, columns, row):
        if not self.children:
            return self.counts / self.counts.sum()
        column = columns[self.feature]
        if column.missing[row]:
            parts = [(c.counts.sum(), c) for c in self.children if c.counts.any()]
            return sum(w * child.predict(columns, row) for w, child in parts) / self.counts.sum()
        child = self.children[branch_of(column.values[row], self.threshold)]
        return (
            child.predict(columns, row) if child.counts.any() else Node(self.counts).predict(0, 0)
        )


class Candidate(NamedTuple):
    feature: int
    gain: float
    branch_weights: np.ndarray  # of the rows whose value is known
    threshold: float | None = None

    def gain_ratio(self, weight):
        unknown = max(weight - self.branch_weights.sum(), 0)
        information = entropy(np.append(self.branch_weights, unknown))
        return self.gain * weight / information if information > SLACK else 0


def branch_of(values, threshold):
    return values if threshold is None else (values > threshold).astype(int)


def gain_of(split, weight):
    """The fall in entropy among the known rows, spread over all of the node's weight."""
    fall = entropy(split.sum(-2)) - entropy(split).sum(-1)
    gain = fall / weight
    return np.where(abs(gain * split.sum((-1, -2))) < SLACK, 0, gain)


class PlainC45:
    def __init__(self, X, y, sample_weight=None, min_leaf=2):
        """`y` holds class numbers from 0."""
        self.columns, self.min_leaf = read_columns(X), min_leaf
        self.one_hot = np.eye(y.max() + 1)[y]
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.averaged = [column.n_levels < 0.3 * weights.sum() - SLACK for column in self.columns]
        if not any(self.averaged):
            self.averaged = [True] * len(self.columns)
        self.root = self.grow(np.arange(len(y)), weights).collapse()

    def predict_proba(self, X):
        columns = read_columns(X)
        return np.array([self.root.predict(columns, row) for row in range(len(X))])

    def assert_same_as(self, model, X):
        """A fitted model must have this tree, and give its answers for `X`."""
        tree, nodes = model.tree_, self.root.breadth_first()
        assert tree.feature.tolist() == [node.feature for node in nodes]
        for i, node in enumerate(nodes):
            if node.threshold is not None:
                column = self.columns[node.feature]
                assert threshold_of(tree, i, column) == node.threshold, f"node {i}"
        counts = tree.value * tree.weight[:, None]
        np.testing.assert_allclose(counts, [node.counts for node in nodes], atol=1e-6)
        np.testing.assert_allclose(model.predict_proba(X), self.predict_proba(X), atol=1e-6)

    def grow(self, rows, weights):
        node = Node(weights @ self.one_hot[rows])
        too_light = node.counts.sum() < 2 * self.min_leaf - SLACK
        if too_light or node.errors_as_leaf() < SLACK or not (best := self.choose(rows, weights)):
            return node
        node.feature, node.threshold = best.feature, best.threshold
        column = self.columns[best.feature].take(rows)
        branch = branch_of(column.values, best.threshold)
        for b, share in enumerate(best.branch_weights / best.branch_weights.sum()):
            part = np.where(column.missing, share if share > SLACK else 0, branch == b)
            node.children.append(self.grow(rows[part > 0], (weights * part)[part > 0]))
        return node

    def choose(self, rows, weights):
        valid = list(filter(None, (self.test(j, rows, weights) for j in range(len(self.columns)))))
        gains = [candidate.gain for candidate in valid if self.averaged[candidate.feature]]
        best, best_ratio = None, 0
        for candidate in valid if gains else []:
            ratio = candidate.gain_ratio(weights.sum())
            if candidate.gain >= np.mean(gains) - 1e-3 and ratio > best_ratio + SLACK:
                best, best_ratio = candidate, ratio
        return best

    def test(self, feature, rows, weights):
        column = self.columns[feature].take(rows)
        values = column.values[~column.missing]
        counts = (self.one_hot[rows] * weights[:, None])[~column.missing]
        if not column.n_levels:
            return self.numeric_test(feature, values, counts, weights.sum())
        split = sums_by(values, counts, column.n_levels)
        if np.sum(split.sum(1) >= self.min_leaf - SLACK) < 2:
            return None
        return Candidate(feature, gain_of(split, weights.sum()), split.sum(1))

    def numeric_test(self, feature, values, counts, weight):
        least = 0.1 * counts.sum() / counts.shape[1]
        least = self.min_leaf if least <= self.min_leaf + SLACK else min(least, 25)
        distinct, group = np.unique(values, return_inverse=True)
        splits = cuts(sums_by(group, counts, len(distinct)))
        legal = np.flatnonzero((splits.sum(2) >= least - SLACK).all(1))
        best, best_gain = None, 0
        for cut, gain in zip(legal, gain_of(splits[legal], weight), strict=True):
            if gain > best_gain + SLACK:
                best, best_gain = cut, gain
        if best is None or (gain := best_gain - math.log2(len(legal)) / weight) <= SLACK:
            return None
        threshold = self.threshold(feature, *distinct[best : best + 2].tolist())
        return Candidate(feature, gain, splits[best].sum(1), threshold)

    def threshold(self, feature, low, high):
        """The largest value of the whole table that is not above the midpoint.

        The midpoint is that of the numbers as they are written: -0.21 for -0.22 and -0.2.
        """
        if isinstance(low, int):
            middle = (low + high) // 2
        else:
            middle = float((Decimal(repr(low)) + Decimal(repr(high))) / 2)
        column = self.columns[feature]
        below = ~column.missing & (column.values <= (middle if middle < high else low))
        return column.values[below].max()
