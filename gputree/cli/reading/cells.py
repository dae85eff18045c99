"""What the cells of a column of text mean."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading import dates, numbers
from gputree.cli.terminal import quoted, warn

MISSING_MARKERS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "?")
FEW = 0.1  # the share of a column's cells, or of its distinct values, that counts as strays
MANY_CATEGORIES = 10

# A column's values under each convention that fits every cell: a decimal mark or an order of day
# and month. Where the convention makes no difference, the one key is ANY.
Readings = dict[str, Any]
ANY = ""


@dataclass(frozen=True)
class Kind:
    """Something other than categories that a column can hold."""

    noun: str
    conventions: tuple[str, ...]
    parse: Callable[[pa.Array, str], pa.Array]


NUMBERS = Kind("numbers", numbers.DECIMAL_MARKS, numbers.parse_numbers)
DATES = Kind("dates", dates.DATE_ORDERS, dates.parse_dates)


@dataclass(frozen=True)
class TextColumn:
    """A column's cells as they stand in the file."""

    name: str
    cells: pa.ChunkedArray
    markers: frozenset[str]
    first_row: int = 1

    def tidy(self) -> pa.ChunkedArray:
        """The cells without the spaces around them, and null where they are missing."""
        text = pc.utf8_trim_whitespace(self.cells)
        return pc.if_else(pc.is_in(text, pa.array(self.markers, pa.string())), None, text)

    def categories(self) -> pa.DictionaryArray:
        """Sorted, so that the tree does not depend on the order of the rows."""
        coded = self.tidy().dictionary_encode().combine_chunks()
        spellings = pa.array(map(normalise, coded.dictionary.to_pylist()), pa.string())
        levels = spellings.unique().sort()
        return pa.DictionaryArray.from_arrays(
            pc.index_in(spellings, levels).take(coded.indices), levels
        )

    def readings(self, required: Kind | None = None) -> Readings:
        """The column as numbers or dates. Empty if it holds categories and no kind is required."""
        # Most columns are plain numbers, which need no tidying.
        if required is not DATES and (plain := self._plain_numbers(self.cells)):
            return plain
        text = self.tidy()
        if required is not DATES and (plain := self._plain_numbers(text)):
            return plain
        if required is not NUMBERS and (iso := dates.cast_iso_dates(text)) is not None:
            return {ANY: iso}
        coded = text.dictionary_encode().combine_chunks()
        for kind in [required] if required else [NUMBERS, DATES]:
            parsed = {rule: kind.parse(coded.dictionary, rule) for rule in kind.conventions}
            if fitting := {rule: found for rule, found in parsed.items() if not found.null_count}:
                return {r: found.take(coded.indices) for r, found in _distinct(fitting).items()}
            closest = min(parsed.values(), key=lambda found: found.null_count)
            self._refuse_strays(coded, closest.is_null(), kind, required=bool(required))
        return {}

    def _plain_numbers(self, text: pa.ChunkedArray) -> Readings:
        values = numbers.cast_plain_numbers(text)
        if values is None:
            return {}
        if pa.types.is_integer(values.type):
            return {ANY: values}
        if numbers.points_may_group_thousands(text):
            grouped = numbers.cast_plain_numbers(pc.replace_substring(text, ".", ""))
            return _distinct({".": values, ",": grouped})
        return {".": values}

    def _refuse_strays(
        self, coded: pa.DictionaryArray, is_stray: pa.Array, kind: Kind, *, required: bool
    ) -> None:
        """A few cells that are not numbers must not turn all the others into categories."""
        n_cells, n_strays = len(coded) - coded.null_count, is_stray.true_count
        stray_cells = is_stray.take(coded.indices).fill_null(False)
        few_cells = stray_cells.true_count <= max(FEW * n_cells, min(2, n_cells // 3))
        if not (required or few_cells or n_strays <= FEW * len(is_stray)):
            if n_strays < len(is_stray) / 2 and len(is_stray) > MANY_CATEGORIES:
                example = quoted(coded.dictionary.filter(is_stray)[0].as_py())
                warn(
                    f"column {self.name!r} mixes {kind.noun} with text like {example}, "
                    "so it is taken as categories"
                )
            return
        rows = np.flatnonzero(stray_cells).tolist()
        shown = [f"{quoted(coded[row].as_py())} (row {row + self.first_row})" for row in rows[:5]]
        rest = f" and {len(rows) - len(shown):,} more" if len(rows) > len(shown) else ""
        remedy = "" if required else ", or pass the column to --categorical"
        raise ValueError(
            f"column {self.name!r} {'must hold' if required else 'holds'} {kind.noun} "
            f"{'but has' if required else 'except for'} {', '.join(shown)}{rest}; "
            f"correct such cells or mark them as missing with --na{remedy}"
        )


class Conventions:
    """Decides whether 1.250 is over a thousand, and whether 01/02/2024 is in January.

    An option comes first, then what the file's other cells prove, then what is `usual` for
    the model. Failing those, `trust_points` takes 1.250 at face value. 1,250 has no face value.
    """

    def __init__(self, given: Iterable[str], usual: Iterable[str], trust_points: bool) -> None:
        self._trust_points = trust_points
        self._given, self._usual = set(given), set(usual)
        self._doubts: dict[str, dict[str, str]] = {}
        self.in_use: set[str] = set()

    def settle(self, columns: list[tuple[TextColumn, Readings]]) -> dict[str, Any]:
        """Each column's values. Call it for each batch: it also checks its earlier choices."""
        for column, readings in columns:
            if len(readings) == 1:
                self.in_use |= readings.keys() - {ANY}
            else:
                self._doubts[column.name] = _example(column, readings)
        chosen = {name: self._choose(name, doubt) for name, doubt in self._doubts.items()}
        chosen |= {column.name: next(iter(found)) for column, found in columns if len(found) == 1}
        return {text.name: numbers.simplify(found[chosen[text.name]]) for text, found in columns}

    def _choose(self, name: str, doubt: Mapping[str, str]) -> str:
        rules = doubt.keys() - {ANY}
        known = rules & self._given or rules & self.in_use or rules & self._usual
        if not known and self._trust_points and "." in doubt[ANY]:
            known = rules & {"."}
        if len(known) != 1:
            option = "--decimal" if "." in rules else "--date-order"
            meanings = " or ".join(f"{doubt[rule]} ({option} {rule})" for rule in sorted(rules))
            raise ValueError(f"in column {name!r}, {doubt[ANY]} could be {meanings}; say which")
        self.in_use |= known
        return known.pop()


def normalise(text: str) -> str:
    """One spelling for text that looks the same: composed accents and ordinary spaces."""
    return unicodedata.normalize("NFC", text.strip()).replace("\N{NO-BREAK SPACE}", " ")


def _distinct(readings: Readings) -> Readings:
    first, *others = readings.values()
    return {ANY: first} if others and all(map(first.equals, others)) else readings


def _example(column: TextColumn, readings: Readings) -> dict[str, str]:
    """A cell on which the readings differ (under ANY), and what each makes of it."""
    first, *others = readings.values()
    row = max(pc.index(pc.not_equal(first, other), True).as_py() for other in others)
    cell = f"{quoted(column.cells[row].as_py())} (row {row + column.first_row})"
    return {ANY: cell} | {rule: str(values[row].as_py()) for rule, values in readings.items()}
