"""Finds each node's best split by a sweep along its stored cells."""

from ..arithmetic import LARGEST, first_at_least
from ..compiling import Int32s, Int64s, compiled, int64
from ..primitives import (
    Team,
    dealt,
    lane,
    scratch_of,
    stretch,
    synchronize,
    team_max,
    unsigned,
)
from ..records import NO_SPLIT, Candidate, Records
from ..rows import Outcomes
from ..rules.choice import enter, is_drawn, rank_of
from ..rules.scoring import Rules, SplitScorer, for_feature, least_score, scorer_of
from ..sequences import with_items
from ..statistics import BEFORE, MISSING, OWN, ROWS, ZEROS, blank, combined, of_all_lanes
from ..steps.choosing import decide
from ..steps.scanning import floor_for, raise_floor, sweep_as_team
from ..workspace import NodeTable, Routing, Search
from .column import SparseColumn, with_cells
from .lists import CellLists, side_of
from .sorting import FIRST_FROM_ZERO, FIRST_MISSING, STOP, ZERO_KEY, SortedCells

TILE_CANDIDATES = 2  # its best, and the one at hand


@compiled
def _candidates_of(
    rules: Rules, search: Search, lists: CellLists, first: int, stop: int
) -> Records[Candidate]:
    """Those of some tiles of one node. C4.5 needs every feature's, so it has one for each cell."""
    if rules.is_c45 and first < stop:
        return search.candidates[lists.tiles[first].start : lists.tiles[stop - 1].stop]
    return search.candidates[TILE_CANDIDATES * first : TILE_CANDIDATES * stop]


@compiled
def _place_of(cells: Int32s, number: int, first: int, stop: int) -> int:
    """`first_at_least`, in a time that depends on the distance from `first`."""
    step = int64(1)
    while first + step <= stop and cells[unsigned(first + step - 1)] < number:
        first, step = first + step, 2 * step
    return first_at_least(cells, number, first, min(first + step - 1, stop))


@compiled
def search_cells(
    task: int,
    team: Team,
    rules: Rules,
    outcomes: Outcomes,
    stored: SortedCells,
    lists: CellLists,
    table: NodeTable,
    search: Search,
    lane_scratch: Int64s,
) -> None:
    """A team sweeps each feature whose cells start in one tile."""
    tile, scratch = lists.tiles[task], scratch_of(team, lane_scratch)
    node, candidates = table.nodes[tile.node], _candidates_of(rules, search, lists, task, task + 1)
    scorer, cells = scorer_of(rules, node, table.totals[tile.node]), side_of(lists, node)
    first, end = tile.start, int64(node.first_cell) + node.n_cells
    if first > node.first_cell:
        earlier = int64(stored.feature_of[unsigned(cells[first - 1])])
        first = _place_of(cells, stored.features[earlier, STOP], first, end)
    for place in dealt(0, len(candidates)):
        candidates[place].score = NO_SPLIT
    n_kept = int64(rules.is_c45 == 0)
    while first < tile.stop:
        feature = int64(stored.feature_of[unsigned(cells[unsigned(first)])])
        stop = _place_of(cells, stored.features[unsigned(feature), STOP], first, end)
        candidate = candidates[unsigned(n_kept)]
        synchronize(team)
        if lane() == 0:
            enter(rules, node, feature, candidate)
        synchronize(team)
        is_moot = not is_drawn(rules, candidate) and search.best_scores[tile.slot] != NO_SPLIT
        if not team_max(team, int64(is_moot)):
            floor = floor_for(rules, search, tile.slot, candidate, least_score(rules))
            own = cells[first:stop]
            score = _sweep(team, rules, scorer, outcomes, stored, own, floor, scratch, candidate)
            synchronize(team)
            if score != NO_SPLIT:
                raise_floor(rules, search, tile.slot, candidate, score)
                n_kept += rules.is_c45
                if lane() == 0 and not rules.is_c45:
                    _keep_better(rules, scorer, candidates)
        first = stop


@compiled
def _keep_better(rules: Rules, scorer: SplitScorer, candidates: Records[Candidate]) -> None:
    if rank_of(rules, scorer, candidates[1]) > rank_of(rules, scorer, candidates[0]):
        candidates[0] = candidates[1]


@compiled
def _sweep(
    team: Team,
    rules: Rules,
    scorer: SplitScorer,
    outcomes: Outcomes,
    stored: SortedCells,
    cells: Int32s,
    floor: int,
    scratch: Int64s,
    candidate: Candidate,
) -> int:
    """Write a feature's best cut to its candidate, and return the score."""
    bounds, fmt = stored.features[unsigned(candidate.feature)], rules.fmt
    total, scale, size, zero = scorer.parent.total, scorer.parent.scale, len(cells), int64(0)
    keys, rows, zero_key = stored.keys, stored.rows, bounds[ZERO_KEY]
    plain = SparseColumn(cells, keys, rows, fmt, outcomes, scale, total, zero_key, int64(LARGEST))
    part = stretch(zero, size)
    own = with_cells(plain, blank(total, scratch, OWN), part[0], part[1])
    zeros = combined(total, -1, of_all_lanes(own, team), scratch, ZEROS)
    n_known, position = size, int64(LARGEST)
    if cells[unsigned(size - 1)] >= bounds[FIRST_MISSING]:
        n_known = _place_of(cells, bounds[FIRST_MISSING], zero, size)
    missing = with_items(plain, fmt, blank(total, scratch, MISSING), n_known, size)
    if zeros[ROWS]:
        position = _place_of(cells, bounds[FIRST_FROM_ZERO], zero, n_known)
        n_known, size = n_known + 1, size + 1
    column = SparseColumn(cells, keys, rows, fmt, outcomes, scale, zeros, zero_key, position)
    own_scorer = for_feature(rules, scorer, candidate.feature, missing, scratch)
    cuts, sides = (zero, min(n_known, size - 1)), (blank(total, scratch, BEFORE), missing)
    return sweep_as_team(team, rules, own_scorer, column, cuts, sides, floor, scratch, candidate)[0]


@compiled
def choose_among_cells(
    slot: int,
    team: Team,
    rules: Rules,
    lists: CellLists,
    table: NodeTable,
    search: Search,
    routing: Routing,
) -> None:
    """A team chooses one node's split."""
    number, tiles = search.slots[slot].node, lists.tiles_of[slot]
    node, candidates = table.nodes[number], _candidates_of(rules, search, lists, tiles[0], tiles[1])
    scorer = scorer_of(rules, node, table.totals[number])
    decide(team, rules, scorer, node, candidates, routing, slot)
