"""Text as numbers."""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.pieces import Column

DECIMAL_MARKS = (".", ",")
PLAIN_TYPES = (pa.int64(), pa.uint64(), pa.float64())
LARGEST_EXACT_INTEGER = 2.0**53
_SPACERS = r" '\x{a0}\x{2009}\x{2019}\x{202f}"


def simplify(numbers: Column) -> Column:
    """NaN is missing, and a column of 12.0 and 13.0 is the same as one of 12 and 13."""
    if not pa.types.is_floating(numbers.type):
        return numbers
    numbers = numbers.map(lambda values: without(values, pc.is_nan(values)))
    return numbers.map(lambda values: values.cast(pa.int64())) if are_whole(numbers) else numbers


def without(values: Any, is_missing: Any) -> Any:
    """The values with some made null. A dictionary stays as it is."""
    if not pc.any(is_missing).as_py():
        return values
    return pc.filter(values, pc.if_else(is_missing, None, True), "emit_null")


def are_whole(numbers: Column) -> bool:
    return pa.types.is_integer(numbers.type) or numbers.all(_is_whole)


def points_may_group_thousands(text: Any) -> Any:
    """Which plain numbers, such as 950 and 1.250, are also valid with a decimal comma."""
    return pc.match_substring_regex(text, r"^[+-]?(\d+|[1-9]\d{0,2}\.\d{3})$")


def usual_unit(text: pa.Array) -> str | None:
    """The currency or percent sign that most of the numbers have."""
    with_digits = text.filter(pc.match_substring_regex(text, r"\d"))
    found = pc.struct_field(pc.extract_regex(with_digits, r"(?P<unit>[\p{Sc}%])"), "unit")
    units = Counter(found.to_pylist())
    return max(units, key=units.__getitem__, default=None)


def respell_numbers(text: pa.Array, mark: str, unit: str | None = None) -> pa.Array:
    """Numbers such as $1,200.50 or (3,5) as programs write them; null for other cells."""
    grouping = f"[{_SPACERS}{',' if mark == '.' else '.'}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    number = rf"^[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"
    if unit:  # 0.05 beside 5% is an error
        bare = pc.replace_substring_regex(text, rf"\s*[{unit}]\s*", "", max_replacements=1)
        text = pc.if_else(pc.match_substring(text, unit), bare, None)
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    text = pc.if_else(pc.match_substring_regex(text, number, ignore_case=True), text, None)
    return pc.replace_substring(pc.replace_substring_regex(text, grouping, ""), mark, ".")


def _is_whole(numbers: Any) -> Any:
    numbers = numbers.cast(pa.float64())
    exact = pc.less_equal(pc.abs(numbers), LARGEST_EXACT_INTEGER)
    return pc.and_(exact, pc.equal(pc.floor(numbers), numbers))
