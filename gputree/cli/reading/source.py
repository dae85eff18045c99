"""The columns of CSV or Parquet, by name."""

import difflib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from gputree.cli.options import ReadOptions
from gputree.cli.reading.cells import normalise
from gputree.cli.reading.delimited import DelimitedFile
from gputree.cli.terminal import listed


class Source:
    """An open table. A column without a name is called "" and cannot be asked for."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.is_text = not path.is_dir() and _is_text(path)
        self._file = DelimitedFile(path, options) if self.is_text else _open_parquet(path, options)
        self.delimiter = self._file.delimiter
        self.names = [normalise(name) for name in self._file.header]

    def batches(self, n_bytes: int) -> Iterator[pa.Table]:
        """The rows in tables of about a given size."""
        is_empty = True
        for parts in _grouped(self._file.batches(), n_bytes):
            table, is_empty = pa.concat_tables(parts).rename_columns(self.names), False
            parts.clear()
            yield table.combine_chunks() if self.is_text else table
        if is_empty:
            raise ValueError(f"{self.path} has no rows")

    def find(self, wanted: Sequence[str]) -> list[str]:
        """The file's names for some columns. Case and spacing may differ, if that is clear."""
        counts = Counter(filter(None, self.names))
        others = [name for name in counts if name not in set(wanted)]
        found = [name if name in counts else self._find_loosely(name, others) for name in wanted]
        if repeated := [name for name in found if counts[name] > 1]:
            raise ValueError(f"{self.path} has {counts[repeated[0]]} columns named {repeated[0]!r}")
        return found

    def find_listed(self, values: Sequence[str] | None) -> list[str]:
        """The columns that an option names. A comma separates names, unless it is part of one."""
        lists = [[value] if value in self.names else value.split(",") for value in values or ()]
        return self.find([name.strip() for names in lists for name in names])

    def _find_loosely(self, wanted: str, names: list[str]) -> str:
        alike = [name for name in names if _loose(name) == _loose(wanted)]
        if len(alike) == 1:
            return alike[0]
        by_key = {_loose(name): name for name in names}
        if nearest := difflib.get_close_matches(_loose(wanted), by_key, n=1):
            hint = f"did you mean {by_key[nearest[0]]!r}?"
        else:
            where = f", on line {self._file.header_line}," if self.is_text else ""
            hint = f"its header{where} has {listed([repr(name) for name in self.names], 12)}"
        raise ValueError(f"{self.path} has no column {wanted!r}; {hint}")


def _is_text(path: Path) -> bool:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a pipe or a device, not a file")
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"PK\3\4":
        raise ValueError(f"{path} is a workbook or a zip archive; save it as CSV or Parquet")
    return signature != b"PAR1" and path.suffix != ".parquet"


def _open_parquet(path: Path, options: ReadOptions) -> Any:
    from gputree.cli.reading.parquet import ParquetFiles  # Arrow's datasets are slow to import

    return ParquetFiles(path, options.budget.piece // 4)


def _grouped(tables: Iterator[pa.Table], n_bytes: int) -> Iterator[list[pa.Table]]:
    """Cut large tables, and gather small ones."""
    parts, size = [], 0.0
    for table in filter(len, tables):
        row_bytes = max(table.nbytes / len(table), 1)
        step = math.ceil(max(n_bytes, 1) / row_bytes)
        for start in range(0, len(table), step):
            parts.append(table.slice(start, step))
            size += len(parts[-1]) * row_bytes
            if size >= n_bytes:
                yield parts
                parts, size = [], 0.0
    if parts:
        yield parts


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
