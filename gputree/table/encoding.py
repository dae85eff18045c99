"""Categories as codes, and integers with gaps as integers with a marker."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree import limits
from gputree.table.columns import Array, Column
from gputree.table.placement import beside, comparable, to_host
from gputree.table.schema import Feature, FeatureKind

MISSING_CODE = -1
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
_MARKER_STEP = 1_000_000_000_039  # steps over any run of consecutive values
_COUNTED_RANGE = 2**16
_PROBED_ROWS, _PROBED_VALUES = 4096, 32
_SEARCHED_VALUES = 6  # looking for this many, one by one, costs as much as counting them all


class Typed(NamedTuple):
    """A column in its own terms, before it is matched with a model's."""

    feature: Feature
    column: Column


def is_missing(value: Any) -> bool:
    """Whether a Python object is None or does not equal itself, as NaN, NaT and pandas' NA."""
    same = value == value
    return value is None or not (same is True or same is np.True_)


def categorical(
    name: str, codes: Array, levels: Sequence[Any], *, declared: bool, ordered: bool = False
) -> Typed:
    """The column of `levels[codes]`. Levels that were found, not declared, are sorted."""
    limits.CATEGORIES.check(repr(name), len(levels))
    plain = [_plain(level) for level in levels]
    distinct = [level for level in dict.fromkeys(plain) if level is not None]
    kind = FeatureKind.ORDERED if ordered else FeatureKind.NOMINAL
    pairs = zip(levels, plain, strict=True)
    spelt = {
        type(old).__name__ for old, new in pairs if type(new) is str and not isinstance(old, str)
    }
    categories = tuple(distinct if declared else sorted(distinct))
    feature = Feature(name, kind, categories, original_type=min(spelt, default=None))
    return Typed(feature, replace(recode(codes, plain, feature), has_found_levels=not declared))


def common_levels(name: str, lists: Sequence[tuple[Any, ...]], *, ordered: bool) -> tuple[Any, ...]:
    """The categories of a column whose parts each list their own, whatever the parts' order."""
    distinct = [levels for levels in dict.fromkeys(lists) if levels]
    longest = max(distinct, key=len, default=())
    if len(distinct) > 1 and not ordered:
        return tuple(sorted(set().union(*distinct), key=lambda v: (isinstance(v, str), v)))
    for levels in distinct:
        rest = iter(longest)
        if not all(level in rest for level in levels):
            raise ValueError(
                f"The parts of {name!r} order their categories differently, or none has them all. "
                "Give every part the same categories."
            )
    return longest


def recode(codes: Array, levels: Sequence[Any], feature: Feature) -> Column:
    """Codes into `levels` as codes of a feature. Levels that it lacks become missing."""
    if tuple(levels) != feature.categories:
        known = feature.codes
        lookup = [*(known.get(level, MISSING_CODE) for level in levels), MISSING_CODE]
        narrowest = np.min_scalar_type(-len(known) - 1)
        codes = beside(codes, np.array(lookup, narrowest)).take(codes)
    return Column(codes, MISSING_CODE)


def numbers_as_categories(typed: Typed) -> Typed:
    """A column of numbers with each distinct one as a category."""
    feature, column = typed
    present = ~column.missing()
    codes = np.full_like(present, MISSING_CODE, dtype=np.int32)
    levels = []
    if present.any():
        distinct, codes[present] = factorize(column.values[present])
        levels = [value + feature.offset for value in distinct.tolist()]
    return categorical(feature.name, codes, levels, declared=False)


def with_levels_of(typed: Typed, rows: Array) -> Typed:
    """Without the categories that were found only outside some rows; those become missing."""
    feature, column = typed
    if not column.has_found_levels:
        return typed
    kept = to_host(np.unique(column.values[beside(column.values, rows)])).tolist()
    fewer = replace(
        feature, categories=tuple(feature.categories[code] for code in kept if code >= 0)
    )
    return Typed(fewer, recode(column.values, feature.categories, fewer))


