"""A CSV or Parquet file's columns, by name."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from gputree.cli.reading.cells import normalise
from gputree.cli.reading.delimited import DelimitedFile
from gputree.cli.terminal import listed

PARQUET_BATCH_CELLS = 4_000_000
# Few of Arrow's functions take these types.
_SUBSTITUTES = {pa.string_view(): pa.string(), pa.float16(): pa.float32()}


class ParquetFile:
    """Its columns keep the types that the file declares."""

    delimiter = header_line = None

    def __init__(self, path: Path) -> None:
        self._file = pyarrow.parquet.ParquetFile(pa.OSFile(str(path)))
        # pandas stores a nameless index under a name of its own.
        names = self._file.schema_arrow.names
        self.header = ["" if name.startswith("__index_level_") else name for name in names]

    def read(self) -> pa.Table:
        return _in_common_types(self._file.read())

    def batches(self) -> Iterator[pa.Table]:
        return map(
            _in_common_types, self._file.iter_batches(1 + PARQUET_BATCH_CELLS // len(self.header))
        )


class Source:
    """An open file. A column without a name is called "" and cannot be asked for."""

    def __init__(self, path: Path, encoding: str | None, delimiter: str | None) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is a folder or a pipe, not a file")
        with path.open("rb") as file:
            signature = file.read(4)
        if signature == b"PK\3\4":
            raise ValueError(f"{path} is a workbook or a zip archive; save it as CSV or Parquet")
        self.is_text = signature != b"PAR1"
        self._file = DelimitedFile(path, encoding, delimiter) if self.is_text else ParquetFile(path)
        self.delimiter = self._file.delimiter
        self.names = [normalise(name) for name in self._file.header]

    def read(self) -> pa.Table:
        return self._file.read().rename_columns(self.names)

    def batches(self) -> Iterator[pa.Table]:
        return (batch.rename_columns(self.names) for batch in self._file.batches())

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


def _in_common_types(rows: pa.Table | pa.RecordBatch) -> pa.Table:
    columns = [column.cast(_SUBSTITUTES.get(column.type, column.type)) for column in rows.columns]
    return pa.table(columns, rows.column_names)


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
