"""What the training rows at each node hold, where weights or constraints hide it from the tree."""

from typing import NamedTuple

import numpy as np

from gputree.dataset.targets import ShardTargets
from gputree.executors.sharded import Sharded
from gputree.pruning.parts import Parts
from gputree.pruning.recount import Walker, at_root, join, recount
from gputree.pruning.sample import Sample
from gputree.pruning.subforest import Subforest
from gputree.pruning.subtrees import Floats, subtree_sums
from gputree.pruning.totals import class_totals, residuals_of, stopped_rows
from gputree.tree import Observed, Tree

_ROUNDING = 1e-9


class Weighting(NamedTuple):
    """What the rows' weights are made of."""

    has_sample_weight: bool
    by_class: Floats | None


def observe(tree: Tree, rows: Sample, weighting: Weighting, is_clipped: bool) -> Observed | None:
    """None if the tree's own figures are plain counts, rates, means and variances."""
    is_hidden = is_clipped or weighting.by_class is not None or not tree.has_usable_impurity
    if not (is_hidden or weighting.has_sample_weight):
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        if rows.is_regression:
            arrays = _of_means(tree, rows, is_clipped)
        else:
            arrays = _of_classes(tree, rows, weighting, is_clipped)
    weight, value, squares, error = (np.nan_to_num(array) for array in arrays)
    if weighting.has_sample_weight:
        weight = weight * rows.dataset.targets.summary.weight_unit
    # Only weights of 1 have the sum and the sum of squares of a count.
    moments = np.array([weight[0] / tree.n_rows[0], squares[0].sum() * tree.n_rows[0]])
    is_weighted = bool((abs(moments - 1) > _ROUNDING).any())
    if not is_weighted:
        weight = _as_counts(weight, tree)
    observed = Observed(is_weighted, weight, value, squares, error)
    return observed if is_weighted or is_hidden else None


def _of_classes(
    tree: Tree, rows: Sample, weighting: Weighting, is_clipped: bool
) -> tuple[Floats, ...]:
    by_class = 1.0 if weighting.by_class is None else weighting.by_class
    by_class = np.where(by_class > 0, by_class, np.inf)
    if is_clipped:
        totals = class_totals(tree, rows).class_weights / by_class
    else:
        totals = tree.value * tree.weight[:, None] / by_class
    if weighting.has_sample_weight:
        unit = tree.weight[0] / by_class
        squares = _squares_by_class(tree, rows) * (unit / totals.sum(axis=1, keepdims=True)) ** 2
    else:
        totals *= tree.n_rows[0] / totals[0].sum()  # C4.5 may have scaled the weights
        totals = _as_counts(totals, tree)
        squares = totals / totals.sum(axis=1, keepdims=True) ** 2
    weight = tree.weight if weighting.by_class is None else totals.sum(axis=1)
    return weight, totals / weight[:, None], squares, np.zeros(tree.n_nodes)


def _as_counts(weights: Floats, tree: Tree) -> Floats:
    """Whole numbers, except where C4.5 has divided rows."""
    whole = weights.round()
    is_divided = tree.blends_missing & (abs(weights - whole) > _ROUNDING * weights)
    return np.where(is_divided, weights, whole)


def _squares_by_class(tree: Tree, rows: Sample) -> Floats:
    """Sums of squared weights, in units of the root's weight."""
    walker = Walker(tree, rows.dataset)
    if tree.blends_missing:
        stopped = join(recount(walker, Subforest.whole(tree), at_root(rows), tree.weight).stopped)
    else:
        stopped = stopped_rows(walker, rows)
    sums = walker.weigh_classes(_with_squared_weights(tree, rows, stopped), tree.n_nodes)
    return subtree_sums(tree.parent, sums * tree.is_leaf[:, None])


def _of_means(tree: Tree, rows: Sample, is_clipped: bool) -> tuple[Floats, ...]:
    stopped, shift = stopped_rows(Walker(tree, rows.dataset), rows), np.zeros(tree.n_nodes)
    if is_clipped:
        plain = residuals_of(tree, rows, stopped)
        shift = plain.total / plain.weight
    sums = residuals_of(tree, rows, _with_squared_weights(tree, rows, stopped))
    scale = np.sqrt(sums.units.weight) * (tree.weight[0] / tree.weight)
    about_mean = (sums.squares - shift * (2 * sums.total - shift * sums.weight)).clip(0)
    return (
        tree.weight,
        tree.value + sums.units.value * shift[:, None],
        (sums.weight * scale * scale)[:, None],
        np.sqrt(about_mean) * scale * sums.units.value,
    )


def _with_squared_weights(tree: Tree, rows: Sample, parts: Sharded[Parts]) -> Sharded[Parts]:
    return rows.dataset.targets.parts.map(_squared, parts, float(tree.weight[0]))


def _squared(targets: ShardTargets, parts: Parts, unit: float) -> Parts:
    """A part of a row gets its fraction of the row's square, so that the parts add up."""
    weights = targets.outcomes.weights
    whole = weights[parts.row] if len(weights) else 1.0
    return parts._replace(weight=(parts.weight / unit) * (whole / unit))