def factorize(values: Array) -> tuple[NDArray[Any], Array]:
    """The sorted distinct numbers, on the host, and each value's int32 position among them."""
    if values.dtype.kind != "f":
        low, high, occurs = _probe(values)
        if high - low < _COUNTED_RANGE and max(-low, high) < 2**31:
            distinct, codes = _factorize_range(values.astype(np.int32), low, high, occurs)
            return distinct.astype(values.dtype), codes
    values = comparable(values)
    distinct = np.unique(values)
    return to_host(distinct), np.searchsorted(distinct, values).astype(np.int32)


def with_gaps(name: str, values: Array, missing: Array) -> Column:
    """Integers, with a marker in the rows that are missing."""
    if not missing.any():
        return Column(values)
    if values.itemsize < 8:
        values = values.astype(f"i{2 * values.itemsize}")
        column, marker = Column(values), int(np.iinfo(values.dtype).min)
    else:
        column, marker = without_largest(name, np.where(missing, 0, values)), INT64_MIN
        while (column.values == marker).any():
            marker += _MARKER_STEP
    values = np.where(missing, values.dtype.type(marker), column.values)
    return replace(column, values=values, missing_marker=marker)


def without_largest(name: str, values: Array) -> Column:
    """Move the largest int64, which a column with gaps may not hold, down by one."""
    if not (values == INT64_MAX).any():
        return Column(values)
    if (values == INT64_MAX - 1).any():
        raise two_largest(name)
    return Column(np.minimum(values, INT64_MAX - 1), has_lowered_largest=True)


def two_largest(name: str) -> ValueError:
    return ValueError(
        f"Column {name!r} has missing values and both of the two largest 64-bit integers, "
        "which cannot all be told apart. Subtract 1 from the column."
    )


def numbers_of(typed: Typed) -> Array:
    """The numbers that a column was read from, with any in its gaps."""
    values = typed.column.values
    if typed.column.has_lowered_largest:
        values = values + (values == INT64_MAX - 1)
    return (values ^ INT64_MIN).view(np.uint64) if typed.feature.offset else values


def _probe(values: Array) -> tuple[int, int, NDArray[np.bool_]]:
    """The extremes, and which of the lowest numbers some rows hold; from a GPU in one transfer."""
    low, found = values.min(keepdims=True), np.zeros_like(values, shape=_PROBED_VALUES + 1)
    some = values[:: 1 + len(values) // _PROBED_ROWS].astype(np.int64) - low.astype(np.int64)
    found[some.clip(0, _PROBED_VALUES)] = 1
    summary = to_host(np.concatenate([low, values.max(keepdims=True), found[:-1]]))
    return int(summary[0]), int(summary[1]), summary[2:] > 0


def _factorize_range(
    codes: Array, low: int, high: int, probed: NDArray[np.bool_]
) -> tuple[NDArray[Any], Array]:
    if low:
        codes -= low
    # A few rows usually show that every value in the range occurs.
    occurs = np.zeros(high - low + 1, np.bool_)
    occurs[: len(probed)], occurs[-1] = probed[: len(occurs)], True
    doubtful = np.flatnonzero(~occurs).tolist()
    if len(doubtful) > _SEARCHED_VALUES:
        occurs = to_host(np.bincount(codes)) > 0
    else:
        occurs[doubtful] = [bool((codes == code).any()) for code in doubtful]
    if not occurs.all():
        codes = beside(codes, np.cumsum(occurs, dtype=np.int32) - 1).take(codes)
    return np.flatnonzero(occurs) + low, codes


def _plain(level: Any) -> Any:
    """A category as text, a number, a boolean or, if missing, None."""
    if type(level) is str:
        return level
    if is_missing(level):
        return None
    if isinstance(level, np.generic) and level.dtype.kind not in "mM":
        level = level.item()
    if isinstance(level, bytes):
        return level.decode(errors="backslashreplace")
    if isinstance(level, str):
        return str.__str__(level)
    return level if isinstance(level, int | float) else str(level)
