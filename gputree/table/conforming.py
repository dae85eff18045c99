"""A table to predict on, in the terms of the schema that a model was fitted with."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from gputree.table.arrays import NANOSECONDS, categories_as_numbers
from gputree.table.columns import Array, Column, Table
from gputree.table.encoding import (
    INT64_MAX,
    INT64_MIN,
    MISSING_CODE,
    Typed,
    numbers_as_categories,
    recode,
    with_gaps,
)
from gputree.table.few_rows import plain_column
from gputree.table.gaps import blank_columns, is_blank
from gputree.table.placement import device_of
from gputree.table.reading import refuse_repeated, with_suggestion
from gputree.table.schema import Feature, FeatureKind, Schema
from gputree.table.source import Source, matrix_of_numbers, open_source
from gputree.table.tidying import tidy_column

_LISTED = 5  # names or values in one message
_HIGHEST = INT64_MAX - 1  # the largest integer that a column with gaps may hold


class UnseenCategoryWarning(UserWarning):
    """Some values were not categories of the training table, and were treated as missing."""


class BlankColumnWarning(UserWarning):
    """A column that the tree tests has no values, though it had no gaps in training."""


def conform(X: Any, schema: Schema, *, by_rows: bool = False) -> Table:
    """Read a table, matching columns by name (if both have names) and categories by value.

    With `by_rows`, a sparse matrix is left as CSR, which only a `Predictor` takes.
    """
    if isinstance(X, Table):  # already conformed
        return X
    source = open_source(X, by_rows=by_rows)
    positions = _positions(source, schema)
    if schema.takes_matrix and (matrix := matrix_of_numbers(source)) is not None:
        data: Any = matrix if isinstance(positions, range) else matrix[:, positions]
        blank = blank_columns(data, schema.complete)
    else:
        with device_of(source.gpu_array):
            data, blank = _conform_columns(source, positions, schema)
    if blank:
        names = _listing([repr(schema.names[index]) for index in blank[:_LISTED]], len(blank))
        rows = "the one row" if source.n_rows == 1 else f"all {source.n_rows:,} rows"
        message = (
            f"Columns that the tree tests, and that had no gaps in training, are blank in {rows}"
        )
        warnings.warn(f"{message}: {names}.", BlankColumnWarning, stacklevel=4)
    return Table(data, source.n_rows, len(schema.features), source.on_gpu)


def _positions(source: Source, schema: Schema) -> Sequence[int]:
    """Where each feature is in the source; a range if they are all in their place."""
    n_features = len(schema.features)
    if source.names is None or not schema.named:
        if source.n_columns != n_features:
            raise ValueError(
                f"X has {source.n_columns} features, but gputree is expecting {n_features} "
                "features as input."
            )
    elif source.names != schema.names:
        refuse_repeated(schema.names, source.names)
        found = {name: i for i, name in enumerate(source.names)}
        if absent := [name for name in schema.names if name not in found]:
            unused = sorted(found.keys() - set(schema.names))
            shown = [with_suggestion(name, unused) for name in absent[:_LISTED]]
            raise ValueError(
                f"X lacks columns that the model was fitted on: {_listing(shown, len(absent))}."
            )
        return [found[name] for name in schema.names]
    return range(n_features)


def _conform_columns(
    source: Source, positions: Sequence[int], schema: Schema
) -> tuple[list[Column], list[int]]:
    """The columns, and which of the schema's complete ones are blank."""
    columns, unseen, blank, complete = [], [], [], set(schema.complete)
    for index, (position, feature) in enumerate(zip(positions, schema.features, strict=True)):
        if plain := plain_column(source, position, feature):
            columns.append(plain)
            continue
        given = tidy_column(source.read(position, feature.name), feature)
        if index in complete and is_blank(given.column):
            blank.append(index)
        if feature.is_categorical and given.feature.is_number:
            given = numbers_as_categories(given)
        column = conform_column(given, feature)
        columns.append(column)
        if feature.is_categorical and (report := _unseen(given, column, feature)):
            unseen.append(report)
    if unseen:
        message = f"Categories not seen in training are treated as missing: {'; '.join(unseen)}."
        warnings.warn(message, UnseenCategoryWarning, stacklevel=5)
    return columns, blank


