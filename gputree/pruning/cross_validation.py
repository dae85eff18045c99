"""Choosing the cost-complexity alpha by cross-validation, with one tree grown for each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gputree.pruning.cost_complexity import CostComplexityPath
from gputree.pruning.sample import Sample
from gputree.pruning.scores import PathScorer
from gputree.pruning.subtrees import Floats, Indices

# How many subtrees are tried when each must predict the rows to be scored.
GRID_SIZE = 32
# Scores that differ by less than this share are equal: the difference is rounding.
TIE_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class PruningTable:
    """A row for each subtree that was tried, from the largest to the root alone."""

    alpha: Floats  # the lowest `ccp_alpha` that gives the subtree
    n_leaves: Indices
    train_score: Floats
    cv_score: Floats  # the mean over the folds; higher is better
    cv_standard_error: Floats
    chosen: int
    scoring: str


@dataclass(frozen=True)
class Scoring:
    name: str
    scorer_of: Callable[[CostComplexityPath, Sample], PathScorer]


def cross_validate(
    path: CostComplexityPath,
    training: Sample,
    folds: Sequence[tuple[CostComplexityPath, Sample]],
    scoring: Scoring,
    *,
    lowest_alpha: float,
    one_standard_error: bool,
) -> PruningTable:
    """Score the subtrees on `path`, given each fold's own path and held-out rows."""
    alphas = path.alphas(lowest_alpha)
    n_leaves = path.n_leaves(alphas)
    # A subtree is optimal over a range of alphas. As in CART, the geometric middle stands for it.
    middles = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
    whole = scoring.scorer_of(path, training)
    scorers = [scoring.scorer_of(fold, held_out) for fold, held_out in folds]
    if any(scorer.must_predict for scorer in (whole, *scorers)):
        grid = _grid(n_leaves)
        alphas, middles, n_leaves = alphas[grid], middles[grid], n_leaves[grid]
    scores = np.array([scorer.scores(middles) for scorer in scorers])
    mean, error = _mean_and_standard_error(scores, scoring.name)
    chosen = _smallest_within(mean, error if one_standard_error else np.zeros_like(error))
    return PruningTable(alphas, n_leaves, whole.scores(alphas), mean, error, chosen, scoring.name)


def _grid(n_leaves: Indices) -> Indices:
    """Positions of subtrees whose sizes are spread evenly on a logarithmic scale."""
    if len(n_leaves) <= GRID_SIZE:
        return np.arange(len(n_leaves))
    sizes = np.rint(np.geomspace(n_leaves[0], 1, GRID_SIZE))
    return np.unique(np.searchsorted(-n_leaves, -sizes))


def _mean_and_standard_error(scores: Floats, name: str) -> tuple[Floats, Floats]:
    """Over the folds that have a score. A single fold has a standard error of 0."""
    scores = scores[~np.isnan(scores).all(axis=1)]
    if not np.isfinite(scores).all(axis=0).any() or not len(scores):
        raise ValueError(
            f"The score {name!r} is undefined on the held-out rows of the folds, as happens when "
            "they all have the same target. Use fewer folds or another scoring."
        )
    mean = scores.mean(axis=0)
    # `hypot` takes no squares, which could leave the range of floats.
    spread = np.hypot.reduce(scores - mean, axis=0)
    return mean, spread / np.sqrt(len(scores) * max(len(scores) - 1, 1))


def _smallest_within(score: Floats, margin: Floats) -> int:
    """The last position whose score is within the best one's margin."""
    best = np.nanargmax(score)
    enough = score[best] - margin[best] - TIE_TOLERANCE * abs(score[best])
    return int(np.flatnonzero(score >= enough)[-1])
