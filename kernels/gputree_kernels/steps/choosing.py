"""Chooses the split of each node of a batch."""

from .. import counters as at
from ..arithmetic import first_at_least
from ..compiling import Int64s, compiled
from ..primitives import Team, dealt, lane, synchronize, worker
from ..records import LEAF, Node
from ..rules.categories import Levels, assign_categories, is_nominal, levels_of, write_list
from ..rules.choice import choose_split, merge_cut
from ..rules.scoring import Rules, scorer_of
from ..sequences import Bins, ends_value
from ..workspace import Marks, NodeTable, Routing, Search
from .coding import Binning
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

    `listed` has an equal share of room for each slot. The split is complete only if its feature
    has bins.
    """
    number, candidates = search.slots[slot].node, candidates_of(rules, search, slot)
    for each in dealt(0, len(candidates)):
        candidate = candidates[each]
        for run in range(marks.n_runs[slot, each]):
            merge_cut(candidate, search.runs[candidate.first_run + run])
        marks.n_runs[slot, each] = 0
    for place in dealt(0, routing.tallies.shape[1]):
        routing.tallies[slot, place] = 0
    for place in dealt(0, routing.cursors.shape[1]):
        routing.cursors[slot, place] = 0
    synchronize(team)
    node = table.nodes[number]
    if lane() != 0 or table.counters[at.IS_UNFINISHED]:
        return
    scorer = scorer_of(rules, node, table.totals[number])
    node.kind, node.n_children, node.n_listed, node.first_near, node.stop_near = LEAF, 0, 0, 0, 0
    if not choose_split(rules, scorer, node, candidates) or not has_bins(binning, node.feature):
        return
    bins = bins_of(binning, search, slot)
    first, stop = binning.first_bin[node.feature], binning.first_bin[node.feature + 1]
    if is_nominal(rules, node.feature):
        levels, scratch = levels_of(teams_levels, team.number), lane_scratch[worker(team)]
        assign_categories(levels, rules, scorer, bins, (first, stop), scratch, node)
        node.first_listed = slot * (len(listed) // len(search.slots))
        write_list(levels, node, listed)
    else:
        _find_near_bins(binning, bins, first, stop - 1, node)
    routing.nearest[slot, 0], routing.nearest[slot, 1] = node.below, -node.above


@compiled
def _find_near_bins(binning: Binning, bins: Bins, first: int, missing_bin: int, node: Node) -> None:
    """Those that hold the values on each side of the cut, unless their edges tell the values."""
    cut_bin = first_at_least(binning.edges, node.cut, first, missing_bin)
    next_bin = cut_bin + 1
    while next_bin < missing_bin and not ends_value(bins, next_bin):
        next_bin += 1
    node.first_near, node.stop_near = cut_bin - first, min(next_bin + 1, missing_bin) - first
    if binning.is_single[cut_bin]:
        node.below, node.first_near = binning.edges[cut_bin], cut_bin + 1 - first
    if binning.is_single[next_bin]:
        node.above, node.stop_near = binning.edges[next_bin], next_bin - first
