"""A table in memory as an estimator would learn from it, for work that is not a fit."""

import sys
from operator import attrgetter
from typing import Any, NamedTuple

from gputree.dataset.reading import Reader, open_data
from gputree.estimators.base import BaseTree
from gputree.settings import Settings
from gputree.table.columns import Table, Target
from gputree.table.schema import Schema
from gputree.table.weights import count_weighty


class Problem(NamedTuple):
    table: Table
    schema: Schema
    target: Target
    settings: Settings
    n_threads: int


def read_problem(estimator: BaseTree, X: Any, y: Any, weights: Any, *, is_fitted: bool) -> Problem:
    """A fitted estimator's rows are read in the terms of its training rows."""
    if is_fitted:
        estimator._fitted_tree()
        reader = Reader(estimator._regression, schema=estimator.schema_)
    else:
        reader = Reader(estimator._regression, estimator.categorical_features)
    with open_data(X, y, weights, None, reader, sys.maxsize) as data:
        by_class = data.class_weights(getattr(estimator, "class_weight", None))
        data = estimator._prepare(data.weighted(by_class))
        table, target = attrgetter("table", "target")(data.pieces.only())
    n_rows = table.n_rows if target.weights is None else count_weighty(target.weights)
    settings = estimator._settings(n_rows, table.n_features)
    return Problem(table, data.schema, target, settings, estimator._n_threads())
