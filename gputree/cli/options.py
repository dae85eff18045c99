"""Arguments and options that several commands take."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from gputree.cli.budget import Budget


class Task(enum.StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class DecimalMark(enum.StrEnum):
    POINT = "."
    COMMA = ","


class DateOrder(enum.StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"
    YEAR_FIRST = "ymd"


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about how a file is written, and how much of it to hold."""

    na: Sequence[str] | None = None
    not_na: Sequence[str] | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    memory_limit: str | None = None

    @property
    def budget(self) -> Budget:
        return Budget.parse(self.memory_limit)


def _file_option(meaning: str, metavar: str | None = None) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="Reading the file")


def columns_option(meaning: str) -> Any:
    return typer.Option(help=f"{meaning} Repeat it, or use commas.", metavar="COLUMN")


File = Annotated[
    Path, typer.Argument(help="A CSV, TSV or Parquet file, or a folder of Parquet files.")
]
Model = Annotated[Path, typer.Argument(help="A model saved by `gputree fit --out`.")]
Target = Annotated[
    str, typer.Option("--target", "-t", help="The column to predict.", metavar="COLUMN")
]
GivenTask = Annotated[
    Task | None,
    typer.Option(help="classification or regression; inferred by default.", metavar="NAME"),
]
Drop = Annotated[list[str] | None, columns_option("Leave a column out.")]
Categorical = Annotated[list[str] | None, columns_option("Take a column's values as categories.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.", metavar="NAME")]

Na = Annotated[list[str] | None, _file_option("One more marker of a missing value.", "TEXT")]
NotNa = Annotated[list[str] | None, _file_option("A marker, such as NA, that is a value.", "TEXT")]
Decimal = Annotated[DecimalMark | None, _file_option("The decimal mark, where it is unclear.")]
Dates = Annotated[DateOrder | None, _file_option("The order in dates, where it is unclear.")]
Encoding = Annotated[str | None, _file_option("The encoding, such as windows-1251.", "NAME")]
Delimiter = Annotated[str | None, _file_option("A character, or tab.", "CHARACTER")]
MemoryLimit = Annotated[
    str | None, _file_option("The most memory for rows; 4GB by default.", "SIZE")
]
