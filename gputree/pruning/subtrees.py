"""Sums and choices over the subtrees of a tree."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.devices.cpu import on_host
from gputree.tree import Tree
from gputree_kernels.cpu import pruning as kernels

type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]
type ErrorCounter = Callable[[Tree], tuple[Floats, Floats]]  # such as `training_errors`


def subtree_sums(parent: Indices, values: NDArray[Any]) -> Floats:
    """For each node, the sum of its own value or row of values and its descendants'."""
    sums = np.array(values, np.float64, order="C")
    on_host(kernels.add_to_ancestors, 1, parent, sums.reshape(len(parent), -1))
    return sums


def path_minima(parent: Indices, values: NDArray[Any]) -> Floats:
    """For each node, the least of its own value and its ancestors'."""
    minima = np.array(values, np.float64)
    on_host(kernels.inherit_minimum, 1, parent, minima)
    return minima


def leaf_sums(tree: Tree, values: NDArray[Any]) -> Floats:
    """For each node, the sum over the leaves below it."""
    return subtree_sums(tree.parent, np.where(tree.is_leaf, values, 0))


def child_sums(tree: Tree, values: Floats) -> Floats:
    return np.bincount(tree.parent[1:], values[1:], tree.n_nodes).astype(np.float64, copy=False)


def cut_where_cheaper(tree: Tree, leaf_cost: Floats, slack: Floats | float) -> Tree:
    """Children first, cut each node that costs at most `slack` more than its pruned subtree."""
    cut, zeros = tree.is_leaf.copy(), np.zeros(tree.n_nodes)
    on_host(kernels.mark_cheaper_leaves, 1, tree.parent, leaf_cost, zeros + slack, zeros, cut)
    return tree.cut(cut)


def rows_per_weight(tree: Tree) -> float:
    """How many rows a unit of weight counts as, where errors are estimated from counts.

    Weights are counts, unless they average below 1, as those that sum to 1 do.
    """
    return max(1.0, float(tree.n_rows[0] / tree.weight[0]))


def training_errors(tree: Tree) -> tuple[Floats, Floats]:
    """The rows at each node, and how many of them it would misclassify as a leaf."""
    rows = tree.weight * rows_per_weight(tree)
    return rows, rows * (1 - tree.value.max(axis=1))
