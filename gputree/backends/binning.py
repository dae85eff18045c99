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
_SAMPLE_PER_BIN = 32
_C45_VALUES = 2048  # C4.5 refines every bin of several values, so it gives up to this many a bin
_HASH_RANGE = 2**31
_FIRST_HASHED = 3
_CODE_ALIGNMENT = 8  # bytes; a GPU reads a row's codes a word at a time


class Bins(NamedTuple):
    binning: Binning  # on the device
    first_bin: NDArray[np.int64]  # these two on the host
    lookup: Index


def no_binning(device: Device) -> Binning:
    keys = device.upload(np.empty(0, np.int64))
    return Binning(keys, keys, device.upload(np.empty(0, np.uint8)))


def choose_bins(
    device: Device,
    source: Source,
    rows: Array,
    n_levels: NDArray[np.int64],
    max_bins: int | None,
    is_c45: bool,
) -> Bins:
    """Bins for the given rows. A nominal feature has one for each of its `n_levels`."""
    limits = np.full(len(n_levels), _BYTE_EDGES if max_bins is None else max_bins - 1)
    size = _SAMPLE_PER_BIN * (_C45_VALUES // 2 if is_c45 else max(int(limits[0]), _BYTE_EDGES))
    if max_bins is None:
        sample = _sorted_keys(device, source, _any_rows(device, rows, size), size)
        n_values = np.count_nonzero(np.diff(sample, axis=1), axis=1) + 1
        is_few = is_c45 & (n_values <= min(_C45_VALUES, sample.shape[1] // 4))
        limits = np.where(is_few, np.maximum(2 * n_values, limits), limits)
    else:
        sample = _sorted_keys(
            device, source, _hashed_rows(device, source, rows, 2 * size), 2 * size
        )
    described = Source(0, to_host(source.layouts))
    edges = np.empty((len(limits), min(limits.max(), 2 * sample.shape[1]) + 8), np.int64)
    n_bins = np.empty(len(limits), np.int64)
    on_host(
        place_edges, len(limits), described, sample, limits, int(max_bins is None), edges, n_bins
    )
    parts = [
        np.append(np.arange(levels), MISSING_KEY) if levels else own[:count]
        for own, count, levels in zip(edges, n_bins, n_levels, strict=True)
    ]
    binning, index = _indexed(described, parts)
    return Bins(Binning(*map(device.upload, binning)), binning.first_bin, index)


def code_table(device: Device, source: Source, n_rows: int, bins: Bins) -> Array:
    """Each cell's bin, in rows that are padded to whole words."""
    n_features, dtype = len(source.layouts), bins.lookup.slots.dtype
    per_word = _CODE_ALIGNMENT // dtype.itemsize
    codes = device.xp.empty((n_rows, -(-n_features // per_word) * per_word), dtype)
    index = Index(*map(device.upload, bins.lookup))
    device.for_rows(code_rows, n_rows, n_features, source, bins.binning, index, codes)
    return codes


def _indexed(source: Source, edges: list[NDArray[np.int64]]) -> tuple[Binning, Index]:
    n_bins = np.array([*map(len, edges), 0])
    dtype = np.uint8 if n_bins.max() <= 2**8 else np.uint16 if n_bins.max() <= 2**16 else np.int32
    binning = Binning(starts_of(n_bins), np.concatenate(edges), np.zeros(n_bins.sum(), np.uint8))
    slots = np.empty((len(edges), N_SLOTS), dtype)
    index = Index(np.full(n_bins.sum(), np.nan), np.zeros(len(edges)), slots)
    on_host(index_edges, len(edges), source, binning, index)
    return binning, index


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
    n_features, step = len(source.layouts), max(len(rows) // size, 1)
    at_once = max(device.tuning.batch_bytes // (8 * len(rows)), 1)
    parts = []
    for first in range(0, n_features, at_once):
        some = Source(source.memory, source.layouts[first : first + at_once])
        keys = device.xp.empty((len(some.layouts), len(rows)), np.int64)
        device.for_rows(read_sample, len(rows), 8 * len(keys), some, rows, keys)
        keys.sort(axis=1)
        parts.append(to_host(device.xp.ascontiguousarray(keys[:, step // 2 :: step])))
    return np.concatenate(parts)
