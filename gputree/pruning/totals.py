"""What each node of a tree would make of some rows, were it a leaf."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.executors.sharded import Sharded
from gputree.executors.sums import summed
from gputree.pruning.parts import Parts, Units, add_residuals
from gputree.pruning.recount import Walker, at_root, recount
from gputree.pruning.sample import Rows, Sample
from gputree.pruning.subforest import Subforest
from gputree.pruning.subtrees import Floats, Indices, child_sums, subtree_sums
from gputree.table.placement import to_host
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
    """Weighted sums of the targets' differences from each node's value. Weights are relative."""

    weight: Floats
    total: Floats
    squares: Floats
    units: Units


def class_totals(tree: Tree, sample: Sample) -> ClassTotals:
    """A row that C4.5 divides among several branches is counted in parts."""
    counted = recount(
        Walker(tree, sample.dataset), Subforest.whole(tree), at_root(sample), tree.weight
    )
    return ClassTotals.at_nodes(tree, counted.class_weights)


def whole_row_totals(tree: Tree, sample: Sample) -> tuple[ClassTotals, Sample | None]:
    """The totals of the rows that reach a single leaf, and the other rows if there are any."""
    walker = Walker(tree, sample.dataset)
    rows = stopped_rows(walker, sample)
    held, divided = walker.weigh_classes(rows, tree.n_nodes), None
    if held[~tree.is_leaf].any():
        divided, held[~tree.is_leaf] = Sample(sample.dataset, rows.map(_rows_at, ~tree.is_leaf)), 0
    return ClassTotals.at_nodes(tree, subtree_sums(tree.parent, held)), divided


def residuals(tree: Tree, sample: Sample) -> Residuals:
    """They are in the unit of y, unless the tree's impurities are out of range in it."""
    return residuals_of(tree, sample, stopped_rows(Walker(tree, sample.dataset), sample))


def residuals_of(tree: Tree, sample: Sample, rows: Sharded[Parts]) -> Residuals:
    """`residuals`, for the sample's rows once they are at the leaves."""
    value = tree.value[:, 0]
    add = partial(summed, sample.dataset.targets.parts, add_residuals, tree.n_nodes, rows)
    weight = add(value, 0, Units())
    # The largest value becomes large, which leaves room for the squares of far smaller ones.
    unit = 1.0 if tree.has_usable_impurity else _power_of_two(abs(value).max() * 2.0**-400)
    units = Units(_power_of_two(weight.sum()), unit)
    weight, value = weight / units.weight, value / units.value
    total, squares = add(value, 1, units), add(value, 2, units)
    # Sums move from each node's value to its parent's: sums about 0 would lose an offset's digits.
    step = value - value[tree.parent]
    weight = subtree_sums(tree.parent, weight)
    total = subtree_sums(tree.parent, total + child_sums(tree, step * weight))
    squares += child_sums(tree, step * (2 * total + step * weight))
    return Residuals(weight, total, subtree_sums(tree.parent, squares), units)


def _power_of_two(near: float) -> float:
    return math.ldexp(0.5, math.frexp(max(near, 2.0**-1000))[1])


def stopped_rows(walker: Walker, sample: Sample) -> Sharded[Parts]:
    """Each row at its leaf or, if the tree blends, at the first test whose value it lacks."""
    return walker.walk(walker.routes(Subforest.whole(walker.tree)), at_root(sample))


def _rows_at(parts: Parts, marked: NDArray[np.bool_]) -> Rows:
    return to_host(parts.among(marked).row).astype(np.int32)
