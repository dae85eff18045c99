"""All the training rows, wherever they are, and their features as bins."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.binning import Bins, BinSpec, by_columns, choose_bins, code_table
from gputree.dataset.shard import Shard
from gputree.dataset.targets import ShardTargets, Targets
from gputree.devices.device import Device
from gputree.executors.local import LocalExecutor
from gputree.executors.sharded import Sharded
from gputree.table.columns import Array, Target
from gputree.table.schema import Schema
from gputree_kernels.rows import Codes, Outcomes


@dataclass(frozen=True)
class Migration:
    """What decides when a node's rows are better brought together from their shards."""

    row_bytes: int
    most_rows: int  # that one device can take in
    most_groups: int  # of nodes whose rows may be packed at once


@dataclass(frozen=True)
class Dataset:
    shards: Sharded[Shard]
    targets: Targets
    schema: Schema
    n_rows: int
    migration: Migration | None = None  # None if the rows are resident: one shard, in this process

    @classmethod
    def resident(
        cls, shard: Shard, outcomes: Outcomes, schema: Schema, target: Target
    ) -> "Dataset":
        shards = Sharded.of(LocalExecutor(shard.device), [shard])
        parts = shards.map(lambda own: ShardTargets.on(own.device, outcomes))
        return cls(shards, Targets(parts, target), schema, shard.table.n_rows)

    @property
    def device(self) -> Device:
        """Where the shards' statistics are merged and searched."""
        return self.shards.executor.device

    def device_names(self) -> str:
        """Those of the devices that hold the rows."""
        return ", ".join(sorted(set(self.shards.collect(attrgetter("device.name")))))

    def every_row(self) -> Sharded[Array]:
        return self.shards.map(Shard.every_row)

    @cached_property
    def n_levels(self) -> NDArray[np.int64]:
        return np.array(self.schema.n_levels)


@dataclass(frozen=True)
class BinnedTable:
    """The features' bins, and each cell's code. It never changes, and serves any targets."""

    shards: Sharded[Shard]
    spec: BinSpec
    bins: Bins

    @classmethod
    def of(cls, dataset: Dataset, spec: BinSpec) -> "BinnedTable":
        """The bins are chosen from the rows that have weight."""
        rows = dataset.targets.weighty_rows()
        return cls(dataset.shards, spec, choose_bins(dataset.shards, rows, dataset.n_levels, spec))

    @cached_property
    def codes(self) -> Sharded[Array]:
        """A small table is sorted whole, and needs none."""
        return self.shards.map(code_table, self.bins)

    @cached_property
    def columns(self) -> Codes:
        """The codes of a resident table, for reading a few features of many rows."""
        return self.shards.map(by_columns, self.codes).only()
