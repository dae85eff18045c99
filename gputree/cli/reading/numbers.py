"""Text as numbers."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

DECIMAL_MARKS = (".", ",")
LARGEST_EXACT_INTEGER = 2.0**53
_SPACERS = r" '\x{a0}\x{2009}\x{2019}\x{202f}"
_UNIT = r"\s*[\p{Sc}%]\s*"


def cast_plain_numbers(text: Any) -> Any | None:
    """Numbers as programs write them, such as -1.5e3; None if any cell is something else."""
    for dtype in (pa.int64(), pa.uint64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            text[:100].cast(dtype)  # Arrow would go through every cell before it failed
            return text.cast(dtype)
    return None


def simplify(numbers: Any) -> Any:
    """NaN is missing, and a column of 12.0 and 13.0 is the same as one of 12 and 13."""
    if not pa.types.is_floating(numbers.type):
        return numbers
    if pc.any(is_nan := pc.is_nan(numbers)).as_py():
        numbers = pc.if_else(is_nan, None, numbers)
    return numbers.cast(pa.int64()) if are_whole(numbers[:100]) and are_whole(numbers) else numbers


def are_whole(numbers: Any) -> bool:
    if pa.types.is_integer(numbers.type):
        return True
    numbers = numbers.cast(pa.float64())
    exact = pc.less_equal(pc.abs(numbers), LARGEST_EXACT_INTEGER)
    return _all(pc.and_(exact, pc.equal(pc.floor(numbers), numbers)))


def points_may_group_thousands(text: Any) -> bool:
    """Whether plain numbers, such as 950 and 1.250, are also valid with a decimal comma."""
    pattern = r"^[+-]?(\d+|[1-9]\d{0,2}\.\d{3})$"
    return all(_all(pc.match_substring_regex(part, pattern)) for part in (text[:100], text))


def parse_numbers(text: pa.Array, mark: str) -> pa.Array:
    """Numbers as people write them, such as $1,200.50 or (3,5); null where a cell is not one."""
    grouping = f"[{_SPACERS}{',' if mark == '.' else '.'}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    number = rf"^[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"
    text = _without_unit(pc.replace_substring(text, "\N{MINUS SIGN}", "-"))
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    text = pc.if_else(pc.match_substring_regex(text, number, ignore_case=True), text, None)
    text = pc.replace_substring(pc.replace_substring_regex(text, grouping, ""), mark, ".")
    return cast_plain_numbers(text)


def _without_unit(text: pa.Array) -> pa.Array:
    """Drop a currency or percent sign that all the numbers share. 5% beside 0.05 is an error."""
    with_digits = text.filter(pc.match_substring_regex(text, r"\d"))
    units = pc.extract_regex(with_digits, r"(?P<unit>[\p{Sc}%])")
    if units.null_count or len(units.field("unit").unique()) != 1:
        return text
    return pc.replace_substring_regex(text, _UNIT, "", max_replacements=1)


def _all(flags: Any) -> bool:
    return pc.all(flags, min_count=0).as_py()
