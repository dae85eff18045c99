"""All the training rows, wherever they are."""

from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.binning import Bins, BinSpec, choose_bins, code_table
from gputree.dataset.shard import Shard
from gputree.devices.device import Device
from gputree.executors.local import LocalExecutor
from gputree.executors.sharded import Sharded
from gputree.table.columns import Array, Target
from gputree.table.schema import Schema


@dataclass(frozen=True)
class Migration:
    """What decides when a node's rows are better brought together from their shards."""

    row_bytes: int
    most_rows: int  # that one device can take in
    is_spilled: bool  # whether rows that wait for their turn can do so in files


@dataclass
class Dataset:
    """Rows that several trees can be grown from. Bins and codes are made when first needed."""

    shards: Sharded[Shard]
    schema: Schema
    target: Target  # says what the classes are and whether there are weights; it may have no rows
    n_rows: int
    migration: Migration | None = None  # None for a single shard that holds all rows
    known_bins: dict[BinSpec, Bins] = field(default_factory=dict)
    _coded: tuple[Bins, Sharded[Array]] | None = None

    @classmethod
    def whole(cls, shard: Shard, schema: Schema, target: Target) -> "Dataset":
        parts = Sharded.of(LocalExecutor(shard.device), [shard]).map(Shard.with_outcomes_on_device)
        return cls(parts, schema, target, shard.table.n_rows)

    @property
    def device(self) -> Device:
        """Where the shards' statistics are merged and searched."""
        return self.shards.executor.device

    def device_names(self) -> str:
        """Those of the devices that hold the rows."""
        return ", ".join(sorted(set(self.shards.collect(attrgetter("device.name")))))

    def count_weighty_rows(self) -> int:
        if self.target.weights is None:
            return self.n_rows
        return sum(self.shards.collect(Shard.count_weighty_rows))

    @cached_property
    def n_levels(self) -> NDArray[np.int64]:
        return np.array(self.schema.n_levels)

    def bins(self, spec: BinSpec) -> Bins:
        if spec not in self.known_bins:
            self.known_bins[spec] = choose_bins(self.shards, self.n_levels, spec)
        return self.known_bins[spec]

    def codes(self, bins: Bins) -> Sharded[Array]:
        if self._coded is None or self._coded[0] is not bins:
            self._coded = None  # frees the old codes first
            self._coded = bins, self.shards.map(code_table, bins)
        return self._coded[1]
