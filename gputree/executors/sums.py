"""Sums over rows that do not depend on the rows' order, their shards or the device."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.executors.sharded import Sharded
from gputree.table.columns import Array
from gputree.table.placement import to_host

_SLICE_BITS = 22  # 2**32 slices of this width, with their signs, add up exactly in a float64
_LEAST_EXPONENT = -1074


class Sums:
    """Sums of float64 values by group.

    Each value is cut into slices of bits, at fixed powers of two. The slices at one power add up
    exactly, and those sums are then added in a fixed order.
    """

    def __init__(self, n_groups: int) -> None:
        self._n_groups = n_groups
        self._by_exponent: dict[int, NDArray[np.float64]] = {}

    def add(self, groups: Array, values: Array | None) -> None:
        """Add values where they are, or count if there are none."""
        if len(groups) and values is None:
            self._add_slice(0, np.bincount(groups, minlength=self._n_groups))
        if not len(groups) or values is None:
            return
        while largest := max(float(values.max()), -float(values.min())):
            if not math.isfinite(largest):
                raise ValueError("The targets or weights are too large to score. Scale them down.")
            exponent = math.frexp(largest)[1] // _SLICE_BITS * _SLICE_BITS
            unit = math.ldexp(1, max(exponent, _LEAST_EXPONENT))
            if largest <= unit / 2:  # which rounds to no unit at all
                exponent -= _SLICE_BITS
                unit = math.ldexp(1, max(exponent, _LEAST_EXPONENT))
            top = values / unit
            np.rint(top, out=top)
            top *= unit
            self._add_slice(exponent, np.bincount(groups, top, self._n_groups))
            values = np.subtract(values, top, out=top)

    def merge(self, other: "Sums") -> None:
        for exponent, sums in other._by_exponent.items():
            self._add_slice(exponent, sums)

    def total(self) -> NDArray[np.float64]:
        slices = (self._by_exponent[e] for e in sorted(self._by_exponent, reverse=True))
        return sum(slices, np.zeros(self._n_groups))

    def _add_slice(self, exponent: int, sums: Array) -> None:
        self._by_exponent[exponent] = self._by_exponent.get(exponent, 0.0) + to_host(sums)


def summed(
    sharded: Sharded[Any], step: Callable[..., None], n_groups: int, *arguments: Any
) -> NDArray[np.float64]:
    """The sums that `step(part, sums, ...)` adds to, over all shards."""
    sums = Sums(n_groups)
    sharded.reduce(step, sums, Sums.merge, *arguments)
    return sums.total()
