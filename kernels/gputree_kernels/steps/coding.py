"""The bins that values are coded into: a code is the first bin whose edge reaches the key."""

from typing import NamedTuple

from ..compiling import Array, Int64s, compiled
from ..primitives import Team, unsigned
from ..rows import rows_of_task


class Binning(NamedTuple):
    """All features' bins, end to end. Each feature's last bin is for missing values."""

    first_bin: Int64s  # and then the number of bins
    edges: Int64s  # each bin's largest key
    is_single: Array  # whether a bin has room for only one key


@compiled
def transpose_codes(task: int, team: Team, codes: Array, columns: Array) -> None:
    """A team copies a block of rows to `columns[feature, row]`."""
    for feature in range(len(columns)):
        for row in rows_of_task(task, len(codes)):
            columns[unsigned(feature), unsigned(row)] = codes[unsigned(row), unsigned(feature)]
