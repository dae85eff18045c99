"""Splits on nominal features: a branch for each level, or the best subset of the levels."""

from typing import Any, NamedTuple

import numpy as np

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
from ..primitives import sort_by_key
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
    store,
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


@compiled
def levels_of(everyones: Levels, owner: int) -> Levels:
    stats, codes, keys, order, spare = everyones
    return Levels(stats[owner], codes[owner], keys[owner], order[owner], spare[owner])


@variant(levels_of, NoLevels)
def _no_levels_of(everyones: NoLevels, owner: int) -> NoLevels:
    return everyones


@compiled
def is_nominal(rules: Rules, feature: int) -> bool:
    return rules.features[feature].n_levels > 0


@compiled_once
def rate_categories(
    levels: Levels,
    rules: Rules,
    scorer: SplitScorer,
    items: Items,
    stretch: tuple[int, int],
    scratch: Int64s,
    candidate: Candidate,
) -> None:
    """Write a nominal feature's best split to its candidate."""
    n_levels = _collect(items, stretch, scorer, levels, scratch)
    candidate.score, candidate.n_cuts = NO_SPLIT, 0
    candidate.missing_branch = NONE_MISSING
    if rules.is_multiway:
        _rate_multiway(rules, scorer, levels, n_levels, candidate)
    elif _n_classes_present(rules, scorer) > 2 and _n_known(levels, n_levels) <= FULL_SEARCH_LEVELS:
        _try_all_subsets(rules, scorer, levels, n_levels, scratch, candidate)
    else:
        _try_orders(rules, scorer, levels, n_levels, scratch, candidate)
    if candidate.score < least_score(rules):
        candidate.score = NO_SPLIT
    candidate.charge = _charge(rules, scorer, _n_known(levels, n_levels))


@compiled
def _charge(rules: Rules, scorer: SplitScorer, n_levels: int) -> int:
    """Each level lets a feature gain about one row's impurity by chance."""
    per_level = scorer.parent.impurity * scorer.points / np.float64(scorer.parent.total[ROWS])
    charge = np.float64(max(n_levels - FREE_LEVELS, 0)) * per_level * rules.category_penalty
    return int64(min(charge, np.float64(LARGEST_CHARGE)))


@compiled_once
def assign_categories(
    levels: Levels,
    rules: Rules,
    scorer: SplitScorer,
    items: Items,
    stretch: tuple[int, int],
    scratch: Int64s,
    node: Node,
) -> None:
    """Complete a node's split on a nominal feature, and keep its list for `write_list`."""
    n_levels = _collect(items, stretch, scorer, levels, scratch)
    n_known = _n_known(levels, n_levels)
    branches = levels.keys
    if rules.is_multiway:
        node.kind, node.n_children = MULTIWAY, n_known if rules.is_c45 else n_levels
        for level in range(n_levels):
            branches[level] = level
    else:
        node.kind = SUBSET
        _recall_subset(rules.fmt, levels, n_levels, node.cut)
    if not rules.is_c45:
        node.missing_branch = branches[n_known] if n_known < n_levels else NONE_MISSING
    node.n_listed = n_known
    for level in range(n_known):
        levels.codes[level] = listing(levels.codes[level], branches[level])


@variant(rate_categories, NoLevels)
@variant(assign_categories, NoLevels)
def _never_called(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any) -> None:
    pass


@compiled
def write_list(levels: Levels, node: Node, listed: Int64s) -> None:
    for place in range(node.n_listed):
        listed[node.first_listed + place] = levels.codes[place]


@variant(write_list, NoLevels)
def _write_nothing(levels: NoLevels, node: Node, listed: Int64s) -> None:
    pass


