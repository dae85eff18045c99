"""A criterion's bound is never below the gain of a cut inside its span, in any order of its rows.

A bound that is too low would pass over the best split in silence.
"""

import itertools

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.dataset.targets import outcomes_of
from gputree.devices.cpu import on_host
from gputree.grower.roots import plant
from gputree.table import read_target
from gputree_kernels.compiling import compiled
from gputree_kernels.cpu import compiler
from gputree_kernels.criteria.interface import gain
from gputree_kernels.rules.scoring import (
    gain_needed,
    reach_between,
    score_of,
    scorer_of,
)
from gputree_kernels.statistics import AFTER, LEFT, OWN, SCRATCH_ROWS, blank, sample_of, with_sample
from reference.tables import with_nominal

N_ROWS, N_NODES, N_SPANS, LONGEST_SPAN = 30, 25, 12, 7
# Where a row is: before the span, in it on either side of the cut, or beyond it.
BEFORE, GOES_LEFT, GOES_RIGHT, BEYOND = range(4)
WEIGHTS = {
    "none": lambda rng: None,
    "fractions": lambda rng: 10 ** rng.uniform(-1, 1, N_ROWS),
    "vast": lambda rng: 10 ** rng.uniform(-15, 15, N_ROWS),
    "one heavy row": lambda rng: np.r_[1e25, rng.uniform(1, 2, N_ROWS - 1)],
}
TARGETS = [
    lambda rng: rng.random(N_ROWS),
    lambda rng: rng.poisson(1, N_ROWS).astype(float),
    lambda rng: 1e9 + rng.normal(size=N_ROWS),
    lambda rng: 10 ** rng.uniform(-15, 15, N_ROWS),
]


@compiled
def stats_up_to(rules, scorer, outcomes, places, last, scratch, scratch_row):
    stats = blank(scorer.parent.total, scratch, scratch_row)
    for row in range(len(places)):
        sample = sample_of(rules.fmt, outcomes, row, 1.0, scorer.parent.scale)
        stats = with_sample(rules.fmt, stats, sample, np.int64(places[row] <= last))
    return stats


@compiled
def rate_cuts(task, team, rules, table, outcomes, cuts, scratch, rated):
    """The span's bound, and the least bound with which the search would still look at the cut."""
    scorer = scorer_of(rules, table.nodes[0], table.totals[0])
    before = stats_up_to(rules, scorer, outcomes, cuts[task], BEFORE, scratch, LEFT)
    left = stats_up_to(rules, scorer, outcomes, cuts[task], GOES_LEFT, scratch, OWN)
    after = stats_up_to(rules, scorer, outcomes, cuts[task], GOES_RIGHT, scratch, AFTER)
    gained = gain(rules.criterion, rules.fmt, scorer.parent, left)
    rated[0, task] = reach_between(scorer, before, after)
    rated[1, task] = gain_needed(scorer, score_of(scorer, gained))


@pytest.fixture(scope="module", autouse=True)
def keep_this_kernel_off_the_disk():
    """The cache would not notice a change to this file."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiler, "cache_on_disk", lambda dispatcher, _: dispatcher)
        compiler.cpu_kernel(rate_cuts)


def cuts_of_a_span(rng, order):
    """Every way to divide some rows that are neighbours in an order, the first and last too."""
    size = rng.integers(1, LONGEST_SPAN + 1)
    start = rng.choice([0, N_ROWS - size, *rng.integers(0, N_ROWS - size, 4)])
    cuts = np.full((2**size, N_ROWS), BEYOND)
    cuts[:, order[:start]] = BEFORE
    cuts[:, order[start : start + size]] = [
        *itertools.product([GOES_LEFT, GOES_RIGHT], repeat=size)
    ]
    goes_left = cuts <= GOES_LEFT
    return cuts[goes_left.any(axis=1) & ~goes_left.all(axis=1)]


def rated_spans(model, y, weights, rng):
    """For some spans of a node's rows, the bound and what the best cut inside needs."""
    with model._opened(with_nominal(np.zeros((N_ROWS, 1))), y, weights) as given:
        dataset, settings = given.dataset, model._settings(N_ROWS, 2)
        _, rules, table, *_ = plant(dataset, dataset.targets, settings, None)
    outcomes = outcomes_of(read_target(y, weights, N_ROWS, regression=model._regression))
    scratch = np.zeros((SCRATCH_ROWS, rules.fmt.width), np.int64)
    for _ in range(N_SPANS):
        # From no signal to a perfect split.
        ranks = y.argsort().argsort() + rng.normal(0, rng.choice([0.1, 8, 1000]), N_ROWS)
        cuts = cuts_of_a_span(rng, ranks.argsort())
        rated = np.empty((2, len(cuts)))
        on_host(rate_cuts, len(cuts), rules, table, outcomes, cuts, scratch, rated)
        yield rated[0, 0], rated[1].max()


def assert_bounded(model, draw_y, draw_weights):
    rng, spans = np.random.default_rng(0), []
    for _ in range(N_NODES):
        spans += rated_spans(model, draw_y(rng), draw_weights(rng), rng)
    bounds, needed = np.transpose(spans)
    assert (bounds >= needed).all(), np.array(spans)[~(bounds >= needed)]
    # An infinite bound would be safe too, and would spare no work.
    assert np.mean(bounds <= 2 * needed) > 0.1


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("gini", 2), ("gini", 4), ("entropy", 4), ("error", 4), ("gain_ratio", 4)],
)
def test_classes(criterion, n_classes, weights):
    def draw_y(rng):
        shares = rng.dirichlet(np.ones(n_classes))
        return rng.permutation(
            np.r_[:n_classes, rng.choice(n_classes, N_ROWS - n_classes, p=shares)]
        )

    model = DecisionTreeClassifier(criterion=criterion, device="cpu")
    assert_bounded(model, draw_y, WEIGHTS[weights])


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("draw_y", TARGETS, ids=["uniform", "counts", "offset", "vast"])
@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_numbers(criterion, draw_y, weights):
    model = DecisionTreeRegressor(criterion=criterion, device="cpu")
    assert_bounded(model, draw_y, WEIGHTS[weights])
