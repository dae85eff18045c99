"""Chooses a node's split from its features' best cuts."""

import numpy as np

from ..arithmetic import LARGEST, SMALLEST, exponent_above, fourth_root, log2, log2_of_count, mix
from ..compiling import compiled, int64
from ..limbs import amount
from ..primitives import multiply
from ..records import EVERY_BRANCH, NO_SPLIT, THRESHOLD, Candidate, Node, Records, ScoredCut
from ..statistics import WEIGHT
from .scoring import C45_SLACK, Rules, SplitScorer, merit_of

C45_AVERAGE_SLACK = 1e-3
LARGEST_CHARGE = 2**60
_FEISTEL_ROUNDS = 4


@compiled
def draw_of(rules: Rules, node: Node, feature: int) -> int:
    """A feature's place in a random order that depends only on the seed and the node's path.

    The order is a Feistel permutation, so one place costs the same however many there are.
    """
    n_features = len(rules.features)
    if rules.max_features >= n_features:
        return feature
    n_bits = exponent_above(np.float64(n_features - 1))
    n_low = n_bits >> 1
    low_mask, high_mask = (1 << n_low) - 1, (1 << (n_bits - n_low)) - 1
    place = feature + (mix(node.path, -2) * n_features >> 32)
    place -= n_features * int64(place >= n_features)
    while True:
        for step in range(1, _FEISTEL_ROUNDS, 2):
            place ^= mix(node.path, step << 16 | place >> n_low) & low_mask
            place ^= (mix(node.path, (step + 1) << 16 | place & low_mask) & high_mask) << n_low
        if place < n_features:
            return place


@compiled
def enter(rules: Rules, node: Node, feature: int, candidate: Candidate) -> None:
    """Make a candidate one feature's, with no cut so far."""
    candidate.feature, candidate.draw = feature, draw_of(rules, node, feature)
    candidate.score, candidate.charge, candidate.next_bin = NO_SPLIT, 0, 0


@compiled
def is_drawn(rules: Rules, candidate: Candidate) -> bool:
    return candidate.draw < rules.max_features


@compiled
def competes_on_score(rules: Rules, candidate: Candidate) -> bool:
    """Whether a feature's best cut matters only if it is also the node's best."""
    return is_drawn(rules, candidate) and not rules.is_c45


@compiled
def net_score(candidate: Candidate) -> int:
    return candidate.score - candidate.charge


@compiled
def merge_cut(candidate: Candidate, other: ScoredCut) -> None:
    """Keep the better of one feature's two cuts; of equals, the lower."""
    n_cuts = candidate.n_cuts + other.n_cuts
    lead = other.score - candidate.score
    if lead > 0 or (lead == 0 and other.cut < candidate.cut):
        candidate.score, candidate.cut = other.score, other.cut
        candidate.missing_branch, candidate.split_info = other.missing_branch, other.split_info
    candidate.n_cuts = n_cuts


@compiled
def information_of_part(rules: Rules, part: float, whole: float) -> float:
    """One branch's term of the split information."""
    if part <= 0.0:
        return 0.0
    return multiply(part / whole, log2(rules.logs, whole) - log2(rules.logs, part))


@compiled
def choose_split(
    rules: Rules, scorer: SplitScorer, node: Node, candidates: Records[Candidate]
) -> bool:
    """Write the winner's cut to the node, unless it stays a leaf. The features ascend."""
    if rules.is_c45:
        place = _c45_winner(rules, scorer, candidates)
    else:
        place = _highest_scorer(rules, scorer, candidates)
    if place < 0:
        return False
    winner = candidates[place]
    if rules.is_c45:
        merit = fourth_root(_c45_gain(rules, scorer, winner) * _user_weight(scorer))
        is_enough = merit >= rules.min_merit
    else:
        score = max(net_score(winner), 0)
        merit = merit_of(scorer, score)
        is_enough = _reaches(scorer, winner.score, rules.min_merit) and _reaches(
            scorer, score, rules.merit_to_beat
        )
    if not is_enough:
        return False
    node.kind, node.feature, node.n_children = THRESHOLD, winner.feature, 2
    node.cut, node.below, node.above = winner.cut, SMALLEST, LARGEST
    node.missing_branch = EVERY_BRANCH if rules.is_c45 else winner.missing_branch
    node.merit, node.split_info = merit, winner.split_info
    return True


@compiled
def _reaches(scorer: SplitScorer, score: int, merit: float) -> bool:
    return merit == 0.0 or merit_of(scorer, score + 1) >= merit


@compiled
def rank_of(rules: Rules, scorer: SplitScorer, candidate: Candidate) -> int:
    """Drawn features rank by score; after them comes the next in the draw that can split.

    One that gains too little comes after those that gain enough, so a charge stops no split.
    """
    if candidate.score == NO_SPLIT:
        return int64(SMALLEST)
    if not is_drawn(rules, candidate):
        return -2 * LARGEST_CHARGE - candidate.draw
    if not _reaches(scorer, candidate.score, rules.min_merit):
        return int64(-2 * LARGEST_CHARGE)
    return net_score(candidate)


@compiled
def _highest_scorer(rules: Rules, scorer: SplitScorer, candidates: Records[Candidate]) -> int:
    """Of equals, the first."""
    winner, best = int64(-1), int64(SMALLEST)
    for place in range(len(candidates)):
        rank = rank_of(rules, scorer, candidates[place])
        if rank > best:
            winner, best = place, rank
    return winner


@compiled
def _c45_winner(rules: Rules, scorer: SplitScorer, candidates: Records[Candidate]) -> int:
    """The best gain ratio among the features that gain at least the average."""
    n_averaged, total = 0, 0.0
    n_drawn = max(rules.max_features, _first_useful_draw(rules, candidates) + 1)
    for place in range(len(candidates)):
        gain = _c45_gain(rules, scorer, candidates[place])
        is_valid = gain >= 0.0 and candidates[place].draw < n_drawn
        if is_valid and rules.features[candidates[place].feature].is_averaged != 0:
            n_averaged, total = n_averaged + 1, total + gain
    winner, best = int64(-1), 0.0
    for place in range(len(candidates) if n_averaged else 0):
        candidate = candidates[place]
        gain = _c45_gain(rules, scorer, candidate)
        if gain >= max(total / n_averaged - C45_AVERAGE_SLACK, 0.0):
            information = candidate.split_info
            has_information = information * _user_weight(scorer) > C45_SLACK
            ratio = gain / information if has_information else 0.0
            if ratio > best + C45_SLACK and candidate.draw < n_drawn:
                winner, best = place, ratio
    return winner


@compiled
def _first_useful_draw(rules: Rules, candidates: Records[Candidate]) -> int:
    first = len(rules.features)
    for place in range(len(candidates)):
        if candidates[place].score != NO_SPLIT:
            first = min(first, candidates[place].draw)
    return first


@compiled
def _c45_gain(rules: Rules, scorer: SplitScorer, candidate: Candidate) -> float:
    """Bits gained per unit of weight, less the cost of naming a threshold; -1 if invalid."""
    if candidate.score == NO_SPLIT:
        return -1.0
    gain = np.float64(candidate.score) / scorer.points / scorer.parent.scale.weight
    n_cuts = candidate.n_cuts
    net = (gain - log2_of_count(rules.logs, n_cuts)) / _user_weight(scorer)
    if n_cuts and net <= C45_SLACK:
        return -1.0
    return multiply(net, np.float64(gain > C45_SLACK))


@compiled
def _user_weight(scorer: SplitScorer) -> float:
    return amount(scorer.fmt, scorer.parent.total, WEIGHT) / scorer.parent.scale.weight