def conform_column(given: Typed, wanted: Feature) -> Column:
    """A column in another feature's terms."""
    found, column = given
    if found.is_number and wanted.is_number:
        return _shifted(given, wanted)
    if found.is_categorical and wanted.is_number and holds(found) in ("numbers", "booleans"):
        return _shifted(categories_as_numbers(given), wanted)
    if found.is_categorical and wanted.is_categorical and _comparable(found, wanted):
        return recode(column.values, found.categories, wanted)
    if found.unit and holds(found) == holds(wanted):
        return _rescaled(given, wanted)
    # A column with no values, now or in training, has no type that matters.
    if column.missing().all() or (wanted.is_categorical and not wanted.categories):
        if wanted.is_number:
            return Column(np.full_like(column.values, np.nan, dtype=np.float32))
        return Column(np.full_like(column.values, MISSING_CODE, dtype=np.int8), MISSING_CODE)
    raise ValueError(
        f"Column {wanted.name!r} holds {holds(found)}, but the model was fitted on "
        f"{holds(wanted)}. Convert the column."
    )


def holds(feature: Feature) -> str:
    """What kind of values a feature has, in words."""
    if feature.kind == FeatureKind.DATETIME:
        return f"dates {'with' if feature.time_zone else 'without'} a time zone"
    if feature.kind == FeatureKind.DURATION:
        return "durations"
    types = set(map(type, feature.categories))
    if feature.is_categorical and (str in types or not types):
        return "text"
    return "booleans" if types == {bool} else "numbers"


def _comparable(found: Feature, wanted: Feature) -> bool:
    """Whether categories can match. "1" for 1 is a column read wrongly, not a new category."""
    return any(category in wanted.codes for category in found.categories) or (
        (holds(found) == "text") == (holds(wanted) == "text")
    )


def _unseen(given: Typed, column: Column, wanted: Feature) -> str | None:
    levels = given.feature.categories
    if all(level in wanted.codes for level in levels):
        return None
    codes = given.column.values[column.missing() & ~given.column.missing()]
    if not len(codes):
        return None
    new = np.unique(codes).tolist()
    examples = _listing([repr(levels[code]) for code in new[:_LISTED]], len(new))
    return f"{len(codes)} {'row' if len(codes) == 1 else 'rows'} of {wanted.name!r} ({examples})"


def _listing(shown: list[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown)} more" if total > len(shown) else "")


def _shifted(given: Typed, wanted: Feature) -> Column:
    """Numbers as floats, or as integers less the wanted offset."""
    found, column = given
    if found.kind == FeatureKind.FLOAT or found.offset == wanted.offset:
        return column
    if wanted.kind == FeatureKind.FLOAT:
        floats = (column.values ^ INT64_MIN).view(np.uint64).astype(np.float64)
        return Column(np.where(column.missing(), np.nan, floats))
    # The offsets differ by 2**63. Values beyond the wanted range go to its end.
    values = column.values.astype(np.int64)
    if wanted.offset:
        values = np.maximum(values, 0) ^ INT64_MIN
    else:
        values = np.minimum(values, -1) ^ INT64_MIN
    return with_gaps(wanted.name, values, column.missing())


def _rescaled(given: Typed, wanted: Feature) -> Column:
    """Times in the wanted unit, each on its own side of any threshold in that unit."""
    found, column = given
    tick, wanted_tick = NANOSECONDS[str(found.unit)], NANOSECONDS[str(wanted.unit)]
    if tick == wanted_tick:
        return column
    values: Array = column.values
    if tick < wanted_tick:
        values = -(-values // (wanted_tick // tick))
    else:
        factor = tick // wanted_tick
        limit = _HIGHEST // factor
        inside = np.where(values < -limit, INT64_MIN, values * factor)
        values = np.where(values > limit, _HIGHEST, inside)
    return with_gaps(wanted.name, values, column.missing())
