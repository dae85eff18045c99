"""What each node of a tree would make of some rows, were it a leaf."""

from typing import NamedTuple

import numpy as np

from gputree.pruning.forest import Forest
from gputree.pruning.recount import Parts, at_root, recount, weigh_classes
from gputree.pruning.sample import Sample
from gputree.pruning.subtrees import Floats, Indices, child_sums, subtree_sums
from gputree.pruning.sums import sum_by_group
from gputree.pruning.walking import Walker
from gputree.table.placement import beside, to_host
from gputree.tree import Tree


class ClassTotals(NamedTuple):
    """For each node, or any other group of rows: what is predicted, and what is true."""

    probabilities: Floats  # (nodes, classes)
    predicted: Indices
    class_weights: Floats  # (nodes, classes)
    by_class: Floats  # of all the rows

    @classmethod
    def at_nodes(cls, tree: Tree, class_weights: Floats) -> "ClassTotals":
        return cls(tree.value, tree.predicted_class, class_weights, class_weights[0])

    @property
    def correct(self) -> Floats:
        return self.class_weights[np.arange(len(self.predicted)), self.predicted]


class Residuals(NamedTuple):
    """Weighted sums of the targets' differences from each node's value."""

    weight: Floats
    total: Floats
    squares: Floats


def class_totals(tree: Tree, sample: Sample) -> ClassTotals:
    """A row that C4.5 divides among several branches is counted in parts."""
    counted = recount(Walker(tree, sample.shard), Forest.whole(tree), at_root(sample), tree.weight)
    return ClassTotals.at_nodes(tree, counted.class_weights)


def whole_row_totals(tree: Tree, sample: Sample) -> tuple[ClassTotals, Indices]:
    """The totals of the rows that reach a single leaf, and the numbers of the other rows."""
    rows = _stopped(tree, sample)
    held = weigh_classes(rows, sample.target.values, tree.value.shape)
    held[~tree.is_leaf] = 0
    divided = rows.where(beside(rows.row, ~tree.is_leaf)[rows.node])
    return ClassTotals.at_nodes(tree, subtree_sums(tree.parent, held)), to_host(divided.row)


def residuals(tree: Tree, sample: Sample) -> Residuals:
    rows, value = _stopped(tree, sample), tree.value[:, 0]
    residual = sample.target.values[rows.row] - beside(rows.row, value)[rows.node]
    weight, total, squares = (
        sum_by_group(rows.node, terms, tree.n_nodes)
        for terms in (rows.weight, rows.weight * residual, rows.weight * residual * residual)
    )
    # Sums move from each node's value to its parent's: sums about 0 would lose an offset's digits.
    step = value - value[tree.parent]
    weight = subtree_sums(tree.parent, weight)
    total = subtree_sums(tree.parent, total + child_sums(tree, step * weight))
    squares += child_sums(tree, step * (2 * total + step * weight))
    return Residuals(weight, total, subtree_sums(tree.parent, squares))


def _stopped(tree: Tree, sample: Sample) -> Parts:
    rows, walk = at_root(sample), Walker(tree, sample.shard).through(Forest.whole(tree))
    return rows._replace(node=walk(rows.row, rows.node))
