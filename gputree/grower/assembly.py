"""Turns the grown nodes into a Tree, whose order does not depend on how they were grown."""

import numpy as np
from numpy.typing import NDArray

from gputree import limits
from gputree.dataset import Dataset
from gputree.devices.cpu import descendants
from gputree.grower.monotonic import clipped
from gputree.grower.precision import values_of, weights_of
from gputree.grower.store import Nodes, NodeStore, floats
from gputree.grower.thresholds import midpoints
from gputree.settings import Algorithm, Settings
from gputree.tree import Tree, ranges, starts_of
from gputree_kernels import fields as at
from gputree_kernels.rules.routing import BRANCH_BITS

_BLOCK_CELLS = 2**17


def assemble(
    store: NodeStore, dataset: Dataset, settings: Settings
) -> tuple[Tree, NDArray[np.float64]]:
    """The tree, and each node's merit."""
    nodes, listed = store.nodes, store.listed
    order, is_empty, n_children = _breadth_first(nodes, listed, dataset.n_levels)
    # One pass over the wide rows, after which each field is contiguous.
    fields = np.ascontiguousarray(nodes[:, _USED].T).take(order, axis=1)
    field = dict(zip(_USED, fields, strict=True))
    for cleared in (at.KIND, at.N_LISTED, at.SIZE, at.MISSING_BRANCH, at.IMPURITY):
        field[cleared][is_empty] = 0
    kind, n_listed = field[at.KIND], field[at.N_LISTED]
    threshold, integer_threshold = np.zeros(len(order)), np.zeros(len(order), np.int64)
    cuts = np.flatnonzero(kind == at.THRESHOLD)
    threshold[cuts], integer_threshold[cuts] = midpoints(
        dataset.schema, field[at.FEATURE][cuts], field[at.BELOW][cuts], field[at.ABOVE][cuts]
    )
    # A multiway split was grown with a branch only for the categories that occur.
    wide, missing_branch = np.flatnonzero(kind == at.MULTIWAY), field[at.MISSING_BRANCH]
    has_own = missing_branch[wide] == n_listed[wide]
    heaviest = listed[field[at.FIRST_LISTED][wide] + missing_branch[wide] - has_own] >> BRANCH_BITS
    missing_branch[wide], n_listed[wide] = np.where(has_own, n_children[wide] - 1, heaviest), 0
    listed = listed[ranges(field[at.FIRST_LISTED], n_listed)]
    weight = weights_of(nodes, store.fmt)
    classes, class_order = dataset.target.classes, dataset.target.class_order
    n_classes = 0 if classes is None else len(classes)
    tree = Tree(
        kind=kind.astype(np.uint8),
        n_children=n_children.astype(np.int32),
        feature=np.where(n_children, field[at.FEATURE], -1).astype(np.int32),
        threshold=threshold,
        integer_threshold=integer_threshold,
        missing_branch=missing_branch.astype(np.int32),
        n_listed=n_listed.astype(np.int32),
        n_rows=field[at.SIZE].copy(),
        weight=np.where(is_empty, 0.0, weight[order]),
        impurity=field[at.IMPURITY].view(np.float64).copy(),
        value=_values_in_order(store, order, n_classes),
        listed_category=(listed >> BRANCH_BITS).astype(np.int32),
        listed_branch=listed.astype(np.int32),
        class_order=np.arange(n_classes, dtype=np.int32) if class_order is None else class_order,
        blends_missing=settings.algorithm is Algorithm.C45,
    )
    if settings.monotonic is not None:
        lower, upper = floats(nodes, at.LOWER)[order], floats(nodes, at.UPPER)[order]
        tree = clipped(tree, lower, upper, settings.criterion)
    return tree, field[at.MERIT].view(np.float64)


_USED = [
    *(at.KIND, at.FEATURE, at.BELOW, at.ABOVE, at.MERIT, at.MISSING_BRANCH),
    *(at.N_LISTED, at.FIRST_LISTED, at.SIZE, at.IMPURITY),
]


def _breadth_first(
    nodes: Nodes, listed: NDArray[np.int64], n_levels: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.int64]]:
    """The tree's nodes as numbers in the store, which are empty, and how many children each has.

    An empty branch of a multiway split takes its parent's number.
    """
    first_child, n_grown = nodes[:, at.FIRST_CHILD].copy(), nodes[:, at.N_CHILDREN].copy()
    wide = np.flatnonzero(nodes[:, at.KIND] == at.MULTIWAY)
    n_listed = nodes[wide, at.N_LISTED]
    shift = np.zeros(len(nodes), np.int64)
    n_children = n_grown.copy()
    n_children[wide] += n_levels[nodes[wide, at.FEATURE]] - n_listed
    limits.EMPTY_BRANCHES.check("The tree", int((n_children - n_grown).sum()))
    # How far each child of a multiway split moves, past the empty branches before it.
    pairs = listed[ranges(nodes[wide, at.FIRST_LISTED], n_listed)]
    shift[first_child[wide] + n_grown[wide] - 1] = n_children[wide] - n_grown[wide]
    shift[ranges(first_child[wide], n_listed)] = (pairs >> BRANCH_BITS) - pairs.astype(np.int32)
    grown = descendants(np.zeros(1, np.int64), first_child, n_grown)
    counts = n_children[grown]
    places = ranges(1 + starts_of(counts), n_grown[grown]) + shift[grown[1:]]
    order = np.append(0, grown.repeat(counts))
    is_empty = np.arange(len(order)) > 0
    order[places], is_empty[places] = grown[1:], False
    return order, is_empty, np.where(is_empty, 0, n_children[order])


def _values_in_order(
    store: NodeStore, order: NDArray[np.int64], n_classes: int
) -> NDArray[np.float64]:
    """A block at a time, since with many classes each copy of them all could take gigabytes."""
    values = np.empty((len(order), n_classes or 1))
    step = max(_BLOCK_CELLS // store.nodes.shape[1], 1)
    for first in range(0, len(order), step):
        some = store.nodes.take(order[first : first + step], axis=0)
        values[first : first + step] = values_of(some, store.fmt, n_classes)
    return values
