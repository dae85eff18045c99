"""Sends rows down from any node of a tree, for pruning."""

from ..cells import Source
from ..compiling import Array, compiled
from ..primitives import Team
from ..rows import rows_of_task
from .predicting import Routes, child_for, is_split


@compiled
def walk_down(
    task: int, team: Team, routes: Routes, source: Source, blends: int, rows: Array, nodes: Array
) -> None:
    """A team moves a block of rows from their nodes to a leaf; a lane, one row at a time.

    If the tree blends, a row stops at a test whose value it lacks.
    """
    for place in rows_of_task(task, len(rows)):
        row, node, goes_on = rows[place], nodes[place], is_split(routes, nodes[place])
        while goes_on:
            node, goes_on = step_or_stop(routes, source, blends, node, row)
        nodes[place] = node


@compiled
def step_or_stop(
    routes: Routes, source: Source, blends: int, node: int, row: int
) -> tuple[int, bool]:
    """Where a row is after one split, and whether it has another step to take."""
    child, missing = child_for(routes, source, node, row)
    if missing and blends != 0:
        return node, False
    return child, is_split(routes, child)
