"""One shard's rows on their way down some subtrees. These steps run on the shard's device."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.shard import Shard
from gputree.dataset.targets import ShardTargets
from gputree.executors.sums import Sums
from gputree.pruning.sample import Rows
from gputree.pruning.subtrees import Floats, Indices
from gputree.table.columns import Array
from gputree.table.placement import beside, to_host
from gputree.tree import ranges
from gputree_kernels.steps.predicting import Routes
from gputree_kernels.steps.recounting import walk_down

_CELLS_PER_ROW = 8  # a guess at the work, for choosing how many threads to wake


class Branches(NamedTuple):
    """Those that get a part of a row whose value is missing, grouped by their parents."""

    nodes: Indices
    counts: Indices  # for each node of the forest
    shares: Floats  # likewise


class Parts(NamedTuple):
    """Rows, or parts of rows, in a forest. Each went whole from `origin` down to `node`."""

    row: Array
    weight: Array
    origin: Array
    node: Array

    def where(self, wanted: Array) -> "Parts":
        positions = np.flatnonzero(wanted)
        return Parts(*(field[positions] for field in self))

    def among(self, marked: NDArray[np.bool_]) -> "Parts":
        """Those at the marked nodes."""
        return self.where(beside(self.row, marked)[self.node])

    def followed_by(self, *others: "Parts") -> "Parts":
        return Parts(*map(np.concatenate, zip(self, *others, strict=True))) if others else self

    def filed(self, place_of: Indices) -> "Filed":
        places = beside(self.row, place_of)[self.node]
        order = np.argsort(places)
        return Filed(self.row[order], self.weight[order], self.origin[order], places[order])

    def divided(self, marked: NDArray[np.bool_], branches: Branches) -> "Parts":
        """For each part at a marked node, a smaller one in each of its branches."""
        row, weight, _, parent = parts = self.among(marked)
        if not len(row):
            return parts
        ends = np.cumsum(beside(row, branches.counts)[parent])
        new = np.arange(int(ends[-1]), like=ends)
        old = np.searchsorted(ends, new, side="right")
        last_branch = beside(row, np.cumsum(branches.counts))[parent]
        node = beside(row, branches.nodes)[new + (last_branch - ends)[old]]
        return Parts(row[old], weight[old] * beside(row, branches.shares)[node], node, node)


class Filed(NamedTuple):
    """Parts by their nodes' places in a depth-first order, so that a subtree's are together."""

    row: Array
    weight: Array
    origin: Array
    place: Array

    def restarted(self, spans: Indices, passed: Indices) -> Parts:
        """Those that went through some nodes, at the roots of a new forest.

        `spans[node]` are the first and the end of some ranges of places that are below it.
        """
        first, stop = to_host(np.searchsorted(self.place, beside(self.row, spans))).reshape(-1, 2).T
        roots = np.arange(len(passed)).repeat(spans.shape[1] // 2).repeat(stop - first)
        found, roots = beside(self.row, ranges(first, stop - first)), beside(self.row, roots)
        kept = np.flatnonzero(self.origin[found] <= beside(self.row, passed)[roots])
        found, roots = found[kept], roots[kept]
        return Parts(self.row[found], self.weight[found], roots, roots)


def at_root(targets: ShardTargets, rows: Rows | None) -> Parts:
    """The rows that have any weight, about to enter a tree."""
    row, weights = targets.weighty_rows(rows).astype(np.int64), targets.outcomes.weights
    root = np.zeros_like(row)
    return Parts(row, weights[row] if len(weights) else np.ones_like(row, np.float64), root, root)


def walk(shard: Shard, parts: Parts, routes: Routes, blends: bool) -> Parts:
    """Take each part down to a leaf or, if the tree blends, to a test whose value it lacks."""
    device, stops = shard.device, parts.node.copy()
    if len(stops):
        arguments = device.upload_all(routes), shard.source, int(blends), parts.row, stops
        device.for_rows(walk_down, len(stops), _CELLS_PER_ROW, *arguments)
    return parts._replace(node=stops)


def add_classes(targets: ShardTargets, sums: Sums, parts: Parts, n_classes: int) -> None:
    """Add the parts' weights by node and class."""
    sums.add(parts.node * n_classes + targets.outcomes.labels[parts.row], parts.weight)


def add_ends(parts: Parts, sums: Sums, n_nodes: int) -> None:
    """Count the parts by origin and, in the groups that follow, by node."""
    sums.add(parts.origin, None)
    sums.add(parts.node + n_nodes, None)


class Units(NamedTuple):
    """Powers of two that keep a weight times a squared target within the range of floats."""

    weight: float = 1.0
    value: float = 1.0


def add_residuals(
    targets: ShardTargets, sums: Sums, parts: Parts, values: Floats, power: int, units: Units
) -> None:
    """Add, by node, each part's weight times a power of its target less the node's value."""
    terms = parts.weight / units.weight
    if power:
        observed = targets.outcomes.values[parts.row] / units.value
        residuals = observed - beside(parts.row, values)[parts.node]
        terms = terms * residuals * residuals if power == 2 else terms * residuals
    sums.add(parts.node, terms)
