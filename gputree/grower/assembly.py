"""Turns the grown nodes into a Tree, whose order does not depend on how they were grown."""

import numpy as np

from gputree import limits
from gputree.dataset import Dataset, Targets
from gputree.devices.cpu import descendants
from gputree.grower.monotonic import clipped
from gputree.grower.thresholds import midpoints
from gputree.settings import Algorithm, Settings
from gputree.tree import Tree, ranges, starts_of
from gputree_kernels.compiling import Array, Floats, Int64s
from gputree_kernels.records import MULTIWAY, THRESHOLD
from gputree_kernels.rules.routing import BRANCH_BITS
from gputree_kernels.steps.exporting import Grown


def assemble(
    grown: Grown, dataset: Dataset, targets: Targets, settings: Settings
) -> tuple[Tree, Floats]:
    """The tree, and each node's merit if the settings call for it."""
    order, is_empty, n_children = _breadth_first(grown, dataset.n_levels)
    split_of, inner = np.empty(len(grown.weight), np.int64), np.flatnonzero(n_children)
    split_of[grown.splits["node"]] = np.arange(len(grown.splits))
    split_of = split_of[order[inner]]
    splits, listed = np.take(np.asarray(grown.splits), split_of), grown.listed

    def by_node(values: Array, places: Array = inner, blank: int = 0) -> Array:
        column = np.full(len(order), blank, values.dtype)
        column[places] = values
        return column

    def in_order(values: Array) -> Array:
        return np.where(is_empty, 0, values.take(order))

    cuts = np.flatnonzero(splits["kind"] == THRESHOLD)
    thresholds = midpoints(
        dataset.schema, *(splits[f][cuts] for f in ("feature", "below", "above"))
    )
    # A multiway split was grown with a branch only for the categories that occur.
    if len(wide := np.flatnonzero(splits["kind"] == MULTIWAY)):
        branch, first = splits["missing_branch"][wide], splits["first_listed"][wide]
        has_own = branch == splits["n_listed"][wide]
        heaviest = listed[first + branch - has_own] >> BRANCH_BITS
        splits["missing_branch"][wide] = np.where(has_own, n_children[inner[wide]] - 1, heaviest)
        splits["n_listed"][wide] = 0
    listed = listed[ranges(splits["first_listed"], splits["n_listed"])] if len(listed) else listed
    tree = Tree(
        kind=by_node(splits["kind"].astype(np.uint8)),
        n_children=n_children.astype(np.int32),
        feature=by_node(splits["feature"], blank=-1),
        threshold=by_node(thresholds[0], inner[cuts]),
        integer_threshold=by_node(thresholds[1], inner[cuts]),
        missing_branch=by_node(splits["missing_branch"]),
        n_listed=by_node(splits["n_listed"]),
        n_rows=in_order(grown.n_rows).astype(np.int64),
        weight=in_order(grown.weight),
        impurity=in_order(grown.impurity),
        value=grown.value[:, : targets.n_classes or 1].take(order, axis=0),
        listed_category=(listed >> BRANCH_BITS).astype(np.int32),
        listed_branch=listed.astype(np.int32),
        class_order=targets.class_order,
        blends_missing=settings.algorithm is Algorithm.C45,
    )
    if settings.monotonic is not None:
        tree = clipped(tree, grown.limits[order, 0], grown.limits[order, 1], settings.objective)
    return tree, by_node(grown.merits[split_of, 0]) if grown.merits.shape[1] else np.empty(0)


def _breadth_first(grown: Grown, n_levels: Int64s) -> tuple[Int64s, Array, Int64s]:
    """The tree's nodes as numbers among the grown, which are empty, and each one's children.

    An empty branch of a multiway split takes its parent's number.
    """
    splits, (first_child, n_grown) = grown.splits, np.zeros((2, len(grown.weight)), np.int64)
    first_child[splits["node"]] = splits["first_child"]
    n_grown[splits["node"]] = splits["n_children"]
    present = descendants(np.zeros(1, np.int64), first_child, n_grown)
    splits = splits[splits["kind"] == MULTIWAY]
    if not len(splits):
        return present, np.zeros(len(present), np.bool_), n_grown[present]
    wide, n_listed, n_children = splits["node"], splits["n_listed"], n_grown.copy()
    n_children[wide] += n_levels[splits["feature"]] - n_listed
    limits.EMPTY_BRANCHES.check("The tree", int((n_children - n_grown).sum()))
    # How far each child of a multiway split moves, past the empty branches before it.
    shift, pairs = np.zeros_like(n_grown), grown.listed[ranges(splits["first_listed"], n_listed)]
    shift[first_child[wide] + n_grown[wide] - 1] = n_children[wide] - n_grown[wide]
    shift[ranges(first_child[wide], n_listed)] = (pairs >> BRANCH_BITS) - pairs.astype(np.int32)
    counts = n_children[present]
    places = ranges(1 + starts_of(counts), n_grown[present]) + shift[present[1:]]
    order = np.append(0, present.repeat(counts))
    is_empty = np.arange(len(order)) > 0
    order[places], is_empty[places] = present[1:], False
    return order, is_empty, np.where(is_empty, 0, n_children[order])
