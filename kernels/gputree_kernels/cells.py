"""Reads the user's values where they are, as keys.

A key is an int64 that sorts as the value does. An integer is its own key; a float's comes from its
float64 bits. So one compiled kernel serves every dtype and layout, and no digit is lost.
"""

from typing import Any, NamedTuple

import numpy as np

from .arithmetic import LARGEST, select
from .compiling import Array, Int64s, compiled, int64, record
from .primitives import bits_of, float_from, load_float, load_integer, prefetch

MISSING_KEY = LARGEST
DENSE = -1  # as `n_stored`
FLOAT, SIGNED, UNSIGNED = range(3)


@record
class Layout(NamedTuple):
    """Where one column's values are."""

    address: int
    stride: int
    n_bytes: int
    number_type: int
    is_nullable: int  # if not, MISSING_KEY is just the largest int64
    missing_marker: int
    n_stored: int  # by a sparse column
    rows_address: int  # of a sparse column's int32 row numbers


ADDRESS = Layout._fields.index("address")


class Source(NamedTuple):
    memory: Any  # what addresses refer to: typed views of one buffer on a GPU
    layouts: Int64s  # a Layout in each row


@compiled
def layout_of(source: Source, feature: int) -> Layout:
    row = source.layouts[feature]
    return Layout(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])


@compiled
def key_of_float(value: float) -> int:
    """Zeros of either sign share a key."""
    bits = bits_of(value)
    sign = bits >> 63
    return ((bits & LARGEST) ^ sign) - sign


@compiled
def float_of_key(key: int) -> float:
    sign = key >> 63
    return float_from((key + sign) ^ (sign & LARGEST))


@compiled
def read_key(source: Source, layout: Layout, row: int) -> int:
    if layout.n_stored != DENSE:
        place = _first_stored_from(source, layout, row)
        if place == layout.n_stored or stored_row(source, layout, place) != row:
            return 0
        row = place
    return stored_key(source, layout, row)


@compiled
def stored_key(source: Source, layout: Layout, place: int) -> int:
    address = layout.address + place * layout.stride
    if layout.number_type == FLOAT:
        value = load_float(source.memory, address, layout.n_bytes)
        return select(value == value, key_of_float(value), MISSING_KEY)
    key = load_integer(source.memory, address, layout.n_bytes)
    if layout.number_type == UNSIGNED:
        key &= (1 << 8 * layout.n_bytes) - 1
    return select((key == layout.missing_marker) & (layout.is_nullable != 0), MISSING_KEY, key)


@compiled
def is_missing(layout: Layout, key: int) -> bool:
    return (key == MISSING_KEY) & (layout.is_nullable != 0)


@compiled
def prefetch_cell(layout: Layout, row: int) -> None:
    prefetch(layout.address + row * layout.stride)


@compiled
def stored_row(source: Source, layout: Layout, place: int) -> int:
    return load_integer(source.memory, layout.rows_address + 4 * place, 4)


@compiled
def _first_stored_from(source: Source, layout: Layout, row: int) -> int:
    low, size = int64(0), layout.n_stored
    while size > 0:
        half = size >> 1
        is_before = stored_row(source, layout, low + half) < row
        low, size = select(is_before, low + size - half, low), half
    return low


@compiled
def layout_within(source: Source, feature: int, first_row: int, last_row: int) -> Layout:
    """The layout for reading only some rows. A sparse column has far fewer cells to search."""
    address, stride, n_bytes, number_type, is_nullable, marker, n_stored, rows = layout_of(
        source, feature
    )
    if n_stored != DENSE:
        first = _first_stored_from(source, layout_of(source, feature), first_row)
        n_stored = _first_stored_from(source, layout_of(source, feature), last_row + 1) - first
        address, rows = address + first * stride, rows + 4 * first
    return Layout(address, stride, n_bytes, number_type, is_nullable, marker, n_stored, rows)


def keys_of_floats(values: Array) -> Array:
    """`key_of_float` for a NumPy array."""
    sizes = np.abs(values).view(np.int64)
    return np.where(values < 0, -sizes, sizes)


def floats_of_keys(keys: Array) -> Array:
    """`float_of_key` for a NumPy array."""
    return np.copysign(np.abs(keys).view(np.float64), keys)


@compiled
def number_of(layout: Layout, key: int) -> float:
    return float_of_key(key) if layout.number_type == FLOAT else np.float64(key)
