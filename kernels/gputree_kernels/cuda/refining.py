"""Refines runs in two launches, since sorting can use more threads of a block than sweeping."""

from typing import NamedTuple

from .. import fields as at
from ..compiling import Array, compiled
from ..formats import StatsFormat
from ..primitives import Team
from ..rows import Rows
from ..rules.scoring import Rules
from ..sequences import Cells
from ..steps.coding import Binning
from ..steps.refining import Round, is_in_round, load_run, sweep_run
from ..steps.scanning import Search
from .sorting import merge_sort


class Buffers(NamedTuple):
    """Room for all the cells of a round. The first keys stay as they were read."""

    keys: Array  # [3, cell]
    orders: Array  # [2, cell]
    samples: Array


@compiled
def sort_runs(
    task: int,
    team: Team,
    fmt: StatsFormat,
    rows: Rows,
    nodes: Array,
    round_: Round,
    buffers: Buffers,
) -> None:
    """A block reads one run, and sorts it."""
    run = round_.runs[task]
    if is_in_round(round_, run):
        start = run[at.RUN_START] - round_.first
        stop = start + run[at.RUN_SIZE]
        keys, orders = buffers.keys[:, start:stop], buffers.orders[:, start:stop]
        load_run(fmt, rows, nodes[run[at.RUN_NODE]], run, round_, keys[0], buffers.samples[start:])
        merge_sort(team, keys[0], keys[1:], orders)


@compiled
def sweep_runs(
    task: int,
    team: Team,
    rules: Rules,
    binning: Binning,
    search: Search,
    round_: Round,
    buffers: Buffers,
) -> None:
    """A block sweeps one sorted run, and each thread a stretch of it."""
    run = round_.runs[task]
    if is_in_round(round_, run):
        start = run[at.RUN_START] - round_.first
        cells = Cells(buffers.orders[0][start:], buffers.keys[0][start:], buffers.samples[start:])
        sweep_run(team, rules, binning, search, run, cells)
