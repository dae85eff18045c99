"""A converted tree under scikit-learn's tools, and under those that read only thresholds."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as sklearn_tree
from sklearn.inspection import partial_dependence
from sklearn.tree._utils import SPLIT_CATEGORICAL_BITSET

from gputree import DecisionTreeRegressor, ID3Classifier, to_sklearn
from gputree.table.schema import Feature, FeatureKind
from reference.handmade import Split, build, loans, nominal, weather

FLOAT = Feature("x", FeatureKind.FLOAT)
STORES = pd.DataFrame({"store": [1.0, 2.0, 3.0, 4.0] * 5})
SALES = [0, 10, 0, 10] * 5


def leaves_by_thresholds(tree, matrix):
    """The walk of SHAP, dtreeviz and `plot_tree`, which know no categorical splits."""
    leaves = []
    for row in matrix:
        node = 0
        while tree.children_left[node] >= 0:
            value = row[tree.feature[node]]
            left = value <= tree.threshold[node] or (
                value != value and tree.missing_go_to_left[node]
            )
            node = (tree.children_left if left else tree.children_right)[node]
        leaves.append(node)
    return leaves


def test_a_set_of_categories_is_scikit_learn_s_own_split():
    ours = to_sklearn(DecisionTreeRegressor(categorical_features=[0]).fit(STORES, SALES))
    theirs = sklearn_tree.DecisionTreeRegressor(categorical_features=[0]).fit(STORES, SALES)
    assert ours.tree_.split_kind[0] == SPLIT_CATEGORICAL_BITSET
    for name in ("n_features_in_", "is_categorical_", "feature_importances_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert_array_equal(ours.tree_.split_kind, theirs.tree_.split_kind)
    ranked = ours.categories_["store"]
    assert [ranked[int(rank)] for rank in ours.encode(STORES)[:4, 0]] == [1, 2, 3, 4]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_partial_dependence_on_a_category(dtype, form):
    X = form(STORES.astype(dtype))
    converted = to_sklearn(DecisionTreeRegressor(categorical_features=[0]).fit(X, SALES))
    assert partial_dependence(converted, X, [0])["average"].tolist() == [[0, 10, 0, 10]]
    assert converted.predict(X).tolist() == converted.predict(converted.encode(X)).tolist() == SALES


def test_an_encoded_matrix_is_a_plain_array_that_stays_encoded():
    converted = to_sklearn(DecisionTreeRegressor(categorical_features=[0]).fit(STORES, SALES))
    matrix = converted.encode(STORES)
    assert (type(matrix), matrix.dtype) == (np.ndarray, np.float32)
    for same in (matrix.copy(), np.array(matrix), matrix[range(20)], converted.encode(matrix)):
        assert converted.predict(pickle.loads(pickle.dumps(same))).tolist() == SALES


def test_partial_dependence_on_numbers_that_float32_merges():
    X = 1e9 + STORES
    converted = to_sklearn(DecisionTreeRegressor().fit(X, SALES))
    assert partial_dependence(converted, X, [0])["average"].tolist() == [[0, 10, 0, 10]]


@pytest.mark.parametrize("estimator", [DecisionTreeRegressor, ID3Classifier])
@pytest.mark.parametrize("n_levels", [3, 12, 256, 300])
def test_bitsets_and_thresholds_both_give_the_model_s_leaves(estimator, n_levels):
    rng = np.random.default_rng(n_levels)
    codes = np.append(np.arange(n_levels), rng.integers(-1, n_levels, 900))
    X = pd.DataFrame(
        {name: pd.Categorical.from_codes(rng.permutation(codes), range(n_levels)) for name in "ab"}
    )
    X["c"] = rng.normal(size=len(X))
    model = estimator(max_depth=6).fit(X, rng.integers(0, 3, len(X)))
    converted = pickle.loads(pickle.dumps(to_sklearn(model)))
    X = X.assign(a=X["a"].array[::-1])
    assert_array_equal(converted.source_nodes_[converted.apply(X)], model.apply(X))
    assert leaves_by_thresholds(converted.tree_, converted.encode(X)) == list(converted.apply(X))
    assert (SPLIT_CATEGORICAL_BITSET in converted.tree_.split_kind) == (n_levels <= 256)
    if estimator is DecisionTreeRegressor:
        X = X.dropna()
        found, expected = (
            partial_dependence(m, X[:40], ["a"], categorical_features=["a", "b"])["average"]
            for m in (converted, model)
        )
        assert_allclose(found, expected)


def test_only_a_set_that_no_order_allows_gets_a_column():
    def by_city(*left):
        return Split(
            1,
            [[1, 0], [0, 1]],
            listed={code: int(code not in left) for code in range(4)},
            missing=1,
        )

    root = Split(0, [by_city(0, 2), Split(0, [by_city(1, 3), by_city(0, 1)], 2.0)], 1.0)
    converted = to_sklearn(build(root, [FLOAT, nominal("city", "abcd")], ["no", "yes"]))
    assert converted.feature_names_in_.tolist() == ["x", "city", "city in {c, d} or missing"]


def test_scikit_learn_s_own_tools_read_the_converted_tree():
    converted = to_sklearn(loans())
    assert isinstance(converted, sklearn_tree.DecisionTreeClassifier)
    text = sklearn_tree.export_text(converted, feature_names=converted.feature_names_in_)
    assert "|--- city <= 1.50" in text
    assert converted.categories_["city"][:2] == ["Bergen", "Oslo"]


def test_cuts_with_no_float32_between_them():
    root = Split(0, [[1, 0], Split(0, [[0, 1], [1, 0]], 1 + 2e-12)], 1 + 1e-12)
    X = pa.table({"x": [1, 1 + 1.5e-12, 1 + 3e-12, None]})
    assert to_sklearn(build(root, [FLOAT], ["a", "b"])).predict(X).tolist() == [*"abaa"]


def test_scikit_learn_cannot_blend():
    with pytest.raises(ValueError, match="blends all branches"):
        to_sklearn(weather())
    with pytest.raises(ValueError, match="'wind' has missing values"):
        to_sklearn(weather(), complete_rows=True).predict(
            pa.table({"sky": ["sun"], "wind": [None]})
        )
