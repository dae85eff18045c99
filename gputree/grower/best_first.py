"""`max_leaf_nodes`: the splits that growing the best leaf first would have made."""

import heapq

import numpy as np
from numpy.typing import NDArray

from gputree.grower.store import Nodes, floats
from gputree.tree import Tree
from gputree_kernels import fields as at


def gain_to_beat(nodes: Nodes, max_leaves: int) -> float:
    """A gain below which no further binary split can be among the best-first ones.

    Best-first order is the order of the weakest gain on the path to each split.
    """
    splits = nodes[nodes[:, at.KIND] != at.LEAF]
    if len(splits) < max_leaves - 1:
        return 0.0
    weakest = np.minimum(floats(splits, at.WEAKEST_GAIN), floats(splits, at.GAIN))
    return float(np.sort(weakest)[1 - max_leaves])


def keep_best_splits(tree: Tree, gains: NDArray[np.float64], max_leaves: int) -> Tree:
    """Take splits in order of gain, passing over any with too many branches to fit."""
    stays_leaf, n_leaves = np.ones(tree.n_nodes, np.bool_), 1
    frontier = [(0.0, 0)]
    while frontier and n_leaves < max_leaves:
        node = heapq.heappop(frontier)[1]
        first, n_children = int(tree.first_child[node]), int(tree.n_children[node])
        if n_children and n_leaves + n_children - 1 <= max_leaves:
            stays_leaf[node], n_leaves = False, n_leaves + n_children - 1
            for child in range(first, first + n_children):
                heapq.heappush(frontier, (-gains[child], child))
    return tree.cut(stays_leaf)
