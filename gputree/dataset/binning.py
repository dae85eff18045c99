"""Chooses each feature's bins from a sample of the rows, and codes the table."""

import math
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.shard import HASH_RANGE, Shard
from gputree.devices.cpu import on_host
from gputree.devices.device import Device
from gputree.devices.layouts import kinds_of
from gputree.executors.sharded import Sharded
from gputree.table.columns import Array
from gputree.table.placement import to_host
from gputree.tree import starts_of
from gputree_kernels.cells import MISSING_KEY, Source
from gputree_kernels.cpu.edges import place_edges
from gputree_kernels.rows import Codes
from gputree_kernels.steps.coding import Binning, transpose_codes

BYTE_EDGES = 254  # with the bin above the last edge and the one for missing, a byte's worth
WIDE_EDGES = 126  # for sums of several limbs, whose histograms would leave the cache
SHARED_EDGES = 1022  # for a table that several processes share
FINE_EDGES = 2046  # for faint signal
_SAMPLE_PER_BIN = 32
_C45_VALUES = 2048  # C4.5 refines every bin of several values, so it gives up to this many a bin
_FIRST_HASHED = 3
_CODE_ALIGNMENT = 8  # bytes; a GPU reads a row's codes a word at a time


type Layouts = NDArray[np.int64]  # on the host, and without addresses


class BinSpec(NamedTuple):
    """What decides how many bins a feature gets."""

    max_bins: int | None
    is_c45: bool
    n_edges: int  # at most, for an exact tree

    def serves(self, wanted: "BinSpec") -> bool:
        return self == (wanted._replace(n_edges=self.n_edges) if self.max_bins else wanted)


class Bins(NamedTuple):
    on_device: Binning
    on_host: Binning


def no_binning(device: Device) -> Binning:
    keys = device.upload(np.empty(0, np.int64))
    return Binning(keys, keys, device.upload(np.empty(0, np.uint8)))


def choose_bins(
    shards: Sharded[Shard], rows: Sharded[Array], n_levels: NDArray[np.int64], spec: BinSpec
) -> Bins:
    """Bins for some rows. A nominal feature has one for each of its `n_levels`."""
    device, (max_bins, is_c45, n_edges) = shards.executor.device, spec
    limit = max_bins - 1 if max_bins else n_edges
    size = _SAMPLE_PER_BIN * (_C45_VALUES // 2 if is_c45 else max(limit, BYTE_EDGES))
    n_rows, layouts = sum(rows.collect(len)), np.maximum.reduce(shards.collect(_kinds))
    if max_bins is None:
        rows = shards.map(_any_rows, rows, size / n_rows) if n_rows > size else rows
    else:
        rows = _hashed_rows(shards, rows, n_rows, len(n_levels), size := 2 * size)
    parts, at_once = [], max(device.tuning.batch_bytes // (24 * sum(rows.collect(len))), 1)
    for first in range(0, len(n_levels), at_once):
        some = slice(first, first + at_once)
        sample = _sorted_keys(shards.collect(Shard.keys_of_rows, rows, some), size)
        limits = _c45_limits(sample) if is_c45 and max_bins is None else np.full(len(sample), limit)
        parts += _edges(layouts[some], sample, limits, n_levels[some], isolates=max_bins is None)
    edges, first_bin = np.concatenate(parts), starts_of(np.array([*map(len, parts), 0]))
    del parts  # which are large beside a short table of many columns
    is_single = np.append(False, edges[1:] - 1 == edges[:-1])
    is_single[first_bin[:-1]] = is_single[first_bin[1:] - 1] = False
    binning = Binning(first_bin, edges, is_single.view(np.uint8))
    return Bins(device.upload_all(binning), binning)


def code_table(shard: Shard, bins: Bins) -> Array:
    """Each cell's bin, in rows that are padded to whole words."""
    device, n_rows, n_features = shard.device, shard.table.n_rows, shard.table.n_features
    dtype = code_type(int(np.diff(bins.on_host.first_bin).max()))
    per_word = _CODE_ALIGNMENT // dtype.itemsize
    codes = device.xp.empty((n_rows, -(-n_features // per_word) * per_word), dtype)
    device.code(shard.source, device.upload_all(bins.on_device), codes)
    return codes


def by_rows(codes: Array) -> Codes:
    return Codes(codes.reshape(-1), codes.shape[1], 1)


def by_columns(shard: Shard, codes: Array) -> Codes:
    """A copy in which each feature's codes are together, if the device has use and room for it."""
    device, (n_rows, n_features) = shard.device, (len(codes), shard.table.n_features)
    if codes.nbytes > device.tuning.column_bytes:
        return by_rows(codes)
    columns = device.xp.empty((n_features, n_rows), codes.dtype)
    device.for_rows(transpose_codes, n_rows, n_features, codes, columns)
    return Codes(columns.reshape(-1), 1, n_rows)


def code_type(n_bins: int) -> np.dtype[Any]:
    return np.dtype(np.uint8 if n_bins <= 2**8 else np.uint16 if n_bins <= 2**16 else np.int32)


def _kinds(shard: Shard) -> Layouts:
    return kinds_of(shard.table)


def _c45_limits(sample: NDArray[np.int64]) -> NDArray[np.int64]:
    n_values = np.count_nonzero(sample[:, 1:] != sample[:, :-1], axis=1) + 1
    is_few = n_values <= min(_C45_VALUES, sample.shape[1] // 4)
    return np.where(is_few, np.maximum(2 * n_values, BYTE_EDGES), BYTE_EDGES)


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


def _any_rows(shard: Shard, rows: Array, share: float) -> Array:
    """An exact tree is the same for any bins, so its sample need only be spread out."""
    size = math.ceil(share * len(rows))
    places = (np.arange(size) + np.random.default_rng(0).random(size)) * (len(rows) / max(size, 1))
    return rows[shard.device.upload(places.astype(np.int64))]


def _hashed_rows(
    shards: Sharded[Shard], rows: Sharded[Array], n_rows: int, n_features: int, size: int
) -> Sharded[Array]:
    """About `size` rows or more, picked by their values and so whatever their order."""
    # Rows that agree in the hashed columns are picked together. If that leaves too few different
    # ones, hash every column, and then cast a wider net.
    n_hashed, limit = min(_FIRST_HASHED, n_features), HASH_RANGE * size // n_rows
    while limit < HASH_RANGE and n_rows > 2 * size:
        picked = shards.map(_hashed_below, rows, n_hashed, limit)
        if len(np.unique(np.concatenate(picked.collect(itemgetter(1))))) >= size // 4:
            return picked.map(itemgetter(0))
        n_hashed, limit = n_features, limit * (4 if n_hashed == n_features else 1)
    return rows


def _hashed_below(shard: Shard, rows: Array, n_hashed: int, limit: int) -> tuple[Array, Array]:
    """The rows whose hashes are below a limit, and those hashes' distinct values."""
    xp, hashes = shard.device.xp, shard.hashes(rows, n_hashed)
    picked = xp.flatnonzero(hashes < limit)
    return rows[picked], to_host(xp.unique(hashes[picked]))


def _sorted_keys(of_shards: list[Array], size: int) -> NDArray[np.int64]:
    """Each feature's keys, ascending, and thinned evenly to under twice `size`."""
    keys = of_shards[0] if len(of_shards) == 1 else np.concatenate(of_shards, axis=1)
    keys.sort(axis=1)
    step = keys.shape[1] // size
    return to_host(keys[:, step // 2 :: step].copy() if step > 1 else keys)
