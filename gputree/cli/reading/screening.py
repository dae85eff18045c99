"""Rows and columns that a tree should not learn from, and slips worth a warning."""

import re
import unicodedata
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.cells import MANY_CATEGORIES
from gputree.cli.reading.columns import holds_text
from gputree.cli.reading.distinct import count_distinct, first_distinct
from gputree.cli.reading.pieces import Column
from gputree.cli.terminal import LISTED, listed, quoted, warn
from gputree.explanation.wording import count_of

FEWEST_ROWS_TO_DROP_AN_ID = 20
DISTINCT_SHARE_OF_AN_ID = 0.95
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)|^(index|row|rowid|unnamed: 0))$|[a-z]I[dD]$")
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt", re.IGNORECASE)
_AMOUNT = r"^[+-]?\d[\d.,]* ?[\pL°][\pL/²³]*$"
_ROWS_SEARCHED_FOR_TOTALS = 9


def is_missing(values: Any) -> Any:
    return pc.is_null(values, nan_is_null=True)


def without_totals(columns: list[Column]) -> list[Column]:
    """A spreadsheet's row of totals would be an outlier in every column."""
    start = max(len(columns[0]) - _ROWS_SEARCHED_FOR_TOTALS, 1)
    last_rows = zip(*(column[start:].load().to_pylist() for column in columns), strict=True)
    filled = [(row, cells) for row, cells in enumerate(last_rows, start) if "".join(cells).strip()]
    if not filled:
        return columns
    row, cells = filled[-1]
    label = next(filter(str.strip, cells))
    above = columns[cells.index(label)][:row]
    if not _TOTAL.fullmatch(label.strip()) or not above.all(lambda text: pc.not_equal(text, label)):
        return columns
    warn(f"left out the last row, which is headed {label.strip()!r}")
    return [column[:row] for column in columns]


def labelled_rows(X: dict[str, Column], y: Column, target: str) -> Column | None:
    """Which rows have a target; None if all do. Only those that are not blank are missed."""
    unlabelled = y.map(is_missing)
    if not unlabelled.count_true():
        return None
    missed = unlabelled.map(_unless_blank, *X.values())
    if n_rows := missed.count_true():
        rows = listed([str(row + 1) for row in missed.first_true(LISTED)], total=n_rows)
        warn(
            f"left out {count_of(n_rows, 'row')} where {target!r} is missing "
            f"(row {rows}); if a marker such as NA is a real value, pass it to --not-na"
        )
    return unlabelled.map(pc.invert)


def without_empty(X: dict[str, Column], path: Path) -> dict[str, Column]:
    """A column without values has no type that later files could be held to."""
    filled = {name: column for name, column in X.items() if not column.all(pc.is_null)}
    if not filled:
        raise ValueError(f"{path} has no column to learn from, besides the target")
    if empty := [repr(name) for name in X if name not in filled]:
        warn(f"left out {listed(empty)}, where every value is missing")
    return filled


def without_ids(X: dict[str, Column], kept: Sequence[str]) -> dict[str, Column]:
    """Leave out columns that only identify rows, which a tree would learn by heart."""
    left = dict(X)
    for name, column in X.items():
        if name in kept or not _is_unique(column):
            continue
        certain = holds_text(column) or _ID_NAME.search(name)
        if certain and len(column) >= FEWEST_ROWS_TO_DROP_AN_ID and len(left) > 1:
            warn(f"left out {name!r}, which looks like an id; --use keeps it")
            del left[name]
        elif certain or _are_consecutive(column):
            warn(f"{name!r} looks like an id; --drop leaves it out")
    return left


def mention_unnamed_columns(names: Sequence[str], columns: Sequence[Column]) -> None:
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if not name and not column.all(lambda text: pc.equal(pc.utf8_trim_whitespace(text), "")):
            warn(f"left out column {position}, which has no name")


def mention_slips(name: str, column: Column) -> None:
    """Categories that were probably meant to be something else."""
    labels = first_distinct(column)
    _mention_lookalikes(name, labels)
    amounts = labels.filter(pc.match_substring_regex(labels, _AMOUNT))
    if len(amounts) > max(MANY_CATEGORIES, len(labels) / 2):
        warn(
            f"column {name!r} has values like {quoted(amounts[0].as_py())}, so it is taken as "
            "categories; without the unit it would be numbers"
        )


def _mention_lookalikes(name: str, labels: pa.Array) -> None:
    """Grades A and a may differ, so these are never merged; but they are more often slips."""
    first_spelling: dict[str, str] = {}
    for label in labels.to_pylist():
        plain = unicodedata.normalize("NFKC", label).casefold().strip(".\0")
        if (other := first_spelling.setdefault(plain, label)) != label:
            warn(f"column {name!r} has both {quoted(other)} and {quoted(label)}, which stay apart")
            return


def _unless_blank(chosen: Any, *columns: Any) -> Any:
    return pc.and_(chosen, reduce(pc.or_, map(pc.is_valid, columns)))


def _is_unique(column: Column) -> bool:
    if len(column) <= 4 or not (holds_text(column) or pa.types.is_integer(column.type)):
        return False
    mostly_distinct = all(
        count_distinct(part) >= DISTINCT_SHARE_OF_AN_ID * (len(part) - part.null_count)
        for part in (column[:1000], column)
    )
    return mostly_distinct and column.null_count < len(column) / 2


def _are_consecutive(column: Column) -> bool:
    low, high = column.extremes()
    return high - low == len(column) - 1
