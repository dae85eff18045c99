"""Parameters that steer growth: against scikit-learn where it has an exact counterpart."""

import numpy as np
import pytest
import sklearn.tree
from scipy.stats import chisquare

import gputree
from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from reference import tables
from reference.audit import TOLERANCE, Audit
from reference.tables import make_array, make_table, make_weights, with_nominal

pytestmark = pytest.mark.usefixtures("small_sizes")

LIMITS = [
    {"max_depth": 5},
    {"min_weight_fraction_leaf": 0.02},
    {"min_impurity_decrease": 0.003},
    {"max_leaf_nodes": 2},
    {"max_leaf_nodes": 25},
    {"max_leaf_nodes": 20, "max_depth": 5, "min_impurity_decrease": 0.002},
    {"min_samples_split": 0.1, "min_samples_leaf": 0.02},
]
MONOTONIC = {"monotonic_cst": [1, -1, 0, 1, 0, 0], "min_samples_leaf": 15}


def assert_like_scikit_learn(n_classes, **parameters):
    """Fractional weights keep different splits from tying, which scikit-learn settles by chance."""
    X, y = make_array(n_classes)
    weights = np.ceil(make_weights("fractions") * 4096) / 4096  # with exact sums, pure stays pure
    name = "DecisionTreeClassifier" if n_classes else "DecisionTreeRegressor"
    X_ours = with_nominal(X) if "criterion" in parameters else X
    ours = getattr(gputree, name)(**parameters).fit(X_ours, y, weights)
    theirs = getattr(sklearn.tree, name)(random_state=0, **parameters).fit(X, y, weights)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    method = "predict_proba" if n_classes else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X_ours), getattr(theirs, method)(X), atol=1e-9)


@pytest.mark.parametrize("limits", LIMITS, ids=lambda limits: "+".join(limits))
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("gini", 2), ("entropy", 5), ("squared_error", None), ("poisson", None)],
)
def test_limits(criterion, n_classes, limits):
    assert_like_scikit_learn(n_classes, criterion=criterion, **limits)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 7.5, 3: 0.1}, {1: 0}])
def test_class_weight(class_weight):
    assert_like_scikit_learn(
        5, criterion="entropy", class_weight=class_weight, min_weight_fraction_leaf=0.02
    )


@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 12}])
@pytest.mark.parametrize("n_classes", [2, None])
def test_monotonic_constraints(n_classes, limits):
    assert_like_scikit_learn(n_classes, **MONOTONIC, **limits)


def test_predictions_are_monotonic():
    X, y = make_array()
    model = DecisionTreeRegressor(**MONOTONIC).fit(X, y)
    for feature, direction in enumerate(MONOTONIC["monotonic_cst"]):
        moved = X + 150 * np.eye(X.shape[1], dtype=X.dtype)[feature]
        assert (direction * (model.predict(moved) - model.predict(X)) >= 0).all()


def test_a_drawn_feature_is_cut_at_its_best():
    X, y = make_array(2, n_features=4)
    audit = Audit(
        DecisionTreeClassifier(max_features=2, max_depth=6, random_state=0).fit(X, y), X, y
    )
    n_better = []
    for node, rows, branch, scorer in audit.nodes():
        if branch is not None:
            score, best = audit.score_of(branch, scorer), audit.best_scores(rows, scorer)
            assert score >= best[audit.tree.feature[node]] - TOLERANCE
            n_better.append(np.sum(best > score + TOLERANCE))
    assert max(n_better) == 2  # the better of two among four is sometimes third, and never last


def test_features_are_drawn_evenly_and_by_the_seed():
    X, y = make_array(2)
    first, again, other = (
        DecisionTreeClassifier(max_features=1, random_state=seed).fit(X, y).tree_
        for seed in (0, 0, 1)
    )
    assert first == again != other
    uses = np.bincount(first.feature[~first.is_leaf], minlength=X.shape[1])
    assert uses.min() > 0.5 * uses.mean()


def test_drawing_goes_on_past_constant_features():
    X, y = make_array(2)
    X = np.column_stack([np.zeros((len(y), 20)), np.arange(len(y))])
    assert DecisionTreeClassifier(max_features=1, random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("max_bins", [2, 16, 255])
def test_max_bins_limits_the_cuts(max_bins):
    x = np.random.default_rng(0).standard_cauchy(3000)
    model = DecisionTreeRegressor(max_bins=max_bins).fit(x[:, None], np.arctan(x))
    sizes = [
        len(rows) for _, rows, branch, _ in Audit(model, x, np.arctan(x)).nodes() if branch is None
    ]
    assert 0.9 * max_bins <= len(sizes) <= max_bins
    assert max(sizes) < 2 * len(x) / max_bins


def test_max_bins_finds_the_best_split_of_columns_with_few_values():
    X, y = make_table(tables.missing, 2)
    X = X.drop(columns="nullable").round({"few_gaps": 1, "many_gaps": 1})
    binned = DecisionTreeClassifier(max_bins=255, max_depth=6).fit(X, y)
    exact = DecisionTreeClassifier(max_depth=6).fit(X, y)
    np.testing.assert_array_equal(binned.apply(X), exact.apply(X))


def test_max_bins_samples_a_large_table_whatever_its_order():
    X, y = make_table(tables.heavy_tails, 2, n_rows=250_000)
    model = DecisionTreeClassifier(max_bins=64, max_depth=3)
    assert model.fit(X, y).tree_ == model.fit(X[::-1], y[::-1]).tree_


@pytest.mark.parametrize("n_features", [3, 5, 12])
def test_every_pair_of_features_is_drawn_about_as_often(n_features):
    """Of equal columns, the first one that is drawn wins."""
    X, y = np.arange(4.0)[:, None].repeat(n_features, axis=1), [0, 0, 1, 1]
    roots = [
        DecisionTreeClassifier(max_features=2, random_state=seed).fit(X, y).tree_.feature[0]
        for seed in range(600)
    ]
    n_pairs = np.arange(n_features - 1, 0, -1)
    counts = np.bincount(roots, minlength=n_features - 1)
    assert chisquare(counts, 600 * n_pairs / n_pairs.sum()).pvalue > 0.001
