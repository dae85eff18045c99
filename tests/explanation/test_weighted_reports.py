"""Reports give what was observed, say when it is weighted, and have intervals that cover."""

import tracemalloc

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

import gputree
from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree import export_rules as rules_of

matplotlib.use("agg")

# 20 of 100 rows are "yes" where x is 1, and 2 of 100 where it is 0.
X = pd.DataFrame({"x": np.repeat([0, 1], 100)})
Y = np.repeat(["no", "yes", "no", "yes"], [98, 2, 80, 20])
EIGHT_FOR_YES = {"no": 1, "yes": 8}
CLASSIFIERS = [DecisionTreeClassifier, ID3Classifier, C45Classifier]


def reports(model):
    figure = gputree.plot_tree(model)
    plt.close(figure)
    return [
        gputree.export_text(model),
        gputree.export_graphviz(model).replace("\\n", " "),
        gputree.export_html(model),
        " ".join(text.get_text() for text in figure.axes[0].texts),
    ]


def estimates(rules):
    return np.array([[rule.mean] if rule.mean else list(rule.rates.values()) for rule in rules])


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("class_weight", [EIGHT_FOR_YES, "balanced", {"no": 0.01, "yes": 0.08}])
@pytest.mark.parametrize("weights", [None, np.ones(200)], ids=["none", "ones"])
def test_class_weight_does_not_change_a_reported_rate(estimator, class_weight, weights, tmp_path):
    fitted = estimator(class_weight=class_weight).fit(X, Y, weights)
    gputree.save(fitted, tmp_path / "model.json")
    for model in (fitted, gputree.load(tmp_path / "model.json")):
        for report in reports(model):
            assert "(20.0% of 100 rows)" in report
            assert "Predictions follow class_weight" in report
        rule = rules_of(model)[1]
        assert (rule.prediction, rule.weight, rule.support) == ("yes", 100, 0.5)
        wilson = stats.binomtest(20, 100).proportion_ci(method="wilson")
        assert rule.rates["yes"] == pytest.approx((0.2, *wilson))


def test_predict_proba_keeps_class_weight_and_explain_gives_both():
    model = DecisionTreeClassifier(class_weight=EIGHT_FOR_YES).fit(X, Y)
    assert model.predict_proba(X[-1:])[0, 1] == pytest.approx(160 / 240)
    assert gputree.explain(model, X)[-1].outcome == "yes (score 66.7%, observed 20.0%, leaf 2)"
    assert "width:20.0%" in gputree.export_html(model)
    assert "weighted impurity" in gputree.export_graphviz(model, impurity=True)


def test_figures_by_sample_weight_say_so():
    weights = np.where(Y == "yes", 8, 1)
    model = DecisionTreeClassifier(pruning="cross_validation").fit(X, Y, weights)
    for report in reports(model):
        assert "weighted 66.7%; 100 rows, weight 240" in report
    for rules in (rules_of(model), rules_of(model, X, Y, weights)):
        assert "100 rows, weight 240 (67.8% of weight); weighted yes 66.7% [" in str(rules[1])
    assert "weighted neg_brier_score" in gputree.export_html(model)
    assert gputree.explain(model, X)[-1].outcome == "yes (weighted 66.7%, leaf 2)"
    assert "weighted" not in str(rules_of(model, X, Y))
    regression = DecisionTreeRegressor().fit(X, Y == "yes", weights)
    assert "0.666667 (weighted; 100 rows, weight 240)" in gputree.export_text(regression)
    assert "weighted mean 0.666667 [" in str(rules_of(regression))


def test_weights_of_0_and_1_report_as_no_weights_do():
    kept = np.arange(200) % 3 > 0
    weighted = DecisionTreeClassifier().fit(X, Y, kept)
    assert reports(weighted) == reports(DecisionTreeClassifier().fit(X[kept], Y[kept]))


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("unit", [1e-3, 1e-290])
def test_small_weights_are_reported_in_their_own_unit(estimator, unit):
    rules = rules_of(estimator().fit(X, Y, np.where(Y == "yes", 8, 1) * unit))
    assert_allclose([rule.weight for rule in rules], [114 * unit, 240 * unit])


def random_table(n_rows=600):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 2))
    y = np.sin(3 * X[:, 0]) + X[:, 0] + rng.normal(size=n_rows)
    return X, y, rng.lognormal(size=n_rows) * (rng.random(n_rows) > 0.1)


