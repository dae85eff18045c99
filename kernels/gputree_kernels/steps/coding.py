"""Replaces each value by the number of its bin."""

from typing import NamedTuple

import numpy as np

from ..arithmetic import MANTISSA_BITS, mix
from ..cells import FLOAT, Layout, Source, float_of_key, is_missing, layout_of, read_key
from ..compiling import Array, compiled, record
from ..primitives import Team, bits_of, dealt, unsigned

ROWS_PER_TASK = 256
# Slots are spaced as floats are, on each side of the median: 64 an octave, for 32 octaves.
_SLOT_SHIFT = MANTISSA_BITS - 6
SLOTS_PER_SIDE = 2048
N_SLOTS = 2 * SLOTS_PER_SIDE


class Binning(NamedTuple):
    """All features' bins, end to end. Each feature's last bin is for missing values."""

    first_bin: Array  # and then the number of bins
    edges: Array  # each bin's largest key
    is_single: Array  # whether a bin has room for only one key
    # A value's slot is quick to compute, and leaves few bins to search.
    centres: Array
    nearest: Array  # the `distance_rank` of the slots beside the centre
    slots: Array  # the first bin that reaches each slot, and then the last bin


@record
class Coder(NamedTuple):
    edges: Array
    centre: float
    nearest: int
    slots: Array


@compiled
def coder_of(binning: Binning, feature: int) -> Coder:
    edges = binning.edges[binning.first_bin[feature] : binning.first_bin[feature + 1]]
    return Coder(edges, binning.centres[feature], binning.nearest[feature], binning.slots[feature])


@compiled
def number_of(layout: Layout, key: int) -> float:
    return float_of_key(key) if layout.number_type == FLOAT else np.float64(key)


@compiled
def distance_rank(distance: float) -> int:
    return bits_of(abs(distance)) >> _SLOT_SHIFT


@compiled
def slot_of(coder: Coder, number: float) -> int:
    """Never falls as the number rises."""
    distance = number - coder.centre
    steps = min(max(distance_rank(distance) - coder.nearest, 0), SLOTS_PER_SIDE - 1)
    return SLOTS_PER_SIDE + (steps ^ (bits_of(distance + 0.0) >> 63))


@compiled
def code_of(coder: Coder, layout: Layout, key: int) -> int:
    edges = coder.edges
    if is_missing(layout, key):
        return len(edges) - 1
    slot = slot_of(coder, number_of(layout, key))
    code = np.int64(coder.slots[unsigned(slot)])
    code += np.int64(key > edges[unsigned(code)])
    if key > edges[unsigned(code)]:
        return first_at_least(edges, key, code + 1, np.int64(coder.slots[unsigned(slot + 1)]))
    return code


@compiled
def first_at_least(ascending: Array, key: int, first: int, stop: int) -> int:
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
def code_rows(task: int, team: Team, source: Source, binning: Binning, codes: Array) -> None:
    """A team codes a block of rows, a column at a time."""
    for feature in range(len(source.layouts)):
        layout, coder = layout_of(source, feature), coder_of(binning, feature)
        for row in rows_of_task(task, len(codes)):
            code = code_of(coder, layout, read_key(source, layout, row))
            codes[unsigned(row), unsigned(feature)] = code


@compiled
def read_sample(task: int, team: Team, source: Source, rows: Array, keys: Array) -> None:
    """A team reads a block of the given rows into `keys[feature, place]`."""
    for feature in range(len(source.layouts)):
        layout = layout_of(source, feature)
        for place in rows_of_task(task, len(rows)):
            keys[feature, place] = read_key(source, layout, np.int64(rows[place]))


@compiled
def hash_rows(task: int, team: Team, source: Source, hashes: Array) -> None:
    """A team hashes a block of rows, so that a sample need not depend on their order."""
    for feature in range(len(source.layouts)):
        layout = layout_of(source, feature)
        for row in rows_of_task(task, len(hashes)):
            # As floats, whole numbers hash alike in any dtype.
            key = read_key(source, layout, row)
            bits = key if is_missing(layout, key) else bits_of(number_of(layout, key))
            hashes[unsigned(row)] = mix(np.int64(hashes[unsigned(row)]), bits) >> 1


@compiled
def find_missing(task: int, team: Team, source: Source, rows: Array, found: Array) -> None:
    """A team looks through a block of the given rows, unless a missing value is known already."""
    for feature in range(len(source.layouts)):
        layout = layout_of(source, feature)
        if layout.is_nullable and not found[0]:
            for place in rows_of_task(task, len(rows)):
                if is_missing(layout, read_key(source, layout, np.int64(rows[place]))):
                    found[0] = 1
