"""Grows a small node's whole subtree from sorted lists, at a cost in proportion to its rows."""

from typing import NamedTuple

from .. import counters as at
from ..cells import Source, is_missing, layout_of
from ..compiling import Array, Int32s, Int64s, compiled, int64, variant
from ..formats import ManyClasses, StatsFormat, WideClasses, WideMoments
from ..limbs import amount, n_statistics, place_of
from ..primitives import (
    OneLane,
    Team,
    add_atomically,
    dealt,
    is_interrupted,
    lane,
    scratch_of,
    synchronize,
    unsigned,
    worker,
)
from ..records import LEAF, NO_NODE, NO_SPLIT, Candidate, Node, Records
from ..rows import Outcomes, Rows
from ..rules.categories import (
    Levels,
    assign_categories,
    is_nominal,
    levels_of,
    rate_categories,
    write_list,
)
from ..rules.choice import choose_split, competes_on_score, enter, is_drawn, net_score
from ..rules.nodes import (
    add_deviation,
    extended,
    loss_and_remainder,
    no_extent,
    note_weighing,
    open_children,
    scale_for,
    settle,
)
from ..rules.routing import branch_of, test_of
from ..rules.scoring import PERFECT_SCORE, Rules, SplitScorer, for_feature, least_score, scorer_of
from ..rules.thresholds import best_cut, count_cuts, note_cut
from ..sequences import put_ready, ready_cells, with_items
from ..statistics import (
    BEFORE,
    FIRST_CLASS,
    MISSING,
    OWN,
    SQUARES,
    Scale,
    Stats,
    as_stats,
    blank,
    deposit,
    sample_of,
    scale_of,
    scaled_mean,
    store,
    with_sample,
)
from ..workspace import NodeTable
from .coding import Binning
from .partitioning import passed_on
from .presorting import (
    Presorted,
    deal_list,
    fractions_of,
    list_of,
    load_feature,
    load_members,
    members_of,
    n_known_in,
    presorted_of,
)


class Roots(NamedTuple):
    """Small nodes of another table."""

    nodes: Records[Node]
    totals: Int64s
    numbers: Int32s


class SubtreeScratch(NamedTuple):
    presorted: Presorted  # one a team
    candidates: Records[Candidate]  # each team's features in turn
    lane_scratch: Int64s  # the rest: one a lane
    levels: Levels
    cursors: Int64s
    spares: Int32s  # for sorting


@compiled
def grow_subtree(
    task: int,
    team: Team,
    rules: Rules,
    rows: Rows,
    binning: Binning,
    roots: Roots,
    table: NodeTable,
    memory: SubtreeScratch,
) -> None:
    """A team grows one subtree. Its lanes share out the features; lane 0 decides.

    `binning` is empty for an exact tree. A counter beyond its array means that the array is short.
    """
    presorted = presorted_of(memory.presorted, team.number)
    levels, scratch = levels_of(memory.levels, worker(team)), scratch_of(team, memory.lane_scratch)
    cursors, spare = memory.cursors[worker(team)], memory.spares[worker(team)]
    n_features, number, root = len(rules.features), int64(roots.numbers[task]), table.nodes[task]
    candidates = memory.candidates[team.number * n_features : (team.number + 1) * n_features]
    if lane() == 0:
        table.nodes[task] = roots.nodes[number]
        store(roots.totals[number], table.totals[task])
        root.start, root.children_start, root.next_node = 0, 0, NO_NODE
        settle(rules, root, table.totals[task])
    synchronize(team)
    if not root.is_open:
        return
    load_members(presorted, rows.entries, roots.nodes[number].start, root)
    synchronize(team)
    for feature in dealt(0, n_features):
        if not is_interrupted(team):
            load_feature(presorted, rows.source, binning, root, feature, spare)
    index = task
    while index != NO_NODE and not is_interrupted(team):
        node = table.nodes[index]
        if lane() == 0:
            _take_up(rules, rows.outcomes, presorted, node, table.totals[index])
        synchronize(team)
        scorer = scorer_of(rules, node, presorted.totals[: int64(node.n_statistics)])
        for drawn in range(1, -1, -1):
            if drawn or _needs_more_features(team, rules, candidates):
                _search(
                    team,
                    rules,
                    scorer,
                    rows.source,
                    presorted,
                    node,
                    candidates,
                    drawn,
                    levels,
                    scratch,
                )
            synchronize(team)
        if lane() == 0 and choose_split(rules, scorer, node, candidates):
            _split(rules, scorer, rows, table, presorted, node, levels, scratch, cursors)
        synchronize(team)
        index = node.next_node
        if node.kind != LEAF and index >= node.first_child:
            children = table.nodes[node.first_child : node.first_child + node.n_children]
            for feature in dealt(0, n_features):
                deal_list(presorted, node, children, feature, cursors)
        synchronize(team)


