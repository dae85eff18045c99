"""One column from a NumPy or CuPy vector of any dtype."""

import datetime as dt
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from itertools import compress, count
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.table.columns import Array, Column
from gputree.table.encoding import (
    INT64_MAX,
    INT64_MIN,
    MISSING_CODE,
    Typed,
    categorical,
    is_missing,
    with_gaps,
)
from gputree.table.placement import beside
from gputree.table.schema import Feature, FeatureKind

# The dtypes that the kernels read.
PLAIN_DTYPES = frozenset(map(np.dtype, ("f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4")))
NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_FINER_UNIT = {"Y": "D", "M": "D", "W": "D", "h": "s", "m": "s", "generic": "s"}

# The first match counts: a boolean is also an integer, and so is NumPy's timedelta.
_OBJECT_KINDS: dict[str, Any] = {
    "text": str | bytes,
    "booleans": bool | np.bool_,
    "dates": dt.date | np.datetime64,
    "durations": dt.timedelta | np.timedelta64 | dt.time,
    "numbers": Real | Decimal,
}


def read_array(name: str, values: Array, missing: Array | None = None) -> Typed:
    """Read a vector, without a copy if its dtype allows. `missing` marks further gaps."""
    if isinstance(values, np.ma.MaskedArray):
        values, missing = np.asarray(values), np.ma.getmaskarray(values)
    if isinstance(values, np.ndarray) and not (values.dtype.isnative and values.flags.aligned):
        values = values.astype(values.dtype.newbyteorder("="))
    kind = values.dtype.kind
    if kind in "iu":
        return _read_integers(name, values, missing)
    if kind == "b":
        codes = values.view(np.int8)
        codes = codes if missing is None else np.where(missing, np.int8(MISSING_CODE), codes)
        return categorical(name, codes, (False, True), declared=True)
    if kind in "mM":
        return _read_times(name, values, missing)
    if kind in "OSUT":
        if missing is not None:
            values = np.where(missing, np.array(None), values.astype(object))
        return read_objects(name, values.tolist())
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} is {values.dtype}.")
    if kind == "f" or np.can_cast(values.dtype, np.float32):
        return _read_floats(name, values, missing)
    raise TypeError(f"Column {name!r} has dtype {values.dtype}, which a tree cannot split.")


def read_objects(name: str, values: list[Any]) -> Typed:
    """Read Python objects, which must be all text, all numbers, all dates, and so on."""
    # NaN alone says nothing of a column's type.
    if all(type(value) is float for value in values) and not all(map(is_missing, values)):
        return read_array(name, np.array(values))
    first_seen: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(first_seen.__getitem__, values), np.int32, len(values))
    except TypeError:
        raise _unsupported(name, next(v for v in values if not isinstance(v, Hashable))) from None
    is_present = [not is_missing(value) for value in first_seen]
    present = list(compress(first_seen, is_present))
    if not all(is_present):
        codes = np.where(is_present, np.cumsum(is_present, dtype=np.int32) - 1, MISSING_CODE)[codes]
    kind = _common_kind(name, present)
    if kind == "text":
        return categorical(name, codes, present, declared=False)
    if kind == "booleans":
        return read_array(name, np.array(present)[codes], codes < 0)
    if kind == "numbers":
        typed = read_array(name, _numbers(name, present)[codes], codes < 0)
        if typed.feature.kind is not FeatureKind.FLOAT or set(map(type, present)) == {float}:
            return typed
        return rounded_from(np.array(present, object)[codes], typed)
    aware = {getattr(value, "tzinfo", None) is not None for value in present}
    if len(aware) > 1:
        raise ValueError(f"Column {name!r} has mixed types: times with and without a time zone.")
    times = read_array(name, np.array([_time(value) for value in present])[codes], codes < 0)
    if all(isinstance(value, dt.time) for value in present):
        return since_midnight(times)
    return in_zone(times, "UTC" if aware.pop() and kind == "dates" else None)


def categories_as_numbers(typed: Typed) -> Typed:
    """The values of a column whose categories are numbers or booleans."""
    feature, column = typed
    levels = beside(column.values, _numbers(feature.name, list(feature.categories)))
    return read_array(feature.name, levels.take(column.values), column.missing())


def number_feature(name: str, dtype: np.dtype[Any]) -> Feature:
    """The feature of a column with one of the plain dtypes."""
    if dtype.kind == "f":
        return Feature(name, FeatureKind.FLOAT, single_precision=dtype.itemsize == 4)
    return Feature(name, FeatureKind.INTEGER)


def in_zone(times: Typed, time_zone: str | None) -> Typed:
    """Note the time zone of a column that holds UTC times."""
    return Typed(replace(times.feature, time_zone=time_zone), times.column)


def since_midnight(durations: Typed) -> Typed:
    """Note that a column's durations are times of day."""
    return Typed(replace(durations.feature, original_type="time"), durations.column)


