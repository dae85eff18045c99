"""A file's columns as numbers, dates or categories."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.options import ReadOptions
from gputree.cli.reading import numbers
from gputree.cli.reading.cells import MISSING_MARKERS, Kind, TextColumn
from gputree.cli.reading.conventions import Conventions
from gputree.cli.reading.pieces import Column, Spool
from gputree.cli.reading.source import Source


class ColumnReader:
    """Types the columns of one file. `habits` are those of the file that a model was fitted on."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        spool: Spool,
        habits: Mapping[str, Any] | None = None,
    ) -> None:
        self.source, self._spool, habits = source, spool, habits or {}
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
        self, table: Mapping[str, Column], kinds: Mapping[str, Kind | None], first_row: int = 1
    ) -> dict[str, Column]:
        """The named columns, each as the kind given or, for None, as its cells suggest."""
        texts = [
            self._text(name, table[name], first_row)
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

    def read_labels(self, table: Mapping[str, Column], name: str) -> Column:
        """Values to take as categories. Whole numbers stay numbers, unless codes like 007."""
        if not self.source.is_text:
            column = numbers.simplify(self._marked(table[name]))
            return column.map(_as_text) if _is_float(column) else column
        text = self._text(name, table[name])
        as_numbers = text.whole_numbers()
        return text.categories() if as_numbers is None else self._marked(as_numbers)

    def _text(self, name: str, column: Column, first_row: int = 1) -> TextColumn:
        cells = column if self.source.is_text else column.map(_as_text)
        return TextColumn(name, cells, self.markers, self._spool, first_row)

    def _marked(self, column: Column) -> Column:
        """Apply --na to values that are no longer text, so that -999 also marks -999.0."""
        if not self._na or not (holds_text(column) or holds_numbers(column)):
            return column
        markers, compared = pa.array(self._na, pa.string()), column
        if holds_numbers(column):
            markers = numbers.respell_numbers(markers, ".").drop_null().cast("double")
            compared = column.map(lambda values: values.cast("double", safe=False))
        return column.map(numbers.without, compared.map(lambda values: pc.is_in(values, markers)))


def holds_text(column: Any) -> bool:
    dtype = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return pa.types.is_string(dtype) or pa.types.is_large_string(dtype)


def holds_numbers(column: Any) -> bool:
    return pa.types.is_integer(column.type) or _is_float(column)


def _is_float(column: Any) -> bool:
    return pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)


def _as_text(values: Any) -> Any:
    return values.cast(pa.string())
