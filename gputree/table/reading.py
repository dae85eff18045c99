"""A table to fit on, and its schema."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gputree import limits
from gputree.table.arrays import number_feature
from gputree.table.columns import Array, Column, Table
from gputree.table.encoding import Typed, numbers_as_categories, with_levels_of
from gputree.table.placement import beside, device_of
from gputree.table.schema import Schema
from gputree.table.source import open_source


def read_table(X: Any, categorical_features: Any = "from_dtype") -> tuple[Table, Schema]:
    """Read any table. Columns chosen by name, position or mask are categorical even if numbers."""
    source = open_source(X)
    limits.ROWS.check("X", source.n_rows)
    limits.COLUMNS.check("X", source.n_columns)
    named = source.names is not None
    names = _numbered(source.n_columns) if source.names is None else tuple(source.names)
    if named:
        refuse_repeated(names, names)
    chosen = _chosen_columns(categorical_features, names)
    data: Any
    if source.matrix is not None and not chosen:
        data, schema = source.matrix, _uniform_schema(names, source.matrix.dtype, named)
    elif sparse.issparse(source.matrix):
        raise ValueError("categorical_features needs dense input, but X is a sparse matrix.")
    else:
        with device_of(source.gpu_array):
            columns = [source.read(i, name) for i, name in enumerate(names)]
            for i in chosen:
                columns[i] = _as_categorical(columns[i])
        data = [typed.column for typed in columns]
        schema = Schema(tuple(typed.feature for typed in columns), named)
    return Table(data, source.n_rows, source.n_columns, source.on_gpu), schema


def without_weightless_levels(table: Table, schema: Schema, weights: Array) -> tuple[Table, Schema]:
    """A category that only rows of weight 0 have would get a branch of its own."""
    with device_of(weights):
        if not isinstance(table.data, Sequence) or (has_weight := weights > 0).all():
            return table, schema
    with device_of(table.data[0].values):
        columns = map(Typed, schema.features, table.data)
        features, data = zip(*(with_levels_of(own, has_weight) for own in columns), strict=True)
    return replace(table, data=list(data)), replace(schema, features=features)


def take_rows(table: Table, rows: NDArray[Any]) -> Table:
    """A copy of the rows at some positions, made where the table is."""
    if isinstance(table.data, Sequence):
        data: Any = [Column(_take(c.values, rows), c.missing_marker) for c in table.data]
    elif sparse.issparse(table.data):
        data = table.data[rows]
        data.sort_indices()
    else:
        data = _take(table.data, rows)
    return Table(data, len(rows), table.n_features, table.on_gpu)


def slice_rows(table: Table, rows: slice) -> Table:
    """A view of some rows; a copy if the table is sparse."""
    data: Any = table.data
    if isinstance(data, Sequence):
        data = [Column(column.values[rows], column.missing_marker) for column in data]
    else:
        data = data[rows]
    return Table(data, rows.stop - rows.start, table.n_features, table.on_gpu)


def take_columns(X: Any, vectors: Sequence[Any]) -> tuple[Any, list[Any]]:
    """A frame without the columns that some vectors name, and those columns in their stead."""
    names = [vector for vector in vectors if isinstance(vector, str)]
    if not names:
        return X, list(vectors)
    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise ValueError(
            f"{names[0]!r} names a column, but X is a {type(X).__name__}, not a data frame. "
            "For files, pass pyarrow.dataset.dataset(path)."
        )
    for name in names:
        if name not in frame.columns:
            shown = with_suggestion(name, list(map(str, frame.columns)))
            raise ValueError(f"X has no column {shown}.")
    columns = [X[vector] if isinstance(vector, str) else vector for vector in vectors]
    return frame.drop(*set(names)).to_native(), columns


def refuse_repeated(needed: Sequence[str], names: Sequence[str]) -> None:
    """Raise if a needed name belongs to several columns."""
    if len(set(names)) < len(names):
        counts = Counter(names)
        for name in needed:
            if counts[name] > 1:
                raise ValueError(f"X has {counts[name]} columns named {name!r}. Rename them.")


def with_suggestion(name: str, names: Sequence[str]) -> str:
    """A name that was not found, quoted, with the nearest one that exists."""
    by_spelling = {other.casefold(): other for other in names}
    nearest = get_close_matches(name.casefold(), by_spelling, n=1)
    return f"{name!r} (X has {by_spelling[nearest[0]]!r})" if nearest else repr(name)


def _take(values: Array, rows: NDArray[Any]) -> Array:
    with device_of(values):
        return values[beside(values, rows)]


@lru_cache(maxsize=8)
def _numbered(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(n_columns))


@lru_cache(maxsize=8)
def _uniform_schema(names: tuple[str, ...], dtype: np.dtype[Any], named: bool) -> Schema:
    return Schema(tuple(number_feature(name, dtype) for name in names), named)


def _chosen_columns(choice: Any, names: tuple[str, ...]) -> set[int]:
    if isinstance(choice, str):
        if choice == "from_dtype":
            return set()
        raise ValueError(f"categorical_features must be 'from_dtype' or a list, not {choice!r}.")
    items = [] if choice is None else list(choice)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"categorical_features is a mask of {len(items)} columns, but X has {len(names)}."
            )
        return {i for i, marked in enumerate(items) if marked}
    return {_position(item, names) for item in items}


def _position(item: Any, names: tuple[str, ...]) -> int:
    if isinstance(item, Integral) and -len(names) <= int(item) < len(names):
        return int(item) % len(names)
    if not isinstance(item, str):
        raise ValueError(
            f"categorical_features holds {item}, which is no position among {len(names)} columns."
        )
    if item not in names:
        raise ValueError(
            f"categorical_features names a column that X lacks: {with_suggestion(item, names)}."
        )
    return names.index(item)


def _as_categorical(typed: Typed) -> Typed:
    feature = typed.feature
    if feature.is_categorical:
        return typed
    if feature.is_number:
        return numbers_as_categories(typed)
    raise ValueError(
        f"categorical_features includes {feature.name!r}, a {feature.kind} column. "
        "Convert it to text to use its values as categories."
    )
