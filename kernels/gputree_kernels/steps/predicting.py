"""Sends rows down a fitted tree."""

from typing import Any, NamedTuple

from ..arithmetic import first_at_least
from ..cells import ADDRESS, FLOAT, Layout, Source, is_missing, layout_of, read_key
from ..compiling import Array, compiled, int64, variant
from ..primitives import Team, load_float, multiply, raise_atomically, unsigned, worker
from ..rows import layout_for_task, rows_of_task
from ..rules.routing import Test, branch_of, threshold_branch

# The columns of `Routes.tests`.
FEATURE, FIRST_CHILD, N_CHILDREN, FLOAT_CUT, INTEGER_CUT, MISSING_BRANCH = range(6)
FIRST_LISTED, N_LISTED = 6, 7
TEST_WIDTH = 8


class Routes(NamedTuple):
    """A tree's tests. Cuts are keys, for a feature given as floats and as integers."""

    tests: Array
    listed: Array
    n_blind_steps: int = 0


class FloatRoutes(NamedTuple):
    """The same in a quarter of the space, for threshold tests on columns of one float type.

    A leaf leads to itself, so a row may take some steps without asking whether it has arrived.
    """

    tests: Array  # int32: a feature and a link, which is 2 * first child + missing branch
    thresholds: Array
    n_blind_steps: int


class Blend(NamedTuple):
    shares: Array  # each node's part of its parent's weight
    values: Array
    # For each lane and depth: a node whose branches are being averaged, the next of them to
    # take, and the part of the row that reached it.
    forks: Array
    fork_parts: Array


@compiled
def child_for(routes: Routes, source: Source, node: int, row: int) -> tuple[int, bool]:
    """The child of a split that a row goes to, and whether the row's value is missing."""
    layout = layout_of(source, routes.tests[unsigned(node), FEATURE])
    return child_by_key(routes, node, layout, read_key(source, layout, row))


@compiled
def child_by_key(routes: Routes, node: int, layout: Layout, key: int) -> tuple[int, bool]:
    fields = routes.tests[unsigned(node)]
    cut = fields[FLOAT_CUT] if layout.number_type == FLOAT else fields[INTEGER_CUT]
    test = Test(cut, fields[MISSING_BRANCH], fields[FIRST_LISTED], fields[N_LISTED])
    missing = is_missing(layout, key)
    return fields[FIRST_CHILD] + branch_of(test, routes.listed, key, missing), missing


@compiled
def is_split(routes: Any, node: int) -> bool:
    return routes.tests[unsigned(node), N_CHILDREN] != 0


@variant(is_split, FloatRoutes)
def _leads_elsewhere(routes: FloatRoutes, node: int) -> bool:
    return routes.tests[unsigned(2 * node + 1)] != 2 * node


@compiled
def step_down(routes: Any, source: Source, first: Layout, node: int, row: int) -> int:
    """The child of a split that a row goes to. `first` is the first feature's layout."""
    return child_for(routes, source, node, row)[0]


@variant(step_down, FloatRoutes)
def _step_by_float(routes: FloatRoutes, source: Source, first: Layout, node: int, row: int) -> int:
    feature, link = routes.tests[unsigned(2 * node)], int64(routes.tests[unsigned(2 * node + 1)])
    address = source.layouts[unsigned(feature), ADDRESS] + row * first.stride
    value = load_float(source.memory, address, first.n_bytes)
    threshold = routes.thresholds[unsigned(node)]
    return (link >> 1) + threshold_branch(value, threshold, value != value, link & 1)


@compiled
def find_leaves(
    task: int, team: Team, routes: Any, source: Source, answers: Array, results: Array
) -> None:
    """A team gives each of a block of rows the answer of its leaf; a lane walks a row at a time."""
    first = layout_of(source, 0)
    for row in rows_of_task(task, len(results)):
        node = int64(0)
        while is_split(routes, node):
            node = step_down(routes, source, first, node, row)
        results[unsigned(row)] = answers[unsigned(node)]


@compiled
def blend_values(
    task: int, team: Team, routes: Routes, source: Source, blend: Blend, values: Array
) -> None:
    """A team adds up, for a block of rows, the leaves that C4.5 sends a part of each row to."""
    forks, fork_parts = blend.forks[worker(team)], blend.fork_parts[worker(team)]
    for row in rows_of_task(task, len(values)):
        node, part, n_forks = int64(0), 1.0, 0
        while True:
            if part > 0.0 and routes.tests[node, N_CHILDREN]:
                child, missing = child_for(routes, source, node, row)
                if not missing:
                    node = child
                    continue
                forks[n_forks, 0], forks[n_forks, 1], fork_parts[n_forks] = node, 0, part
                n_forks += 1
            else:
                for k in range(values.shape[1]):
                    values[row, k] += multiply(part, blend.values[node, k])
            if n_forks == 0:
                break
            fork = forks[n_forks - 1]
            node = routes.tests[fork[0], FIRST_CHILD] + fork[1]
            part = multiply(fork_parts[n_forks - 1], blend.shares[node])
            fork[1] += 1
            n_forks -= int64(fork[1] == routes.tests[fork[0], N_CHILDREN])


@compiled
def trace_paths(
    task: int, team: Team, parents: Array, leaves: Array, starts: Array, paths: Array
) -> None:
    """A team writes, for a block of rows, the nodes from the root to each row's leaf."""
    for row in rows_of_task(task, len(leaves)):
        node = leaves[row]
        for place in range(starts[row + 1] - 1, starts[row] - 1, -1):
            paths[place], node = node, parents[node]


@compiled
def find_values_below(
    task: int, team: Team, source: Source, rows: Array, first_cut: Array, cuts: Array, found: Array
) -> None:
    """A team raises `found`, for a block of the given rows, at the first cut at or above each key.

    The cuts are grouped by feature, and ascend within a feature.
    """
    for feature in range(len(source.layouts)):
        first, stop = first_cut[feature], first_cut[feature + 1]
        if first < stop:
            layout = layout_for_task(source, feature, task, rows)
            for place in rows_of_task(task, len(rows)):
                key = read_key(source, layout, int64(rows[place]))
                cut = first_at_least(cuts, key, first, stop)
                if cut < stop and key > found[cut]:
                    raise_atomically(found, cut, key)
                if layout.n_stored == 0:  # the other rows are 0 too
                    break
