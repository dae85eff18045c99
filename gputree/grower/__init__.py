"""Grows a tree level by level, knowing nothing of devices."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gputree.backends import Shard
from gputree.grower.assembly import assemble
from gputree.grower.best_first import keep_best_splits
from gputree.grower.levels import Grower
from gputree.grower.monitor import Monitor
from gputree.grower.thresholds import lower_to_training_values
from gputree.settings import Algorithm, Settings
from gputree.tree import Tree


def grow(
    shard: Shard,
    settings: Settings,
    rows: NDArray[np.integer] | None = None,
    progress: Callable[[float], None] | None = None,
    seconds: dict[str, float] | None = None,
) -> Tree:
    """The unpruned tree of a shard, or of some of its `rows`.

    `progress` is told the fraction done, and `seconds` receives the time of each phase.
    """
    device, monitor = shard.device, Monitor(progress, seconds)
    with device.selected():
        try:
            weighty = shard.weighty_rows(rows)
            if len(weighty) == 0:
                raise ValueError("The rows to fit on all have a weight of zero.")
            store = Grower(shard, settings, weighty, monitor).run()
        finally:
            device.release()
        tree, gains = assemble(store, shard, settings)
        if settings.max_leaf_nodes is not None:
            tree = keep_best_splits(tree, gains, settings.max_leaf_nodes)
        if settings.algorithm is Algorithm.C45:
            tree = lower_to_training_values(tree, shard, shard.weighty_rows(rows))
    monitor.lap("assemble")
    return tree
