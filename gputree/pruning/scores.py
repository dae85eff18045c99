"""scikit-learn's scores for a whole series of subtrees at once, from totals at the nodes.

A score that the rows leave undefined is NaN.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.devices.cpu import on_host
from gputree.prediction import Predictor
from gputree.pruning.cost_complexity import CostComplexityPath, Spans
from gputree.pruning.sample import Sample
from gputree.pruning.subtrees import Floats, Indices
from gputree.pruning.totals import ClassTotals, Residuals, residuals, whole_row_totals
from gputree.table.columns import Target
from gputree_kernels.cpu import pruning as kernels

LEAST_PROBABILITY = np.finfo(np.float64).eps  # where scikit-learn clips for the log-loss


class PathScorer(NamedTuple):
    """Scores the subtrees of one tree on some rows."""

    scores: Callable[[Floats], Floats]  # at ascending alphas
    must_predict: bool  # so each alpha takes time


def is_built_in(scoring: str, target: Target) -> bool:
    return scoring in (REGRESSION_SCORES if target.is_regression else CLASS_SCORES)


def built_in_scorer(scoring: str, path: CostComplexityPath, sample: Sample) -> PathScorer:
    if sample.is_regression:
        sums = residuals(path.tree, sample)
        return PathScorer(
            lambda alphas: REGRESSION_SCORES[scoring](path.spans(alphas), sums), False
        )
    totals, divided = whole_row_totals(path.tree, sample)
    if divided is None:
        return PathScorer(lambda alphas: CLASS_SCORES[scoring](path.spans(alphas), totals), False)
    return PathScorer(partial(_with_blended, scoring, path, totals, divided), True)


def _with_blended(
    scoring: str, path: CostComplexityPath, whole: ClassTotals, divided: Sample, alphas: Floats
) -> Floats:
    """A row that C4.5 divides has a prediction of its own, so it is scored as one more leaf."""
    target = divided.target()
    by_row = np.zeros((len(target.values), len(whole.by_class)))
    by_row[np.arange(len(by_row)), target.values] = 1 if target.weights is None else target.weights
    by_class, spans, scores = whole.by_class + by_row.sum(axis=0), path.spans(alphas), []
    for step, tree in enumerate(map(path.subtree, alphas)):
        shares = divided.answer(Predictor.values, tree)
        leaves = spans.nodes[(spans.start <= step) & (step < spans.stop)]
        totals = ClassTotals(
            np.concatenate([whole.probabilities[leaves], shares]),
            np.concatenate([whole.predicted[leaves], tree.most_probable(shares)]),
            np.concatenate([whole.class_weights[leaves], by_row]),
            by_class,
        )
        scores.append(CLASS_SCORES[scoring](Spans.of_one(len(totals.predicted)), totals))
    return np.concatenate(scores)


def _accuracy(spans: Spans, totals: ClassTotals) -> Floats:
    return spans.total(totals.correct) / totals.by_class.sum()


def _balanced_accuracy(spans: Spans, totals: ClassTotals) -> Floats:
    present = totals.by_class > 0
    recalled = totals.correct / np.where(present, totals.by_class, 1)[totals.predicted]
    return spans.total(recalled) / present.sum()


def _neg_log_loss(spans: Spans, totals: ClassTotals) -> Floats:
    logs = np.log(np.clip(totals.probabilities, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
    return spans.total((totals.class_weights * logs).sum(axis=1)) / totals.by_class.sum()


def _neg_brier_score(spans: Spans, totals: ClassTotals) -> Floats:
    """As in scikit-learn, the sum over the classes is halved if there are two."""
    shares, weights = totals.probabilities, totals.class_weights
    of_others = weights.sum(axis=1, keepdims=True) - weights
    errors = (weights * (1 - shares) ** 2 + of_others * shares**2).sum(axis=1)
    return -spans.total(errors) / totals.by_class.sum() / (2 if shares.shape[1] == 2 else 1)


def _roc_auc(spans: Spans, totals: ClassTotals) -> Floats:
    """The mean, over the classes that occur, of the area for that class against the rest."""
    by_class, weight = totals.by_class, totals.class_weights.sum(axis=1)
    present = np.flatnonzero(by_class)
    if len(present) < 2:
        return np.full(spans.length, np.nan)
    # Each node enters the series with its rows and later leaves it, which takes them away again.
    nodes, step = np.tile(spans.nodes, 2), np.concatenate([spans.start, spans.stop])
    order = np.flatnonzero((weight[nodes] > 0) & (step < spans.length))
    order = order[np.argsort(step[order], kind="stable")]
    nodes, step, sign = nodes[order], step[order], np.where(order < len(spans.nodes), 1, -1)
    areas = []
    for label in present[1:] if len(by_class) == 2 else present:
        positive = totals.class_weights[nodes, label]
        pairs = _ordered_pairs(
            totals.probabilities[nodes, label],
            sign * positive / by_class[label],
            sign * (weight[nodes] - positive) / np.delete(by_class, label).sum(),
        )
        areas.append(np.cumsum(np.bincount(step, pairs, spans.length)))
    return np.mean(areas, axis=0)


def _ordered_pairs(score: Floats, positive: Floats, negative: Floats) -> Floats:
    """What each group of rows adds to the pairs whose positive scores higher. A tie is half."""
    rank = np.unique(score, return_inverse=True)[1]
    negative_below = _earlier_and_lower(rank, negative)
    positive_above = _earlier_and_lower(rank.max() - rank, positive)
    return positive * (negative_below + negative / 2) + negative * positive_above


def _earlier_and_lower(rank: Indices, weight: Floats) -> Floats:
    sums = np.zeros(len(rank))
    on_host(kernels.sum_earlier_and_lower, 1, rank, weight, np.zeros(rank.max() + 2), sums)
    return sums


def _mean_squared_error(spans: Spans, sums: Residuals) -> Floats:
    return np.maximum(spans.total(sums.squares), 0) / sums.weight[0]


def _r2(spans: Spans, sums: Residuals) -> Floats:
    mean_square = sums.squares[0] / sums.weight[0]
    variance = mean_square - (sums.total[0] / sums.weight[0]) ** 2
    is_constant = variance <= 1e-12 * mean_square
    return 1 - _mean_squared_error(spans, sums) / (np.nan if is_constant else variance)


CLASS_SCORES: dict[str, Callable[[Spans, ClassTotals], Floats]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "neg_brier_score": _neg_brier_score,
    "neg_log_loss": _neg_log_loss,
    "roc_auc": _roc_auc,
    "roc_auc_ovr": _roc_auc,
}
REGRESSION_SCORES: dict[str, Callable[[Spans, Residuals], Floats]] = {
    "neg_mean_squared_error": lambda *args: -_mean_squared_error(*args),
    "neg_root_mean_squared_error": lambda *args: -np.sqrt(_mean_squared_error(*args)),
    "r2": _r2,
}
