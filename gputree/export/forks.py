"""A tree with two branches at every node, for formats that allow no more."""

from typing import NamedTuple

from gputree.explanation.conditions import Condition, Range, branch_conditions
from gputree.table.schema import Schema
from gputree.tree import NodeKind, Tree


class Fork(NamedTuple):
    """A node of the two-way tree. Its children are `left` and `left + 1`."""

    node: int  # the node that it is, or is a part of
    covers: slice  # the nodes whose rows reach it
    condition: Condition | None = None  # to go left; None at a leaf
    left: int = -1


def forks_of(tree: Tree, schema: Schema) -> list[Fork]:
    """Breadth first, so that the nodes of a tree that is already two-way keep their numbers.

    A branch for each category becomes a binary search on the category's code.
    """
    forks: list[Fork] = []
    spans = [(0, 1)]
    for start, stop in spans:
        covers = slice(start, stop)
        node = start if stop - start == 1 else tree.parent.item(start)
        if tree.is_leaf[node]:
            forks.append(Fork(node, covers))
            continue
        first = tree.first_child.item(node)
        if node == start:
            start, stop = first, first + tree.n_children.item(node)
        middle = (start + stop) // 2
        if tree.kind[node] == NodeKind.MULTIWAY:
            missing_left = first + tree.missing_branch.item(node) < middle
            condition: Condition = Range(
                tree.feature.item(node), None, middle - first - 1, missing_left
            )
        else:
            condition = branch_conditions(tree, schema, node)[0]
        forks.append(Fork(node, covers, condition, len(spans)))
        spans += [(start, middle), (middle, stop)]
    return forks


def cuts_by_feature(forks: list[Fork]) -> dict[int, list[int | float]]:
    """Each feature's distinct thresholds, in order."""
    cuts: dict[int, set[int | float]] = {}
    for fork in forks:
        if isinstance(fork.condition, Range) and fork.condition.high is not None:
            cuts.setdefault(fork.condition.feature, set()).add(fork.condition.high)
    return {feature: sorted(found) for feature, found in cuts.items()}


def depth_of(forks: list[Fork]) -> int:
    depths = [0]
    for index, fork in enumerate(forks):
        if fork.condition is not None:
            depths += [depths[index] + 1] * 2
    return depths[-1]
