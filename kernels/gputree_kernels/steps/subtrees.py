"""Grows a small node's whole subtree from sorted lists, at a cost in proportion to its rows."""

from typing import NamedTuple

from .. import fields as at
from ..cells import Source, is_missing, layout_of
from ..compiling import Array, compiled, int64, variant
from ..formats import ManyClasses, StatsFormat, WideClasses, WideMoments
from ..limbs import amount, n_statistics, place_of
from ..primitives import (
    Team,
    add_atomically,
    dealt,
    is_interrupted,
    lane,
    synchronize,
    unsigned,
    worker,
)
from ..rows import Entries, Outcomes
from ..rules.categories import (
    Levels,
    assign_categories,
    is_nominal,
    levels_of,
    rate_categories,
    write_list,
)
from ..rules.choice import choose_split, competes_on_score, draw_features, is_drawn, net_score
from ..rules.nodes import (
    add_deviation,
    extended,
    loss_and_remainder,
    no_extent,
    note_scale,
    open_children,
    scale_for,
    settle,
)
from ..rules.routing import branch_of, test_of
from ..rules.scoring import (
    PERFECT_SCORE,
    Rules,
    SplitScorer,
    for_feature,
    least_score,
    scorer_of,
    totals_of,
)
from ..rules.thresholds import best_cut, count_cuts, note_cut
from ..sequences import Cells, put_sample, with_items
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

N_NODES, N_LISTED, ARE_LISTS_FULL = range(3)
N_COUNTERS = 3
NO_NODE = -1


class Forest(NamedTuple):
    """The subtrees, whose roots are the first nodes. A counter beyond its array means: too few."""

    nodes: Array
    listed: Array
    counters: Array
    first_entries: Array  # of each root


class SubtreeScratch(NamedTuple):
    presorted: Presorted  # one a team
    lane_scratch: Array  # the rest: one a lane
    levels: Levels
    cursors: Array
    spares: Array  # for sorting


class Data(NamedTuple):
    source: Source
    outcomes: Outcomes
    entries: Entries
    binning: Binning  # empty for an exact tree


@compiled
def grow_subtree(
    task: int, team: Team, rules: Rules, data: Data, forest: Forest, memory: SubtreeScratch
) -> None:
    """A team grows one subtree. Its lanes share out the features; lane 0 decides."""
    presorted, levels = (
        presorted_of(memory.presorted, team.number),
        levels_of(memory.levels, worker(team)),
    )
    scratch, cursors = memory.lane_scratch[worker(team)], memory.cursors[worker(team)]
    n_features, spare = len(rules.features), memory.spares[worker(team)]
    load_members(presorted, data.entries, forest.first_entries[task], forest.nodes[task])
    synchronize(team)
    for feature in dealt(0, n_features):
        if not is_interrupted(team):
            load_feature(presorted, data.source, data.binning, forest.nodes[task], feature, spare)
    index = task
    while index != NO_NODE and not is_interrupted(team):
        node = forest.nodes[index]
        if lane() == 0:
            _take_up(rules, data.outcomes, presorted, node)
        synchronize(team)
        scorer = scorer_of(
            rules, node, as_stats(rules.fmt, presorted.totals[: node[at.N_STATISTICS]])
        )
        for wants_drawn in range(1, -1, -1):
            if wants_drawn or _needs_more_features(team, rules, presorted.candidates):
                _search(
                    team, rules, scorer, data.source, presorted, node, wants_drawn, levels, scratch
                )
            synchronize(team)
        if lane() == 0 and choose_split(rules, scorer, node, presorted.candidates):
            _split(rules, scorer, data, forest, presorted, node, levels, scratch, cursors)
        synchronize(team)
        index = node[at.NEXT_NODE]
        if index >= node[at.FIRST_CHILD] and node[at.KIND] != at.LEAF:
            children = forest.nodes[node[at.FIRST_CHILD] :][: node[at.N_CHILDREN]]
            for feature in dealt(0, n_features):
                deal_list(presorted, node, children, feature, cursors)
        synchronize(team)


