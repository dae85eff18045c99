"""Sending rows through subtrees and counting what reaches each node, on the rows' own device."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.pruning.forest import Forest
from gputree.pruning.sample import Sample
from gputree.pruning.subtrees import Floats, Indices, subtree_sums
from gputree.pruning.sums import sum_by_group
from gputree.pruning.walking import Walker
from gputree.table.columns import Array
from gputree.table.placement import beside
from gputree.tree import starts_of

# A row with a missing value stays out of a branch whose share is no more than this.
NEGLIGIBLE_SHARE = 1e-6


class Parts(NamedTuple):
    """Rows, or parts of rows, in a forest. Each went whole from `origin` down to `node`."""

    row: Array
    weight: Array
    origin: Array
    node: Array

    def where(self, wanted: Array) -> "Parts":
        positions = np.flatnonzero(wanted)
        return Parts(*(field[positions] for field in self))

    def at(self, roots: NDArray[np.bool_]) -> "Parts":
        """Of parts at the roots of a forest, those of the forest that has only the marked roots."""
        row, weight, _, node = self.where(beside(self.row, roots)[self.node])
        node = beside(row, starts_of(roots))[node]
        return Parts(row, weight, node, node)

    def reaching(self, forest: Forest, nodes: Indices) -> "Parts":
        """Those that passed some nodes, none below another, placed at the roots of a new forest."""
        marked, position = np.zeros(len(forest), np.bool_), np.full(len(forest) + 1, -1)
        marked[nodes], position[nodes] = True, np.arange(len(nodes))
        above = forest.highest_above(marked)
        passed = np.where(above < len(forest), above, -1)
        kept = np.flatnonzero(self.origin <= beside(self.row, passed)[self.node])
        roots = beside(self.row, position[above])[self.node[kept]]
        return Parts(self.row[kept], self.weight[kept], roots, roots)


def at_root(sample: Sample) -> Parts:
    """The rows that have any weight, about to enter a tree."""
    values, weights = sample.target.values, sample.target.weights
    row = (
        np.arange(len(values), like=values) if sample.rows is None else beside(values, sample.rows)
    )
    root = np.zeros_like(row)
    if weights is None:
        return Parts(row, np.ones_like(row, dtype=np.float64), root, root)
    return Parts(row, weights[row], root, root).where(weights[row] > 0)


class Recount(NamedTuple):
    class_weights: Floats  # (nodes, classes)
    stopped: list[Parts]  # where each part reached a leaf, or was divided


def recount(
    walker: Walker, forest: Forest, arriving: Parts, branch_weights: Floats | None = None
) -> Recount:
    """Send parts from the roots of a forest to its leaves.

    In C4.5, a part stops where its value is missing, and is divided among the branches in
    proportion to `branch_weights`. Without those, the proportions are those of the parts whose
    value is known, so a node must wait until no part is held up above it.
    """
    walk, labels = walker.through(forest), walker.shard.outcomes.labels
    held = np.zeros((len(forest), walker.tree.value.shape[1]))
    stopped, waiting = [], None
    while True:
        parts = arriving._replace(node=walk(arriving.row, arriving.node))
        stopped.append(parts)
        held += weigh_classes(parts, labels, held.shape)
        weight = held.sum(axis=1)
        blocked = forest.is_split & (weight > 0)
        if not blocked.any():
            return Recount(subtree_sums(forest.parent, held), stopped)
        unfinished = parts.where(beside(labels, blocked)[parts.node])
        waiting = unfinished if waiting is None else join([waiting, unfinished])
        released = forest.highest_above(blocked) == np.arange(len(forest))
        known = subtree_sums(forest.parent, weight) if branch_weights is None else branch_weights
        leaves_now = beside(labels, released)[waiting.node]
        arriving = _divide(forest, waiting.where(leaves_now), _shares(forest, known))
        waiting = waiting.where(~leaves_now)
        held[released] = 0


def weigh_classes(parts: Parts, labels: Array, shape: tuple[int, ...]) -> Floats:
    """The weight of the parts that are at each node, by class."""
    n_nodes, n_classes = shape
    cells = parts.node * n_classes + labels[parts.row]
    return sum_by_group(cells, parts.weight, n_nodes * n_classes).reshape(shape)


def join(batches: list[Parts]) -> Parts:
    return Parts(*map(np.concatenate, zip(*batches, strict=True)))


def count_rows(forest: Forest, stopped: Parts) -> NDArray[np.int64]:
    """How many rows reach each node, whole or in part."""
    started = sum_by_group(stopped.origin, None, len(forest))
    ended = sum_by_group(stopped.node, None, len(forest))
    return (subtree_sums(forest.parent, ended - started) + started).astype(np.int64)


def _shares(forest: Forest, weight: Floats) -> Floats:
    """Each node's share of the weight of its siblings and itself; equal if there is none."""
    total = forest.over_children(np.add, weight)[forest.parent]
    equal = 1 / np.maximum(forest.n_children[forest.parent], 1)
    return np.divide(weight, total, out=equal, where=total > NEGLIGIBLE_SHARE)


def _divide(forest: Forest, parts: Parts, shares: Floats) -> Parts:
    """A smaller part in each branch of each part's node."""
    branches = np.flatnonzero((shares > NEGLIGIBLE_SHARE) & (forest.parent >= 0))
    n_branches = np.bincount(forest.parent[branches], minlength=len(forest))
    ends = np.cumsum(beside(parts.row, n_branches)[parts.node])
    new = np.arange(int(ends[-1]), like=ends)
    old = np.searchsorted(ends, new, side="right")
    last_branch = beside(parts.row, starts_of(n_branches) + n_branches)[parts.node]
    node = beside(parts.row, branches)[new + (last_branch - ends)[old]]
    return Parts(parts.row[old], parts.weight[old] * beside(parts.row, shares)[node], node, node)
