"""Every node of a CART or ID3 tree against a brute-force search.

Kernels are compiled anew for each criterion, for more than two classes, for weights and for wide
codes, so the tests keep to few combinations.
"""

import numpy as np
import pytest

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from reference import tables
from reference.audit import assert_exact
from reference.tables import make_table, make_weights

pytestmark = pytest.mark.usefixtures("small_sizes")

CLASSIFICATION = [("gini", 2), ("gini", 5), ("entropy", 2), ("entropy", 5)]
CLASSIFICATION += [("error", 3), ("gain_ratio", 3)]
REGRESSION = [("squared_error", None), ("poisson", None)]
WEIGHTED = [("gini", 2), ("entropy", 2), ("entropy", 5), *REGRESSION]
every_criterion = pytest.mark.parametrize(("criterion", "n_classes"), CLASSIFICATION + REGRESSION)


def cart(criterion, **parameters):
    is_regression = (criterion, None) in REGRESSION
    estimator = DecisionTreeRegressor if is_regression else DecisionTreeClassifier
    return estimator(criterion=criterion, **{"max_depth": 6} | parameters)


@every_criterion
@pytest.mark.parametrize("columns", [*tables.NUMERIC, tables.categories])
def test_hard_columns(criterion, n_classes, columns):
    assert_exact(cart(criterion), *make_table(columns, n_classes))


@every_criterion
def test_pure_noise_to_the_last_leaf(criterion, n_classes):
    X, y = make_table(tables.missing, n_classes, noise=1e9, n_rows=500)
    assert_exact(cart(criterion, max_depth=None), X, y)


@pytest.mark.parametrize(("criterion", "n_classes"), WEIGHTED)
@pytest.mark.parametrize("kind", ["fractions", "integers", "wide"])
def test_weights(criterion, n_classes, kind):
    X, y = make_table(tables.mixed, n_classes)
    assert_exact(cart(criterion, max_depth=5), X.iloc[:, ::2], y, make_weights(kind))


@every_criterion
@pytest.mark.parametrize(
    "limits",
    [{"min_samples_leaf": 37, "min_samples_split": 100}, {"min_weight_fraction_leaf": 0.04}],
    ids=["rows", "weight"],
)
def test_leaf_minimums(criterion, n_classes, limits):
    X, y = make_table(tables.missing, n_classes, noise=5)
    weights = make_weights("fractions") if (criterion, n_classes) in WEIGHTED else None
    assert_exact(cart(criterion, **limits), X, y, weights)


def test_a_leaf_minimum_can_force_a_cut_inside_a_run_of_one_class():
    x = np.arange(3000.0)
    assert_exact(DecisionTreeClassifier(min_samples_leaf=101), x[:, None], x < 40)


def test_subsets_under_a_leaf_minimum():
    assert_exact(cart("gini", min_samples_leaf=30), *make_table(tables.categories, 5))


@pytest.mark.parametrize(("criterion", "n_classes"), [("entropy", 2), ("squared_error", None)])
def test_hundreds_of_categories(criterion, n_classes):
    assert_exact(
        cart(criterion, max_depth=3, category_penalty=0),
        *make_table(tables.many_categories, n_classes),
    )


def test_more_classes_than_a_signed_byte_holds():
    assert_exact(cart("gini", max_depth=2), *make_table(tables.near_duplicates, 140, n_rows=600))


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda y: y * 1e-9, id="tiny"),
        pytest.param(lambda y: y + 1e8, id="offset"),
        pytest.param(lambda y: np.append(y[:-1], 1e15), id="outlier"),
        pytest.param(lambda y: y**12, id="heavy-tailed"),
        pytest.param(np.floor, id="counts"),
    ],
)
def test_hard_targets(criterion, change):
    X, y = make_table(tables.heavy_tails)
    assert_exact(cart(criterion), X, change(y))


@pytest.mark.parametrize(("criterion", "n_classes"), [("entropy", 2), ("gini", 5), ("error", 3)])
@pytest.mark.parametrize("columns", [tables.categories, tables.missing])
def test_id3(criterion, n_classes, columns):
    assert_exact(ID3Classifier(criterion=criterion, max_depth=4), *make_table(columns, n_classes))


def test_id3_with_hundreds_of_categories():
    assert_exact(ID3Classifier(max_depth=2), *make_table(tables.many_categories, 5))


def test_weighted_id3():
    X, y = make_table(tables.categories, 5)
    assert_exact(ID3Classifier(max_depth=4), X, y, make_weights("integers"))


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("squared_error", None)])
def test_a_large_table_with_the_usual_sizes(criterion, n_classes, monkeypatch):
    monkeypatch.undo()
    X, y = make_table(tables.near_duplicates, n_classes, n_rows=40_000)
    assert_exact(cart(criterion, max_depth=4), X, y)
