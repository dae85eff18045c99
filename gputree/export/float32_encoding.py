"""Rows as the float32 matrix that scikit-learn's trees read, with no test's outcome changed."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gputree.explanation.conditions import Condition, Cut, Members, Range
from gputree.explanation.wording import Wording, float32_around
from gputree.export.category_order import CategoryOrder, Codes
from gputree.export.forks import Fork, cuts_by_feature
from gputree.table import conform
from gputree.table.columns import Column, Table
from gputree.table.conforming import holds
from gputree.table.encoding import INT64_MAX, INT64_MIN
from gputree.table.placement import to_host
from gputree.table.schema import Feature, Schema

# Ranks look like categories that are numbers, so an encoded matrix is marked. The mark is on the
# dtype because SHAP refuses a subclass of ndarray.
_ENCODED = np.dtype(np.float32, metadata={"gputree": "encoded"})


class Split(NamedTuple):
    """A fork's test in the terms of the matrix."""

    column: int
    threshold: float
    missing_goes_left: bool
    is_mirrored: bool = False  # whether the rows that pass the fork's condition go right


class Float32Encoding:
    """The features in order, with categories as ranks, and then a 0/1 column for some tests.

    Those are the tests that no float32 threshold can make: of a set of categories that contradicts
    the order of earlier ones, or at a cut with no float32 between it and the cut below.
    """

    def __init__(self, schema: Schema, forks: list[Fork]) -> None:
        self.schema = schema
        self._cuts = {f: _separable(found) for f, found in cuts_by_feature(forks).items()}
        self._in_place = {(f, cut) for f, found in self._cuts.items() for cut in found}
        self._indicators: dict[Condition, int] = {}
        orders = {
            index: CategoryOrder(len(feature.categories), is_fixed=index in self._cuts)
            for index, feature in enumerate(schema.features)
            if feature.is_categorical
        }
        self.splits = list(self._place(forks, orders))
        self.ranked_codes = {index: order.codes() for index, order in orders.items()}

    @property
    def names(self) -> list[str]:
        exact = tuple(replace(f, single_precision=False) for f in self.schema.features)
        return [*self.schema.names, *map(Wording(exact).condition, self._indicators)]

    def encode(self, X: Any) -> NDArray[np.float32]:
        if self._is_encoded(X):
            return np.asarray(X).view(_ENCODED)
        table = conform(X, self.schema)
        columns = {index: _host_column(table, index) for index in range(table.n_features)}
        return self.encode_columns(columns)[1].view(_ENCODED)

    def encode_columns(self, columns: dict[int, Column]) -> tuple[list[int], NDArray[np.float32]]:
        """The columns of the matrix that follow from some features: their numbers, and them."""
        features = self.schema.features
        indicators = {c: n for c, n in self._indicators.items() if c.feature in columns}
        n_rows = len(next(iter(columns.values())).values)
        matrix = np.empty((len(columns) + len(indicators), n_rows), np.float32)
        for place, (index, column) in enumerate(columns.items()):
            if index in self.ranked_codes:
                ranks = np.append(np.argsort(self.ranked_codes[index]), np.nan)
                matrix[place] = ranks[column.values]  # a missing value's code is -1
            else:
                matrix[place] = _narrowed(features[index], column, self._cuts.get(index, []))
        for place, condition in enumerate(indicators, len(columns)):
            index = condition.feature
            matrix[place] = _passes(condition, features[index], columns[index])
        return [*columns, *indicators.values()], matrix.T

    def _is_encoded(self, X: Any) -> bool:
        """A plain float32 matrix is taken as encoded unless it could hold the categories."""
        features = self.schema.features
        shape = (len(features) + len(self._indicators),)
        if not (isinstance(X, np.ndarray) and X.dtype == np.float32 and X.shape[1:] == shape):
            return False
        could_be_raw = not self._indicators and all(
            holds(feature) in ("numbers", "booleans") for feature in features
        )
        return X.dtype.metadata == _ENCODED.metadata or not (could_be_raw and self.ranked_codes)

    def _place(self, forks: list[Fork], orders: dict[int, CategoryOrder]) -> Iterator[Split | None]:
        """A set is told only from the categories that thresholds on its path have let through."""
        reaching = deque([{i: np.arange(len(self.schema.features[i].categories)) for i in orders}])
        for fork in forks:
            condition, possible = fork.condition, reaching.popleft()
            if condition is None:
                yield None
                continue
            index, below = condition.feature, [possible, possible]
            if isinstance(condition, Range):
                split = self._of_range(condition)
            else:
                passes = _is_member(condition, possible[index])
                sides = possible[index][passes], possible[index][~passes]
                if split := _of_sets(condition, orders[index], *sides):
                    below = [possible | {index: side} for side in sides]
            reaching += below
            yield split or self._indicator(condition)

    def _of_range(self, condition: Range) -> Split | None:
        if condition.high is None:
            return Split(condition.feature, math.inf, condition.missing)
        if (condition.feature, condition.high) in self._in_place:
            return Split(condition.feature, float(condition.high), condition.missing)
        return None

    def _indicator(self, condition: Condition) -> Split:
        n_columns = len(self.schema.features) + len(self._indicators)
        return Split(self._indicators.setdefault(~condition, n_columns), 0.5, False)


def _of_sets(test: Members, order: CategoryOrder, passing: Codes, failing: Codes) -> Split | None:
    if (threshold := order.separate(passing, failing)) is not None:
        return Split(test.feature, threshold, test.missing)
    if (threshold := order.separate(failing, passing)) is not None:
        return Split(test.feature, threshold, not test.missing, is_mirrored=True)
    return None


def _is_member(condition: Members, codes: Codes) -> NDArray[np.bool_]:
    return np.isin(codes, list(condition.codes)) != condition.missing


def _separable(cuts: list[Cut]) -> list[Cut]:
    _, first = np.unique(float32_around(np.array(cuts, np.float64))[0], return_index=True)
    return [cuts[position] for position in first]


def _host_column(table: Table, index: int) -> Column:
    if isinstance(table.data, Sequence):
        return Column(to_host(table.data[index].values), table.data[index].missing_marker)
    if sparse.issparse(table.data):
        return Column(sparse.csc_array(table.data[:, [index]]).toarray().ravel())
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
        return _is_member(condition, column.values)
    assert condition.low is not None
    exceeds = _cuts_below(feature, column, [condition.low]) > 0
    return np.where(column.missing(), condition.missing, exceeds)