@compiled
def _take_up(rules: Rules, outcomes: Outcomes, presorted: Presorted, node: Array) -> None:
    """Prepare a node's samples, totals and order of features."""
    members, fractions, scale = (
        members_of(presorted, node),
        fractions_of(presorted, node),
        scale_of(node),
    )
    for place in range(len(members)):
        cell = int64(members[place])
        row, presorted.cell_fractions[cell] = int64(presorted.rows[cell]), fractions[place]
        put_sample(
            presorted.samples, cell, sample_of(rules.fmt, outcomes, row, fractions[place], scale)
        )
    node[at.N_STATISTICS] = _keep_present_classes(rules.fmt, presorted, node)
    draw_features(rules, node, presorted.candidates)


@compiled
def _keep_present_classes(fmt: StatsFormat, presorted: Presorted, node: Array) -> int:
    store(node[at.TOTALS :], presorted.totals)
    return fmt.width


@variant(_keep_present_classes, ManyClasses | WideClasses)
def _renumber_classes(fmt: StatsFormat, presorted: Presorted, node: Array) -> int:
    """Absent classes add nothing to any score, so leaving them out changes only the time."""
    totals, n_kept = node[at.TOTALS :], FIRST_CLASS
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
def _needs_more_features(team: Team, rules: Rules, candidates: Array) -> bool:
    is_needed = rules.max_features < len(candidates)
    for feature in range(len(candidates) if is_needed else 0):
        is_needed = is_needed and candidates[feature, at.SCORE] == at.NO_SPLIT
    synchronize(team)
    return is_needed


@compiled
def _search(
    team: Team,
    rules: Rules,
    scorer: SplitScorer,
    source: Source,
    presorted: Presorted,
    node: Array,
    wants_drawn: int,
    levels: Levels,
    scratch: Array,
) -> None:
    """Find the best cut of each of this lane's features that is drawn, or of each that is not."""
    best, zero = int64(at.NO_SPLIT), int64(0)
    for feature in dealt(0, len(rules.features)):
        candidate = presorted.candidates[unsigned(feature)]
        if wants_drawn:
            candidate[at.SCORE], candidate[at.CHARGE] = at.NO_SPLIT, 0
        competes = competes_on_score(rules, candidate)
        floor = max(best + 1 if competes else 0, least_score(rules))
        if is_drawn(rules, candidate) != (wants_drawn != 0) or floor > PERFECT_SCORE:
            continue
        order, keys = list_of(presorted, node, feature), presorted.groups[unsigned(feature)]
        size = len(order)
        is_constant = keys[unsigned(order[0])] == keys[unsigned(order[unsigned(size - 1)])]
        if is_constant or is_interrupted(team):
            continue
        cells, n_known = (
            Cells(order, keys, presorted.samples),
            n_known_in(source, feature, order, keys),
        )
        missing = blank(scorer.parent.total, scratch, MISSING)
        missing = with_items(cells, rules.fmt, missing, n_known, size)
        own = for_feature(rules, scorer, feature, missing, scratch)
        if is_nominal(rules, feature):
            rate_categories(levels, rules, own, cells, (zero, size), scratch, candidate)
        else:
            cuts, before = (zero, min(n_known, size - 1)), blank(missing, scratch, BEFORE)
            cut = best_cut(rules, own, cells, cuts, before, missing, floor, scratch)[0]
            note_cut(rules, own, cells, cut, missing, candidate)
            candidate[at.N_CUTS] = count_cuts(rules, own, cells, cuts, before, scratch)
        best = max(best, net_score(candidate))


