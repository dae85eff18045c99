"""C4.5's pruning with subtree raising, where a node may give way to its heaviest child."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gputree.dataset.shard import Shard
from gputree.executors.sharded import Sharded
from gputree.pruning.error_based import ROUNDING_SLACK, SIMPLER_TREE_SLACK, estimated_errors
from gputree.pruning.parts import Filed, Parts
from gputree.pruning.recount import Walker, at_root, count_rows, join, reaching, recount
from gputree.pruning.sample import Sample
from gputree.pruning.subforest import Subforest
from gputree.pruning.subtrees import Floats, Indices, rows_per_weight, subtree_sums
from gputree.tree import Tree, ranges, starts_of
from gputree_kernels.criteria import Objective


def prune_with_raising(
    tree: Tree, training: Sample, confidence: float, objective: Objective
) -> Tree:
    """Children first, make each node a leaf, its heaviest child, or leave it as it is."""
    pruner = _Pruner(tree, training, confidence)
    # A raised subtree is pruned again before its ancestors go on, which nests to any depth.
    passes = [pruner.prune(np.zeros(1, np.int64), at_root(training))]
    while passes:
        if raised := next(passes[-1], None):
            passes.append(pruner.prune(*raised))
        else:
            passes.pop()
    return pruner.result(objective)


class _Pruner:
    """A tree being edited. A node that is raised hands its test and children to its parent."""

    def __init__(self, tree: Tree, training: Sample, confidence: float) -> None:
        self.tree, self.confidence = tree, confidence
        self.walker = Walker(tree, training.dataset)
        dataset = training.dataset
        self.divides = tree.blends_missing and any(
            dataset.shards.collect(Shard.has_missing, dataset.targets.weighty_rows(training.rows))
        )
        self.test = np.arange(tree.n_nodes)
        self.first_child = tree.first_child.copy()
        self.n_children = tree.n_children.astype(np.int64)
        self.class_weights = np.zeros_like(tree.value)
        self.n_rows = tree.n_rows.copy()
        self.errors = np.zeros(tree.n_nodes)  # estimated, of each pruned subtree

    def prune(
        self, roots: Indices, arriving: Sharded[Parts]
    ) -> Iterator[tuple[Indices, Sharded[Parts]]]:
        """Prune some subtrees, all nodes of one height at once. Yields those to prune again."""
        forest = self._forest(roots)
        class_weights, batches = recount(self.walker, forest, arriving)
        parts = join(batches)
        del batches
        self.class_weights[forest.node] = class_weights
        self.n_rows[forest.node] = count_rows(forest, parts)
        stopped = parts.map(Parts.filed, forest.extents.place)
        self.errors[forest.node] = as_leaf = self._estimate(class_weights)
        heaviest = _heaviest_children(forest, class_weights.sum(axis=1))
        del class_weights, parts  # which are large, and passes nest
        for batch in _by_height(forest):
            nodes, heirs = forest.node[batch], forest.node[heaviest[batch]]
            n_children = forest.n_children[batch]
            children = forest.node[ranges(forest.first_child[batch], n_children)]
            as_is = np.add.reduceat(self.errors[children], starts_of(n_children))
            as_heir = as_leaf[batch]
            if len(tried := np.flatnonzero(self.n_children[heirs])):
                as_heir[tried] = self._errors_if_raised(forest, heaviest[batch[tried]], stopped)
            cut = as_leaf[batch] <= np.minimum(as_is, as_heir) + SIMPLER_TREE_SLACK
            raised = ~cut & (as_heir <= as_is + SIMPLER_TREE_SLACK)
            self.n_children[nodes[cut]] = 0
            self.errors[nodes[~cut]] = as_is[~cut]
            if raised.any():
                for field in (self.test, self.first_child, self.n_children):
                    field[nodes[raised]] = field[heirs[raised]]
                yield nodes[raised], reaching(stopped, forest, batch[raised])

    def result(self, objective: Objective) -> Tree:
        tree, forest = self.tree, self._forest(np.zeros(1, np.int64))
        if np.array_equal(forest.test, forest.node):
            return tree.cut(self.n_children == 0)
        weight = self.class_weights.sum(axis=1)[forest.node]
        value = self.class_weights[forest.node[_nearest_occupied(forest, weight)]]
        value /= value.sum(axis=1, keepdims=True)
        tests = _tests(tree, forest)
        if tree.blends_missing:
            heaviest = _heaviest_children(forest, weight) - forest.first_child
            tests["missing_branch"] = np.where(forest.is_split, heaviest, 0).astype(np.int32)
        assert objective.impurity_of_shares is not None
        impurity = np.where(weight > 0, objective.impurity_of_shares(value), 0)
        n_rows = self.n_rows[forest.node]
        return replace(tree, **tests, n_rows=n_rows, weight=weight, impurity=impurity, value=value)

    def _forest(self, roots: Indices) -> Subforest:
        return Subforest.below(roots, self.test, self.first_child, self.n_children)

    def _estimate(self, class_weights: Floats) -> Floats:
        per_weight = rows_per_weight(self.tree)
        rows, correct = (
            class_weights.sum(axis=1) * per_weight,
            class_weights.max(axis=1) * per_weight,
        )
        return estimated_errors(rows, rows - correct, self.confidence)

    def _errors_if_raised(
        self, forest: Subforest, heirs: Indices, stopped: Sharded[Filed]
    ) -> Floats:
        """The estimated errors that some subtrees would have with all their parents' rows."""
        below = self._forest(forest.node[heirs])
        # Unless rows are divided by shares that depend on them all, a subtree's own stay where they
        # are. Sending only the others keeps a deep tree from costing the square of its depth a row.
        arriving = reaching(stopped, forest, forest.parent[heirs], None if self.divides else heirs)
        class_weights = recount(self.walker, below, arriving).class_weights
        errors = np.zeros(len(below))
        leaves = np.flatnonzero(~below.is_split & class_weights.any(axis=1))
        class_weights, nodes = class_weights[leaves], below.node[leaves]
        if self.divides:
            errors[leaves] = self._estimate(class_weights)
        else:
            errors[: len(heirs)] = self.errors[forest.node[heirs]]
            errors[leaves] = self._estimate(class_weights + self.class_weights[nodes])
            errors[leaves] -= self.errors[nodes]
        return subtree_sums(below.parent, errors)[: len(heirs)]


