"""Looks inside the marked bins: gathers their cells and, once they are sorted, sweeps them."""

from typing import NamedTuple

from .. import fields as at
from ..cells import layout_of, prefetch_cell, read_key
from ..compiling import Array, compiled, int64
from ..formats import StatsFormat
from ..primitives import Team, add_atomically, dealt, lowest_bit, team_sum, unsigned, worker
from ..rows import (
    LOOKAHEAD,
    Entries,
    Rows,
    coming_row,
    fraction_of,
    prefetch_code,
    prefetch_outcome,
    row_of,
)
from ..rules.scoring import Rules
from ..sequences import Cells, put_sample, with_items
from ..statistics import BEFORE, blank, sample_of, scale_of
from .coding import Binning
from .scanning import NO_RUN, Search, feature_in_node, floor_for, sweep_as_team

_GROUP_FEATURES = 32  # whose codes are looked at in one visit to a row


class Round(NamedTuple):
    """The runs that start from `first` up to `stop`: as many as there is memory for."""

    runs: Array
    first: int
    stop: int
    members: Array  # each run's entries, from its start less `first`


@compiled
def is_in_round(round_: Round, run: Array) -> bool:
    return round_.first <= run[at.RUN_START] and run[at.RUN_START] < round_.stop


@compiled
def gather_runs(
    task: int,
    team: Team,
    entries: Entries,
    codes: Array,
    tiles: Array,
    first_bins: Array,
    candidates: Array,
    runs_of: Array,
    round_: Round,
) -> None:
    """A team adds the entries of one tile to the runs that their cells fall in."""
    tile, runs, n_features = tiles[task], round_.runs, len(first_bins) - 1
    run_of, stop = runs_of[tile[at.TILE_NODE]], tile[at.TILE_STOP]
    for group in range(0, n_features, _GROUP_FEATURES):
        wanted = int64(0)
        for feature in dealt(group, min(group + _GROUP_FEATURES, n_features)):
            is_wanted = _has_runs_in(round_, candidates[tile[at.TILE_NODE], feature])
            wanted |= int64(is_wanted) << (feature - group)
        wanted = team_sum(team, wanted)
        for entry in dealt(tile[at.TILE_START], stop if wanted else 0):
            prefetch_code(codes, coming_row(entries, entry, stop), group + lowest_bit(wanted))
            row, left = unsigned(row_of(entries, entry)), wanted
            while left:
                column, left = unsigned(group + lowest_bit(left)), left & (left - 1)
                number = run_of[unsigned(first_bins[column] + int64(codes[row, column]))]
                if number != NO_RUN and is_in_round(round_, runs[number]):
                    run = runs[number]
                    place = run[at.RUN_START] + add_atomically(run, at.RUN_FILLED, 1)
                    round_.members[place - round_.first] = entry


@compiled
def _has_runs_in(round_: Round, candidate: Array) -> bool:
    first_run, n_runs = candidate[at.FIRST_RUN], candidate[at.N_RUNS]
    if n_runs == 0 or round_.runs[first_run, at.RUN_START] >= round_.stop:
        return False
    return round_.runs[first_run + n_runs - 1, at.RUN_START] >= round_.first


@compiled
def load_run(
    fmt: StatsFormat,
    rows: Rows,
    node: Array,
    run: Array,
    round_: Round,
    keys: Array,
    samples: Array,
) -> None:
    """Read a run's keys and samples into the start of two arrays."""
    layout, scale = layout_of(rows.source, run[at.RUN_FEATURE]), scale_of(node)
    members, size = round_.members[run[at.RUN_START] - round_.first :], run[at.RUN_SIZE]
    for cell in dealt(0, size):
        coming = row_of(rows.entries, members[min(cell + LOOKAHEAD, size - 1)])
        prefetch_cell(layout, coming)
        prefetch_outcome(rows.outcomes, coming)
        entry = int64(members[unsigned(cell)])
        row, fraction = row_of(rows.entries, entry), fraction_of(rows.entries, entry)
        keys[unsigned(cell)] = read_key(rows.source, layout, row)
        put_sample(samples, cell, sample_of(fmt, rows.outcomes, row, fraction, scale))


@compiled
def sweep_run(
    team: Team, rules: Rules, binning: Binning, search: Search, run: Array, cells: Cells
) -> None:
    """Write to a run the best cut among its sorted cells."""
    index, feature, scratch = (
        run[at.RUN_NODE],
        run[at.RUN_FEATURE],
        search.lane_scratch[worker(team)],
    )
    scorer, bins, missing = feature_in_node(rules, binning, search, index, feature, scratch)
    before = with_items(
        bins,
        rules.fmt,
        blank(missing, scratch, BEFORE),
        binning.first_bin[feature],
        run[at.RUN_BIN],
    )
    floor = floor_for(rules, search.nodes[index], search.candidates[index, feature])
    inside = int64(0), run[at.RUN_SIZE] - 1
    sweep_as_team(team, rules, scorer, cells, inside, (before, missing), floor, scratch, run)
