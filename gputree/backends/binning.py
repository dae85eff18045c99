"""Chooses each feature's bins from a sample of the rows, and codes the table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.backends.cpu import on_host
from gputree.backends.device import Device
from gputree.table.columns import Array
from gputree.table.placement import to_host
from gputree.tree import starts_of
from gputree_kernels.cells import MISSING_KEY, Source
from gputree_kernels.cpu.edges import index_edges, place_edges
from gputree_kernels.steps.coding import N_SLOTS, Binning, Index, code_rows, hash_rows, read_sample

_BYTE_EDGES = 254  # with the bin above the last edge and the one for missing, a byte's worth
_FINE_EDGES = 2046
_SAMPLE_PER_BIN = 32
_C45_VALUES = 2048  # C4.5 refines every bin of several values, so it gives up to this many a bin
_HASH_RANGE = 2**31
_FIRST_HASHED = 3
_CODED_TOGETHER = 256  # features, since each needs an index while it is coded
_CODE_ALIGNMENT = 8  # bytes; a GPU reads a row's codes a word at a time


Layouts = NDArray[np.int64]  # those of a source, on the host


class Grain(NamedTuple):
    """What decides how many bins a feature gets."""

    max_bins: int | None
    is_c45: bool
    is_fine: bool = False


class Bins(NamedTuple):
    on_device: Binning
    on_host: Binning


def no_binning(device: Device) -> Binning:
    keys = device.upload(np.empty(0, np.int64))
    return Binning(keys, keys, device.upload(np.empty(0, np.uint8)))


def choose_bins(
    device: Device,
    source: Source,
    layouts: Layouts,
    rows: Array,
    n_levels: NDArray[np.int64],
    grain: Grain,
) -> Bins:
    """Bins for the given rows. A nominal feature has one for each of its `n_levels`."""
    max_bins, is_c45, is_fine = grain
    limit = max_bins - 1 if max_bins else _FINE_EDGES if is_fine else _BYTE_EDGES
    size = _SAMPLE_PER_BIN * (_C45_VALUES // 2 if is_c45 else max(limit, _BYTE_EDGES))
    if max_bins is None:
        rows = _any_rows(device, rows, size)
    else:
        rows = _hashed_rows(device, source, rows, size := 2 * size)
    parts, at_once = [], max(device.tuning.batch_bytes // (8 * len(rows)), 1)
    for first in range(0, len(n_levels), at_once):
        some = slice(first, first + at_once)
        sample = _sorted_keys(device, source._replace(layouts=source.layouts[some]), rows, size)
        limits = _c45_limits(sample) if is_c45 and max_bins is None else np.full(len(sample), limit)
        parts += _edges(layouts[some], sample, limits, n_levels[some], isolates=max_bins is None)
    edges, first_bin = np.concatenate(parts), starts_of(np.array([*map(len, parts), 0]))
    is_single = np.append(False, edges[1:] - 1 == edges[:-1])
    is_single[first_bin[:-1]] = is_single[first_bin[1:] - 1] = False
    binning = Binning(first_bin, edges, is_single.view(np.uint8))
    return Bins(Binning(*map(device.upload, binning)), binning)


def code_table(device: Device, source: Source, layouts: Layouts, n_rows: int, bins: Bins) -> Array:
    """Each cell's bin, in rows that are padded to whole words."""
    most = np.diff(bins.on_host.first_bin).max()
    dtype = np.dtype(np.uint8 if most <= 2**8 else np.uint16 if most <= 2**16 else np.int32)
    per_word = _CODE_ALIGNMENT // dtype.itemsize
    codes = device.xp.empty((n_rows, -(-len(layouts) // per_word) * per_word), dtype)
    float_edges = np.full(len(bins.on_host.edges), np.nan)
    for first in range(0, len(layouts), _CODED_TOGETHER):
        size = min(_CODED_TOGETHER, len(layouts) - first)
        index = Index(first, float_edges, np.zeros(size), np.empty((size, N_SLOTS), dtype))
        on_host(index_edges, size, Source(0, layouts), bins.on_host, index)
        index = Index(first, *map(device.upload, index[1:]))
        device.for_rows(code_rows, n_rows, size, source, bins.on_device, index, codes)
    return codes


def _c45_limits(sample: NDArray[np.int64]) -> NDArray[np.int64]:
    n_values = np.count_nonzero(sample[:, 1:] != sample[:, :-1], axis=1) + 1
    is_few = n_values <= min(_C45_VALUES, sample.shape[1] // 4)
    return np.where(is_few, np.maximum(2 * n_values, _BYTE_EDGES), _BYTE_EDGES)


def _edges(
    layouts: Layouts,
    sample: NDArray[np.int64],
    limits: NDArray[np.int64],
    n_levels: NDArray[np.int64],
    *,
    isolates: bool,
) -> list[NDArray[np.int64]]:
    edges = np.empty((len(limits), min(limits.max(), 2 * sample.shape[1]) + 8), np.int64)
    n_bins, source = np.empty(len(limits), np.int64), Source(0, layouts)
    on_host(place_edges, len(limits), source, sample, limits, int(isolates), edges, n_bins)
    return [
        np.append(np.arange(levels), MISSING_KEY) if levels else own[:count].copy()
        for own, count, levels in zip(edges, n_bins, n_levels, strict=True)
    ]


def _any_rows(device: Device, rows: Array, size: int) -> Array:
    """An exact tree is the same for any bins, so its sample need only be spread out."""
    if len(rows) <= size:
        return rows
    places = (np.arange(size) + np.random.default_rng(0).random(size)) * (len(rows) / size)
    return rows[device.upload(places.astype(np.int64))]


def _hashed_rows(device: Device, source: Source, rows: Array, size: int) -> Array:
    """About `size` rows or more, picked by their values and so whatever their order."""
    if len(rows) <= 2 * size:
        return rows
    xp, n_features = device.xp, len(source.layouts)
    # Rows that agree in the hashed columns are picked together. If that leaves too few different
    # ones, hash every column, and then cast a wider net.
    n_hashed, limit = min(_FIRST_HASHED, n_features), _HASH_RANGE * size // len(rows)
    while limit < _HASH_RANGE:
        hashes, some = xp.zeros(len(rows), np.int32), source.layouts[:n_hashed]
        device.for_rows(
            hash_rows, len(rows), 2 * n_hashed, Source(source.memory, some), rows, hashes
        )
        picked = xp.flatnonzero(hashes < limit)
        if len(xp.unique(hashes[picked])) >= size // 4:
            return rows[picked]
        n_hashed, limit = n_features, limit * (4 if n_hashed == n_features else 1)
    return rows


def _sorted_keys(device: Device, source: Source, rows: Array, size: int) -> NDArray[np.int64]:
    """Each feature's keys in the rows, ascending, and thinned evenly to under twice `size`."""
    keys, step = device.xp.empty((len(source.layouts), len(rows)), np.int64), len(rows) // size
    device.for_rows(read_sample, len(rows), 8 * len(keys), source, rows, keys)
    keys.sort(axis=1)
    return to_host(keys[:, step // 2 :: step].copy() if step > 1 else keys)
