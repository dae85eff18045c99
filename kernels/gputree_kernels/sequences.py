"""A node's rows in the order of one feature: bin by bin, or sorted cell by cell."""

from typing import Any, NamedTuple

from .compiling import Array, Int32s, Int64s, compiled, int64, record, variant
from .formats import InMemory, InRegisters, ManyClasses, StatsFormat, Wide, WideClasses, WideMoments
from .limbs import peel_limb, place_of
from .primitives import float_from, unsigned
from .statistics import FIRST_CLASS, ROWS, WEIGHT, Sample, Stats, with_sample

type Items = Any
_FIRST_LIMB = 2  # of a ready sample of wide classes, after its class


@record
class Cells(NamedTuple):
    order: Int32s  # indices into the other two, by ascending key
    keys: Int64s
    samples: Int64s


@record
class LimbCells(NamedTuple):
    """The same for wide samples that have been cut into limbs, since they are added many times."""

    order: Int32s
    keys: Int64s
    samples: Int64s  # see `put_ready`


@record
class Bins(NamedTuple):
    """One histogram. A bin holds statistics as int64, or only each class's count as int32."""

    sums: Array
    width: int  # of a bin
    edges: Int64s  # each bin's largest key


@compiled
def holds_counts(sums: Array) -> bool:
    return sums.itemsize == 4


@compiled
def with_items(items: Items, fmt: StatsFormat, stats: Stats, first: int, stop: int) -> Stats:
    for position in range(first, stop):
        cell = unsigned(items.order[unsigned(position)])
        samples = items.samples
        stats = with_sample(fmt, stats, (samples[cell, 0], samples[cell, 1], samples[cell, 2]), 1)
    return stats


@variant(with_items, Cells, ManyClasses)
def _with_cells_of_many_classes(
    cells: Cells, fmt: StatsFormat, stats: Stats, first: int, stop: int
) -> Stats:
    """Keeps the two sums that every cell adds to out of memory."""
    weight = stats[WEIGHT]
    for position in range(first, stop):
        cell = unsigned(cells.order[unsigned(position)])
        weight += cells.samples[cell, 0]
        stats[unsigned(FIRST_CLASS + cells.samples[cell, 1])] += cells.samples[cell, 0]
    stats[ROWS], stats[WEIGHT] = stats[ROWS] + stop - first, weight
    return stats


@variant(with_items, LimbCells, WideMoments)
def _with_cut_moments(cells: LimbCells, fmt: Wide, stats: Stats, first: int, stop: int) -> Stats:
    for position in range(first, stop):
        limbs = cells.samples[unsigned(cells.order[unsigned(position)])]
        for k in range(WEIGHT, fmt.width, 3):
            stats[unsigned(k)] += limbs[unsigned(k)]
            stats[unsigned(k + 1)] += limbs[unsigned(k + 1)]
            stats[unsigned(k + 2)] += limbs[unsigned(k + 2)]
    stats[ROWS] += stop - first
    return stats


@variant(with_items, LimbCells, WideClasses)
def _with_cut_weights(cells: LimbCells, fmt: Wide, stats: Stats, first: int, stop: int) -> Stats:
    for limb in range(fmt.n_limbs):
        weight = int64(0)
        for position in range(first, stop):
            cell = unsigned(cells.order[unsigned(position)])
            part = cells.samples[cell, unsigned(_FIRST_LIMB + limb)]
            stats[unsigned(place_of(fmt, FIRST_CLASS + cells.samples[cell, 1]) + limb)] += part
            weight += part
        stats[unsigned(WEIGHT + limb)] += weight
    stats[ROWS] += stop - first
    return stats


@variant(with_items, Bins, InRegisters)
def _with_bins(bins: Bins, fmt: StatsFormat, stats: Stats, first: int, stop: int) -> Stats:
    rows, weight, a, b = stats
    sums = bins.sums
    if holds_counts(bins.sums):
        for position in range(first, stop):
            a += sums[unsigned(2 * position)]
            b += sums[unsigned(2 * position + 1)]
        return a + b, a + b, a, b
    for position in range(first, stop):
        rows += sums[unsigned(4 * position)]
        weight += sums[unsigned(4 * position + 1)]
        a += sums[unsigned(4 * position + 2)]
        b += sums[unsigned(4 * position + 3)]
    return rows, weight, a, b


