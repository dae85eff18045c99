"""Training data on one device."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gputree.backends.binning import Bins, Grain, choose_bins, code_table
from gputree.backends.device import Device
from gputree.table.columns import Array, Table, Target
from gputree.table.placement import to_host
from gputree.table.schema import Schema
from gputree_kernels.statistics import Outcomes
from gputree_kernels.steps.coding import find_missing

MOST_ROWS = 2**31 - 1


class Shard:
    """Rows that several trees can be grown from. Bins and codes are made when first needed."""

    def __init__(self, table: Table, schema: Schema, target: Target, device: Device) -> None:
        if table.n_rows > MOST_ROWS:
            raise ValueError(f"X has {table.n_rows:,} rows, and the limit is {MOST_ROWS:,}.")
        self.table, self.schema, self.target, self.device = table, schema, target, device
        self.n_levels = np.array(schema.n_levels)
        is_regression, nothing = target.classes is None, np.empty(0)
        outcomes = Outcomes(
            labels=nothing.astype(np.int32) if is_regression else target.values,
            values=target.values if is_regression else nothing,
            weights=nothing if target.weights is None else target.weights,
        )
        with device.selected():
            self.source, self._keeps_alive = device.source(table)
            self.outcomes = Outcomes(*map(device.upload, outcomes))
        self._bins: dict[Grain, Bins] = {}
        self._coded: tuple[Bins, Array] | None = None

    @cached_property
    def _layouts(self) -> NDArray[np.int64]:
        return to_host(self.source.layouts)

    def weighty_rows(self, among: NDArray[np.integer] | None = None) -> Array:
        """The numbers of the rows whose weight is not 0, as int32."""
        device, weights = self.device, self.outcomes.weights
        if among is None:
            rows = device.xp.arange(self.table.n_rows, dtype=np.int32)
            return rows[weights > 0] if len(weights) else rows
        rows = device.upload(np.sort(among).astype(np.int32))
        return rows[weights[rows] > 0] if len(weights) else rows

    def has_missing(self, rows: Array) -> bool:
        found = self.device.xp.zeros(1, np.int64)
        self.device.for_rows(
            find_missing, len(rows), self.table.n_features, self.source, rows, found
        )
        return bool(found[0])

    def bins(self, grain: Grain) -> Bins:
        if grain not in self._bins:
            self._bins[grain] = choose_bins(
                self.device, self.source, self._layouts, self.weighty_rows(), self.n_levels, grain
            )
        return self._bins[grain]

    def codes(self, bins: Bins) -> Array:
        if self._coded is None or self._coded[0] is not bins:
            self._coded = None  # frees the old codes first
            self._coded = (
                bins,
                code_table(self.device, self.source, self._layouts, self.table.n_rows, bins),
            )
        return self._coded[1]
