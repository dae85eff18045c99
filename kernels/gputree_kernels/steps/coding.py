"""The bins that values are coded into: a code is the first bin whose edge reaches the key."""

from typing import NamedTuple

from ..compiling import Array, Int64s


class Binning(NamedTuple):
    """All features' bins, end to end. Each feature's last bin is for missing values."""

    first_bin: Int64s  # and then the number of bins
    edges: Int64s  # each bin's largest key
    is_single: Array  # whether a bin has room for only one key
