"""Replaces each value by the number of its bin, through an index that spares a binary search."""

from typing import Any, NamedTuple

import numpy as np

from ..arithmetic import first_at_least
from ..cells import (
    DENSE,
    FLOAT,
    Layout,
    Source,
    is_missing,
    layout_of,
    layout_within,
    number_of,
    read_key,
)
from ..compiling import Array, compiled, int64, record
from ..primitives import Team, load_float, single_bits_of, unsigned
from ..rows import ROWS_PER_TASK, rows_of_task
from ..steps.coding import Binning

_SIGN_BIT = 2**31  # of a float32
_INFINITE = 0x7F800000  # as a float32; further bits are NaN
_HUGE = 1e300


class Index(NamedTuple):
    """Leads from a value to its bin in a step or two, for some consecutive features.

    A value's slot is the leading bits of its distance from the median, as a float32.
    """

    first_feature: int
    shift: int  # the bits that a slot leaves out
    float_edges: Array  # the edges of the features that are floats
    centres: Array
    slots: Array  # for each feature and slot, the first bin that a value there can be in


@record
class Coder(NamedTuple):
    edges: Array
    float_edges: Array
    centre: float
    shift: int
    slots: Array


@compiled
def coder_of(binning: Binning, index: Index, feature: int) -> Coder:
    first, stop = binning.first_bin[feature], binning.first_bin[feature + 1]
    place, skipped = feature - index.first_feature, binning.first_bin[index.first_feature]
    edges, float_edges = (
        binning.edges[first:stop],
        index.float_edges[first - skipped : stop - skipped],
    )
    return Coder(edges, float_edges, index.centres[place], index.shift, index.slots[place])


@compiled
def slot_of(coder: Coder, number: float) -> int:
    return single_bits_of(number - coder.centre) >> coder.shift


@compiled
def index_edges(task: int, team: Team, source: Source, binning: Binning, index: Index) -> None:
    """Fill in one feature's part of the index."""
    feature = index.first_feature + task
    layout, edges = layout_of(source, feature), coder_of(binning, index, feature).edges
    n_inner = len(edges) - 2
    if n_inner:
        index.centres[task] = min(max(number_of(layout, edges[n_inner // 2]), -_HUGE), _HUGE)
    coder, place = coder_of(binning, index, feature), -(_INFINITE >> index.shift) - 1
    negative = _SIGN_BIT >> index.shift
    coder.slots[:] = n_inner + 1
    for code in range(n_inner + 1):
        coder.float_edges[code] = number_of(layout, edges[code]) if code < n_inner else np.inf
        # Places are slots in the order of their values. A zero distance may have either sign.
        slot = slot_of(coder, coder.float_edges[code])
        last = slot if slot < negative else negative - 1 - slot
        last = max(last, 0) if coder.float_edges[code] == coder.centre else last
        if place < 0:
            coder.slots[negative + max(-1 - last, 0) : negative - place] = code
        coder.slots[max(place, 0) : max(last + 1, 0)] = code
        place = max(place, last + 1)


@compiled
def code_of(coder: Coder, layout: Layout, key: int) -> int:
    if is_missing(layout, key):
        return len(coder.edges) - 1
    return _locate(coder, coder.edges, key, number_of(layout, key))


@compiled
def _locate(coder: Coder, edges: Array, value: Any, number: float) -> int:
    slot = slot_of(coder, number)
    code = int64(coder.slots[unsigned(slot)])
    code += int64(value > edges[unsigned(code)])
    if not value > edges[unsigned(code)]:
        return code
    if not value > edges[unsigned(code + 1)]:
        return code + 1
    # Negative distances run backwards, and are followed by the first positive one.
    negative = _SIGN_BIT >> coder.shift
    following = slot + 1 if slot < negative else (slot - 1) * int64(slot > negative)
    return first_at_least(edges, value, code + 2, int64(coder.slots[unsigned(following)]))


@compiled
def code_rows(
    task: int, team: Team, source: Source, binning: Binning, index: Index, codes: Array
) -> None:
    """A team codes a block of rows, a column at a time."""
    first = task * ROWS_PER_TASK
    for feature in range(index.first_feature, index.first_feature + len(index.centres)):
        layout = layout_within(source, feature, first, first + ROWS_PER_TASK)
        coder, column = coder_of(binning, index, feature), codes[:, feature]
        if layout.number_type == FLOAT and layout.n_stored == DENSE:  # needs no keys
            address = layout.address + first * layout.stride
            for row in rows_of_task(task, len(codes)):
                value = load_float(source.memory, address, layout.n_bytes)
                column[unsigned(row)] = _locate(coder, coder.float_edges, value, value)
                address += layout.stride
        else:
            for row in rows_of_task(task, len(codes)):
                column[unsigned(row)] = code_of(coder, layout, read_key(source, layout, row))