@compiled
def _split(
    rules: Rules,
    scorer: SplitScorer,
    data: Data,
    forest: Forest,
    presorted: Presorted,
    node: Array,
    levels: Levels,
    scratch: Array,
    cursors: Array,
) -> None:
    """Create a node's children, and queue those that are open. Without room, leave it a leaf."""
    feature = node[at.FEATURE]
    if is_nominal(rules, feature):
        cells = Cells(list_of(presorted, node, feature), presorted.keys[feature], presorted.samples)
        whole = int64(0), node[at.SIZE]
        assign_categories(levels, rules, scorer, cells, whole, scratch, node)
        node[at.FIRST_LISTED] = add_atomically(forest.counters, N_LISTED, node[at.N_LISTED])
    n_children = node[at.N_CHILDREN]
    first = add_atomically(forest.counters, N_NODES, n_children)
    has_room = node[at.FIRST_LISTED] + node[at.N_LISTED] <= len(forest.listed)
    if not has_room or first + n_children > len(forest.nodes):
        node[at.KIND] = at.LEAF
        return
    write_list(levels, node, forest.listed)
    children = forest.nodes[first : first + n_children]
    _route(rules, data, forest.listed, presorted, node)
    open_children(rules, node, presorted.tally, children)
    stop = node[at.CHILDREN_START]
    for branch in range(n_children):
        children[branch, at.START], children[branch, at.CHILDREN_START] = stop, node[at.START]
        stop += children[branch, at.SIZE]
    if stop > presorted.fractions.shape[1]:
        node[at.KIND], forest.counters[ARE_LISTS_FULL] = at.LEAF, 1
        return
    node[at.FIRST_CHILD] = first
    deal_list(presorted, node, children, len(rules.features), cursors)
    for branch in range(n_children):
        child = children[branch]
        _weigh(rules, data.outcomes, presorted, n_children, child, scratch)
        settle(rules, child)
        if child[at.IS_OPEN]:
            child[at.NEXT_NODE], node[at.NEXT_NODE] = node[at.NEXT_NODE], first + branch


@compiled
def _route(rules: Rules, data: Data, listed: Array, presorted: Presorted, node: Array) -> None:
    """Find each cell's branch, the branches' statistics, and the values on each side of the cut."""
    test, scale, keys = test_of(node), scale_of(node), presorted.keys[node[at.FEATURE]]
    layout, order = (
        layout_of(data.source, node[at.FEATURE]),
        list_of(presorted, node, node[at.FEATURE]),
    )
    for branch in range(node[at.N_CHILDREN] + 1):
        for k in range(rules.fmt.width):
            presorted.tally[branch, k] = 0
    for place in range(len(order)):
        cell = unsigned(order[place])
        key = keys[cell]
        if key <= test.cut:
            node[at.BELOW] = key
        else:
            node[at.ABOVE] = min(node[at.ABOVE], key)
        branch = branch_of(test, listed, key, is_missing(layout, key))
        presorted.branches[cell] = branch
        row, fraction = int64(presorted.rows[cell]), presorted.cell_fractions[cell]
        sample = sample_of(rules.fmt, data.outcomes, row, fraction, scale)
        deposit(rules.fmt, presorted.tally[unsigned(branch)], 0, sample, True)


@compiled
def _weigh(
    rules: Rules,
    outcomes: Outcomes,
    presorted: Presorted,
    every_branch: int,
    child: Array,
    scratch: Array,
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
        blank(totals_of(rules, child), scratch, OWN),
    )
    loss, remainder = int64(0), int64(0)
    for place in range(len(members)):
        row = int64(presorted.rows[unsigned(members[place])])
        sample = sample_of(rules.fmt, outcomes, row, fractions[place], scale)
        total = with_sample(rules.fmt, total, sample, 1)
        own = loss_and_remainder(rules.fmt, rules, outcomes, row, sample, scale)
        loss, remainder = loss + own[0], remainder + own[1]
    _total_deviations(rules.fmt, rules, outcomes, presorted.rows, members, scale, total)
    child[at.LOSS], child[at.REMAINDER] = loss, remainder
    child[at.LOWEST], child[at.HIGHEST] = extent[0], extent[1]
    note_scale(child, scale)
    store(total, child[at.TOTALS :])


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
