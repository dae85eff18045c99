"""Walks many rows in step, so that a core waits for their memory at the same time."""

from typing import Any

from numba.cpython.unsafe.numbers import trailing_zeros

from ..cells import Source, layout_of, prefetch_cell
from ..compiling import Array, int64, variant
from ..primitives import Team, unsigned
from ..rows import ROWS_PER_TASK
from ..steps.predicting import Routes, find_leaves, is_split, step_down
from ..steps.recounting import step_or_stop, walk_down

_IN_STEP = 32


@variant(find_leaves, on="cpu")
def _find_leaves_in_step(
    task: int, team: Team, routes: Any, source: Source, answers: Array, results: Array
) -> None:
    first, stop = layout_of(source, 0), min((task + 1) * ROWS_PER_TASK, len(results))
    middle = layout_of(source, len(source.layouts) // 2)
    for start in range(task * ROWS_PER_TASK, stop, _IN_STEP):
        nodes = results[start : min(start + _IN_STEP, stop)]
        for place in range(len(nodes)):
            nodes[place] = 0
            prefetch_cell(first, start + place + _IN_STEP)
            prefetch_cell(middle, start + place + _IN_STEP)
        for _ in range(routes.n_blind_steps):
            for place in range(len(nodes)):
                nodes[place] = step_down(routes, source, first, nodes[place], start + place)
        walking = int64(0)  # a bit for each row
        for place in range(len(nodes)):
            walking |= int64(is_split(routes, nodes[place])) << place
        while walking:
            waiting = walking
            while waiting:
                place = trailing_zeros(waiting)
                waiting &= waiting - 1
                node = step_down(routes, source, first, nodes[unsigned(place)], start + place)
                nodes[unsigned(place)] = node
                walking ^= int64(not is_split(routes, node)) << place
        for place in range(len(nodes)):
            nodes[place] = answers[unsigned(nodes[place])]


@variant(walk_down, on="cpu")
def _walk_down_in_step(
    task: int, team: Team, routes: Routes, source: Source, blends: int, rows: Array, nodes: Array
) -> None:
    stop = min((task + 1) * ROWS_PER_TASK, len(rows))
    for start in range(task * ROWS_PER_TASK, stop, _IN_STEP):
        walking = int64(0)  # a bit for each row
        for place in range(min(_IN_STEP, stop - start)):
            walking |= int64(is_split(routes, nodes[start + place])) << place
        while walking:
            waiting = walking
            while waiting:
                place = trailing_zeros(waiting)
                waiting &= waiting - 1
                own = unsigned(start + place)
                nodes[own], goes_on = step_or_stop(routes, source, blends, nodes[own], rows[own])
                walking ^= int64(not goes_on) << place
