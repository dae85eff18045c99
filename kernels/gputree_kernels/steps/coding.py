"""Replaces each value by the number of its bin."""

from typing import Any, NamedTuple

import numpy as np

from ..arithmetic import mix, select
from ..cells import (
    DENSE,
    FLOAT,
    Layout,
    Source,
    float_of_key,
    is_missing,
    layout_of,
    prefetch_cell,
    read_key,
)
from ..compiling import Array, compiled, int64, record
from ..primitives import Team, bits_of, dealt, load_float, single_bits_of, unsigned

ROWS_PER_TASK = 256
# A value's slot is the leading bits of its distance from the median, as a float32: 64 an octave.
SLOT_SHIFT = 17
N_SLOTS = 2**32 >> SLOT_SHIFT
NEGATIVE_SLOTS = N_SLOTS // 2  # where the sign bit is set
_LINEAR_STEPS = 2
_CELLS_AHEAD = 16


class Binning(NamedTuple):
    """All features' bins, end to end. Each feature's last bin is for missing values."""

    first_bin: Array  # and then the number of bins
    edges: Array  # each bin's largest key
    is_single: Array  # whether a bin has room for only one key


class Index(NamedTuple):
    """Leads from a value to its bin in a step or two, for some consecutive features."""

    first_feature: int
    float_edges: Array  # the edges of the features that are floats
    centres: Array
    slots: Array  # for each feature and slot, the first bin that a value there can be in


@record
class Coder(NamedTuple):
    edges: Array
    float_edges: Array
    centre: float
    slots: Array


@compiled
def coder_of(binning: Binning, index: Index, feature: int) -> Coder:
    first, stop = binning.first_bin[feature], binning.first_bin[feature + 1]
    edges, float_edges = binning.edges[first:stop], index.float_edges[first:stop]
    place = feature - index.first_feature
    return Coder(edges, float_edges, index.centres[place], index.slots[place])


@compiled
def number_of(layout: Layout, key: int) -> float:
    return float_of_key(key) if layout.number_type == FLOAT else np.float64(key)


@compiled
def slot_of(coder: Coder, number: float) -> int:
    return single_bits_of(number - coder.centre) >> SLOT_SHIFT


@compiled
def code_of(coder: Coder, layout: Layout, key: int) -> int:
    if is_missing(layout, key):
        return len(coder.edges) - 1
    return _locate(coder, coder.edges, key, number_of(layout, key))


@compiled
def _locate(coder: Coder, edges: Array, value: Any, number: float) -> int:
    slot = slot_of(coder, number)
    code = int64(coder.slots[unsigned(slot)])
    for _ in range(_LINEAR_STEPS):
        code += int64(value > edges[unsigned(code)])
        if not value > edges[unsigned(code)]:
            return code
    # Negative distances run backwards, and are followed by the first positive one.
    following = slot + 1 if slot < NEGATIVE_SLOTS else (slot - 1) * int64(slot > NEGATIVE_SLOTS)
    return first_at_least(edges, value, code + 1, int64(coder.slots[unsigned(following)]))


@compiled
def first_at_least(ascending: Array, key: Any, first: int, stop: int) -> int:
    while first < stop:
        middle = (first + stop) >> 1
        if ascending[unsigned(middle)] < key:
            first = middle + 1
        else:
            stop = middle
    return first


@compiled
def rows_of_task(task: int, n_rows: int) -> range:
    return dealt(task * ROWS_PER_TASK, min((task + 1) * ROWS_PER_TASK, n_rows))


@compiled
def code_rows(
    task: int, team: Team, source: Source, binning: Binning, index: Index, codes: Array
) -> None:
    """A team codes a block of rows, a column at a time."""
    for feature in range(index.first_feature, index.first_feature + len(index.centres)):
        layout, coder = layout_of(source, feature), coder_of(binning, index, feature)
        if layout.number_type == FLOAT and layout.n_stored == DENSE:  # needs no keys
            for row in rows_of_task(task, len(codes)):
                value = load_float(
                    source.memory, layout.address + row * layout.stride, layout.n_bytes
                )
                code = _locate(coder, coder.float_edges, value, value)
                codes[unsigned(row), unsigned(feature)] = code
        else:
            for row in rows_of_task(task, len(codes)):
                code = code_of(coder, layout, read_key(source, layout, row))
                codes[unsigned(row), unsigned(feature)] = code


@compiled
def read_sample(task: int, team: Team, source: Source, rows: Array, keys: Array) -> None:
    """A team reads a block of the given rows into `keys[feature, place]`."""
    for feature in range(len(source.layouts)):
        layout = layout_of(source, feature)
        for place in rows_of_task(task, len(rows)):
            keys[feature, place] = read_key(source, layout, int64(rows[place]))


@compiled
def hash_rows(task: int, team: Team, source: Source, rows: Array, hashes: Array) -> None:
    """A team hashes a block of the given rows into 63 bits, to pick rows whatever their order."""
    for feature in range(len(source.layouts)):
        layout = layout_of(source, feature)
        for place in rows_of_task(task, len(rows)):
            key, state = read_key(source, layout, int64(rows[unsigned(place)])), hashes[place]
            # As floats, whole numbers hash alike in any dtype.
            bits = key if is_missing(layout, key) else bits_of(number_of(layout, key))
            is_rounded = layout.number_type != FLOAT and bits != key and not abs(key) < 2**53
            low = mix(state, bits)
            high = mix((state >> 32) + low + select(is_rounded, key & 2047, 0), bits >> 32)
            hashes[unsigned(place)] = high >> 1 << 32 | low


@compiled
def find_missing(task: int, team: Team, source: Source, rows: Array, found: Array) -> None:
    """A team looks through a block of the given rows, unless a missing value is known already."""
    for feature in range(len(source.layouts)):
        layout = layout_of(source, feature)
        if layout.is_nullable and not found[0]:
            for place in rows_of_task(task, len(rows)):
                if is_missing(layout, read_key(source, layout, int64(rows[place]))):
                    found[0] = 1


@compiled
def read_cells(
    task: int, team: Team, source: Source, rows: Array, features: Array, keys: Array
) -> None:
    """A team reads a block of cells, each given by its row and its feature."""
    for place in rows_of_task(task, len(rows)):
        coming = min(place + _CELLS_AHEAD, len(rows) - 1)
        prefetch_cell(layout_of(source, int64(features[coming])), int64(rows[coming]))
        keys[place] = read_key(
            source, layout_of(source, int64(features[place])), int64(rows[place])
        )
