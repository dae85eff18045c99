"""Grows a tree level by level, knowing nothing of devices."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.executors.sharded import Sharded
from gputree.grower.assembly import assemble
from gputree.grower.best_first import keep_best_splits
from gputree.grower.levels import Grower
from gputree.grower.monitor import Monitor
from gputree.grower.roots import plant
from gputree.grower.store import NodeStore, floats
from gputree.grower.thresholds import lower_to_training_values
from gputree.settings import Settings
from gputree.tree import Tree
from gputree_kernels import fields as at


class Stump(NamedTuple):
    """A tree of one split, and the figures that C4.5 judged it by."""

    tree: Tree
    gain: float
    split_info: float


def grow(
    dataset: Dataset,
    settings: Settings,
    rows: Sharded[NDArray[np.int32]] | None = None,
    progress: Callable[[float], None] | None = None,
    seconds: dict[str, float] | None = None,
) -> Tree:
    """The unpruned tree of all the shards' rows, or of some.

    `progress` is told the fraction done, and `seconds` receives the time of each phase.
    """
    monitor = Monitor(progress, seconds)
    with dataset.device.selected():
        tree, merits = assemble(_grow_nodes(dataset, settings, rows, monitor), dataset, settings)
        if settings.max_leaf_nodes is not None:
            tree = keep_best_splits(tree, merits, settings.max_leaf_nodes)
        if tree.blends_missing:
            tree = lower_to_training_values(
                tree, dataset, dataset.shards.map(Shard.weighty_rows, rows)
            )
    monitor.lap("assemble")
    return tree


def grow_stump(dataset: Dataset, settings: Settings) -> Stump:
    """The root's best split, however little it gains."""
    settings = replace(
        settings,
        max_depth=1,
        max_leaf_nodes=None,
        max_features=None,
        min_impurity_decrease=0.0,
        category_penalty=0.0,
    )
    with dataset.device.selected():
        store = _grow_nodes(dataset, settings, None, Monitor(None, None))
        tree, merits = assemble(store, dataset, settings)
        if tree.blends_missing:
            tree = lower_to_training_values(tree, dataset, dataset.shards.map(Shard.every_row))
    tree.check_impurity()
    gain = float(merits[0] / tree.weight[0] ** 0.25) ** 4
    return Stump(tree, gain, floats(store.nodes, at.SPLIT_INFO).item(0))


def _grow_nodes(
    dataset: Dataset, settings: Settings, rows: Sharded[NDArray[np.int32]] | None, monitor: Monitor
) -> NodeStore:
    try:
        return Grower(dataset, settings, plant(dataset, settings, rows), monitor).run()
    finally:
        dataset.device.release()
