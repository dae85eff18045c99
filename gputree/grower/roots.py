"""The nodes that growth starts from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree import limits
from gputree.dataset import Dataset, Targets
from gputree.dataset.shard import Shard
from gputree.dataset.targets import ShardTargets
from gputree.devices.device import Device
from gputree.executors.sharded import Sharded
from gputree.grower.design_effect import design_effect
from gputree.grower.node_table import as_small, export, new_table, new_weighing
from gputree.grower.partition import Partition, Work, weigh
from gputree.grower.precision import sufficient_format
from gputree.grower.rules import rules_for, with_total_weight
from gputree.settings import Algorithm, Settings
from gputree.table.columns import Array
from gputree.table.placement import to_host
from gputree_kernels.records import NO_NODE, Node, Records, SmallNode, Tile
from gputree_kernels.rows import Entries
from gputree_kernels.rules.categories import FREE_LEVELS
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.weighing import note_totals
from gputree_kernels.workspace import NodeTable


class Roots(NamedTuple):
    """The rules and the table are on the device."""

    targets: Targets
    rules: Rules
    table: NodeTable
    nodes: Records[SmallNode]
    partition: Sharded[Partition]


def plant(
    dataset: Dataset, targets: Targets, settings: Settings, among: Sharded[NDArray[np.int32]] | None
) -> Roots:
    """The root of a tree over the rows that have weight."""
    device, rows = dataset.device, targets.weighty_rows(among)
    n_rows = sum(rows.collect(len))
    if n_rows == 0:
        raise ValueError("The rows to fit on all have a weight of zero.")
    is_c45 = settings.algorithm is Algorithm.C45
    divides_rows = is_c45 and any(dataset.shards.collect(Shard.has_missing, rows))
    rules = device.upload_all(rules_for(dataset, targets, settings, n_rows, divides_rows))
    root = np.zeros(1, Node.dtype)
    root["n_rows"], root["path"], root["parent"] = n_rows, settings.seed, NO_NODE
    root["lower"], root["upper"], root["least_merit"] = -np.inf, np.inf, np.inf
    partition = dataset.shards.map(_at_root, rows, divides_rows)
    table, weight = _weighed(device, targets, settings, rules, root, partition)
    if targets.is_weighted:
        scale = to_host(table.nodes)["weight_scale"][0]
        fmt = sufficient_format(rules, n_rows, scale, targets.lightest(rows))
        if fmt.n_limbs > 1 and not _are_counts(targets, weight):
            rules = rules._replace(fmt=fmt)
            table, weight = _weighed(device, targets, settings, rules, root, partition)
        if rules.category_penalty and dataset.n_levels.max() > FREE_LEVELS:
            penalty = rules.category_penalty * design_effect(targets, rows)
            rules = rules._replace(category_penalty=penalty)
    rules = device.upload_all(with_total_weight(rules, dataset, targets, settings, weight))
    return Roots(targets, rules, table, as_small(root), partition)


def _at_root(shard: Shard, rows: Array, divides_rows: bool) -> Partition:
    entries = Entries(rows, shard.device.xp.ones(len(rows) if divides_rows else 0))
    return Partition(entries, np.zeros(1, np.int64), np.zeros(1, np.int64), np.array([len(rows)]))


def _are_counts(targets: Targets, weight: float) -> bool:
    """Narrow sums of whole weights are exact, as for a table that repeats its rows so often."""
    if targets.is_regression or weight > limits.ROWS.most:
        return False
    return all(targets.parts.collect(ShardTargets.has_whole_weights))


def _weighed(
    device: Device,
    targets: Targets,
    settings: Settings,
    rules: Rules,
    root: Array,
    partition: Sharded[Partition],
) -> tuple[NodeTable, float]:
    """A table of the root with its totals, and its weight."""
    table = new_table(device, rules, root.copy(), np.zeros((1, rules.fmt.width), np.int64))
    found = new_weighing(device, rules, 1)
    weigh(targets, partition, Work(rules, np.zeros(1, Tile.dtype), root), found)
    device.for_rows(note_totals, 1, 0, rules.for_any_criterion(), table, found)
    if not targets.is_weighted:
        return table, float(root["n_rows"][0])
    seen = to_host(table.counters).tolist()
    return table, float(export(device, rules, table, seen, 0, settings).weight[0])
