"""Columns that need not fit in memory."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gputree.executors.tiers import Spill, forget_pages

# A table's columns are cut alike. No result may depend on where, as the memory limit decides that.
type Column = pa.ChunkedArray


class Store:
    """Keeps chunks in memory while Arrow holds less than `room` bytes, and then in mapped files."""

    def __init__(self, room: float = math.inf) -> None:
        self._room, self._spill, self._lock = room, Spill(), threading.Lock()
        self._files: dict[int, Any] = {}

    @property
    def has_spilled(self) -> bool:
        return bool(self._files)

    def keep(self, values: pa.Array) -> pa.Array:
        if pa.total_allocated_bytes() < self._room:
            return values
        batch, packed = pa.record_batch([values], [""]), pa.BufferOutputStream()
        with pa.ipc.new_stream(packed, batch.schema) as writer:
            writer.write_batch(batch)
        with self._lock:
            mapped = self._spill.add(np.frombuffer(packed.getvalue(), np.uint8))
            self._files[id(mapped.base)] = mapped
        values = pa.ipc.open_stream(pa.py_buffer(mapped)).read_next_batch()[0]
        forget_pages(mapped)
        return values

    def each(self, function: Callable[..., Any], *columns: Column) -> Iterator[Any]:
        """What a function makes of each chunk, and of the chunks beside it."""
        for chunks in zip(*(column.chunks for column in columns), strict=True):
            yield function(*chunks)
            forget_pages(list(self._files.values()))

    def map(self, function: Callable[..., Any], *columns: Column) -> Column:
        return pa.chunked_array([self.keep(values) for values in self.each(function, *columns)])

    def count(self, test: Callable[..., Any], *columns: Column) -> int:
        return sum(flags.true_count for flags in self.each(test, *columns))

    def all(self, test: Callable[[Any], Any], column: Column) -> bool:
        return all(all_pass(test, chunk) for chunk in self.each(lambda chunk: chunk, column))

    def rows(self, test: Callable[..., Any], *columns: Column, most: int = 1) -> list[int]:
        """The first rows that pass."""
        starts = np.cumsum([0, *map(len, columns[0].chunks)])
        found = (np.flatnonzero(flags.fill_null(False)) for flags in self.each(test, *columns))
        rows = (start + own for start, own in zip(starts, found, strict=False))
        return list(islice((int(row) for own in rows for row in own), most))

    def extremes(self, column: Column) -> tuple[Any, Any]:
        ends = [end for both in self.each(pc.min_max, column) for end in both.values()]
        low, high = pc.min_max(pa.array(ends, column.type)).values()
        return low.as_py(), high.as_py()


def all_pass(test: Callable[[Any], Any], values: Any) -> bool:
    """The first few values usually show that not all do."""
    return all(pc.all(test(part), min_count=0).as_py() for part in (values[:100], values))


def joined(values: Any) -> pa.Array:
    chunks: Iterable[pa.Array] = getattr(values, "chunks", [values])
    first, *others = chunks
    return values.combine_chunks() if others else first
