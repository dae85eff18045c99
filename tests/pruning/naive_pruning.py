"""Slow, obvious pruning on nested nodes, and the trees and tables to try it on."""

import itertools
import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
import pandas as pd

from gputree.tree import NodeKind, Tree


def tree_of(nested):
    """A tree from nested lists, in which a leaf is a tuple of class counts."""

    def counts(node):
        return np.array(node, float) if isinstance(node, tuple) else sum(map(counts, node))

    nodes = [nested]
    for node in nodes:
        nodes.extend(node if isinstance(node, list) else [])
    n_children = np.array([len(n) if isinstance(n, list) else 0 for n in nodes], np.int32)
    weight = np.array([counts(node).sum() for node in nodes])
    value = np.array([counts(node) for node in nodes]) / np.maximum(weight, 1e-300)[:, None]
    zeros = np.zeros(len(nodes), np.int32)
    return Tree(
        kind=np.where(n_children, NodeKind.MULTIWAY, NodeKind.LEAF).astype(np.uint8),
        n_children=n_children,
        feature=np.where(n_children, 0, -1).astype(np.int32),
        threshold=zeros.astype(np.float64),
        integer_threshold=zeros.astype(np.int64),
        missing_branch=zeros,
        n_listed=zeros,
        n_rows=np.ceil(weight).astype(np.int64),
        weight=weight,
        impurity=1 - (value**2).sum(axis=1),
        value=value,
        listed_category=zeros[:0],
        listed_branch=zeros[:0],
        class_order=np.arange(value.shape[1], dtype=np.int32),
    )


def children(tree, node):
    return range(tree.first_child[node], tree.first_child[node] + tree.n_children[node])


def prunings(tree, node=0):
    """Every way to prune a subtree, each as its list of leaves."""
    yield [node]
    if not tree.is_leaf[node]:
        for choice in itertools.product(*(prunings(tree, c) for c in children(tree, node))):
            yield [leaf for leaves in choice for leaf in leaves]


def mixed_table(seed, n_rows=400, missing=0.15):
    """Two numeric and two nominal columns with gaps, and three noisy classes."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    c, d = rng.integers(4, size=n_rows), rng.choice(3, n_rows, p=[0.8, 0.15, 0.05])
    y = np.digitize(a + b * (c > 1) + (d == 1) + rng.normal(0, 0.7, n_rows), [-0.4, 0.7])
    X = pd.DataFrame({"a": a, "b": b.round(1), "c": pd.Categorical(c), "d": pd.Categorical(d)})
    return X.mask(rng.random(X.shape) < missing), y


def cells_of(X):
    """A table as floats, with categories as their codes."""
    codes = {name: X[name].cat.codes.replace(-1, np.nan) for name in X.select_dtypes("category")}
    return X.assign(**codes).to_numpy(float)


def branches(tree, node, cells):
    """The branch that each row takes at a node, or -1 if C4.5 divides it."""
    values = cells[:, tree.feature[node]]
    missing = -1 if tree.blends_missing else tree.missing_branch[node]
    if tree.kind[node] == NodeKind.SUBSET:
        listed = slice(tree.first_listed[node], tree.first_listed[node] + tree.n_listed[node])
        sides = dict(zip(tree.listed_category[listed], tree.listed_branch[listed], strict=True))
        return np.array([sides.get(value, missing) for value in values], int)
    known = {
        NodeKind.THRESHOLD: values > tree.threshold[node],
        NodeKind.IS_MISSING: 0,
        NodeKind.MULTIWAY: values,
    }[tree.kind[node]]
    return np.where(np.isnan(values), missing, known).astype(int)


def weights_at_nodes(tree, cells, weights):
    """(nodes, rows): how much of each row reaches each node, by the training shares."""
    reached = np.zeros((tree.n_nodes, len(cells)))
    reached[0] = weights
    for node in np.flatnonzero(~tree.is_leaf):
        taken = branches(tree, node, cells)
        for branch, child in enumerate(children(tree, node)):
            share = tree.weight[child] / tree.weight[node]
            reached[child] = reached[node] * np.where(taken < 0, share, taken == branch)
    return reached


def added_errors(n, e, confidence):
    if e < 1:
        base = n * (1 - confidence ** (1 / n))
        return base + e * (added_errors(n, 1, confidence) - base)
    if e + 0.5 >= n:
        return max(n - e, 0)
    z, f = NormalDist().inv_cdf(1 - confidence), (e + 0.5) / n
    root = math.sqrt(f * (1 - f) / n + z * z / (4 * n * n))
    return n * (f + z * z / (2 * n) + z * root) / (1 + z * z / n) - e


@dataclass
class Node:
    test: int
    below: list = field(default_factory=list)
    weights: np.ndarray = None  # of every row


class ErrorBasedPruner:
    """C4.5's pruning, one node at a time, with a weight for every row at every node."""

    def __init__(self, tree, cells, y, confidence, raising):
        self.tree, self.cells, self.y = tree, cells, y
        self.confidence, self.raising, self.n_raised = confidence, raising, 0

    def pruned_nodes(self, weights):
        """The nodes of the result, breadth first."""
        nodes = [self.nested(0)]
        self.collapse(nodes[0], weights)
        self.prune(nodes[0], weights)
        for node in nodes:
            nodes.extend(node.below)
        return nodes

    def nested(self, node):
        return Node(node, [self.nested(child) for child in children(self.tree, node)])

    def divide(self, node, weights):
        if not node.below:
            return []
        taken = branches(self.tree, node.test, self.cells)
        known = np.array([weights[taken == b].sum() for b in range(len(node.below))])
        shares = known / known.sum() if known.sum() else np.full(len(known), 1 / len(known))
        return [
            (child, weights * np.where(taken < 0, shares[b], taken == b))
            for b, child in enumerate(node.below)
        ]

    def errors(self, weights):
        return weights.sum() - np.bincount(self.y, weights).max()

    def estimate(self, weights):
        n, e = weights.sum(), self.errors(weights)
        return e + added_errors(n, e, self.confidence) if n > 1e-6 else 0

    def over_leaves(self, measure, node, weights):
        parts = self.divide(node, weights)
        return sum(self.over_leaves(measure, *p) for p in parts) if parts else measure(weights)

    def collapse(self, node, weights):
        if self.over_leaves(self.errors, node, weights) >= self.errors(weights) - 1e-3:
            node.below = []
        for part in self.divide(node, weights):
            self.collapse(*part)

    def prune(self, node, weights):
        node.weights = weights
        for part in self.divide(node, weights):
            self.prune(*part)
        if not node.below:
            return
        heaviest = max(reversed(node.below), key=lambda child: round(child.weights.sum(), 6))
        as_is = self.over_leaves(self.estimate, node, weights)
        raised = self.over_leaves(self.estimate, heaviest, weights) if self.raising else math.inf
        if self.estimate(weights) <= min(as_is, raised) + 0.1:
            node.below = []
        elif raised <= as_is + 0.1:
            node.test, node.below = heaviest.test, heaviest.below
            self.n_raised += 1
            self.prune(node, weights)
