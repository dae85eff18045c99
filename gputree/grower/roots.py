"""The nodes that growth starts from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree import limits
from gputree.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.devices.cpu import on_host
from gputree.executors.sharded import Sharded
from gputree.grower.design_effect import design_effect
from gputree.grower.members import Members, Nodes, at_root
from gputree.grower.precision import sufficient_format, weights_of
from gputree.grower.rules import rules_for, with_total_weight
from gputree.grower.splitting import weigh
from gputree.grower.store import floats
from gputree.settings import Algorithm, Settings
from gputree_kernels import fields as at
from gputree_kernels.cpu.steering import settle_nodes
from gputree_kernels.rules.categories import FREE_LEVELS
from gputree_kernels.rules.scoring import Rules


class Roots(NamedTuple):
    rules: Rules
    nodes: Nodes  # the largest first
    members: Sharded[Members]


def plant(dataset: Dataset, settings: Settings, among: Sharded[NDArray[np.int32]] | None) -> Roots:
    """The root of a tree over the rows that have weight."""
    rows = dataset.shards.map(Shard.weighty_rows, among)
    n_rows = sum(rows.collect(len))
    if n_rows == 0:
        raise ValueError("The rows to fit on all have a weight of zero.")
    is_c45 = settings.algorithm is Algorithm.C45
    splits_rows = is_c45 and any(dataset.shards.collect(Shard.has_missing, rows))
    rules = rules_for(dataset, settings, n_rows, splits_rows)
    members = dataset.shards.map(at_root, rows, splits_rows)
    root = _weighed_root(dataset, rules, members, n_rows)
    if dataset.target.weights is not None:
        fmt = sufficient_format(rules, root, min(dataset.shards.collect(Shard.lightest, rows)))
        if fmt.n_limbs > 1 and not _are_counts(dataset, rules, root):
            rules = rules._replace(fmt=fmt)
            root = _weighed_root(dataset, rules, members, n_rows)
    root[0, at.PATH] = settings.seed
    weight = weights_of(root, rules.fmt).item()
    rules = with_total_weight(rules, dataset.schema, settings, weight)
    is_charged = rules.category_penalty and dataset.n_levels.max() > FREE_LEVELS
    if is_charged and dataset.target.weights is not None:
        penalty = rules.category_penalty * design_effect(dataset, rows)
        rules = rules._replace(category_penalty=penalty)
    on_host(settle_nodes, 1, rules, root)
    return Roots(rules, root, members)


def _are_counts(dataset: Dataset, rules: Rules, root: Nodes) -> bool:
    """Narrow sums of whole weights are exact, as for a table that repeats its rows so often."""
    if rules.is_regression or weights_of(root, rules.fmt).item() > limits.ROWS.most:
        return False
    return all(dataset.shards.collect(Shard.has_whole_weights))


def _weighed_root(dataset: Dataset, rules: Rules, members: Sharded[Members], n_rows: int) -> Nodes:
    root = np.zeros((1, at.TOTALS + rules.fmt.width), np.int64)
    root[0, at.SIZE] = n_rows
    floats(root, at.LOWER)[:] = -np.inf
    floats(root, at.UPPER)[:] = floats(root, at.LEAST_MERIT)[:] = np.inf
    weigh(dataset, rules, members, root)
    return root
