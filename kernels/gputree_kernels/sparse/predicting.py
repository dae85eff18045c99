"""Sends the rows of a CSR matrix down a fitted tree, on the CPU."""

from typing import NamedTuple

from ..cells import Source, layout_of, stored_key
from ..compiling import Int32s, Int64s, compiled, int64
from ..primitives import Team, unsigned
from ..rows import rows_of_task
from ..steps.predicting import Routes, child_by_key

LEAF_SLOT = -1


class SparseRows(NamedTuple):
    values: Source  # as one column
    starts: Int64s
    columns: Int32s


class ZeroRoutes(NamedTuple):
    """A row's keys are spread over slots, one for each tested feature and a last for the others."""

    slot_of: Int32s  # [feature]
    steps: Int32s  # [node]: the slot that it tests or LEAF_SLOT, and the child that a 0 goes to


@compiled
def find_sparse_leaves(
    task: int,
    team: Team,
    routes: Routes,
    zeros: ZeroRoutes,
    rows: SparseRows,
    teams_keys: Int64s,
    answers: Int64s,
    results: Int64s,
) -> None:
    """A team gives each of a block of rows the answer of its leaf. Its keys start and end as 0."""
    layout, keys = layout_of(rows.values, 0), teams_keys[team.number]
    for row in rows_of_task(task, len(results)):
        first, stop, node = rows.starts[row], rows.starts[row + 1], int64(0)
        for place in range(first, stop):
            slot = zeros.slot_of[unsigned(rows.columns[unsigned(place)])]
            keys[unsigned(slot)] = stored_key(rows.values, layout, place)
        while zeros.steps[unsigned(node), 0] != LEAF_SLOT:
            key = keys[unsigned(zeros.steps[unsigned(node), 0])]
            if key == 0:
                node = int64(zeros.steps[unsigned(node), 1])
            else:
                node = child_by_key(routes, node, layout, key)[0]
        results[row] = answers[unsigned(node)]
        for place in range(first, stop):
            keys[unsigned(zeros.slot_of[unsigned(rows.columns[unsigned(place)])])] = 0