def rounded_from(numbers: Any, typed: Typed) -> Typed:
    """Note what floats were rounded from, since other parts of the table may round to them too."""
    return Typed(typed.feature, replace(typed.column, unrounded=numbers))


def too_close(name: str) -> ValueError:
    return ValueError(
        f"Column {name!r} has values that differ by less than float64 can hold. "
        "Round them, or convert the column to float64 to treat them as equal."
    )


def _read_integers(name: str, values: Array, missing: Array | None) -> Typed:
    offset = 0
    if values.dtype == np.uint64:
        values = values.view(np.int64)
        if (values < 0).any():
            values, offset = values ^ INT64_MIN, 2**63
    column = Column(values) if missing is None else with_gaps(name, values, missing)
    return Typed(Feature(name, FeatureKind.INTEGER, offset=offset), column)


def _read_floats(name: str, values: Array, missing: Array | None) -> Typed:
    if values.itemsize < 4:
        values = values.astype(np.float32)
    elif values.dtype not in PLAIN_DTYPES:
        return rounded_from(values, _read_floats(name, _rounded(name, values), missing))
    if missing is not None and missing.any():
        values = np.where(missing, values.dtype.type(np.nan), values)
    return Typed(number_feature(name, values.dtype), Column(values))


def _read_times(name: str, values: NDArray[Any], missing: Array | None) -> Typed:
    unit = np.datetime_data(values.dtype)[0]
    unit = _FINER_UNIT.get(unit, unit)
    dtype = f"{values.dtype.kind}8[{unit}]"
    if unit not in NANOSECONDS or not np.can_cast(values.dtype, dtype):
        raise ValueError(
            f"Column {name!r} has dtype {values.dtype}. Use a unit from days to nanoseconds."
        )
    ticks = values.astype(dtype, copy=False).view(np.int64)
    gaps = ticks == INT64_MIN if missing is None else missing | (ticks == INT64_MIN)
    return from_ticks(name, ticks, gaps, np.dtype(dtype))


def from_ticks(name: str, ticks: Array, missing: Array, dtype: np.dtype[Any]) -> Typed:
    """Read the integers behind dates or durations of a NumPy dtype."""
    kind = FeatureKind.DATETIME if dtype.kind == "M" else FeatureKind.DURATION
    feature = Feature(name, kind, unit=np.datetime_data(dtype)[0])
    return Typed(feature, with_gaps(name, ticks, missing))


def _kind_of(type_: type) -> str | None:
    return next((kind for kind, types in _OBJECT_KINDS.items() if issubclass(type_, types)), None)


def _common_kind(name: str, present: list[Any]) -> str:
    example_of_type = {type(value): value for value in reversed(present)}
    examples = {_kind_of(type_): value for type_, value in example_of_type.items()}
    if None in examples:
        raise _unsupported(name, examples[None])
    if examples.keys() == {"booleans", "numbers"}:
        return "numbers"
    if len(examples) > 1:
        found = " and ".join(f"{kind} ({value!r})" for kind, value in examples.items())
        raise ValueError(f"Column {name!r} has mixed types: {found}. Convert it to one type.")
    return next(iter(examples), None) or "text"


def _unsupported(name: str, value: Any) -> TypeError:
    return TypeError(
        f"Column {name!r} holds a value of type {type(value).__name__}. Each value in the "
        "argument must be a string, a number, a boolean, a date, a duration or missing."
    )


def _numbers(name: str, distinct: list[Any]) -> NDArray[Any]:
    """Distinct Python numbers in a dtype that keeps them distinct."""
    low, high = min(distinct), max(distinct)
    fits = (low >= INT64_MIN and high <= INT64_MAX) or (low >= 0 and high < 2**64)
    needs_integers = fits and (
        all(isinstance(value, Integral) for value in distinct)
        or (max(-float(low), high) > 2**53 and all(value == int(value) for value in distinct))
    )
    if needs_integers:
        return np.array([int(v) for v in distinct], np.uint64 if high > INT64_MAX else np.int64)
    return _rounded(name, np.array(distinct, dtype=object))


def _rounded(name: str, values: NDArray[Any]) -> NDArray[np.float64]:
    """Wider numbers as float64, provided that no two become equal."""
    floats = values.astype(np.float64)
    n_distinct = len(values) if values.dtype == object else len(np.unique(values))
    if len(np.unique(floats)) < n_distinct:
        raise too_close(name)
    return floats


def _time(value: Any) -> Any:
    """A date, time or duration object as a NumPy scalar, in UTC if it has a time zone."""
    if hasattr(value, "to_numpy"):  # pandas' scalars have nanoseconds
        return value.to_numpy()
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, None) - dt.datetime.min
    if isinstance(value, dt.datetime) and value.tzinfo:
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    return (
        np.datetime64(value)
        if isinstance(value, dt.date | np.datetime64)
        else np.timedelta64(value)
    )
