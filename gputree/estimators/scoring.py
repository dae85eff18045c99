"""Scoring subtrees with any scorer that scikit-learn accepts."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial, wraps
from inspect import signature
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, indexable

from gputree.pruning.cost_complexity import CostComplexityPath
from gputree.pruning.cross_validation import Scoring
from gputree.pruning.sample import Sample
from gputree.pruning.scores import PathScorer, built_in_scorer, is_built_in
from gputree.pruning.subtrees import Floats
from gputree.table.columns import Target
from gputree.table.placement import to_host
from gputree.tree import Tree


def read_scoring(model: Any, X: Any, target: Target) -> Scoring:
    """What the `scoring` parameter of a model asks for. `X` is None unless it is in memory."""
    from sklearn.metrics import get_scorer

    # Accuracy cannot see a rare event, since no leaf predicts it.
    default = "neg_mean_squared_error" if target.is_regression else "neg_brier_score"
    given = default if model.scoring is None else model.scoring
    if not isinstance(given, str):
        name = getattr(given, "__name__", repr(given))
        scorer, rows = _with_positive_class(given, target), X if X is None else indexable(X)[0]
        return Scoring(name, partial(_calling_scorer, scorer, model, rows))
    if is_built_in(given, target):
        return Scoring(given, partial(built_in_scorer, given))
    scorer = _with_positive_class(get_scorer(given), target)
    return Scoring(given, partial(_calling_scorer, scorer, model, None))


def _with_positive_class(scorer: Any, target: Target) -> Any:
    """The second of two classes, unless a scorer names one. scikit-learn assumes the label 1."""
    if target.classes is None or len(target.classes) != 2 or not hasattr(scorer, "_score_func"):
        return scorer
    parameters, named = signature(scorer._score_func).parameters, scorer._kwargs
    if "pos_label" not in parameters:
        return scorer
    averages_classes = "labels" in parameters and named.get("average", "binary") != "binary"
    scorer = copy(scorer)
    scorer._kwargs = {"pos_label": None if averages_classes else target.classes[1]} | named
    return scorer


def _calling_scorer(
    scorer: Any, model: Any, X: Any, path: CostComplexityPath, rows: Sample
) -> PathScorer:
    return PathScorer(lambda at: _call_scorer(scorer, model, X, map(path.subtree, at), rows), True)


def _call_scorer(scorer: Any, model: Any, X: Any, trees: Iterable[Tree], sample: Sample) -> Floats:
    """Without `X`, the scorer gets the sample itself, which only the model's methods can read."""
    rows, target = sample, sample.target()
    if X is not None:
        rows = X if sample.rows is None else _safe_indexing(X, sample.positions())
    y = target.values if target.classes is None else target.classes[target.values]
    weights = {"sample_weight": target.weights} if _wants_weights(scorer, target) else {}
    scores = []
    for tree in trees:
        candidate = copy(model)
        candidate._adopt(tree, sample.dataset.schema, target.classes)
        for name in ("predict", "predict_proba"):
            if hasattr(candidate, name):
                setattr(candidate, name, _to_host(getattr(candidate, name)))
        scores.append(scorer(candidate, rows, y, **weights))
    return np.array(scores, np.float64)


def _wants_weights(scorer: Any, target: Target) -> bool:
    # scikit-learn's scorers take any keyword, and pass it to the metric that they wrap.
    metric = getattr(scorer, "_score_func", scorer)
    return target.weights is not None and "sample_weight" in signature(metric).parameters


def _to_host(method: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return wraps(method)(lambda X: to_host(method(X)))
