import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    UnseenCategoryWarning,
    explain,
    export_rules,
)
from gputree.table.schema import Feature, FeatureKind
from reference.handmade import APPLICANTS, Split, build, loans, nominal, stump, weather

FLOAT = Feature("x", FeatureKind.FLOAT)


def test_conditions_on_one_column_are_merged():
    assert [(rule.leaf, rule.text, rule.prediction) for rule in export_rules(loans())][:4] == [
        (1, "age <= 30", "no"),
        (5, "30 < age <= 45 and city in {Bergen, Oslo}", "yes"),
        (6, "30 < age <= 45 and (city not in {Bergen, Oslo} or missing)", "no"),
        (
            9,
            "(age > 45 or missing) and income is not missing and (joined <= 2022-01-08 or missing)",
            "yes",
        ),
    ]


def test_sets_of_categories_are_merged():
    left = Split(0, [[1, 0], [0, 1]], listed={0: 0, 1: 1, 2: 1})
    right = Split(0, [[1, 0], [0, 1]], listed={3: 0, 4: 1}, missing=1)
    root = Split(0, [left, right], listed={0: 0, 1: 0, 2: 0, 3: 1, 4: 1}, missing=1)
    rules = export_rules(build(root, [nominal("x", "abcdef")], ["n", "y"]))
    assert [r.text for r in rules] == ["x = a", "x in {b, c}", "x = d", "(x in {e, f} or missing)"]


def test_each_row_meets_the_printed_rule_of_its_leaf_alone():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((80, 1)) < 0.1, np.nan, rng.integers(0, 50, (80, 1)) / 10)
    model = DecisionTreeClassifier().fit(X, rng.integers(0, 2, 80))
    rules, cuts = export_rules(model), model.tree_.threshold
    values = np.concatenate([cuts, np.nextafter(cuts, -9), np.nextafter(cuts, 9), [np.nan]])
    sources = {r.leaf: r.text.replace("x0 is not", "not").replace("x0 is", "") for r in rules}
    for x, leaf in zip(values, model.apply(values[:, None]), strict=True):
        names = {"x0": x, "missing": np.isnan(x)}
        assert [number for number, source in sources.items() if eval(source, names)] == [leaf]


def test_printed_rule():
    assert str(export_rules(loans())).split("\n\n")[1] == (
        "Leaf 5\n"
        "    if 30 < age <= 45\n"
        "   and city in {Bergen, Oslo}\n"
        "  then yes\n"
        "       20 rows (20.0%); yes 90.0% [69.9%, 97.2%], no 10.0% [2.8%, 30.1%]"
    )


def test_rates_have_wilson_s_interval():
    for rule in export_rules(loans(), confidence=0.9):
        for rate in rule.rates.values():
            test = stats.binomtest(round(rate.value * rule.n_rows), rule.n_rows)
            assert rate[1:] == pytest.approx(tuple(test.proportion_ci(0.9, "wilson")))


def test_frame_has_raw_counts_beside_weights():
    frame = export_rules(weather()).to_frame()
    assert frame.loc[2, ["rule", "n_rows", "weight"]].tolist() == ["sky = rain", 4, 3.5]
    assert frame["support"].sum() == pytest.approx(1)
    assert math.isnan(frame.loc[3, "rate_stay"])


def test_figures_on_new_rows():
    X = APPLICANTS.iloc[[0, 0, 0, 0, 1]]
    rules = export_rules(loans(), X, ["no", "yes", "other", "no", "yes"], [1, 2, 1, 0, 4])
    first, second, unreached, *_ = rules
    assert (first.n_rows, first.weight, first.support) == (3, 4, 0.5)
    assert [rate.value for rate in first.rates.values()] == [0.25, 0.5]
    assert second.rates["yes"].value == 1
    assert str(unreached).endswith("0 rows (0.0% of weight)")


def test_the_unit_of_the_weights_does_not_change_an_interval():
    X, y = APPLICANTS.iloc[[0] * 5], ["no"] * 4 + ["yes"]
    plain, scaled = (export_rules(loans(), X, y, [w] * 5)[0].rates["no"] for w in (1, 1e-3))
    assert scaled == pytest.approx(plain)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_means_have_student_s_interval_on_old_and_new_rows(unit):
    X, y = np.repeat([[0.0], [1.0]], 6, axis=0), np.arange(12.0) ** 2
    model = DecisionTreeRegressor().fit(X, y * unit)
    expected = (y[:6].mean(), *stats.ttest_1samp(y[:6], 0).confidence_interval())
    for rules in (export_rules(model), export_rules(model, X, y * unit)):
        assert np.divide(rules[0].mean, unit) == pytest.approx(expected)


def test_a_poisson_mean_has_the_exact_interval():
    model = build((10, 2.0), [FLOAT]).set_params(criterion="poisson")
    expected = stats.chi2.ppf([0.025, 0.975], [40, 42]) / 20
    assert export_rules(model)[0].mean[1:] == pytest.approx(expected)


def test_labels_that_the_model_lacks_are_refused():
    with pytest.raises(ValueError, match="none of the model's classes"):
        export_rules(loans(), APPLICANTS, [0, 1, 0, 1])


def test_explanations_give_tests_and_values():
    explanations = explain(loans(), APPLICANTS)
    assert str(explanations[-1]) == (
        "Row 3: yes (90.0%, leaf 9)\n"
        "  age > 30 or missing  (age is 50)\n"
        "  age > 45 or missing  (age is 50)\n"
        "  income is not missing  (income is 3.5)\n"
        "  joined <= 2022-01-08 or missing  (joined is 2022-01-08)"
    )
    frame = explanations.to_frame()
    assert frame[frame["row"] == 2]["value"].tolist() == [40, 40, "Rome"]


def test_a_blended_explanation_gives_the_blended_answer():
    with pytest.warns(UnseenCategoryWarning):
        [found] = explain(weather(), pd.DataFrame({"sky": ["fog"], "wind": [3.0]}))
    assert found.outcome == f"play ({(6 + 0.5) / 9.5:.1%}, leaf 4)"
    assert found.steps[0].value == "fog"
    assert "unseen in training" in found.steps[0].remark
    assert "blended" in found.steps[0].remark


@pytest.mark.parametrize(
    ("feature", "cut", "value", "expected"),
    [
        (Feature("x", FeatureKind.INTEGER), 30.5, 30.25, "x <= 30.5  (x is 30.25)"),
        (FLOAT, 0.15, np.nextafter(0.15, 1), "x > 0.15  (x is 0.15000000000000002)"),
        (
            Feature("x", FeatureKind.FLOAT, single_precision=True),
            0.15000000223517418,
            0.15,
            "x <= 0.15000000223517418  (x is 0.15)",
        ),
    ],
)
def test_a_printed_test_is_true_of_the_printed_value(feature, cut, value, expected):
    model = stump(feature, cut, missing=int(value <= cut))
    assert str(explain(model, pd.DataFrame({"x": [value]}))[0].steps[0]) == expected


def test_rows_may_be_on_a_gpu(device):
    rows = np.array([[0.0], [1.0]])
    X = pytest.importorskip("cupy").asarray(rows) if device == "cuda" else rows
    model = stump(FLOAT, 0.5)
    assert [(e.prediction, e.steps[0].value) for e in explain(model, X)] == [("a", 0), ("b", 1)]
    assert [rule.n_rows for rule in export_rules(model, X, ["a", "b"])] == [1, 1]