@compiled
def _take_up(
    rules: Rules, outcomes: Outcomes, presorted: Presorted, node: Node, totals: Int64s
) -> None:
    """Prepare a node's samples and totals."""
    members, fractions, scale = (
        members_of(presorted, node),
        fractions_of(presorted, node),
        scale_of(node),
    )
    for place in range(len(members)):
        cell = int64(members[place])
        row, presorted.cell_fractions[cell] = int64(presorted.rows[cell]), fractions[place]
        sample = sample_of(rules.fmt, outcomes, row, fractions[place], scale)
        put_ready(rules.fmt, presorted.samples, cell, sample)
    node.n_statistics = _keep_present_classes(rules.fmt, presorted, node, totals)


@compiled
def _keep_present_classes(
    fmt: StatsFormat, presorted: Presorted, node: Node, totals: Int64s
) -> int:
    store(totals, presorted.totals)
    return fmt.width


@variant(_keep_present_classes, ManyClasses | WideClasses)
def _renumber_classes(fmt: StatsFormat, presorted: Presorted, node: Node, totals: Int64s) -> int:
    """Absent classes add nothing to any score, so leaving them out changes only the time."""
    n_kept = FIRST_CLASS
    store(totals[: place_of(fmt, FIRST_CLASS)], presorted.totals)
    for k in range(FIRST_CLASS, n_statistics(fmt, totals)):
        if amount(fmt, totals, k) > 0.0:
            limbs = totals[place_of(fmt, k) : place_of(fmt, k + 1)]
            store(limbs, presorted.totals[place_of(fmt, n_kept) :])
            presorted.classes[k] = n_kept - FIRST_CLASS
            n_kept += 1
    members = members_of(presorted, node)
    for place in range(len(members)):
        cell = members[place]
        presorted.samples[cell, 1] = presorted.classes[FIRST_CLASS + presorted.samples[cell, 1]]
    return place_of(fmt, n_kept)


@compiled
def _needs_more_features(team: Team, rules: Rules, candidates: Records[Candidate]) -> bool:
    is_needed = rules.max_features < len(candidates)
    for feature in range(len(candidates) if is_needed else 0):
        is_needed = is_needed and candidates[feature].score == NO_SPLIT
    synchronize(team)
    return is_needed


@compiled
def _search(
    team: Team,
    rules: Rules,
    scorer: SplitScorer,
    source: Source,
    presorted: Presorted,
    node: Node,
    candidates: Records[Candidate],
    wants_drawn: int,
    levels: Levels,
    scratch: Int64s,
) -> None:
    """Find the best cut of each of this lane's features that is drawn, or of each that is not."""
    best, zero = int64(NO_SPLIT), int64(0)
    for feature in dealt(0, len(rules.features)):
        candidate = candidates[unsigned(feature)]
        if wants_drawn:
            enter(rules, node, feature, candidate)
        competes = competes_on_score(rules, candidate)
        floor = max(best + 1 if competes else 0, least_score(rules))
        if is_drawn(rules, candidate) != (wants_drawn != 0) or floor > PERFECT_SCORE:
            continue
        order, keys = list_of(presorted, node, feature), presorted.groups[unsigned(feature)]
        size = len(order)
        is_constant = keys[unsigned(order[0])] == keys[unsigned(order[unsigned(size - 1)])]
        if is_constant or is_interrupted(team):
            continue
        cells = ready_cells(rules.fmt, order, keys, presorted.samples)
        n_known = n_known_in(source, feature, order, keys)
        missing = blank(scorer.parent.total, scratch, MISSING)
        missing = with_items(cells, rules.fmt, missing, n_known, size)
        own = for_feature(rules, scorer, feature, missing, scratch)
        if is_nominal(rules, feature):
            alone = OneLane(zero, zero)
            rate_categories(levels, alone, rules, own, cells, (zero, size), scratch, candidate)
        else:
            cuts, before = (zero, min(n_known, size - 1)), blank(missing, scratch, BEFORE)
            cut = best_cut(rules, own, cells, cuts, before, missing, floor, scratch)[0]
            note_cut(rules, own, cells, cut, missing, candidate)
            candidate.n_cuts = count_cuts(rules, own, cells, cuts, before, scratch)
        best = max(best, net_score(candidate))


