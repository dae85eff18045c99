"""Text as dates and times."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

_CLEAR_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DAY_FORMATS = {
    "dmy": ("%d %m %Y", "%d %m %y", *_CLEAR_FORMATS),
    "mdy": ("%m %d %Y", "%m %d %y", *_CLEAR_FORMATS),
    "ymd": ("%y %m %d", *_CLEAR_FORMATS),
}
_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_SHAPE = r"^(\w{1,9})[-/. ]+(\w{1,9})[-/., ]+(\d{1,4})(?:[T, ]+(\d\d?:\d\d.*))?$"

ISO_TYPES = (
    pa.date32(),
    *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("s", "us", "ns")),
)
DATE_ORDERS = tuple(_DAY_FORMATS)


def respell_dates(text: pa.Array, order: str) -> pa.Array:
    """Dates such as 31/01/2024 or Jan 31, 2024 9:30 PM in ISO 8601; null for other cells."""
    is_shaped = pc.match_substring_regex(text, _SHAPE).fill_null(False)
    iso = [_to_iso(cell, order) for cell in text.filter(is_shaped).to_pylist()]
    return pc.replace_with_mask(pa.nulls(len(text), "string"), is_shaped, pa.array(iso, "string"))


def _to_iso(cell: str, order: str) -> str | None:
    if not (parts := re.match(_SHAPE, cell)):
        return None
    day = _parse(" ".join(parts.group(1, 2, 3)), _DAY_FORMATS[order])
    if not (day and parts[4]):
        return day.date().isoformat() if day else None
    clock = _parse(parts[4], _CLOCK_FORMATS)
    return datetime.combine(day, clock.time()).isoformat() if clock else None


@lru_cache(maxsize=2**17)
def _parse(text: str, formats: Sequence[str]) -> datetime | None:
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(text, spelling)
    return None
