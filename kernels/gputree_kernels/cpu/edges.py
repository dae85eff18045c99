"""Places bin edges from a sorted sample, on the host."""

import numpy as np

from ..arithmetic import LARGEST, SMALLEST, first_at_least
from ..cells import FLOAT, MISSING_KEY, Source, key_of_float, layout_of
from ..compiling import Array, compiled, int64
from ..primitives import Team

# Bounds are loosest where one side is small, so an exact tree's bins shrink towards both ends.
_END_SHARE = 4


@compiled
def place_edges(
    feature: int,
    team: Team,
    source: Source,
    samples: Array,
    limits: Array,
    isolates: int,
    edges: Array,
    n_edges: Array,
) -> None:
    """Write at most `limits[feature]` edges, besides the two that end every feature.

    If there is room, each value gets a bin. With `isolates`, so does any frequent value, and that
    bin has room for no other key, which spares it refinement without a look at the other rows.
    """
    layout, own = layout_of(source, feature), edges[feature]
    sample = samples[feature][: first_at_least(samples[feature], MISSING_KEY, 0, samples.shape[1])]
    lowest = key_of_float(-np.inf) if layout.number_type == FLOAT else SMALLEST
    count, spacing = _fill(sample, 1, isolates, lowest, own), 1
    while count > limits[feature]:
        spacing = max(spacing + 1 + spacing // 32, len(sample) // (16 * limits[feature]))
        count = _fill(sample, spacing, isolates, lowest, own)
    last = LARGEST - layout.is_nullable
    count -= int64(count > 0 and own[count - 1] >= last)
    own[count], own[count + 1], n_edges[feature] = last, MISSING_KEY, count + 2


@compiled
def _fill(sample: Array, spacing: int, isolates: int, lowest: int, edges: Array) -> int:
    """End a bin after every `spacing` values. Returns the number of edges, even if too many."""
    least = max(spacing // _END_SHARE, 1) if isolates else spacing
    count, place, previous = 0, least - 1, lowest - int64(lowest > SMALLEST)
    while place < len(sample) and count + 4 <= len(edges):
        key, stop = sample[place], place + 1
        if stop < len(sample) and sample[stop] == key:
            stop = first_at_least(sample, key + 1, stop, len(sample))
        is_frequent = stop > place + 1 and stop > spacing and sample[stop - spacing] == key
        if isolates and is_frequent and key > previous + 1:
            edges[count] = key - 1
            count += 1
        if isolates or stop < len(sample):
            edges[count] = previous = key
            count += 1
        place = stop + max(min(spacing, stop, (len(sample) - stop) // 2), least) - 1
    return count