def _by_height(forest: Subforest) -> list[Indices]:
    """Batches of splits, each after all of its descendants."""
    height = forest.extents.height
    return np.split(np.argsort(height, kind="stable"), np.cumsum(np.bincount(height)))[1:-1]


def _heaviest_children(forest: Subforest, weight: Floats) -> Indices:
    """The last of equals, as in J48."""
    most = forest.over_children(np.maximum, weight)[forest.parent]
    candidates = np.where(weight >= most - ROUNDING_SLACK, np.arange(len(forest)), 0)
    return forest.over_children(np.maximum, candidates).astype(np.int64)


def _nearest_occupied(forest: Subforest, weight: Floats) -> Indices:
    """Each node, or its parent if no row reaches it."""
    return np.where(weight > 0, np.arange(len(forest)), forest.parent)


def _tests(tree: Tree, forest: Subforest) -> dict[str, Any]:
    """The fields of a `Tree` that describe the tests of a forest's nodes."""
    names = ("kind", "n_children", "threshold", "integer_threshold", "missing_branch", "n_listed")
    tests = {name: np.where(forest.is_split, getattr(tree, name)[forest.test], 0) for name in names}
    listed = ranges(tree.first_listed[forest.test], tests["n_listed"])
    return tests | {
        "feature": np.where(forest.is_split, tree.feature[forest.test], -1),
        "listed_category": tree.listed_category[listed],
        "listed_branch": tree.listed_branch[listed],
    }
