"""Merging sibling leaves that predict the same class."""

import numpy as np

from gputree.pruning.subtrees import subtree_sums
from gputree.tree import Tree


def merge_same_class(tree: Tree) -> Tree:
    """Cut every node below which all nodes predict its class."""
    differs = tree.predicted_class != tree.predicted_class[np.maximum(tree.parent, 0)]
    return tree.cut(subtree_sums(tree.parent, differs) == differs)
