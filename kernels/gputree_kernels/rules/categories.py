"""Splits on nominal features: a branch for each level, or the best subset of the levels.

`team` is a `Team`, whose lanes share out the levels of a histogram, or else `OneLane`.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arithmetic import SMALLEST
from ..cells import MISSING_KEY, key_of_float
from ..compiling import (
    Int32s,
    Int64s,
    compiled,
    compiled_once,
    int64,
    record,
    variant,
)
from ..criteria.interface import gain, impurity
from ..formats import StatsFormat, WideClasses
from ..limbs import amount, class_and_others, n_statistics
from ..primitives import (
    is_alone,
    lane_in,
    lowest_bit,
    part_of,
    sort_by_key,
    sum_before_lane,
    synchronize,
    team_max,
    team_sum,
)
from ..records import MULTIWAY, NO_SPLIT, NONE_MISSING, SUBSET, Candidate, Node
from ..sequences import Items, ends_value, key_at, with_items
from ..statistics import (
    FIRST_CLASS,
    LEFT,
    ROWS,
    SUM,
    WEIGHT,
    Stats,
    as_stats,
    blank,
    combined,
    of_earlier_lanes,
    store,
    with_stats,
)
from .choice import LARGEST_CHARGE, information_of_part
from .routing import listing
from .scoring import Rules, SplitScorer, is_allowed, is_large_enough, least_score, score_of

FULL_SEARCH_LEVELS = 12
ORDERING_CLASSES = 8
FREE_LEVELS = 32
# A subset's cut is a bit for each level if this is 0, and otherwise says how many levels to take
# in the order of the statistic that stands here.
_ORDER_SHIFT = 32

type Subset = tuple[int, int]  # its score and its cut


class NoLevels(NamedTuple):
    """Stands in for `Levels` where no feature is nominal, which saves compiling this file."""

    stats: int = 0
    codes: int = 0  # the GPU compiler cannot return a tuple of one


@record
class Levels(NamedTuple):
    """Scratch memory for the levels that occur in a node; missing is the last, if it occurs."""

    stats: Int64s
    codes: Int64s
    keys: Int64s
    order: Int32s
    spare: Int32s
    merged_keys: Int64s  # [2, level]; empty unless several lanes sort them together
    merged_orders: Int32s


@compiled
def levels_of(everyones: Levels, owner: int) -> Levels:
    stats, codes, keys, order, spare, merged_keys, orders = everyones
    own = stats[owner], codes[owner], keys[owner], order[owner], spare[owner]
    return Levels(own[0], own[1], own[2], own[3], own[4], merged_keys[owner], orders[owner])


@variant(levels_of, NoLevels)
def _no_levels_of(everyones: NoLevels, owner: int) -> NoLevels:
    return everyones


@compiled
def is_nominal(rules: Rules, feature: int) -> bool:
    return rules.features[feature].n_levels > 0


@compiled_once
def rate_categories(
    levels: Levels,
    team: Any,
    rules: Rules,
    scorer: SplitScorer,
    items: Items,
    stretch: tuple[int, int],
    scratch: Int64s,
    candidate: Candidate,
) -> None:
    """Write a nominal feature's best split to its candidate, which has none yet."""
    n_levels = _collect(team, items, stretch, scorer, levels, scratch)
    n_known, best = _n_known(levels, n_levels), (int64(NO_SPLIT), int64(0))
    if rules.is_multiway:
        if lane_in(team) == 0:
            best = _rate_multiway(rules, scorer, levels, n_levels, candidate), int64(0)
    elif _n_classes_present(rules, scorer) > 2 and n_known <= FULL_SEARCH_LEVELS:
        best = _try_all_subsets(team, rules, scorer, levels, n_levels, scratch)
    else:
        best = _try_orders(team, rules, scorer, levels, n_levels, scratch)
    if lane_in(team) == 0:
        candidate.score = best[0] if best[0] >= least_score(rules) else NO_SPLIT
        candidate.cut, candidate.n_cuts, candidate.missing_branch = best[1], 0, NONE_MISSING
        candidate.charge = _charge(rules, scorer, n_known)


@compiled
def _charge(rules: Rules, scorer: SplitScorer, n_levels: int) -> int:
    """Each level lets a feature gain about one row's impurity by chance."""
    per_level = scorer.parent.impurity * scorer.points / np.float64(scorer.parent.total[ROWS])
    charge = np.float64(max(n_levels - FREE_LEVELS, 0)) * per_level * rules.category_penalty
    return int64(min(charge, np.float64(LARGEST_CHARGE)))


