"""When a node counts as small, and which small nodes are finished together."""

import math

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset
from gputree.grower.members import Indices
from gputree.grower.splitting import Splitter
from gputree.tree import starts_of

_PLAIN_HISTOGRAM_BYTES = 256 * 2 * 4
# By the levels left: sorting a node's cells pays less when few levels will use the order.
_SORTED_SHARE = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])
_MOVED_NODES_PER_PLACE = 8  # at least, so that the places can be given equal work


def small_size(
    dataset: Dataset, splitter: Splitter, levels_left: Indices, is_mostly_refined: bool
) -> NDArray[np.float64]:
    """For each node of a generation, the most entries with which it is small."""
    if dataset.migration is not None:
        return _worth_moving(dataset, splitter, levels_left, is_mostly_refined)
    tuning = dataset.device.tuning
    if is_mostly_refined:
        return np.full(len(levels_left), float(tuning.most_small_rows))
    relative = splitter.histogram_bytes / len(dataset.n_levels) / _PLAIN_HISTOGRAM_BYTES
    share = _SORTED_SHARE[np.minimum(levels_left, len(_SORTED_SHARE) - 1)]
    return np.minimum(tuning.small_rows * relative * share, tuning.most_small_rows)


def in_groups(sizes: Indices, n_entries: float) -> list[Indices]:
    """Nodes in groups of about so many entries; the largest first, so that teams end together."""
    order = np.argsort(-sizes)
    group_of = starts_of(sizes[order]) // max(math.ceil(n_entries), 1)
    return np.split(order, np.flatnonzero(np.diff(group_of)) + 1)


def waves_of(dataset: Dataset, sizes: Indices) -> list[list[Indices]]:
    """Groups of nodes that one device can take in, by the pass in which their rows are packed."""
    assert dataset.migration is not None
    n_workers, n_entries = dataset.shards.executor.n_workers, int(sizes.sum())
    n_waves = math.ceil(n_entries / (n_workers * dataset.migration.most_rows / 2))
    groups = in_groups(sizes, n_entries / (n_workers * n_waves))
    at_once = len(groups) if dataset.migration.is_spilled else n_workers
    return [groups[first : first + at_once] for first in range(0, len(groups), at_once)]


def _worth_moving(
    dataset: Dataset, splitter: Splitter, levels_left: Indices, is_mostly_refined: bool
) -> NDArray[np.float64]:
    """A node moves if its rows take fewer bytes than its subtree's histograms would."""
    assert dataset.migration is not None
    n_workers = dataset.shards.executor.n_workers
    histogram_bytes = splitter.histogram_bytes * n_workers * 2.0 ** np.minimum(levels_left, 64)
    sizes = histogram_bytes / dataset.migration.row_bytes
    # So does any node if a level would need several passes, or would fetch most cells anyway.
    if is_mostly_refined or len(levels_left) > splitter.batch_size:
        sizes[levels_left > 1] = np.inf
    fair = dataset.n_rows / (_MOVED_NODES_PER_PLACE * n_workers) if n_workers > 1 else np.inf
    return np.minimum(sizes, min(fair, dataset.migration.most_rows / 2))
