"""A file as the features that a fitted model expects."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.cli.reading.cells import DATES, NUMBERS, normalise
from gputree.cli.reading.columns import ColumnReader
from gputree.cli.reading.pieces import Column
from gputree.table.schema import Feature, FeatureKind

_KINDS = {FeatureKind.FLOAT: NUMBERS, FeatureKind.INTEGER: NUMBERS, FeatureKind.DATETIME: DATES}
_BOOLEANS = {"true": 1, "false": 0}
_MISSING, _UNSEEN = -1, -2


class FeatureReader:
    """Reads batches by the model's schema. A batch's own cells never decide a column's type."""

    def __init__(self, reader: ColumnReader, features: Sequence[Feature]) -> None:
        self._reader = reader
        names = reader.source.find([feature.name for feature in features])
        self._features = dict(zip(names, features, strict=True))
        self._kinds = {n: _KINDS[f.kind] for n, f in self._features.items() if f.kind in _KINDS}
        self._categories = {
            name: _Categories(feature.categories, reader.markers)
            for name, feature in self._features.items()
            if feature.is_categorical
        }
        self.n_unseen: Counter[str] = Counter()

    def batches(self, n_bytes: int) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Rows as they stand in the file, and the same rows as features."""
        first_row = 1
        batches = self._reader.source.batches(n_bytes)
        for batch in _without_blank_end(batches) if self._reader.source.is_text else batches:
            cells = {name: Column.of(batch[name]) for name in self._kinds}
            typed = self._reader.read(cells, self._kinds, first_row)
            columns = {name: column.load() for name, column in typed.items()}
            for name, categories in self._categories.items():
                columns[name], n_unseen = categories.match(batch[name])
                self.n_unseen += {name: n_unseen}
            features = {f.name: columns.get(n, batch[n]) for n, f in self._features.items()}
            yield batch, pa.table(features)
            first_row += len(batch)


class _Categories:
    """Finds a model's categories, which need not be text, by how a file spells them."""

    def __init__(self, categories: Sequence[Any], markers: frozenset[str]) -> None:
        self._categories = pa.array(categories, None if categories else pa.string())
        self._are_numbers = all(isinstance(value, int | float | Decimal) for value in categories)
        self._exact = {value: code for code, value in enumerate(categories) if value != ""}
        self._loose = {self._key(marker): _MISSING for marker in markers}
        self._loose |= {self._key(value): code for value, code in self._exact.items()}
        if "" in categories and "" not in markers:
            self._exact[""] = categories.index("")

    def match(self, column: pa.ChunkedArray) -> tuple[pa.DictionaryArray, int]:
        """The column in the model's categories, null for any other; and how many are new."""
        coded = column.dictionary_encode().combine_chunks()
        known = [self._code(value) for value in coded.dictionary.to_pylist()]
        codes = np.array([*known, _MISSING], np.int32)[coded.indices.cast("int32").fill_null(-1)]
        matched = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), self._categories)
        return matched, int(np.count_nonzero(codes == _UNSEEN))

    def _code(self, value: Any) -> int:
        if value in self._exact:
            return self._exact[value]
        return _MISSING if value != value else self._loose.get(self._key(value), _UNSEEN)

    def _key(self, value: Any) -> Any:
        text = normalise(str(value))
        if self._are_numbers:
            with suppress(InvalidOperation):
                number = Decimal(_BOOLEANS.get(text.lower(), text))
                return number if number.is_finite() else text
        return text


def _without_blank_end(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Drop the bare separators below a table. Those within it keep the answers beside the rows."""
    held: list[pa.Table] = []
    for batch in batches:
        end = 0
        for column in batch.columns:
            filled = np.flatnonzero(pc.not_equal(pc.utf8_trim_whitespace(column[end:]), ""))
            end += int(filled[-1]) + 1 if len(filled) else 0
        if end:
            yield pa.concat_tables([*held, batch[:end]])
            held = []
        held.append(batch[end:])
