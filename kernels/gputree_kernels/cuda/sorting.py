"""Sorting by a block, and by one thread. Neither takes longer on skewed or repeated keys."""

from typing import NamedTuple

from .. import primitives
from ..arithmetic import LARGEST, first_at_least
from ..compiling import Array, Int32s, Int64s, compiled, int64, variant
from ..primitives import Team, dealt, synchronize, unsigned
from ..rules.categories import Levels, sort_levels

_RANKED = 16  # keys that are put in order by comparing each with all, before any merge


class MergeSortScratch(NamedTuple):
    keys: Int64s  # [2, cell]
    orders: Int32s


@variant(primitives.sort_as_team, on="cuda")
def _sort_as_team(
    team: Team, keys: Array, are_floats: bool, memory: MergeSortScratch, start: int
) -> Array:
    stop = start + len(keys)
    merge_sort(team, keys, memory.keys[:, start:stop], memory.orders[:, start:stop])
    synchronize(team)
    return memory.orders[0][start:stop]


@variant(sort_levels, Team, on="cuda")
def _sort_levels(team: Team, levels: Levels, n_levels: int) -> None:
    orders = levels.merged_orders[:, :n_levels]
    merge_sort(team, levels.keys[:n_levels], levels.merged_keys[:, :n_levels], orders)
    synchronize(team)
    for place in dealt(0, n_levels):
        levels.order[place] = orders[0, place]
    synchronize(team)


@compiled
def merge_sort(team: Team, keys: Array, spare_keys: Array, orders: Array) -> None:
    """Write to `orders[0]` the indices of the keys, by ascending key.

    `spare_keys` and `orders` have two rows each, and each merge goes from one to the other.
    """
    size, side, width = len(keys), int64(0), int64(_RANKED)
    while width < size:
        side, width = 1 - side, 2 * width
    synchronize(team)
    for cell in dealt(0, size):
        first, key = cell & -_RANKED, keys[unsigned(cell)]
        place = first
        for other in range(first, min(first + _RANKED, size)):
            place += int64(_precedes(keys[unsigned(other)], other, key, cell))
        spare_keys[unsigned(side), unsigned(place)] = key
        orders[unsigned(side), unsigned(place)] = cell
    width = int64(_RANKED)
    while width < size:
        synchronize(team)
        _merge(spare_keys[side], orders[side], width, spare_keys[1 - side], orders[1 - side])
        side, width = 1 - side, 2 * width


@compiled
def _merge(keys: Array, order: Array, width: int, merged_keys: Array, merged_order: Array) -> None:
    """Merge sorted pieces of this width in pairs. Each key seeks its rank in the other piece."""
    for cell in dealt(0, len(keys)):
        key, is_second = keys[unsigned(cell)], cell & width != 0
        first = min((cell & -width) ^ width, len(keys))
        stop = min(first + width, len(keys))
        # The second piece's keys go after their equals.
        if not (is_second and key == LARGEST):
            stop = first_at_least(keys, key + int64(is_second), first, stop)
        place = unsigned((cell & ~width) + stop - first)
        merged_keys[place], merged_order[place] = key, order[unsigned(cell)]


@variant(primitives.sort_by_key, on="cuda")
def _heap_sort(keys: Array, order: Array, are_floats: bool, spare: Array) -> None:
    size = len(order)
    for step in range(size // 2 + size - 1):
        parent, end = size // 2 - 1 - step, size
        if parent < 0:  # the heap is built: move its top to the end
            parent, end = 0, size + parent
            order[0], order[end] = order[end], order[0]
        sinking, child = order[parent], 2 * parent + 1
        while child < end:
            if child + 1 < end and _is_before(keys, order[child], order[child + 1]):
                child += 1
            if not _is_before(keys, sinking, order[child]):
                break
            order[parent], parent, child = order[child], child, 2 * child + 1
        order[parent] = sinking


@compiled
def _is_before(keys: Array, a: int, b: int) -> bool:
    return _precedes(keys[a], a, keys[b], b)


@compiled
def _precedes(key: int, index: int, other_key: int, other_index: int) -> bool:
    return (key < other_key) | ((key == other_key) & (index < other_index))
