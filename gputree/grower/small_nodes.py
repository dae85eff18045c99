"""When a node counts as small, and which small nodes are finished together."""

import math

import numpy as np
from numpy.typing import NDArray

from gputree.backends import Shards
from gputree.backends.members import Indices
from gputree.backends.splitting import Splitter
from gputree.tree import starts_of

_PLAIN_HISTOGRAM_BYTES = 256 * 2 * 4
# By the levels left: sorting a node's cells pays less when few levels will use the order.
_SORTED_SHARE = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])
_MOVED_NODES_PER_PLACE = 8  # at least, so that the places can be given equal work


def small_size(
    shards: Shards, splitter: Splitter, levels_left: Indices, is_mostly_refined: bool
) -> NDArray[np.float64]:
    """For each node of a generation, the most entries with which it is small."""
    if shards.moving is not None:
        return _worth_moving(shards, splitter, levels_left, is_mostly_refined)
    tuning = shards.device.tuning
    if is_mostly_refined:
        return np.full(len(levels_left), float(tuning.most_small_rows))
    relative = splitter.histogram_bytes / len(shards.n_levels) / _PLAIN_HISTOGRAM_BYTES
    share = _SORTED_SHARE[np.minimum(levels_left, len(_SORTED_SHARE) - 1)]
    return np.minimum(tuning.small_rows * relative * share, tuning.most_small_rows)


def in_groups(sizes: Indices, n_entries: float) -> list[Indices]:
    """Nodes in groups of about so many entries; the largest first, so that teams end together."""
    order = np.argsort(-sizes)
    group_of = starts_of(sizes[order]) // max(math.ceil(n_entries), 1)
    return np.split(order, np.flatnonzero(np.diff(group_of)) + 1)


def waves_of(shards: Shards, sizes: Indices) -> list[list[Indices]]:
    """Groups of nodes that one device can take in, by the pass in which their rows are packed."""
    assert shards.moving is not None
    n_places, n_entries = shards.parts.venue.n_places, int(sizes.sum())
    n_waves = math.ceil(n_entries / (n_places * shards.moving.most_rows / 2))
    groups = in_groups(sizes, n_entries / (n_places * n_waves))
    at_once = len(groups) if shards.moving.is_spilled else n_places
    return [groups[first : first + at_once] for first in range(0, len(groups), at_once)]


def _worth_moving(
    shards: Shards, splitter: Splitter, levels_left: Indices, is_mostly_refined: bool
) -> NDArray[np.float64]:
    """A node moves if its rows take fewer bytes than its subtree's histograms would."""
    assert shards.moving is not None
    n_places = shards.parts.venue.n_places
    histogram_bytes = splitter.histogram_bytes * n_places * 2.0 ** np.minimum(levels_left, 64)
    sizes = histogram_bytes / shards.moving.row_bytes
    # So does any node if a level would need several passes, or would fetch most cells anyway.
    if is_mostly_refined or len(levels_left) > splitter.batch_size:
        sizes[levels_left > 1] = np.inf
    fair = shards.n_rows / (_MOVED_NODES_PER_PLACE * n_places) if n_places > 1 else np.inf
    return np.minimum(sizes, min(fair, shards.moving.most_rows / 2))
