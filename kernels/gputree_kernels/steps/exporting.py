"""Copies what a `Tree` needs of finished nodes, in the user's units and in few bytes."""

from typing import NamedTuple

import numpy as np

from .. import counters as at
from ..compiling import Floats, Int32s, Int64s, compiled
from ..limbs import LIMB, amount
from ..primitives import Team, add_atomically
from ..records import LEAF, Records, Split
from ..rows import rows_of_task
from ..rules.nodes import impurity_of
from ..rules.scoring import Rules
from ..statistics import FIRST_CLASS, SUM, WEIGHT
from ..workspace import NodeTable


class Grown(NamedTuple):
    """Nodes, numbered after some roots that are known elsewhere, and the splits of them all."""

    splits: Records[Split]
    merits: Floats  # [split]: its merit and its split information; no columns unless wanted
    listed: Int64s
    weight: Floats
    impurity: Floats
    value: Floats  # [node]: the shares of the classes, or the mean
    limits: Floats  # [node]: its lower and upper; no columns without monotonic constraints
    n_rows: Int32s


@compiled
def export_nodes(
    task: int, team: Team, rules: Rules, table: NodeTable, n_roots: int, grown: Grown
) -> None:
    """A team copies a block of nodes."""
    for number in rows_of_task(task, n_roots + len(grown.weight)):
        if number >= n_roots:
            _export_figures(rules, table, number, number - n_roots, grown)
        node = table.nodes[number]
        if node.kind != LEAF:
            place = add_atomically(table.counters, at.N_EXPORTED, 1)
            split = grown.splits[place]
            split.node, split.kind, split.feature = number, node.kind, node.feature
            split.below, split.above = node.below, node.above
            split.first_child, split.n_children = node.first_child, node.n_children
            split.first_listed, split.n_listed = node.first_listed, node.n_listed
            split.missing_branch = node.missing_branch
            if grown.merits.shape[1] > 0:
                grown.merits[place, 0], grown.merits[place, 1] = node.merit, node.split_info


@compiled
def _export_figures(rules: Rules, table: NodeTable, number: int, place: int, grown: Grown) -> None:
    node, total = table.nodes[number], table.totals[number]
    weight = amount(rules.fmt, total, WEIGHT)
    grown.n_rows[place], grown.impurity[place] = node.n_rows, impurity_of(rules, node, total)
    grown.weight[place] = weight / node.weight_scale
    if rules.is_regression:
        mean = (amount(rules.fmt, total, SUM) + np.float64(node.remainder) / LIMB) / weight
        grown.value[place, 0] = (node.origin + mean) / node.value_scale
    else:
        for k in range(grown.value.shape[1]):
            grown.value[place, k] = amount(rules.fmt, total, FIRST_CLASS + k) / weight
    if grown.limits.shape[1] > 0:
        grown.limits[place, 0], grown.limits[place, 1] = node.lower, node.upper
