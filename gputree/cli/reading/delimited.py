"""CSV and its relatives, as columns of text."""

import csv
import io
import lzma
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import chardet
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gputree.cli.options import ReadOptions
from gputree.cli.reading.pieces import blaming_temporary_folder
from gputree.cli.terminal import quoted, warn
from gputree.explanation.wording import count_of

HEAD_BYTES = 200_000
HEAD_LINES = 200
DELIMITERS = ",;\t|"
# Other code pages cannot be told from Windows-1252 by a table's few words, so they must be named.
RECOGNISED_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


class DelimitedFile:
    """A text file, compressed or not. Its columns are named by position: "0", "1", ..."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self._block_bytes = path, options.budget.block
        delimiter = "\t" if options.delimiter in ("tab", r"\t") else options.delimiter
        if delimiter and len(delimiter) > 1:
            raise ValueError(f"--delimiter takes one character, or tab, not {delimiter!r}")
        self._ragged_row: Any = None
        with self._explaining_errors():
            self.encoding = options.encoding or self._recognise_encoding()
            with self._open_text() as text:
                head = list(islice(text, HEAD_LINES))
            if not any(line.strip() for line in head):
                raise ValueError("the file is empty")
            self.delimiter = delimiter or _sniff_delimiter(head)
            self.header, self.header_line = _find_header(self._split(head))
        self._spaces_before_quotes = any(f'{self.delimiter} "' in line for line in head)

    def batches(self) -> Iterator[pa.Table]:
        with (
            self._open_rows() as (stream, encoding, skip_rows),
            self._explaining_errors(),
            self._open_parser(stream, encoding, skip_rows) as parser,
        ):
            for batch in parser:
                yield self._checked(pa.table(batch))

    def _open_bytes(self) -> Any:
        return lzma.open(self.path) if self.path.suffix == ".xz" else pa.input_stream(self.path)

    def _open_text(self) -> IO[str]:
        return io.TextIOWrapper(self._open_bytes(), self.encoding)

    def _split(self, lines: Any) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    def _recognise_encoding(self) -> str:
        with self._open_bytes() as stream:
            head = stream.read(HEAD_BYTES)
        encoding = chardet.detect(head, include_encodings=RECOGNISED_ENCODINGS)["encoding"]
        if encoding == "Windows-1252":
            warn(f"{self.path} is read as {encoding}; if letters look wrong, pass --encoding")
        return "utf-8" if encoding in (None, "ascii") else str(encoding)

    @contextmanager
    def _open_rows(self) -> Iterator[tuple[Any, str, int]]:
        """A stream that Arrow can parse, its encoding, and how many lines precede the rows."""
        if not self._spaces_before_quotes:
            with self._open_bytes() as stream:
                yield stream, self.encoding, self.header_line
            return
        # Arrow takes a quote that follows a space for part of the value.
        with (
            blaming_temporary_folder(),
            tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as copy,
        ):
            csv.writer(copy, delimiter=self.delimiter).writerows(chain([self.header], self._rows()))
            copy.seek(0)
            yield copy.buffer, "utf-8", 1

    def _rows(self) -> Iterator[list[str]]:
        with self._explaining_errors(), self._open_text() as text:
            yield from self._split(islice(text, self.header_line, None))

    def _open_parser(self, stream: Any, encoding: str, skip_rows: int) -> Any:
        names = [str(position) for position in range(len(self.header))]
        return pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=skip_rows,
                encoding=encoding,
                block_size=self._block_bytes,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=len(names) > 1,
                invalid_row_handler=self._skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    def _skip_if_blank(self, row: Any) -> str:
        if not row.text.replace(self.delimiter, "").strip():
            return "skip"
        self._ragged_row = self._ragged_row or row
        return "error"

    def _checked(self, table: pa.Table) -> pa.Table:
        """Refuse an unclosed quote in the last column, which swallows the rows that follow."""
        last = table.column(table.num_columns - 1)
        for cell in last.filter(pc.match_substring(last, "\n")).to_pylist():
            first, *rest = [line for line in cell.splitlines() if line.strip()] or [""]
            if rest and all(len(row) == len(self.header) > 1 for row in self._split(rest)):
                raise ValueError(
                    f"the quote before {quoted(first)} is not closed on its line, "
                    f"and takes in {count_of(len(rest), 'row')}"
                )
        return table

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError, EOFError, lzma.LZMAError, csv.Error) as error:
            raise ValueError(f"{self.path}: {self._cause(error)}") from error

    def _cause(self, error: Exception) -> str:
        if row := self._ragged_row:
            return (
                f"the row {quoted(row.text)} has {count_of(row.actual_columns, 'field')}, but the "
                f"header on line {self.header_line} has {row.expected_columns}"
            )
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            return (
                f"not {self.encoding} text; name its encoding, as in --encoding windows-1252, "
                "or save it as UTF-8 CSV or Parquet"
            )
        if "straddl" in str(error):
            return "a quote is not closed, or a row is longer than --memory-limit allows"
        return str(error)


def _sniff_delimiter(head: list[str]) -> str:
    import clevercsv

    sample = "".join(head)[:HEAD_BYTES].replace("\0", "")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(DELIMITERS))
    if dialect is None:
        raise ValueError("it is unclear what separates the fields; say so with --delimiter")
    return dialect.delimiter or ","  # a single column has none


def _find_header(reader: Any) -> tuple[list[str], int]:
    """The first row that is about as full as most, and its line. Titles and notes are emptier."""
    rows = [(row, reader.line_num) for row in reader if "".join(row).strip()]
    if not rows:
        raise ValueError("the file holds only separators")
    # The first column counts even when it is blank, as an index column's name is.
    filled = [1 + sum(bool(cell.strip()) for cell in row[1:]) for row, _ in rows]
    enough = 0.75 * statistics.median_high(filled)
    return next(row for row, count in zip(rows, filled, strict=True) if count >= enough)