@variant(with_items, Bins, InMemory)
def _with_long_bins(bins: Bins, fmt: StatsFormat, stats: Stats, first: int, stop: int) -> Stats:
    skipped = FIRST_CLASS if holds_counts(bins.sums) else 0
    added = int64(0)
    for position in range(first, stop):
        for k in range(bins.width):
            amount = bins.sums[unsigned(position * bins.width + k)]
            stats[unsigned(skipped + k)] += amount
            added += amount
    if holds_counts(bins.sums):
        stats[ROWS] += added
        stats[WEIGHT] += added
    return stats


@compiled
def statistic_of_bin(bins: Bins, position: int, which: int) -> int:
    """ROWS or WEIGHT."""
    if not holds_counts(bins.sums):
        return int64(bins.sums[unsigned(position * bins.width + which)])
    count = int64(0)
    for k in range(bins.width):
        count += bins.sums[unsigned(position * bins.width + k)]
    return count


@compiled
def weight_at(items: Items, position: int) -> int:
    """Only where statistics are narrow."""
    return items.samples[unsigned(items.order[unsigned(position)]), 0]


@variant(weight_at, Bins)
def _weight_of_bin(bins: Bins, position: int) -> int:
    return statistic_of_bin(bins, position, WEIGHT)


@compiled
def key_at(items: Items, position: int) -> int:
    return items.keys[unsigned(items.order[unsigned(position)])]


@variant(key_at, Bins)
def _key_of_bin(bins: Bins, position: int) -> int:
    return bins.edges[unsigned(position)]


@compiled
def ends_value(items: Items, position: int) -> bool:
    """Whether a cut after this item, which is not the last, is a new way to divide the rows."""
    return key_at(items, position) != key_at(items, position + 1)


@compiled
def can_bound(items: Items, first: int, stop: int) -> bool:
    return True


@compiled
def is_one_value(items: Items, first: int, last: int) -> bool:
    """Whether it is plain that no cut falls between these items."""
    return key_at(items, first) == key_at(items, last)


@variant(is_one_value, Bins)
def _bins_differ(bins: Bins, first: int, last: int) -> bool:
    return False


@variant(ends_value, Bins)
def _bin_is_occupied(bins: Bins, position: int) -> bool:
    return statistic_of_bin(bins, position, ROWS) > 0


@compiled
def put_sample(samples: Array, cell: int, sample: tuple[int, int, int]) -> None:
    place = unsigned(cell)
    samples[place, 0], samples[place, 1], samples[place, 2] = sample


def ready_width(fmt: StatsFormat) -> int:
    """The numbers that `put_ready` writes."""
    if isinstance(fmt, WideClasses):
        return _FIRST_LIMB + fmt.n_limbs
    return fmt.width if isinstance(fmt, WideMoments) else 3


@compiled
def put_ready(fmt: StatsFormat, samples: Array, cell: int, sample: Sample) -> None:
    """Keep a sample in the form that is quickest to add, for `ready_cells`."""
    put_sample(samples, cell, sample)


@variant(put_ready, WideMoments)
def _put_moments(fmt: Wide, samples: Array, cell: int, sample: Sample) -> None:
    limbs = samples[unsigned(cell)]
    for k in range(len(limbs)):
        limbs[k] = 0
    with_sample(fmt, limbs, sample, 1)


@variant(put_ready, WideClasses)
def _put_weight(fmt: Wide, samples: Array, cell: int, sample: Sample) -> None:
    limbs, weight = samples[unsigned(cell)], float_from(sample[0])
    limbs[1] = sample[1]
    for limb in range(fmt.n_limbs):
        limbs[_FIRST_LIMB + limb], weight = peel_limb(fmt, limb, weight)


@compiled
def ready_cells(fmt: StatsFormat, order: Int32s, keys: Int64s, samples: Int64s) -> Items:
    return Cells(order, keys, samples)


@variant(ready_cells, Wide)
def _limb_cells(fmt: Wide, order: Int32s, keys: Int64s, samples: Int64s) -> Items:
    return LimbCells(order, keys, samples)
