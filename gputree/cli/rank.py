"""`gputree rank`."""

from typing import Annotated

import pyarrow as pa
import typer

import gputree
from gputree.cli import options
from gputree.cli.options import ReadOptions, Task
from gputree.cli.reading.training import read_training


def rank(
    file: options.File,
    target: options.Target,
    criterion: Annotated[
        str | None, typer.Option(help="entropy, gain_ratio, gini, error, squared_error or poisson.")
    ] = None,
    task: options.GivenTask = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    device: options.Device = "auto",
    na: options.Na = None,
    not_na: options.NotNa = None,
    decimal: options.Decimal = None,
    date_order: options.Dates = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
) -> None:
    """Rank the columns by the best split that each one offers."""
    if criterion and not task:
        regression = criterion in ("squared_error", "poisson")
        task = Task.REGRESSION if regression else Task.CLASSIFICATION
    reading = ReadOptions(na, not_na, decimal, date_order, encoding, delimiter)
    data = read_training(
        file, reading, target, task, drop=drop, categorical=categorical, keep_ids=True
    )
    criterion = criterion or ("squared_error" if data.task is Task.REGRESSION else "entropy")
    X = pa.table({name: column.load() for name, column in data.X.items()})
    print(gputree.rank_splits(X, data.y.load(), criterion=criterion, device=device))
