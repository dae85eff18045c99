"""Sums over rows that do not depend on the rows' order or on the device."""

import math

import numpy as np

from gputree.pruning.subtrees import Floats
from gputree.table.columns import Array
from gputree.table.placement import to_host

SIGNIFICANT_BITS = 53
SMALLEST_FLOAT = math.ulp(0.0)


def sum_by_group(groups: Array, values: Array | None, n_groups: int) -> Floats:
    """Add up float64 values, or count if there are none, where they are. The sums are on the host.

    The values are cut into slices of bits, from the top down. A slice is narrow enough for its
    sums to be exact in any order, and the slices' sums are then added in a fixed order.
    """
    sums = np.zeros(n_groups)
    if not len(groups):
        return sums
    if values is None:
        return sums + to_host(np.bincount(groups, minlength=n_groups))
    slice_bits = SIGNIFICANT_BITS - len(values).bit_length()
    while largest := max(float(values.max()), -float(values.min())):
        if not math.isfinite(largest):
            raise ValueError("The targets or weights are too large to score. Scale them down.")
        unit = max(math.ldexp(1, math.frexp(largest)[1] - slice_bits), SMALLEST_FLOAT)
        top = values / unit
        np.rint(top, out=top)
        top *= unit
        sums += to_host(np.bincount(groups, top, n_groups))
        values = np.subtract(values, top, out=top)
    return sums
