"""Reduced-error pruning: the smallest subtree with the least error on validation rows."""

from gputree.pruning.sample import Sample
from gputree.pruning.subtrees import cut_where_cheaper
from gputree.pruning.totals import class_totals, residuals
from gputree.tree import Tree

# Errors that differ by less than this share are equal: the difference is rounding.
TIE_TOLERANCE = 1e-12


def prune_reduced_error(tree: Tree, validation: Sample) -> Tree:
    """The error is the misclassified weight, or the squared error for regression."""
    if validation.is_regression:
        cost = residuals(tree, validation).squares
    else:
        cost = -class_totals(tree, validation).correct
    return cut_where_cheaper(tree, cost, TIE_TOLERANCE * abs(cost))