@pytest.mark.parametrize("unit", [None, 1, 1e-200, 1e200])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(class_weight={True: 5}),
        DecisionTreeClassifier(monotonic_cst=[1, 0], class_weight="balanced"),
        DecisionTreeRegressor(),
        DecisionTreeRegressor(monotonic_cst=[1, 0]),
    ],
    ids=str,
)
def test_training_figures_are_those_of_the_training_rows_after_pruning_too(model, unit):
    X, y, weights = random_table()
    y, weights = y + 1e6 if model._regression else y > 0, unit and unit * weights
    model = clone(model).set_params(max_depth=4, min_samples_leaf=5).fit(X, y, weights)
    for tree in (model, model.prune(n_leaves=4)):
        found, expected = rules_of(tree), rules_of(tree, X, y, weights)
        shift = 1e6 * model._regression
        assert_allclose(estimates(found) - shift, estimates(expected) - shift, atol=1e-6)
        assert_allclose([r.weight for r in found], [r.weight for r in expected])


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), DecisionTreeRegressor()], ids=str)
def test_light_leaves_keep_their_figures_beside_far_heavier_ones(model):
    X, y, weights = random_table()
    X, y = np.round(X[:, :1]).clip(-1, 1), y if model._regression else y > 0
    weights *= 1e4 ** X[:, 0]
    model = clone(model).fit(X, y, weights)
    assert model.get_n_leaves() == 3
    assert_allclose(estimates(rules_of(model)), estimates(rules_of(model, X, y, weights)), 1e-7)


def test_rows_held_out_for_pruning_are_not_counted():
    X, y, weights = random_table()
    model = DecisionTreeClassifier(pruning="reduced_error", class_weight={True: 3})
    assert model.fit(X, y > 0, weights).tree_.observed.is_weighted
    assert model.fit(X, y > 0, weights > 0).tree_.observed.is_weighted is False


def test_c45_counts_a_divided_row_in_parts():
    X, y, _ = random_table()
    X[::5, 0] = np.nan
    plain, tripled = (
        rules_of(C45Classifier(max_depth=1).fit(X, y > 0, weights)) for weights in (None, 3.0)
    )
    assert len(plain) == 2
    assert_allclose(estimates(tripled), estimates(plain))


@pytest.mark.parametrize("estimator", [DecisionTreeRegressor, C45Classifier])
def test_the_figures_are_the_same_on_every_device(estimator, device):
    X, y, weights = random_table(100)
    X[::5, 0] = np.nan
    expected = estimator(max_depth=2, device="cpu").fit(X, y > 0, weights)
    model = estimator(max_depth=2, device=device).fit(X[::-1], y[::-1] > 0, weights[::-1])
    assert_array_equal(estimates(rules_of(model)), estimates(rules_of(expected)))


def test_counting_the_figures_stays_within_the_memory_limit():
    X, y, weights = random_table(500_000)
    model, weights = DecisionTreeRegressor(max_depth=2, memory_limit="38MB"), weights + 1
    model.fit(X, y, weights)  # compiles
    tracemalloc.start()
    model.fit(X, y, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 38e6


N_DRAWS, N_ROWS = 400, 1000


def in_one_leaf_each(estimator, y, weights):
    """The intervals of each draw, as training rows and as new ones."""
    draws = np.repeat(np.arange(N_DRAWS), N_ROWS)[:, None]
    model = estimator.fit(draws, y, weights)
    assert model.get_n_leaves() == N_DRAWS
    return [estimates(r)[:, -1] for r in (rules_of(model), rules_of(model, draws, y, weights))]


def assert_covers(found, truth):
    # 95% of 400 draws, give or take three standard errors
    assert 0.917 < np.mean((found[:, 1] <= truth) & (truth <= found[:, 2])) < 0.983


@pytest.mark.parametrize("spread", [0, 0.7])
@pytest.mark.parametrize(("rate", "weight"), [(0.04, 8), (0.003, 50), (0.5, 0.02), (0.1, 1)])
def test_intervals_cover_a_rate_when_weights_go_with_the_class(rate, weight, spread):
    rng = np.random.default_rng(0)
    y = rng.random(N_DRAWS * N_ROWS) < rate
    weights = np.where(y, weight, 1) * rng.lognormal(0, spread, len(y))
    draws = np.repeat(np.arange(N_DRAWS), N_ROWS)[:, None]
    model = ID3Classifier(categorical_features=[0]).fit(draws, y, weights)
    assert model.get_n_leaves() == N_DRAWS
    for rules in (rules_of(model), rules_of(model, draws, y, weights)):
        assert_covers(estimates(rules)[:, 1], rate * weight / (rate * weight + 1 - rate))


def test_intervals_cover_a_mean_when_weights_go_with_the_target():
    y = np.random.default_rng(0).normal(size=N_DRAWS * N_ROWS)
    for found in in_one_leaf_each(DecisionTreeRegressor(), y, np.exp(0.7 * y)):
        assert_covers(found, 0.7)  # the weights move the normal distribution by so much


def test_intervals_cover_a_poisson_rate_weighted_by_exposure():
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(-2, 1, N_DRAWS * N_ROWS)
    y = rng.poisson(0.3 * exposure) / exposure
    for found in in_one_leaf_each(DecisionTreeRegressor(criterion="poisson"), y, exposure):
        assert_covers(found, 0.3)
