"""Reads the cells of given rows, for the host to work with. A block's rows ascend."""

from ..arithmetic import mix, select
from ..cells import FLOAT, Source, is_missing, layout_of, number_of, prefetch_cell, read_key
from ..compiling import Array, compiled, int64
from ..primitives import Team, bits_of, unsigned
from ..rows import layout_for_task, rows_of_task

_CELLS_AHEAD = 16


@compiled
def read_sample(task: int, team: Team, source: Source, rows: Array, keys: Array) -> None:
    """A team reads a block of the given rows into `keys[feature, place]`."""
    for feature in range(len(source.layouts)):
        layout = layout_for_task(source, feature, task, rows)
        for place in rows_of_task(task, len(rows)):
            keys[feature, place] = read_key(source, layout, int64(rows[place]))


@compiled
def hash_rows(task: int, team: Team, source: Source, rows: Array, hashes: Array) -> None:
    """A team hashes a block of the given rows into 63 bits, to pick rows whatever their order."""
    for feature in range(len(source.layouts)):
        layout = layout_for_task(source, feature, task, rows)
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
        layout = layout_for_task(source, feature, task, rows)
        if layout.is_nullable and layout.n_stored and not found[0]:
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
