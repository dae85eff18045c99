"""A file as features and a target."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gputree.cli.options import ReadOptions, Task
from gputree.cli.reading import numbers
from gputree.cli.reading.columns import ColumnReader, holds_numbers, holds_text
from gputree.cli.terminal import listed, quoted, warn
from gputree.explanation.wording import count_of

MOST_NUMBERED_CLASSES = 20
FEWEST_ROWS_TO_DROP_AN_ID = 20
DISTINCT_SHARE_OF_AN_ID = 0.95
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)|^(index|row|rowid|unnamed: 0))$|[a-z]I[dD]$")
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt", re.IGNORECASE)


@dataclass(frozen=True)
class Training:
    """The rows that have a target."""

    X: pa.Table
    y: Any
    target: str
    task: Task
    habits: dict[str, Any]

    def subset(self, chosen: NDArray[np.bool_]) -> "Training":
        return replace(self, X=self.X.filter(chosen), y=self.y.filter(chosen))


def read_training(
    path: Path,
    options: ReadOptions,
    target: str,
    task: Task | None,
    *,
    drop: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    use: Sequence[str] | None = None,
    keep_ids: bool = False,
) -> Training:
    """The features are the other columns, less `drop` and any ids that are not in `use`."""
    reader = ColumnReader(path, options)
    source = reader.source
    (target,) = source.find([target])
    drop, categorical, use = map(source.find_listed, (drop, categorical, use))
    names = source.find([name for name in source.names if name and name not in (target, *drop)])
    table = source.read()
    if source.is_text:
        table = _without_totals(table)
        _mention_unnamed_columns(table)
    if task is None and target in categorical:
        task = Task.CLASSIFICATION
    inferred = names if task is Task.CLASSIFICATION else [target, *names]
    columns = reader.read(table, dict.fromkeys(n for n in inferred if n not in categorical))
    columns |= {name: reader.read_labels(table, name) for name in names if name in categorical}
    task = task or _infer_task(target, columns[target])
    y = reader.read_labels(table, target) if task is Task.CLASSIFICATION else columns[target]
    if task is Task.REGRESSION and not holds_numbers(y):
        raise ValueError(f"regression needs a target of numbers, and {target!r} is not one")
    if pc.all(pc.is_null(y, nan_is_null=True), min_count=0).as_py():
        raise ValueError(f"{path} has no rows with a value for {target!r}")
    X = _table_of({name: columns[name] for name in names}, path)
    training = _with_targets(Training(X, y, target, task, reader.habits()))
    if source.is_text:
        for name, column in [(target, y), *zip(X.column_names, X.columns, strict=True)]:
            _mention_lookalikes(name, column)
    return training if keep_ids else _screen_ids(training, [*use, *categorical])


def _infer_task(target: str, y: Any) -> Task:
    if pa.types.is_temporal(y.type):
        raise ValueError(f"the target {target!r} holds dates or times, not classes or numbers")
    if holds_numbers(y) and not numbers.are_whole(y):
        return Task.REGRESSION
    n_values, n_rows = _count_distinct(y), len(y) - y.null_count
    mostly_distinct = n_values > max(2, n_rows / 2)
    if holds_numbers(y):
        few = n_values <= MOST_NUMBERED_CLASSES and not mostly_distinct
        return Task.CLASSIFICATION if few else Task.REGRESSION
    if mostly_distinct and n_values > MOST_NUMBERED_CLASSES:
        raise ValueError(
            f"the target {target!r} is text with {n_values:,} different values in {n_rows:,} rows; "
            "if these really are classes, pass --task classification"
        )
    return Task.CLASSIFICATION


def _table_of(columns: dict[str, Any], path: Path) -> pa.Table:
    """A column without values has no type that later files could be held to."""
    filled = {name: column for name, column in columns.items() if column.null_count < len(column)}
    if not filled:
        raise ValueError(f"{path} has no column to learn from, besides the target")
    if empty := [repr(name) for name in columns if name not in filled]:
        warn(f"left out {listed(empty)}, where every value is missing")
    return pa.table(filled)


def _with_targets(training: Training) -> Training:
    unlabelled = np.asarray(pc.is_null(training.y, nan_is_null=True))
    if not unlabelled.any():
        return training
    is_blank = np.all([column.is_null() for column in training.X.filter(unlabelled).columns], 0)
    if rows := [str(row + 1) for row in np.flatnonzero(unlabelled)[~is_blank]]:
        warn(
            f"left out {count_of(len(rows), 'row')} where {training.target!r} is missing "
            f"(row {listed(rows)}); if a marker such as NA is a real value, pass it to --not-na"
        )
    return training.subset(~unlabelled)


def _without_totals(table: pa.Table) -> pa.Table:
    """A spreadsheet's row of totals would be an outlier in every column."""
    for row in range(len(table) - 1, max(len(table) - 10, 0), -1):
        cells = [column[row].as_py().strip() for column in table.columns]
        if label := next(filter(None, cells), None):
            if not _TOTAL.fullmatch(label):
                break
            column = table.column(cells.index(label))
            if pc.index(column, column[row]).as_py() < row:
                break
            warn(f"left out the last row, which is headed {label!r}")
            return table.slice(0, row)
    return table


def _mention_unnamed_columns(table: pa.Table) -> None:
    for position, name in enumerate(table.column_names):
        if not name and pc.any(pc.match_substring_regex(table.column(position), r"\S")).as_py():
            warn(f"left out column {position + 1}, which has no name")


def _mention_lookalikes(name: str, column: Any) -> None:
    """Grades A and a may differ, so these are never merged; but they are more often slips."""
    if not holds_text(column):
        return
    first_spelling: dict[str, str] = {}
    for label in column.unique().drop_null().to_pylist():
        plain = unicodedata.normalize("NFKC", label).casefold().strip(".\0")
        if (other := first_spelling.setdefault(plain, label)) != label:
            warn(f"column {name!r} has both {quoted(other)} and {quoted(label)}, which stay apart")
            return


def _screen_ids(training: Training, kept: Sequence[str]) -> Training:
    """Leave out columns that only identify rows, which a tree would learn by heart."""
    X = training.X
    for name in training.X.column_names:
        if name in kept or not _is_unique(column := X[name]):
            continue
        certain = holds_text(column) or _ID_NAME.search(name)
        if certain and len(X) >= FEWEST_ROWS_TO_DROP_AN_ID and X.num_columns > 1:
            warn(f"left out {name!r}, which looks like an id; --use keeps it")
            X = X.drop_columns(name)
        elif certain or pc.max(column).as_py() - pc.min(column).as_py() == len(column) - 1:
            warn(f"{name!r} looks like an id; --drop leaves it out")
    return replace(training, X=X)


def _is_unique(column: Any) -> bool:
    if not (holds_text(column) or pa.types.is_integer(column.type)):
        return False
    parts = (column[:1000], column)
    mostly_present = column.null_count < len(column) / 2 and len(column) > 4
    return mostly_present and all(
        _count_distinct(p) >= DISTINCT_SHARE_OF_AN_ID * (len(p) - p.null_count) for p in parts
    )


def _count_distinct(column: Any) -> int:
    return len(column.unique().drop_null())
