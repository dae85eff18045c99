"""What each node of a tree would make of some rows, were it a leaf."""

from typing import NamedTuple

import numpy as np

from gputree.pruning.forest import Forest
from gputree.pruning.recount import at_root, recount
from gputree.pruning.sample import Sample
from gputree.pruning.subtrees import Floats, Indices, child_sums, subtree_sums
from gputree.pruning.sums import sum_by_group
from gputree.pruning.walking import Walker
from gputree.table.placement import beside
from gputree.tree import Tree


class ClassTotals(NamedTuple):
    """For each node, or any other group of rows: what is predicted, and what is true."""

    probabilities: Floats  # (nodes, classes)
    predicted: Indices
    class_weights: Floats  # (nodes, classes)
    by_class: Floats  # of all the rows
    has_divided_rows: bool = False  # C4.5 sent some row down several branches

    @property
    def correct(self) -> Floats:
        return self.class_weights[np.arange(len(self.predicted)), self.predicted]


class Residuals(NamedTuple):
    """Weighted sums of the targets' differences from each node's value."""

    weight: Floats
    total: Floats
    squares: Floats


def class_totals(tree: Tree, sample: Sample) -> ClassTotals:
    walker = Walker(tree, sample.shard)
    class_weights, stopped = recount(walker, Forest.whole(tree), at_root(sample), tree.weight)
    divided = len(stopped) > 1
    return ClassTotals(tree.value, tree.predicted_class, class_weights, class_weights[0], divided)


def residuals(tree: Tree, sample: Sample) -> Residuals:
    rows, value = at_root(sample), tree.value[:, 0]
    leaves = Walker(tree, sample.shard).through(Forest.whole(tree))(rows.row, rows.node)
    residual = sample.target.values[rows.row] - beside(leaves, value)[leaves]
    weight, total, squares = (
        sum_by_group(leaves, terms, tree.n_nodes)
        for terms in (rows.weight, rows.weight * residual, rows.weight * residual * residual)
    )
    # Sums move from each node's value to its parent's: sums about 0 would lose an offset's digits.
    step = value - value[tree.parent]
    weight = subtree_sums(tree.parent, weight)
    total = subtree_sums(tree.parent, total + child_sums(tree, step * weight))
    squares += child_sums(tree, step * (2 * total + step * weight))
    return Residuals(weight, total, subtree_sums(tree.parent, squares))