@compiled_once
def assign_categories(
    levels: Levels,
    team: Any,
    rules: Rules,
    scorer: SplitScorer,
    items: Items,
    stretch: tuple[int, int],
    scratch: Int64s,
    node: Node,
) -> None:
    """Complete a node's split on a nominal feature, and keep its list for `write_list`."""
    n_levels = _collect(team, items, stretch, scorer, levels, scratch)
    n_known, branches = _n_known(levels, n_levels), levels.keys
    first, stop = part_of(team, 0, n_levels)
    if rules.is_multiway:
        for level in range(first, stop):
            branches[level] = level
    else:
        _recall_subset(team, rules.fmt, levels, n_levels, node.cut)
    synchronize(team)
    flip = int64(0) if rules.is_multiway else branches[0]  # the first level takes branch 0
    for level in range(first, min(stop, n_known)):
        levels.codes[level] = listing(levels.codes[level], branches[level] ^ flip)
    if lane_in(team) == 0:
        node.kind, node.n_listed = MULTIWAY if rules.is_multiway else SUBSET, n_known
        if rules.is_multiway:
            node.n_children = n_known if rules.is_c45 else n_levels
        if not rules.is_c45:
            node.missing_branch = branches[n_known] ^ flip if n_known < n_levels else NONE_MISSING
    synchronize(team)


