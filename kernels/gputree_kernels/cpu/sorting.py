"""A stable sort that spreads keys over buckets, and so seldom mispredicts a branch."""

from typing import NamedTuple

import numpy as np

from .. import primitives
from ..cells import float_of_key
from ..compiling import Array, Int32s, compiled, compiled_once, int64, variant
from ..primitives import Team, unsigned

_INSERTION_LIMIT = 20
_SPARE_PER_KEY = 5


class BucketSortScratch(NamedTuple):
    order: Int32s
    spare: Int32s


def spare_size(n_keys: int) -> int:
    """Room for each key's bucket, a copy of the order, two buckets a key, and the crowded ones."""
    return _SPARE_PER_KEY * n_keys + 64


@variant(primitives.sort_by_key, on="cpu")
def _sort_by_key(keys: Array, order: Array, are_floats: bool, spare: Array) -> None:
    _bucket_sort(keys, order, are_floats, spare)


@variant(primitives.sort_as_team, on="cpu")
def _sort_as_team(
    team: Team, keys: Array, are_floats: bool, memory: BucketSortScratch, start: int
) -> Array:
    order = memory.order[start : start + len(keys)]
    for cell in range(len(order)):
        order[cell] = cell
    _bucket_sort(keys, order, are_floats, memory.spare[_SPARE_PER_KEY * start :])
    return order


@compiled_once
def _bucket_sort(keys: Array, order: Array, are_floats: bool, spare: Array) -> None:
    size = len(order)
    pending = spare[4 * size + 2 :]
    pending[0], pending[1] = 0, size
    n_pending = 2 if size > _INSERTION_LIMIT else 0
    while n_pending:
        n_pending -= 2
        first, stop = int64(pending[n_pending]), int64(pending[n_pending + 1])
        part = order[first:stop]
        buckets, ends = spare[: len(part)], spare[2 * size : 2 * size + 2 * len(part)]
        if not _assign_buckets(keys, part, are_floats, buckets, len(ends)):
            continue
        # A crowded bucket is spread by its keys, which follow the values' logarithms.
        are_floats = False
        for bucket in range(len(ends)):
            ends[bucket] = 0
        for place in range(len(part)):
            ends[unsigned(buckets[place])] += 1
            spare[size + place] = part[place]
        start = 0
        for bucket in range(len(ends)):
            count, ends[bucket] = ends[bucket], start
            if count > _INSERTION_LIMIT:
                pending[n_pending], pending[n_pending + 1] = first + start, first + start + count
                n_pending += 2
            start += count
        for place in range(len(part)):
            home = unsigned(buckets[place])
            part[unsigned(ends[home])] = spare[unsigned(size + place)]
            ends[home] += 1
    _insertion_sort(keys, order)


@compiled
def _assign_buckets(keys: Array, part: Array, are_floats: bool, buckets: Array, count: int) -> bool:
    """Returns whether the keys differ."""
    lowest = highest = keys[unsigned(part[0])]
    for place in range(len(part)):
        key = keys[unsigned(part[place])]
        lowest, highest = min(lowest, key), max(highest, key)
    if lowest == highest:
        return False
    least = float_of_key(lowest)
    scale = (count - 1) / (float_of_key(highest) - least)
    if are_floats and scale > 0.0 and scale < np.inf:
        for place in range(len(part)):
            buckets[place] = int64((float_of_key(keys[unsigned(part[place])]) - least) * scale)
        return True
    scale = (count - 1) / np.float64(unsigned(highest) - unsigned(lowest))
    for place in range(len(part)):
        distance = unsigned(keys[unsigned(part[place])]) - unsigned(lowest)
        buckets[place] = int64(np.float64(distance) * scale)
    return True


@compiled
def _insertion_sort(keys: Array, order: Array) -> None:
    for stop in range(1, len(order)):
        cell, place = order[unsigned(stop)], stop
        key = keys[unsigned(cell)]
        while place and keys[unsigned(order[unsigned(place - 1)])] > key:
            order[unsigned(place)] = order[unsigned(place - 1)]
            place -= 1
        order[unsigned(place)] = cell
