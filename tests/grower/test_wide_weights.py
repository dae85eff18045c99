"""Weights and targets that span many orders of magnitude cost neither digits nor splits."""

from fractions import Fraction

import numpy as np
import pytest
import sklearn.tree

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.grower.roots import plant
from reference import tables
from reference.audit import Audit, assert_exact, audited
from reference.tables import make_table, with_nominal

N_ROWS = 1200
NINE_DIGITS = {"rel": 1e-9, "abs": 0}


def orders(rng, n_orders):
    return 10 ** rng.uniform(-n_orders / 2, n_orders / 2, N_ROWS)


def one_heavy_row(rng, y):
    weights = rng.uniform(1, 2, N_ROWS)
    weights[rng.integers(N_ROWS)] = 10 ** rng.uniform(10, 30)
    return y, weights


def light_outliers(rng, y):
    factors = np.where(rng.random(N_ROWS) < 0.02, orders(rng, 15) * 10**7.5, 1)
    return y * factors, factors**-2.0


# Each turns ordinary positive targets into hard targets and weights.
REGRESSIONS = {
    "independent": lambda rng, y: (y * orders(rng, 30), orders(rng, 30)),
    "weights only": lambda rng, y: (y, orders(rng, 30)),
    "relative error": lambda rng, y: (y**10, y**-20),
    "equal products": lambda rng, y: (y**10, y**-10),
    "offset": lambda rng, y: (y + 1e9, orders(rng, 30)),
    "counts": lambda rng, y: (np.ceil(y), orders(rng, 20)),
    "one heavy row": one_heavy_row,
    "light outliers": light_outliers,
}
CLASS_WEIGHTS = {
    "independent": lambda rng, y: orders(rng, 30),
    "by class": lambda rng, y: 1e30 ** (y / y.max()) * rng.uniform(1, 2, N_ROWS),
    "one heavy row": lambda rng, y: one_heavy_row(rng, y)[1],
}


def columns(rng, n):
    return tables.near_duplicates(rng, n) | tables.categories(rng, n)


def assert_nine_digits(model, X, y, weights):
    """Of each node's value and impurity, however small they are beside the targets' range."""
    audit = Audit(model, X, y, weights)
    for node, rows, _, scorer in audit.nodes():
        value, impurity = model.tree_.value[node], model.tree_.impurity[node]
        assert value == pytest.approx(np.atleast_1d(scorer.value).astype(float), **NINE_DIGITS)
        last_bit = 0 if len(value) > 1 else 1e-31 * value[0] ** (1 + (model.criterion != "poisson"))
        expected = float(scorer.impurity / weights[rows].sum())
        assert impurity == pytest.approx(expected, rel=1e-9, abs=last_bit), f"node {node}"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", REGRESSIONS)
@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_regression(criterion, kind, seed, small_sizes):
    X, y = make_table(columns, seed=seed)
    y, weights = REGRESSIONS[kind](np.random.default_rng(seed), y)
    model = DecisionTreeRegressor(criterion=criterion, max_depth=6)
    assert_exact(model, X, y, weights)
    assert_nine_digits(model, X, y, weights)


def test_counts_with_zeros(small_sizes):
    X, y = make_table(tables.missing)
    model = DecisionTreeRegressor(criterion="poisson", max_depth=6)
    assert_exact(model, X, np.floor(y), orders(np.random.default_rng(0), 30))


@pytest.mark.parametrize("kind", ["independent", "relative error", "light outliers"])
def test_targets_of_both_signs(kind, small_sizes):
    rng, (X, y) = np.random.default_rng(0), make_table(columns)
    y, weights = REGRESSIONS[kind](rng, y)
    assert_exact(DecisionTreeRegressor(max_depth=6), X, y * rng.choice([-1, 1], N_ROWS), weights)


@pytest.mark.parametrize("kind", CLASS_WEIGHTS)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "error", "gain_ratio"])
def test_classification(criterion, n_classes, kind, small_sizes):
    X, y = make_table(columns, n_classes)
    weights = CLASS_WEIGHTS[kind](np.random.default_rng(0), y)
    model = DecisionTreeClassifier(criterion=criterion, max_depth=5)
    audited(model, X, y, weights)
    assert_nine_digits(model, X, y, weights)


