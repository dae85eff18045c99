"""Minimal cost-complexity pruning: the subtree with the least impurity + alpha x leaves."""

from typing import NamedTuple

import numpy as np

from gputree.devices.cpu import on_host
from gputree.pruning.subtrees import Floats, Indices, child_sums, path_minima
from gputree.tree import Tree
from gputree_kernels.cpu import pruning as kernels

# Links that differ by less than this share are tied: the difference is rounding.
TIE_TOLERANCE = 1e-10
# A split that removes less than this share of its node's impurity removes none.
GAIN_TOLERANCE = 1e-14


class Spans(NamedTuple):
    """A series of ever smaller subtrees: `nodes` are leaves from `start` up to `stop` in it."""

    nodes: Indices
    start: Indices
    stop: Indices
    length: int

    @classmethod
    def of_one(cls, n_leaves: int) -> "Spans":
        leaves = np.arange(n_leaves)
        return cls(leaves, np.zeros_like(leaves), np.ones_like(leaves), 1)

    def total(self, values: Floats) -> Floats:
        """For each subtree, the sum over its leaves of a value that every node has."""
        values = values[self.nodes]
        entering = np.bincount(self.start, values, self.length + 1)
        return np.cumsum(entering - np.bincount(self.stop, values, self.length + 1))[:-1]


class CostComplexityPath:
    """The nested subtrees of a tree that are optimal for some alpha."""

    def __init__(self, tree: Tree) -> None:
        tree.check_impurity()
        self.tree = tree
        self.cost = tree.impurity * (tree.weight / tree.weight[0])
        self._cut_at = _cutting_alphas(tree, self.cost)

    def alphas(self, lowest: float = 0.0) -> Floats:
        """`lowest`, and then each alpha at which the subtree shrinks."""
        links = np.sort(np.append(self._cut_at[self._cut_at > lowest], lowest))
        return links[np.append(True, links[1:] > links[:-1] * (1 + TIE_TOLERANCE))]

    def subtree(self, alpha: float) -> Tree:
        return self.tree.cut(self._cut_at <= _reach(np.array(alpha)))

    def spans(self, alphas: Floats) -> Spans:
        """The subtrees at some ascending alphas."""
        start = np.zeros(self.tree.n_nodes, np.int64)
        splits = ~self.tree.is_leaf
        start[splits] = np.searchsorted(_reach(alphas), self._cut_at[splits])
        stop = np.append(len(alphas), start[self.tree.parent[1:]])
        nodes = np.flatnonzero(start < stop)
        return Spans(nodes, start[nodes], stop[nodes], len(alphas))

    def n_leaves(self, alphas: Floats) -> Indices:
        return self.spans(alphas).total(np.ones(self.tree.n_nodes)).astype(np.int64)

    def alpha_for(self, n_leaves: int) -> float:
        """The lowest alpha that leaves at most so many leaves."""
        alphas = self.alphas()
        # Splits that gain nothing go at any positive alpha.
        alphas = np.insert(alphas, 1, np.finfo(np.float64).smallest_normal)
        return float(alphas[np.argmax(self.n_leaves(alphas) <= n_leaves)])


def _reach(alphas: Floats) -> Floats:
    """The strongest link that each alpha cuts. As in scikit-learn, an alpha of 0 cuts nothing."""
    return np.where(alphas > 0, alphas * (1 + TIE_TOLERANCE), -1)


def _cutting_alphas(tree: Tree, cost: Floats) -> Floats:
    """The alpha from which each split is gone, and 0 for a leaf."""
    gain = cost - child_sums(tree, cost)
    gain[gain <= GAIN_TOLERANCE * cost] = 0
    added_leaves = np.maximum(tree.n_children - 1.0, 0)
    alpha, heaps = np.zeros(tree.n_nodes), np.full((3, tree.n_nodes), kernels.NONE)
    on_host(kernels.weigh_links, 1, tree.parent, gain, added_leaves, alpha, heaps)
    return path_minima(tree.parent, alpha)
