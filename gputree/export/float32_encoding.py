"""Rows as the float32 matrix that scikit-learn's trees read, with no test's outcome changed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gputree.explanation.conditions import Condition, Cut, Members, Range
from gputree.explanation.wording import Wording, float32_around
from gputree.table import conform
from gputree.table.columns import Column, Table
from gputree.table.encoding import INT64_MAX, INT64_MIN
from gputree.table.placement import to_host
from gputree.table.schema import Feature, Schema


class Float32Encoding:
    """The features in order, with categories as codes, and then a 0/1 column for some tests.

    Those are the tests that no float32 threshold can make: of a set of categories, or at a cut
    with no float32 between it and the cut below.
    """

    def __init__(self, schema: Schema, cuts: dict[int, list[Cut]]) -> None:
        self.schema = schema
        self._cuts = {feature: _separable(found) for feature, found in cuts.items()}
        self._in_place = {(f, cut) for f, found in self._cuts.items() for cut in found}
        self._indicators: dict[Condition, int] = {}

    def place(self, condition: Condition) -> tuple[int, float, bool]:
        """The column, threshold and side for missing values that send left the rows that pass."""
        if isinstance(condition, Range):
            if condition.high is None:
                return condition.feature, math.inf, condition.missing
            if (condition.feature, condition.high) in self._in_place:
                return condition.feature, float(condition.high), condition.missing
        n_columns = len(self.schema.features) + len(self._indicators)
        return self._indicators.setdefault(~condition, n_columns), 0.5, False

    @property
    def names(self) -> list[str]:
        exact = tuple(replace(f, single_precision=False) for f in self.schema.features)
        return [*self.schema.names, *map(Wording(exact).condition, self._indicators)]

    def encode(self, X: Any) -> NDArray[np.float32]:
        table, features = conform(X, self.schema), self.schema.features
        columns = [_host_column(table, index) for index in range(len(features))]
        matrix = np.empty((len(features) + len(self._indicators), table.n_rows), np.float32)
        for index, (feature, column) in enumerate(zip(features, columns, strict=True)):
            matrix[index] = _narrowed(feature, column, self._cuts.get(index, []))
        for condition, index in self._indicators.items():
            feature, column = features[condition.feature], columns[condition.feature]
            matrix[index] = _passes(condition, feature, column)
        return matrix.T


def _separable(cuts: list[Cut]) -> list[Cut]:
    _, first = np.unique(float32_around(np.array(cuts, np.float64))[0], return_index=True)
    return [cuts[position] for position in first]


def _host_column(table: Table, index: int) -> Column:
    if isinstance(table.data, Sequence):
        return Column(to_host(table.data[index].values), table.data[index].missing_marker)
    if sparse.issparse(table.data):
        return Column(table.data[:, [index]].toarray().ravel())
    return Column(to_host(table.data[:, index]))


def _cuts_below(feature: Feature, column: Column, cuts: list[Cut]) -> Any:
    """How many of the cuts each value exceeds."""
    if column.values.dtype.kind == "f":
        return np.searchsorted(np.array(cuts, np.float64), column.values)
    stored = [math.floor(min(max(cut - feature.offset, INT64_MIN), INT64_MAX)) for cut in cuts]
    return np.searchsorted(np.array(stored, np.int64), column.values)


def _narrowed(feature: Feature, column: Column, cuts: list[Cut]) -> NDArray[np.float32]:
    """The float32 nearest to each value among those on the same side of every cut."""
    below, above = float32_around(np.array(cuts, np.float64))
    slot = _cuts_below(feature, column, cuts)
    offset = 0.0 if column.values.dtype.kind == "f" else float(feature.offset)
    with np.errstate(over="ignore"):
        nearest = (column.values + offset).astype(np.float32)
    kept = np.clip(nearest, np.append(-np.inf, above)[slot], np.append(below, np.inf)[slot])
    return np.where(column.missing(), np.nan, kept).astype(np.float32)


def _passes(condition: Condition, feature: Feature, column: Column) -> NDArray[np.bool_]:
    if isinstance(condition, Members):
        return np.isin(column.values, list(condition.codes)) != condition.missing
    assert condition.low is not None
    exceeds = _cuts_below(feature, column, [condition.low]) > 0
    return np.where(column.missing(), condition.missing, exceeds)
