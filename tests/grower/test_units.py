"""The unit of the targets or of the weights does not change the tree."""

import numpy as np
import pytest
from sklearn.base import clone

from gputree import C45Classifier, DecisionTreeRegressor, ID3Classifier, rank_splits
from reference import tables
from reference.tables import make_table, make_weights, with_nominal

pytestmark = [pytest.mark.usefixtures("small_sizes"), pytest.mark.filterwarnings("error")]

WEIGHTS = make_weights("fractions") + 0.1
GROWTH = [{}, {"max_leaf_nodes": 12}, {"pruning": "reduced_error"}]
CROSS_VALIDATED = {"pruning": "cross_validation", "scoring": "neg_mean_squared_error"}


def assert_same_splits(model, n_classes, y_unit, weight_unit):
    X, y = make_table(tables.heavy_tails, n_classes, noise=0.3)
    usual, scaled = clone(model).fit(X, y, WEIGHTS), model.fit(X, y * y_unit, WEIGHTS * weight_unit)
    assert usual.get_n_leaves() > 4
    np.testing.assert_array_equal(scaled.tree_.threshold, usual.tree_.threshold)
    np.testing.assert_allclose(scaled.feature_importances_, usual.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("parameters", GROWTH, ids=str)
@pytest.mark.parametrize(
    "units", [(1e-300, 1), (1e-170, 1e-200), (1e160, 1), (1e300, 1e300), (1e10, 1e300)], ids=str
)
def test_regression(parameters, units):
    assert_same_splits(DecisionTreeRegressor(max_depth=5, **parameters), None, *units)


@pytest.mark.parametrize("units", [(1e-120, 1e-200), (1e120, 1e200)], ids=str)
def test_cross_validated_regression(units):
    assert_same_splits(DecisionTreeRegressor(max_depth=5, **CROSS_VALIDATED), None, *units)


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_an_impurity_that_no_float_can_hold_is_refused(unit):
    with pytest.raises(ValueError, match="Rescale y"):
        rank_splits([[0.0], [1.0]], [0, unit], criterion="squared_error")
    with pytest.raises(ValueError, match="Rescale y"):
        assert_same_splits(DecisionTreeRegressor(max_depth=5, **CROSS_VALIDATED), None, unit, 1)


@pytest.mark.parametrize("parameters", [*GROWTH, {"pruning": "cross_validation"}], ids=str)
@pytest.mark.parametrize("unit", [1e-310, 1e305])
def test_classification(parameters, unit):
    assert_same_splits(ID3Classifier(max_depth=5, **parameters), 5, 1, unit)


@pytest.mark.parametrize("estimator", [ID3Classifier, C45Classifier])
@pytest.mark.parametrize("weight", [1e12, 1e18, 1e300])
def test_subtree_raising_with_weights_beside_which_its_slack_vanishes(estimator, weight):
    X, y = make_table(tables.heavy_tails, 5, noise=0.3)
    model = estimator(max_depth=5, pruning="error_based").fit(X, y, WEIGHTS * weight)
    grown = clone(model).set_params(pruning=None).fit(X, y, WEIGHTS * weight)
    assert model.score(X, y, WEIGHTS) >= grown.score(X, y, WEIGHTS) - 1e-9


def test_an_outlier_leaves_the_other_splits_in_order():
    X, y = make_table(tables.heavy_tails)
    X["flag"], y[0] = np.arange(len(y)) == 0, 1e300
    with_it = DecisionTreeRegressor(max_leaf_nodes=9).fit(X, y)
    without = DecisionTreeRegressor(max_leaf_nodes=8).fit(X[1:], y[1:])
    np.testing.assert_array_equal(with_it.predict(X[1:]), without.predict(X[1:]))


@pytest.mark.parametrize("unit", [1, 0.1, 1 / 3, 7e200])
def test_of_two_equal_gains_the_earlier_node_is_split(unit, device):
    # Each half gains 9 by a cut in its middle, but they differ in impurity, and so in rounding.
    y = np.array([0, 0, 3, 3, 100, 100.7, 103, 103.7])
    X = with_nominal(np.arange(8.0)[:, None])
    for targets in (y, y[::-1]):
        model = DecisionTreeRegressor(max_leaf_nodes=3, device=device).fit(X, targets * unit)
        assert model.tree_.threshold.tolist() == [3.5, 1.5, 0, 0, 0]
