"""The features of some of the training rows, on one device."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gputree.devices.cpu import CpuDevice
from gputree.devices.device import Device
from gputree.table.columns import Array, Table
from gputree.table.placement import to_host
from gputree_kernels.cells import Source
from gputree_kernels.steps.reading import find_missing, hash_rows, read_cells, read_sample

HASH_RANGE = 2**63
_CELLS_PER_READ = 8  # the work of reading a cell that is not in the cache


@dataclass(frozen=True)
class Shard:
    """Methods take `rows` as int32 on the device."""

    table: Table
    device: Device
    first_row: int = 0  # among all the shards' rows

    @property
    def source(self) -> Source:
        return self._placed[0]

    @cached_property
    def _placed(self) -> tuple[Source, object]:
        return self.device.source(self.table)

    @property
    def _reader(self) -> "Shard":
        """This shard, on the device that can read a few of its cells without copying them all."""
        return self

    def every_row(self) -> Array:
        return self.device.xp.arange(self.table.n_rows, dtype=np.int32)

    def has_missing(self, rows: Array) -> bool:
        found = self.device.xp.zeros(1, np.int64)
        self.device.for_rows(
            find_missing, len(rows), self.table.n_features, self.source, rows, found
        )
        return bool(found[0])

    def hashes(self, rows: Array, n_features: int, seed: int = 0) -> Array:
        """A number below HASH_RANGE for each row, from its first features."""
        hashes = self.device.xp.full(len(rows), seed, np.int64)
        source = Source(self.source.memory, self.source.layouts[:n_features])
        self.device.for_rows(hash_rows, len(rows), 2 * n_features, source, rows, hashes)
        return hashes

    def keys_of_rows(self, rows: Array, features: slice) -> Array:
        """`keys[feature, place]`"""
        reader = self._reader
        device, (memory, layouts) = reader.device, reader.source
        source = Source(memory, layouts[features])
        keys = device.xp.empty((len(source.layouts), len(rows)), np.int64)
        work = _CELLS_PER_READ * len(keys)
        device.for_rows(read_sample, len(rows), work, source, device.upload(rows), keys)
        return keys

    def keys_of_cells(self, rows: Array, features: NDArray[np.int32]) -> NDArray[np.int64]:
        reader = self._reader
        device, source = reader.device, reader.source
        keys, cells = device.xp.empty(len(rows), np.int64), map(device.upload, (rows, features))
        device.for_rows(read_cells, len(rows), _CELLS_PER_READ, source, *cells, keys)
        return to_host(keys)


class StreamedShard(Shard):
    """Its table stays on the host, since its GPU lacks room."""

    @property
    def _reader(self) -> Shard:
        return Shard(self.table, CpuDevice(self.device.n_threads))
