"""Chooses the split of each node of a batch."""

from .. import counters as at
from ..arithmetic import LARGEST, SMALLEST, first_at_least
from ..compiling import Int64s, compiled, int64
from ..primitives import Team, add_in_team, dealt, lane, scratch_of, synchronize
from ..records import LEAF, Candidate, Node, Records
from ..rules.categories import Levels, assign_categories, is_nominal, levels_of, write_list
from ..rules.choice import choose_split, merge_cut
from ..rules.routing import branch_of, test_of
from ..rules.scoring import Rules, SplitScorer, scorer_of
from ..sequences import Bins, ends_value, with_items
from ..statistics import OWN, blank
from ..workspace import NEAR, Marks, NodeTable, Routing, Search
from .coding import Binning
from .counting import clear
from .scanning import bins_of, candidates_of, has_bins


@compiled
def choose_splits(
    slot: int,
    team: Team,
    rules: Rules,
    binning: Binning,
    table: NodeTable,
    search: Search,
    lane_scratch: Int64s,
    marks: Marks,
    listed: Int64s,
    routing: Routing,
    teams_levels: Levels,
) -> None:
    """A team takes in one node's runs and, after the last round, chooses its split.

    It sends whole bins to their branches, which leaves only the rows near a threshold to tally.
    `listed` has an equal share of room for each slot. The split is complete only if its feature
    has bins.
    """
    number, candidates = search.slots[slot].node, candidates_of(rules, search, slot)
    for each in dealt(0, len(candidates)):
        candidate = candidates[each]
        for run in range(marks.n_runs[slot, each]):
            merge_cut(candidate, search.runs[candidate.first_run + run])
        marks.n_runs[slot, each] = 0
    if table.counters[at.IS_UNFINISHED]:
        return
    node, scratch = table.nodes[number], scratch_of(team, lane_scratch)
    scorer, bins = scorer_of(rules, node, table.totals[number]), bins_of(binning, search, slot)
    decide(team, rules, scorer, node, candidates, routing, slot)
    if node.kind == LEAF or not has_bins(binning, node.feature):
        return
    own = binning.first_bin[node.feature], binning.first_bin[node.feature + 1]
    near = own[0], own[0]
    if not is_nominal(rules, node.feature):
        near = _near_bins(binning, bins, own, node.cut, routing.nearest[slot])
    else:
        levels = levels_of(teams_levels, team.number)
        node.first_listed = slot * (len(listed) // len(search.slots))
        assign_categories(levels, team, rules, scorer, bins, own, scratch, node)
        write_list(levels, team, node.n_listed, listed[node.first_listed :])
    synchronize(team)
    test, tally, like = test_of(node), routing.tallies[slot], scorer.parent.total
    for position in dealt(own[0], own[1]):
        branch = int64(0)  # if the bin is empty
        if position >= near[0] and position < near[1]:
            branch = int64(NEAR)
        elif ends_value(bins, position):
            branch = branch_of(test, listed, binning.edges[position], position == own[1] - 1)
            stats = with_items(bins, rules.fmt, blank(like, scratch, OWN), position, position + 1)
            for k in range(len(stats)):
                add_in_team(tally, branch * len(stats) + k, stats[k])
        routing.branch_of_bin[slot, position - own[0]] = branch


@compiled
def decide(
    team: Team,
    rules: Rules,
    scorer: SplitScorer,
    node: Node,
    candidates: Records[Candidate],
    routing: Routing,
    slot: int,
) -> None:
    """Give a node the best of its candidates, and a clean slate for routing."""
    clear(team, routing.tallies[slot], routing.tallies.shape[1])
    if lane() == 0:
        node.kind, node.n_children, node.n_listed = LEAF, 0, 0
        choose_split(rules, scorer, node, candidates)
        routing.nearest[slot, 0], routing.nearest[slot, 1] = SMALLEST, -LARGEST
    clear(team, routing.cursors[slot], routing.cursors.shape[1])


@compiled
def _near_bins(
    binning: Binning, bins: Bins, own: tuple[int, int], cut: int, nearest: Int64s
) -> tuple[int, int]:
    """Those that hold the values on each side of the cut, unless their edges tell the values."""
    missing_bin = own[1] - 1
    cut_bin = first_at_least(binning.edges, cut, own[0], missing_bin)
    next_bin = cut_bin + 1
    while next_bin < missing_bin and not ends_value(bins, next_bin):
        next_bin += 1
    first, stop = cut_bin, min(next_bin + 1, missing_bin)
    if binning.is_single[cut_bin]:
        nearest[0], first = binning.edges[cut_bin], cut_bin + 1
    if binning.is_single[next_bin]:
        nearest[1], stop = -binning.edges[next_bin], next_bin
    return first, stop
