"""Refines a run in one go, while its cells are in the cache."""

from typing import NamedTuple

from .. import fields as at
from ..cells import FLOAT, layout_of
from ..compiling import Array, compiled
from ..primitives import Team, sort_by_key
from ..rows import Rows
from ..rules.scoring import Rules
from ..sequences import Cells
from ..steps.coding import Binning
from ..steps.refining import Round, is_in_round, load_run, sweep_run
from ..steps.scanning import Search


class Scratch(NamedTuple):
    """Room for the longest run, for each team."""

    order: Array
    keys: Array
    samples: Array
    spare: Array


@compiled
def refine_runs(
    task: int,
    team: Team,
    rules: Rules,
    rows: Rows,
    binning: Binning,
    search: Search,
    round_: Round,
    scratch: Scratch,
) -> None:
    run = round_.runs[task]
    if not is_in_round(round_, run):
        return
    order = scratch.order[team.number][: run[at.RUN_SIZE]]
    cells = Cells(order, scratch.keys[team.number], scratch.samples[team.number])
    load_run(
        rules.fmt, rows, search.nodes[run[at.RUN_NODE]], run, round_, cells.keys, cells.samples
    )
    for cell in range(len(order)):
        order[cell] = cell
    are_floats = layout_of(rows.source, run[at.RUN_FEATURE]).number_type == FLOAT
    sort_by_key(cells.keys, order, are_floats, scratch.spare[team.number])
    sweep_run(team, rules, binning, search, run, cells)
