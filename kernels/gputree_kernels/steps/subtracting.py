"""Derives the histogram of a family's largest child."""

from ..compiling import Array, compiled
from ..primitives import Team, dealt

CELLS_PER_TASK = 16384
SLOT, PARENT, FIRST_SIBLING, STOP_SIBLING = range(4)


@compiled
def subtract_histograms(
    task: int, team: Team, families: Array, parents: Array, histograms: Array
) -> None:
    """A team does part of one family. The child's slot holds the siblings that have no slot."""
    tasks_each = (histograms.shape[1] + CELLS_PER_TASK - 1) // CELLS_PER_TASK
    family, first = families[task // tasks_each], task % tasks_each * CELLS_PER_TASK
    own = histograms[family[SLOT]][first : first + CELLS_PER_TASK]
    parent = parents[family[PARENT]][first:]
    for cell in dealt(0, len(own)):
        own[cell] = parent[cell] - own[cell]
    for slot in range(family[FIRST_SIBLING], family[STOP_SIBLING]):
        sibling = histograms[slot][first:]
        for cell in dealt(0, len(own) if slot != family[SLOT] else 0):
            own[cell] -= sibling[cell]
