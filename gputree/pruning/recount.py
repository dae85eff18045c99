"""Sending rows through subtrees and counting what reaches each node, where the rows are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset
from gputree.executors.sharded import Sharded
from gputree.executors.sums import summed
from gputree.prediction import routes_of
from gputree.pruning import parts as steps
from gputree.pruning.parts import Branches, Filed, Parts
from gputree.pruning.sample import Sample
from gputree.pruning.subforest import Subforest
from gputree.pruning.subtrees import Floats, Indices, subtree_sums
from gputree.tree import Tree
from gputree_kernels.steps.predicting import FIRST_CHILD, N_CHILDREN, Routes

# A row with a missing value stays out of a branch whose share is no more than this.
NEGLIGIBLE_SHARE = 1e-6


class Walker:
    """One tree's tests, and the rows to apply them to."""

    def __init__(self, tree: Tree, dataset: Dataset) -> None:
        self.tree, self.dataset = tree, dataset
        self._tests, listed, _ = routes_of(tree, dataset.schema)
        self._listed = dataset.device.upload(listed)

    def routes(self, forest: Subforest) -> Routes:
        tests = self._tests.take(forest.test, axis=0)
        tests[:, FIRST_CHILD], tests[:, N_CHILDREN] = forest.first_child, forest.n_children
        return Routes(self.dataset.device.upload(tests), self._listed)

    def walk(self, routes: Routes, parts: Sharded[Parts]) -> Sharded[Parts]:
        return self.dataset.shards.map(steps.walk, parts, routes, self.tree.blends_missing)

    def weigh_classes(self, parts: Sharded[Parts], n_nodes: int) -> Floats:
        """The weight of the parts that are at each node, by class."""
        n_classes = self.tree.value.shape[1]
        sums = summed(
            self.dataset.targets.parts, steps.add_classes, n_nodes * n_classes, parts, n_classes
        )
        return sums.reshape(n_nodes, n_classes)


def at_root(sample: Sample) -> Sharded[Parts]:
    return sample.dataset.targets.parts.map(steps.at_root, sample.rows)


class Recount(NamedTuple):
    class_weights: Floats  # (nodes, classes)
    stopped: list[Sharded[Parts]]  # where each part reached a leaf, or was divided


def recount(
    walker: Walker,
    forest: Subforest,
    arriving: Sharded[Parts],
    branch_weights: Floats | None = None,
) -> Recount:
    """Send parts from the roots of a forest to its leaves.

    In C4.5, a part stops where its value is missing, and is divided among the branches in
    proportion to `branch_weights`. Without those, the proportions are those of the parts whose
    value is known, so a node must wait until no part is held up above it.
    """
    routes, held = walker.routes(forest), np.zeros((len(forest), walker.tree.value.shape[1]))
    stopped, waiting = [], None
    while True:
        stopped.append(walker.walk(routes, arriving))
        held += walker.weigh_classes(stopped[-1], len(forest))
        weight = held.sum(axis=1)
        blocked = forest.is_split & (weight > 0)
        if not blocked.any():
            return Recount(subtree_sums(forest.parent, held), stopped)
        unfinished = stopped[-1].map(Parts.among, blocked)
        waiting = unfinished if waiting is None else join([waiting, unfinished])
        released = forest.highest_above(np.flatnonzero(blocked)) == np.arange(len(forest))
        known = subtree_sums(forest.parent, weight) if branch_weights is None else branch_weights
        arriving = waiting.map(Parts.divided, released, _branches(forest, known))
        waiting = waiting.map(Parts.among, ~released)
        held[released] = 0


def join(batches: list[Sharded[Parts]]) -> Sharded[Parts]:
    return batches[0].map(Parts.followed_by, *batches[1:])


def reaching(
    parts: Sharded[Filed], forest: Subforest, nodes: Indices, but_not: Indices | None = None
) -> Sharded[Parts]:
    """The parts that passed some nodes, none below another, at the roots of a new forest.

    Those that went on to each one's child in `but_not` are left out.
    """
    _, size, place = forest.extents
    gap = [] if but_not is None else [place[but_not], place[but_not] + size[but_not]]
    spans = np.column_stack([place[nodes], *gap, place[nodes] + size[nodes]])
    return parts.map(Filed.restarted, spans, nodes)


def count_rows(forest: Subforest, stopped: Sharded[Parts]) -> NDArray[np.int64]:
    """How many rows reach each node, whole or in part."""
    started, ended = summed(stopped, steps.add_ends, 2 * len(forest), len(forest)).reshape(2, -1)
    return (subtree_sums(forest.parent, ended - started) + started).astype(np.int64)


def _branches(forest: Subforest, weight: Floats) -> Branches:
    """Each node has its share of the weight of its siblings and itself; equal if there is none."""
    total = forest.over_children(np.add, weight)[forest.parent]
    equal = 1 / np.maximum(forest.n_children[forest.parent], 1)
    shares = np.divide(weight, total, out=equal, where=total > NEGLIGIBLE_SHARE)
    nodes = np.flatnonzero((shares > NEGLIGIBLE_SHARE) & (forest.parent >= 0))
    return Branches(nodes, np.bincount(forest.parent[nodes], minlength=len(forest)), shares)
