"""What is learnt of the rows, beside the shards that hold their features."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.devices.device import Device
from gputree.executors.sharded import Sharded
from gputree.table.columns import Array, Target
from gputree.table.placement import to_host
from gputree.table.weights import count_weighty
from gputree_kernels.rows import Outcomes


def outcomes_of(target: Target) -> Outcomes:
    nothing = np.empty(0)
    return Outcomes(
        labels=nothing.astype(np.int32) if target.is_regression else target.values,
        values=target.values if target.is_regression else nothing,
        weights=nothing if target.weights is None else target.weights,
    )


def join_outcomes(parts: Iterable[Outcomes]) -> Outcomes:
    return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class ShardTargets:
    """One shard's. Methods take `rows` as int32 on the device."""

    outcomes: Outcomes
    device: Device

    @classmethod
    def on(cls, device: Device, outcomes: Outcomes) -> "ShardTargets":
        return cls(device.upload_all(outcomes), device)

    def weighty_rows(self, among: NDArray[np.int32] | None = None) -> Array:
        """The numbers of the rows whose weight is not 0."""
        device, (labels, values, weights) = self.device, self.outcomes
        if among is None:
            rows = device.xp.arange(len(labels) + len(values), dtype=np.int32)
            return rows[weights > 0] if len(weights) else rows
        rows = device.upload(np.sort(among))
        return rows[weights[rows] > 0] if len(weights) else rows

    def count_weighty_rows(self) -> int:
        labels, values, weights = self.outcomes
        return count_weighty(weights) if len(weights) else len(labels) + len(values)

    def lightest(self, rows: Array) -> float:
        return float(self.outcomes.weights.take(rows).min()) if len(rows) else np.inf

    def has_whole_weights(self) -> bool:
        return bool((self.outcomes.weights == np.rint(self.outcomes.weights)).all())

    def on_host(self, rows: Array | None = None) -> Outcomes:
        """Those of all rows, or of some."""
        rows = None if rows is None else self.device.upload(rows)
        taken = (p if rows is None or not len(p) else p.take(rows) for p in self.outcomes)
        return Outcomes(*map(to_host, taken))


@dataclass(frozen=True)
class Targets:
    parts: Sharded[ShardTargets]
    summary: Target  # the classes, and whether there are weights; it need have no rows

    @property
    def is_regression(self) -> bool:
        return self.summary.is_regression

    @property
    def is_weighted(self) -> bool:
        return self.summary.weights is not None

    @property
    def classes(self) -> NDArray[Any] | None:
        return self.summary.classes

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def class_order(self) -> NDArray[np.int32]:
        given = self.summary.class_order
        return np.arange(self.n_classes, dtype=np.int32) if given is None else given

    def weighty_rows(self, among: Sharded[NDArray[np.int32]] | None = None) -> Sharded[Array]:
        return self.parts.map(ShardTargets.weighty_rows, among)

    def count_weighty_rows(self) -> int:
        return sum(self.parts.collect(ShardTargets.count_weighty_rows))

    def lightest(self, rows: Sharded[Array]) -> float:
        """The least weight of some rows."""
        return min(self.parts.collect(ShardTargets.lightest, rows))
