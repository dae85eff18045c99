"""Refines runs in two launches, between which CuPy sorts all their cells at once."""

from .. import fields as at
from ..compiling import Array, compiled
from ..primitives import Team, dealt
from ..rows import Rows
from ..rules.judging import Rules
from ..sequences import Cells
from ..statistics import Form
from ..steps.coding import Binning
from ..steps.refining import Round, is_in_round, load_run, sweep_run
from ..steps.scanning import Search


@compiled
def load_runs(
    task: int,
    team: Team,
    form: Form,
    rows: Rows,
    nodes: Array,
    round_: Round,
    sortable: Array,
    samples: Array,
) -> None:
    """A block reads one run. `sortable` gets its cells' keys and, under those, its start."""
    run = round_.runs[task]
    if is_in_round(round_, run):
        start = run[at.RUN_START] - round_.first
        node, keys = nodes[run[at.RUN_NODE]], sortable[0][start:]
        load_run(form, rows, node, run, round_, keys, samples[start:])
        for cell in dealt(start, start + run[at.RUN_SIZE]):
            sortable[1, cell] = start


@compiled
def sweep_runs(
    task: int,
    team: Team,
    rules: Rules,
    binning: Binning,
    search: Search,
    round_: Round,
    all_: Cells,
) -> None:
    """A block sweeps one sorted run, and each thread a stretch of it."""
    run = round_.runs[task]
    if is_in_round(round_, run):
        cells = Cells(all_.order[run[at.RUN_START] - round_.first :], all_.keys, all_.samples)
        sweep_run(team, rules, binning, search, run, cells)
