"""Some of the training rows, on one device."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gputree.devices.cpu import CpuDevice
from gputree.devices.device import Device
from gputree.table.columns import Array, Table, Target
from gputree.table.placement import to_host
from gputree.table.weights import count_weighty
from gputree_kernels.cells import Source
from gputree_kernels.rows import Outcomes
from gputree_kernels.steps.reading import find_missing, hash_rows, read_cells, read_sample

HASH_RANGE = 2**63
_CELLS_PER_READ = 8  # the work of reading a cell that is not in the cache


def outcomes_of(target: Target) -> Outcomes:
    is_regression, nothing = target.classes is None, np.empty(0)
    return Outcomes(
        labels=nothing.astype(np.int32) if is_regression else target.values,
        values=target.values if is_regression else nothing,
        weights=nothing if target.weights is None else target.weights,
    )


@dataclass(frozen=True)
class Shard:
    """Methods take `rows` as int32 on the device."""

    table: Table
    outcomes: Outcomes
    device: Device
    first_row: int = 0  # among all the shards' rows
    is_whole: bool = True  # whether there are no other shards
    is_streamed: bool = False  # whether the table stays on the host, since the GPU lacks room

    @property
    def source(self) -> Source:
        return self._placed[0]

    @property
    def source_if_placed(self) -> Source:
        """For kernels that take a source but read only codes: a streamed table is not copied."""
        nothing = Table(np.empty((0, 1), np.float32), 0, 1)
        return self.device.source(nothing)[0] if self.is_streamed else self.source

    @cached_property
    def _placed(self) -> tuple[Source, object]:
        return self.device.source(self.table)

    @property
    def _reader(self) -> "Shard":
        """This shard, on the device that can read a few of its cells without copying them all."""
        if not self.is_streamed:
            return self
        return Shard(self.table, self.outcomes, CpuDevice(self.device.n_threads))

    def with_outcomes_on_device(self) -> "Shard":
        return replace(self, outcomes=self.device.upload_all(self.outcomes))

    def every_row(self) -> Array:
        return self.device.xp.arange(self.table.n_rows, dtype=np.int32)

    def weighty_rows(self, among: NDArray[np.int32] | None = None) -> Array:
        """The numbers of the rows whose weight is not 0."""
        device, weights = self.device, self.outcomes.weights
        if among is None:
            rows = self.every_row()
            return rows[weights > 0] if len(weights) else rows
        rows = device.upload(np.sort(among))
        return rows[weights[rows] > 0] if len(weights) else rows

    def count_weighty_rows(self) -> int:
        return count_weighty(self.outcomes.weights)

    def lightest(self, rows: Array) -> float:
        """The least weight of some rows."""
        return float(self.outcomes.weights.take(rows).min()) if len(rows) else np.inf

    def has_whole_weights(self) -> bool:
        weights = self.outcomes.weights
        return bool((weights == np.rint(weights)).all())

    def outcomes_at(self, rows: Array) -> Outcomes:
        return Outcomes(*(part.take(rows) if len(part) else part for part in self.outcomes))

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