@variant(rate_categories, NoLevels)
@variant(assign_categories, NoLevels)
def _never_called(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> None:
    pass


@compiled
def write_list(levels: Levels, team: Any, n_listed: int, listed: Int64s) -> None:
    first, stop = part_of(team, 0, n_listed)
    for place in range(first, stop):
        listed[place] = levels.codes[place]


@variant(write_list, NoLevels)
def _write_nothing(levels: NoLevels, team: Any, n_listed: int, listed: Int64s) -> None:
    pass


@compiled
def _collect(
    team: Any,
    items: Items,
    stretch: tuple[int, int],
    scorer: SplitScorer,
    levels: Levels,
    scratch: Int64s,
) -> int:
    first, stop = part_of(team, stretch[0], stretch[1])
    n_occupied, like = int64(0), scorer.parent.total
    for position in range(first, first if is_alone(team) else stop):
        n_occupied += int64(ends_value(items, position))
    start = n_levels = sum_before_lane(team, n_occupied)
    for position in range(first, stop):
        if position == stop - 1 or ends_value(items, position):
            stats = with_items(items, scorer.fmt, blank(like, scratch, LEFT), first, position + 1)
            first = position + 1
            if stats[ROWS] > 0:
                store(stats, levels.stats[n_levels])
                levels.codes[n_levels] = key_at(items, position)
                n_levels += 1
    synchronize(team)
    return team_sum(team, n_levels - start)


@compiled
def _n_known(levels: Levels, n_levels: int) -> int:
    return n_levels - int64(levels.codes[n_levels - 1] == MISSING_KEY)


@compiled
def _level(rules: Rules, scorer: SplitScorer, levels: Levels, level: int) -> Stats:
    return as_stats(rules.fmt, levels.stats[level][: len(scorer.parent.total)])


@compiled
def _n_classes_present(rules: Rules, scorer: SplitScorer) -> int:
    count = 0
    for k in range(FIRST_CLASS, n_statistics(rules.fmt, scorer.parent.total)):
        count += int64(amount(rules.fmt, scorer.parent.total, k) > 0.0)
    return count


@compiled
def _rate_multiway(
    rules: Rules, scorer: SplitScorer, levels: Levels, n_levels: int, candidate: Candidate
) -> int:
    """C4.5 needs two branches that are large enough. ID3 needs all, and gives missing its own."""
    n_branches = _n_known(levels, n_levels) if rules.is_c45 else n_levels
    n_large, remaining, fmt = 0, 0.0, rules.fmt
    for level in range(n_branches):
        stats = _level(rules, scorer, levels, level)
        n_large += int64(is_large_enough(scorer, stats[ROWS], amount(fmt, stats, WEIGHT)))
        remaining += impurity(scorer.criterion, fmt, stats, scorer.parent.scale, rules.logs)
    whole = amount(fmt, scorer.parent.total, WEIGHT)
    if n_branches < n_levels:
        whole += amount(fmt, levels.stats[n_branches], WEIGHT)
    bits = 0.0
    for level in range(n_levels):
        bits += information_of_part(rules, amount(fmt, levels.stats[level], WEIGHT), whole)
    candidate.split_info = bits
    if n_large >= 2 and (rules.is_c45 or n_large == n_branches):
        return score_of(scorer, max(scorer.parent.impurity - remaining, 0.0))
    return int64(NO_SPLIT)


@compiled
def _try_all_subsets(
    team: Any, rules: Rules, scorer: SplitScorer, levels: Levels, n_levels: int, scratch: Int64s
) -> Subset:
    """Visit them in Gray code order, in which each differs from the last by one level."""
    first, stop = part_of(team, 1, 1 << (n_levels - 1))
    left, subset = blank(scorer.parent.total, scratch, LEFT), int64(0)
    best = int64(NO_SPLIT), int64(0)
    for step in range(first, stop):
        changed = subset ^ step ^ (step >> 1)
        while changed:
            level, changed = lowest_bit(changed), changed & (changed - 1)
            subset ^= 1 << level
            sign = 2 * (subset >> level & 1) - 1
            left = combined(left, sign, _level(rules, scorer, levels, level), scratch, LEFT)
        best = _better(scorer, best, left, subset)
    return _first_best(team, best)


@compiled
def _try_orders(
    team: Any, rules: Rules, scorer: SplitScorer, levels: Levels, n_levels: int, scratch: Int64s
) -> Subset:
    """Cut the levels in order of their mean, or of their share of each of the largest classes."""
    total, fmt, (first, stop) = scorer.parent.total, rules.fmt, part_of(team, 0, n_levels - 1)
    n_present = _n_classes_present(rules, scorer)
    statistic, best = -1, (int64(NO_SPLIT), int64(0))
    for _ in range(min(n_present, ORDERING_CLASSES) if n_present > 2 else 1):
        statistic = SUM if rules.is_regression else _next_largest_class(fmt, total, statistic)
        _order_by(team, fmt, levels, n_levels, statistic)
        left, own = blank(total, scratch, LEFT), (best[0], best[1])
        if not is_alone(team):
            for place in range(first, stop):
                left = with_stats(left, _level(rules, scorer, levels, int64(levels.order[place])))
            left = of_earlier_lanes(left, team)
        for place in range(first, stop):
            left = with_stats(left, _level(rules, scorer, levels, int64(levels.order[place])))
            own = _better(scorer, own, left, statistic << _ORDER_SHIFT | (place + 1))
        best = _first_best(team, own)
    return best


@compiled
def _better(scorer: SplitScorer, best: Subset, left: Stats, recipe: int) -> Subset:
    score = score_of(scorer, gain(scorer.criterion, scorer.fmt, scorer.parent, left))
    if score > best[0] and is_allowed(scorer, left):
        return score, int64(recipe)
    return best


@compiled
def _first_best(team: Any, own: Subset) -> Subset:
    score, lane = team_max(team, own[0]), lane_in(team)
    is_first = team_max(team, -lane if own[0] == score else int64(SMALLEST)) == -lane
    return score, team_max(team, own[1] if is_first else int64(0))


@compiled
def _next_largest_class(fmt: StatsFormat, total: Stats, last: int) -> int:
    found, largest, limit = -1, -1.0, amount(fmt, total, last) if last >= 0 else np.inf
    for k in range(FIRST_CLASS, n_statistics(fmt, total)):
        weight = amount(fmt, total, k)
        if (weight < limit or (weight == limit and k > last)) and weight > largest:
            found, largest = k, weight
    return found


@compiled_once
def _order_by(team: Any, fmt: StatsFormat, levels: Levels, n_levels: int, statistic: int) -> None:
    first, stop = part_of(team, 0, n_levels)
    synchronize(team)
    for level in range(first, stop):
        levels.keys[level] = key_of_float(_rank(fmt, levels.stats[level], statistic))
        levels.order[level] = level
    sort_levels(team, levels, n_levels)


@compiled
def sort_levels(team: Any, levels: Levels, n_levels: int) -> None:
    sort_by_key(levels.keys, levels.order[:n_levels], True, levels.spare)


@compiled
def _rank(fmt: StatsFormat, stats: Stats, statistic: int) -> float:
    return amount(fmt, stats, statistic) / amount(fmt, stats, WEIGHT)


@variant(_rank, WideClasses)
def _odds(fmt: WideClasses, stats: Stats, statistic: int) -> float:
    """They are in the order of the shares, and do not round to 1."""
    own, others = class_and_others(fmt, stats, 0, stats, statistic)
    return own / others if others > 0.0 else np.inf


@compiled
def _recall_subset(team: Any, fmt: StatsFormat, levels: Levels, n_levels: int, recipe: int) -> None:
    """Put in `levels.keys` whether each level is in the subset."""
    branches, statistic = levels.keys, recipe >> _ORDER_SHIFT
    first, stop = part_of(team, 0, n_levels)
    if statistic:
        _order_by(team, fmt, levels, n_levels, statistic)
        n_taken = recipe - (statistic << _ORDER_SHIFT)
        for place in range(first, stop):
            branches[levels.order[place]] = int64(place < n_taken)
    else:
        for level in range(first, stop):
            branches[level] = recipe >> level & 1
