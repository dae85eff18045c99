"""`max_leaf_nodes`: the splits that growing the best leaf first would have made."""

import heapq

import numpy as np
from numpy.typing import NDArray

from gputree.tree import Tree
from gputree_kernels.records import LEAF, Node, Records

# Merits that differ by less than this share are tied: the difference is rounding.
_TIE_TOLERANCE = 1e-10


def merit_to_beat(nodes: Records[Node], max_leaves: int) -> float:
    """A merit below which no further binary split can be among the best-first ones.

    Best-first order is the order of the least merit on the path to each split.
    """
    is_split = nodes["kind"] != LEAF
    weakest = np.minimum(nodes["least_merit"][is_split], nodes["merit"][is_split])
    if len(weakest) < max_leaves - 1:
        return 0.0
    return float(np.sort(weakest)[1 - max_leaves]) * (1 - 100 * _TIE_TOLERANCE)


def keep_best_splits(tree: Tree, merits: NDArray[np.float64], max_leaves: int) -> Tree:
    """Take splits by merit and then in order, passing over any with too many branches to fit."""
    stays_leaf, n_leaves = np.ones(tree.n_nodes, np.bool_), 1
    ranks, frontier = _ranks(merits), [(0, 0)]
    while frontier and n_leaves < max_leaves:
        node = heapq.heappop(frontier)[1]
        first, n_children = int(tree.first_child[node]), int(tree.n_children[node])
        if n_children and n_leaves + n_children - 1 <= max_leaves:
            stays_leaf[node], n_leaves = False, n_leaves + n_children - 1
            for child in range(first, first + n_children):
                heapq.heappush(frontier, (-ranks[child], child))
    return tree.cut(stays_leaf)


def _ranks(merits: NDArray[np.float64]) -> NDArray[np.int64]:
    distinct, places = np.unique(merits, return_inverse=True)
    return np.cumsum(np.append(0, distinct[1:] > distinct[:-1] * (1 + _TIE_TOLERANCE)))[places]
