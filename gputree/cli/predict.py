"""`gputree predict`."""

from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import typer

import gputree
from gputree.cli import options
from gputree.cli.options import ReadOptions
from gputree.cli.output import check_destination, write_tables
from gputree.cli.reading.columns import ColumnReader
from gputree.cli.reading.pieces import Spool
from gputree.cli.reading.scoring import FeatureReader
from gputree.cli.reading.source import Source
from gputree.cli.terminal import listed, warn
from gputree.explanation.wording import count_of

BATCH_BYTES = 16 << 20


def predict(
    model: options.Model,
    file: options.File,
    keep: Annotated[list[str] | None, options.columns_option("Copy a column, as an id.")] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A .csv, .tsv or .parquet file to write.")
    ] = None,
    na: options.Na = None,
    not_na: options.NotNa = None,
    decimal: options.Decimal = None,
    date_order: options.Dates = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    memory_limit: options.MemoryLimit = None,
) -> None:
    """Predict each row of a file, a batch at a time. Columns are found by name."""
    check_destination(out, model, file)
    estimator = gputree.load(model)
    if proba and not hasattr(estimator, "classes_"):
        raise ValueError(f"--proba needs a classifier, and {model} is a regression tree")
    reading = ReadOptions(na, not_na, decimal, date_order, encoding, delimiter, memory_limit)
    habits = getattr(estimator, "metadata_", {}).get("reading")
    reader = ColumnReader(Source(file, reading), reading, Spool(), habits)
    kept = reader.source.find_listed(keep)
    features = FeatureReader(reader, estimator.schema_.features)
    batches = features.batches(min(reading.budget.piece, BATCH_BYTES))
    answers = (_answer(estimator, X, rows.select(kept), proba) for rows, X in batches)
    if (first := next(answers, None)) is None:
        raise ValueError(f"{file} has no rows")
    write_tables(first, answers, out)
    if counts := [f"{count_of(n, 'row')} of {name!r}" for name, n in features.n_unseen.items()]:
        warn(f"categories not seen in training are treated as missing: {listed(counts, 10)}")


def _answer(model: Any, X: pa.Table, kept: pa.Table, with_probabilities: bool) -> pa.Table:
    if not hasattr(model, "classes_"):
        columns = {"prediction": model.predict(X)}
    else:
        shares = model.predict_proba(X)
        columns = {"prediction": pa.array(model.classes_).take(model.tree_.most_probable(shares))}
        if with_probabilities:
            columns |= {f"probability_{c}": shares[:, k] for k, c in enumerate(model.classes_)}
    if clashes := columns.keys() & kept.column_names:
        raise ValueError(f"--keep {clashes.pop()} has the name of a column of the output")
    return pa.table([*kept.columns, *columns.values()], [*kept.column_names, *columns])