@compiled
def _collect(
    items: Items, stretch: tuple[int, int], scorer: SplitScorer, levels: Levels, scratch: Int64s
) -> int:
    first, stop = stretch
    n_levels, like = 0, scorer.parent.total
    for position in range(stretch[0], stop):
        if position == stop - 1 or ends_value(items, position):
            stats = with_items(items, scorer.fmt, blank(like, scratch, LEFT), first, position + 1)
            first = position + 1
            if stats[ROWS] > 0:
                store(stats, levels.stats[n_levels])
                levels.codes[n_levels] = key_at(items, position)
                n_levels += 1
    return n_levels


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
) -> None:
    """C4.5 needs two branches that are large enough. ID3 needs all, and gives missing its own."""
    n_branches = _n_known(levels, n_levels) if rules.is_c45 else n_levels
    n_large, remaining, fmt = 0, 0.0, rules.fmt
    for level in range(n_branches):
        stats = _level(rules, scorer, levels, level)
        n_large += int64(is_large_enough(scorer, stats[ROWS], amount(fmt, stats, WEIGHT)))
        remaining += impurity(scorer.criterion, fmt, stats, scorer.parent.scale, rules.logs)
    if n_large >= 2 and (rules.is_c45 or n_large == n_branches):
        candidate.score = score_of(scorer, max(scorer.parent.impurity - remaining, 0.0))
    whole = amount(fmt, scorer.parent.total, WEIGHT)
    if n_branches < n_levels:
        whole += amount(fmt, levels.stats[n_branches], WEIGHT)
    bits = 0.0
    for level in range(n_levels):
        bits += information_of_part(rules, amount(fmt, levels.stats[level], WEIGHT), whole)
    candidate.split_info = bits


@compiled
def _try_all_subsets(
    rules: Rules,
    scorer: SplitScorer,
    levels: Levels,
    n_levels: int,
    scratch: Int64s,
    candidate: Candidate,
) -> None:
    """Visit them in Gray code order, in which each differs from the last by one level."""
    left, subset = blank(scorer.parent.total, scratch, LEFT), 0
    for step in range(1, 1 << (n_levels - 1)):
        level = 0
        while not step >> level & 1:
            level += 1
        subset ^= 1 << level
        sign = 2 * (subset >> level & 1) - 1
        left = combined(left, sign, _level(rules, scorer, levels, level), scratch, LEFT)
        _try_subset(scorer, left, subset, candidate)


@compiled
def _try_orders(
    rules: Rules,
    scorer: SplitScorer,
    levels: Levels,
    n_levels: int,
    scratch: Int64s,
    candidate: Candidate,
) -> None:
    """Cut the levels in order of their mean, or of their share of each of the largest classes."""
    total, fmt = scorer.parent.total, rules.fmt
    n_present = _n_classes_present(rules, scorer)
    statistic = -1
    for _ in range(min(n_present, ORDERING_CLASSES) if n_present > 2 else 1):
        statistic = SUM if rules.is_regression else _next_largest_class(fmt, total, statistic)
        _order_by(fmt, levels, n_levels, statistic)
        left = blank(total, scratch, LEFT)
        for n_taken in range(1, n_levels):
            stats = _level(rules, scorer, levels, int64(levels.order[n_taken - 1]))
            left = combined(left, 1, stats, scratch, LEFT)
            _try_subset(scorer, left, statistic << _ORDER_SHIFT | n_taken, candidate)


@compiled
def _try_subset(scorer: SplitScorer, left: Stats, recipe: int, candidate: Candidate) -> None:
    score = score_of(scorer, gain(scorer.criterion, scorer.fmt, scorer.parent, left))
    if score > candidate.score and is_allowed(scorer, left):
        candidate.score, candidate.cut = score, recipe


@compiled
def _next_largest_class(fmt: StatsFormat, total: Stats, last: int) -> int:
    found, largest, limit = -1, -1.0, amount(fmt, total, last) if last >= 0 else np.inf
    for k in range(FIRST_CLASS, n_statistics(fmt, total)):
        weight = amount(fmt, total, k)
        if (weight < limit or (weight == limit and k > last)) and weight > largest:
            found, largest = k, weight
    return found


@compiled_once
def _order_by(fmt: StatsFormat, levels: Levels, n_levels: int, statistic: int) -> None:
    for level in range(n_levels):
        levels.keys[level] = key_of_float(_rank(fmt, levels.stats[level], statistic))
        levels.order[level] = level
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
def _recall_subset(fmt: StatsFormat, levels: Levels, n_levels: int, recipe: int) -> None:
    """Put each level's branch in `levels.keys`. The first level takes branch 0."""
    branches, statistic = levels.keys, recipe >> _ORDER_SHIFT
    if statistic:
        _order_by(fmt, levels, n_levels, statistic)
        n_taken = recipe - (statistic << _ORDER_SHIFT)
        for place in range(n_levels):
            branches[levels.order[place]] = int64(place < n_taken)
    else:
        for level in range(n_levels):
            branches[level] = recipe >> level & 1
    for level in range(n_levels - 1, -1, -1):
        branches[level] ^= branches[0]
