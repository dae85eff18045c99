"""A file as features and a target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from gputree.cli.options import ReadOptions, Task
from gputree.cli.reading import numbers, screening
from gputree.cli.reading.columns import ColumnReader, holds_numbers, holds_text
from gputree.cli.reading.distinct import as_categories, count_distinct, declared_levels
from gputree.cli.reading.pieces import Column, Spool
from gputree.cli.reading.source import Source

MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Training:
    """The rows that have a target."""

    X: dict[str, Column]
    y: Column
    target: str
    task: Task
    habits: dict[str, Any]

    def subset(self, chosen: Column) -> "Training":
        X = {name: column.filter(chosen) for name, column in self.X.items()}
        return replace(self, X=X, y=self.y.filter(chosen))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The features and the target, a piece at a time."""
        for columns in zip(*self.X.values(), self.y, strict=True):
            yield from pa.table(columns, [*self.X, self.target]).to_batches()

    def stream(self) -> pa.RecordBatchReader:
        types = {name: column.type for name, column in (self.X | {self.target: self.y}).items()}
        return pa.RecordBatchReader.from_batches(pa.schema(types), self.batches())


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
    source = Source(path, options)
    (target,) = source.find([target])
    drop, categorical, use = map(source.find_listed, (drop, categorical, use))
    names = source.find([name for name in source.names if name and name not in (target, *drop)])
    if task is None and target in categorical:
        task = Task.CLASSIFICATION
    data = _typed(source, options, names, target, task, categorical)
    declared = {
        name: None if source.is_text else declared_levels(column, data.habits["na"])
        for name, column in (data.X | {target: data.y}).items()
    }
    if data.y.all(screening.is_missing):
        raise ValueError(f"{path} has no rows with a value for {target!r}")
    data = replace(data, X=screening.without_empty(data.X, path))
    if (labelled := screening.labelled_rows(data.X, data.y, target)) is not None:
        data = data.subset(labelled)
    if not keep_ids:
        data = replace(data, X=screening.without_ids(data.X, [*use, *categorical]))
    labels = (
        {*categorical, target} if data.task is Task.CLASSIFICATION else {*categorical} - {target}
    )
    columns = {target: data.y} | data.X
    for name, column in columns.items():
        if name in labels or holds_text(column) or pa.types.is_dictionary(column.type):
            columns[name] = as_categories(column, declared[name])
        if source.is_text and holds_text(column):
            screening.mention_slips(name, column)
    return replace(data, y=columns.pop(target), X=columns)


def _typed(
    source: Source,
    options: ReadOptions,
    names: Sequence[str],
    target: str,
    task: Task | None,
    categorical: Sequence[str],
) -> Training:
    """Every row, with each column's type decided."""
    table = _read_columns(source, {target, *names}, options)
    reader = ColumnReader(source, options, Spool(options.budget.kept))
    inferred = [name for name in names if name not in categorical]
    if task is not Task.CLASSIFICATION:
        inferred.insert(0, target)
    columns = reader.read(table, dict.fromkeys(inferred))
    task = task or _infer_task(target, columns[target])
    y = reader.read_labels(table, target) if task is Task.CLASSIFICATION else columns[target]
    if task is Task.REGRESSION and not holds_numbers(y):
        raise ValueError(f"regression needs a target of numbers, and {target!r} is not one")
    columns |= {name: reader.read_labels(table, name) for name in names if name in categorical}
    return Training({name: columns[name] for name in names}, y, target, task, reader.habits())


def _read_columns(source: Source, wanted: set[str], options: ReadOptions) -> dict[str, Column]:
    """The only pass over the file. In text, even a dropped column may head a row of totals."""
    names = [name for name in source.names if source.is_text or name in wanted]
    batches = source.batches(options.budget.piece)
    columns = Spool(options.budget.kept).keep_columns(
        (batch if source.is_text else batch.select(names)).columns for batch in batches
    )
    if source.is_text:
        columns = screening.without_totals(columns)
        screening.mention_unnamed_columns(names, columns)
    return {name: column for name, column in zip(names, columns, strict=True) if name in wanted}


def _infer_task(target: str, y: Column) -> Task:
    if pa.types.is_temporal(y.type):
        raise ValueError(f"the target {target!r} holds dates or times, not classes or numbers")
    if holds_numbers(y) and not numbers.are_whole(y):
        return Task.REGRESSION
    n_values, n_rows = count_distinct(y), len(y) - y.null_count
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
