"""A file's columns as numbers, dates or categories."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.options import ReadOptions
from gputree.cli.reading import numbers
from gputree.cli.reading.cells import MISSING_MARKERS, Conventions, Kind, TextColumn
from gputree.cli.reading.source import Source


class ColumnReader:
    """Types the columns of one file. `habits` are those of the file that a model was fitted on."""

    def __init__(
        self, path: Path, options: ReadOptions, habits: Mapping[str, Any] | None = None
    ) -> None:
        habits = habits or {}
        delimiter = "\t" if options.delimiter in ("tab", r"\t") else options.delimiter
        self.source = Source(path, options.encoding, delimiter)
        self._na = {*habits.get("na", ()), *(marker.strip() for marker in options.na or ())}
        self._not_na = {*habits.get("not_na", ()), *(options.not_na or ())}
        defaults = MISSING_MARKERS if self.source.is_text else ()
        self.markers = frozenset(self._na.union(defaults) - self._not_na)
        given = filter(None, [options.decimal, options.date_order])
        usual = set(habits.get("conventions", ()))
        if habits.get("delimiter") != self.source.delimiter:  # some other program wrote this file
            usual -= set(numbers.DECIMAL_MARKS)
        # Semicolons suggest a country where 1.250 is over a thousand.
        trust_points = self.source.delimiter != ";"
        self._conventions = Conventions(given, usual, trust_points)

    def habits(self) -> dict[str, Any]:
        """What a model must remember to read its next file in the same way."""
        sets = {"na": self._na, "not_na": self._not_na, "conventions": self._conventions.in_use}
        lists = {name: sorted(members) for name, members in sets.items()}
        return {**lists, "delimiter": self.source.delimiter}

    def read(
        self, table: pa.Table, kinds: Mapping[str, Kind | None], first_row: int = 1
    ) -> dict[str, Any]:
        """The named columns, each as the kind given or, for None, as its cells suggest."""
        texts = [
            TextColumn(name, table[name].cast(pa.string()), self.markers, first_row)
            for name, kind in kinds.items()
            if self.source.is_text or (kind and holds_text(table[name]))
        ]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            readings = list(pool.map(lambda text: text.readings(kinds[text.name]), texts))
        typed = self._conventions.settle(
            [(text, found) for text, found in zip(texts, readings, strict=True) if found]
        )
        typed |= {text.name: text.categories() for text in texts if text.name not in typed}
        return {name: self._marked(typed.get(name, table[name])) for name in kinds}

    def read_labels(self, table: pa.Table, name: str) -> Any:
        """A column as categories. Whole numbers stay numbers, unless they are codes like 007."""
        column = table[name]
        if not self.source.is_text:
            column = numbers.simplify(self._marked(column))
            if pa.types.is_dictionary(column.type):
                return column
            return sorted_categories(column.cast("string") if is_float(column) else column)
        labels = TextColumn(name, column, self.markers).categories()
        as_numbers = numbers.cast_plain_numbers(labels.dictionary)
        padded = pc.match_substring_regex(labels.dictionary, r"^[+-]?0[^.]")
        if as_numbers is None or padded.true_count or not numbers.are_whole(as_numbers):
            return labels
        return sorted_categories(self._marked(numbers.simplify(as_numbers).take(labels.indices)))

    def _marked(self, column: Any) -> Any:
        """Apply --na to values that are no longer text, so that -999 also marks -999.0."""
        if not self._na or not (holds_text(column) or holds_numbers(column)):
            return column
        if holds_numbers(column):
            is_marker = pc.is_in(column.cast("double", safe=False), _numbers_among(self._na))
        else:
            is_marker = pc.is_in(column, pa.array(self._na, pa.string()))
        return pc.if_else(is_marker, None, column) if pc.any(is_marker).as_py() else column


def sorted_categories(column: Any) -> pa.DictionaryArray:
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    levels = column.drop_null().unique().sort()
    return pa.DictionaryArray.from_arrays(pc.index_in(column, levels), levels)


def holds_text(column: Any) -> bool:
    dtype = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return pa.types.is_string(dtype) or pa.types.is_large_string(dtype)


def holds_numbers(column: Any) -> bool:
    return pa.types.is_integer(column.type) or is_float(column)


def is_float(column: Any) -> bool:
    return pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)


def _numbers_among(markers: Iterable[str]) -> pa.Array:
    return numbers.parse_numbers(pa.array(markers, pa.string()), ".").drop_null().cast("double")
