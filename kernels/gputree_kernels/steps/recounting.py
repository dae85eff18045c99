"""Sends rows down from any node of a tree, for pruning."""

from ..cells import Source
from ..compiling import Array, compiled
from ..primitives import Team, unsigned
from ..rows import rows_of_task
from .predicting import N_CHILDREN, Routes, child_for


@compiled
def walk_down(
    task: int, team: Team, routes: Routes, source: Source, blends: int, rows: Array, nodes: Array
) -> None:
    """A team moves a block of rows from their nodes to a leaf; a lane, one row at a time.

    If the tree blends, a row stops at a test whose value it lacks.
    """
    for place in rows_of_task(task, len(rows)):
        row, node = rows[place], nodes[place]
        while routes.tests[unsigned(node), N_CHILDREN]:
            child, missing = child_for(routes, source, node, row)
            if missing and blends != 0:
                break
            node = child
        nodes[place] = node
