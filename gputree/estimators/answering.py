"""Predicts and scores with tables that are read part by part."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.reading.inputs import is_lazy, results_of
from gputree.executors.partitions import is_dask, lazy_results
from gputree.table.placement import host_copy
from gputree.table.reading import take_columns

type Method = Callable[[Any, Any], Any]


def by_parts(method: Method, model: Any, X: Any, like: NDArray[Any]) -> Any:
    """`method(model, X)` for a lazy table: a Dask array for Dask, and otherwise a NumPy one.

    `like` is the result for no rows.
    """
    # Dask may get round to this after the model has been fitted again.
    answer = partial(_answer, method, copy(model), like)
    if is_dask(X):
        return lazy_results(answer, X, like)
    return np.concatenate([like, *results_of(answer, X, (), model.schema_.names)])


def truth_and_predictions(model: Any, X: Any, y: Any, weights: Any) -> list[Any]:
    """y, the predictions and the weights, on the host. y and the weights may name columns."""
    if not is_lazy(X):
        return _compared(model, X, y, weights)
    model._fitted_tree()
    parts = results_of(partial(_compared_if_any, model), X, (y, weights), model.schema_.names)
    if not (parts := list(filter(None, parts))):
        raise ValueError("X has no rows.")
    return [None if own[0] is None else np.concatenate(own) for own in zip(*parts, strict=True)]


def _answer(method: Method, model: Any, like: NDArray[Any], X: Any) -> NDArray[Any]:
    return host_copy(method(model, X)) if X.shape[0] else like


def _compared(model: Any, X: Any, y: Any, weights: Any) -> list[Any]:
    X, (y, weights) = take_columns(X, (y, weights))
    return list(map(host_copy, (y, model.predict(X), weights)))


def _compared_if_any(model: Any, X: Any, y: Any, weights: Any) -> list[Any]:
    return _compared(model, X, y, weights) if X.shape[0] else []