@pytest.mark.parametrize("kind", CLASS_WEIGHTS)
def test_id3(kind, small_sizes):
    X, y = make_table(columns, 3)
    assert_exact(ID3Classifier(max_depth=3), X, y, CLASS_WEIGHTS[kind](np.random.default_rng(0), y))


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (C45Classifier(pruning=None), 3),
        (DecisionTreeClassifier(max_depth=5, min_weight_fraction_leaf=0.0301), 2),
        (DecisionTreeRegressor(max_leaf_nodes=20, monotonic_cst=[1] + [0] * 9), None),
    ],
    ids=["c45", "weight limit", "monotonic"],
)
def test_one_very_light_copy_of_a_row_changes_no_split(model, n_classes, small_sizes):
    X, y = make_table(columns, n_classes)
    rows = np.r_[:N_ROWS, 0]
    usual, widened = (
        model.fit(X.iloc[rows], y[rows], np.r_[np.full(N_ROWS, 2.0), last]).tree_
        for last in (0, 1e-30)
    )
    assert usual.n_leaves > 10
    for name in ("feature", "threshold", "listed_branch"):
        np.testing.assert_array_equal(getattr(widened, name), getattr(usual, name))
    np.testing.assert_allclose(widened.value, usual.value, atol=1e-9)


@pytest.mark.parametrize("noise", [2, 3])
def test_relative_errors_are_as_low_as_scikit_learns(noise):
    rng = np.random.default_rng(0)
    X = rng.random((50_000, 3), np.float32)
    y = np.exp(2 * (X[:, 0] > 0.7) + noise * rng.normal(size=len(X)))
    ours = audited(DecisionTreeRegressor(max_depth=4), with_nominal(X), y, y**-2)
    assert_nine_digits(ours, with_nominal(X), y, y**-2)
    theirs = sklearn.tree.DecisionTreeRegressor(max_depth=4).fit(X, y, y**-2)
    # Its float sums and its gap of 1e-7 can cost scikit-learn a split, so the trees may differ.
    errors = [((p / y - 1) ** 2).sum() for p in (ours.predict(with_nominal(X)), theirs.predict(X))]
    assert errors[0] <= errors[1] * (1 + 1e-9)


@pytest.mark.parametrize("estimator", [DecisionTreeRegressor, DecisionTreeClassifier])
def test_a_heavy_row_in_a_large_table_hides_no_signal(estimator):
    rng = np.random.default_rng(0)
    X, weights = rng.random((200_000, 2)), np.ones(200_000)
    y = (X[:, 0] > 0.7) + 0.3 * (X[:, 1] > 0.5) + rng.normal(0, 0.1, len(X))
    X[0], y[0], weights[0] = 0.4, 0, 1e12
    y = y if estimator is DecisionTreeRegressor else y > 0.6
    model = estimator(max_depth=1)
    assert_exact(model, with_nominal(X), y, weights)
    assert (model.tree_.feature[0], round(model.tree_.threshold[0], 2)) == (0, 0.7)


@pytest.mark.parametrize("outlier", [1e9, 1e15, -1e30])
@pytest.mark.parametrize("weight", [None, 3.0])
def test_the_mean_of_a_large_leaf_with_an_outlier(outlier, weight):
    y = np.r_[outlier, np.full(99_999, 0.3)]
    model = DecisionTreeRegressor().fit(with_nominal(np.zeros((len(y), 1))), y, weight)
    exact = (Fraction(outlier) + 99_999 * Fraction(0.3)) / len(y)
    assert model.tree_.value.item() == pytest.approx(float(exact), **NINE_DIGITS)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_whole_weights_of_classes_need_no_wide_sums(n_classes, small_sizes):
    X, y = make_table(columns, n_classes)
    weights = np.random.default_rng(0).choice([1, 3, 3_000_001], N_ROWS)
    model = audited(DecisionTreeClassifier(max_depth=6), X, y, weights)
    assert_nine_digits(model, X, y, weights)
    for given, is_narrow in ((weights, True), (weights + 0.1, False), (weights**2, False)):
        with model._opened(X, y, given) as opened:
            dataset = opened.dataset
            fmt = plant(dataset, dataset.targets, model._settings(*X.shape), None).rules.fmt
        assert (fmt.n_limbs == 1) == is_narrow


def test_weights_as_far_apart_as_boosting_leaves_them(small_sizes):
    X, y = make_table(columns, 2)
    weights = np.exp(-np.random.default_rng(0).uniform(0, 600, N_ROWS))
    assert_exact(DecisionTreeClassifier(max_depth=4), X, y, weights)