@compiled
def _split(
    rules: Rules,
    scorer: SplitScorer,
    rows: Rows,
    table: NodeTable,
    presorted: Presorted,
    node: Node,
    levels: Levels,
    scratch: Int64s,
    cursors: Array,
) -> None:
    """Create a node's children, and queue those that are open. Without room, leave it a leaf."""
    feature, alone = node.feature, OneLane(int64(0), int64(0))
    if is_nominal(rules, feature):
        order, keys = list_of(presorted, node, feature), presorted.keys[feature]
        cells = ready_cells(rules.fmt, order, keys, presorted.samples)
        whole = int64(0), node.n_rows
        assign_categories(levels, alone, rules, scorer, cells, whole, scratch, node)
        node.first_listed = add_atomically(table.counters, at.N_LISTED, node.n_listed)
    n_children = node.n_children
    first = add_atomically(table.counters, at.N_NODES, n_children)
    has_room = node.first_listed + node.n_listed <= len(table.listed)
    if not has_room or first + n_children > len(table.nodes):
        node.kind = LEAF
        return
    write_list(levels, alone, node.n_listed, table.listed[node.first_listed :])
    children, node.first_child = table.nodes[first : first + n_children], first
    _route(rules, rows, table.listed, presorted, node)
    open_children(rules, table, node, presorted.tally)
    stop = node.children_start
    for branch in range(n_children):
        children[branch].start, children[branch].children_start = stop, node.start
        stop += children[branch].n_rows
    if stop > presorted.fractions.shape[1]:
        node.kind, table.counters[at.ARE_LISTS_FULL] = LEAF, 1
        return
    add_atomically(table.counters, at.N_SPLITS, 1)
    deal_list(presorted, node, children, len(rules.features), cursors)
    for branch in range(n_children):
        child, totals = children[branch], table.totals[first + branch]
        _weigh(rules, rows.outcomes, presorted, n_children, child, totals, scratch)
        settle(rules, child, totals)
        if child.is_open:
            child.next_node, node.next_node = node.next_node, first + branch


@compiled
def _route(rules: Rules, rows: Rows, listed: Int64s, presorted: Presorted, node: Node) -> None:
    """Find each cell's branch, the branches' statistics, and the values on each side of the cut."""
    test, scale, keys = test_of(node), scale_of(node), presorted.keys[node.feature]
    layout, order = (
        layout_of(rows.source, node.feature),
        list_of(presorted, node, node.feature),
    )
    for place in range((node.n_children + 1) * rules.fmt.width):
        presorted.tally[place] = 0
    for place in range(len(order)):
        cell = unsigned(order[place])
        key = keys[cell]
        if key <= test.cut:
            node.below = key
        else:
            node.above = min(node.above, key)
        branch = branch_of(test, listed, key, is_missing(layout, key))
        presorted.branches[cell] = branch
        row, fraction = int64(presorted.rows[cell]), presorted.cell_fractions[cell]
        sample = sample_of(rules.fmt, rows.outcomes, row, fraction, scale)
        deposit(rules.fmt, presorted.tally, branch * rules.fmt.width, sample, True)


@compiled
def _weigh(
    rules: Rules,
    outcomes: Outcomes,
    presorted: Presorted,
    every_branch: int,
    child: Node,
    totals: Int64s,
    scratch: Int64s,
) -> None:
    """Give a child its fractions and, unless they are plain counts, its own scale and totals."""
    members, fractions, extent = (
        members_of(presorted, child),
        fractions_of(presorted, child),
        no_extent(),
    )
    for place in range(len(members)):
        cell = unsigned(members[place])
        takes_all = presorted.branches[cell] == every_branch
        fractions[place] = passed_on(presorted.cell_fractions[cell], child, takes_all)
        if rules.is_scaled:
            extent = extended(extent, outcomes, int64(presorted.rows[cell]), fractions[place])
    if not rules.is_scaled:
        return
    scale, total = (
        scale_for(rules, extent, len(members)),
        blank(as_stats(rules.fmt, totals), scratch, OWN),
    )
    loss, remainder = int64(0), int64(0)
    for place in range(len(members)):
        row = int64(presorted.rows[unsigned(members[place])])
        sample = sample_of(rules.fmt, outcomes, row, fractions[place], scale)
        total = with_sample(rules.fmt, total, sample, 1)
        own = loss_and_remainder(rules.fmt, rules, outcomes, row, sample, scale)
        loss, remainder = loss + own[0], remainder + own[1]
    _total_deviations(rules.fmt, rules, outcomes, presorted.rows, members, scale, total)
    note_weighing(child, extent, scale, loss, remainder)
    store(total, totals)


@compiled
def _total_deviations(
    fmt: StatsFormat,
    rules: Rules,
    outcomes: Outcomes,
    rows: Array,
    cells: Array,
    _: Scale,
    total: Stats,
) -> None:
    """Put a wide regression node's deviations from its mean in the place of its SQUARES."""


@variant(_total_deviations, WideMoments)
def _total_wide_deviations(
    fmt: StatsFormat,
    rules: Rules,
    outcomes: Outcomes,
    rows: Array,
    cells: Array,
    scale: Scale,
    total: Stats,
) -> None:
    for place in range(place_of(fmt, SQUARES), fmt.width):
        total[place] = 0
    mean = scaled_mean(fmt, total)
    for place in range(len(cells)):
        add_deviation(rules, outcomes, int64(rows[unsigned(cells[place])]), mean, scale, total)
