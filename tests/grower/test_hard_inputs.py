"""Small inputs that have tripped up tree libraries."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.tree import NodeKind
from reference.audit import assert_exact
from reference.tables import with_nominal

NAN, INF = np.nan, np.inf
STEPS = np.arange(5000)  # enough rows to be binned
REPEATS = 4  # enough rows for C4.5's leaves
UNPRUNED_C45 = functools.partial(C45Classifier, pruning=None)
BRANCH_ON_GAPS = [DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier]
every_estimator = pytest.mark.parametrize("estimator", [*BRANCH_ON_GAPS, UNPRUNED_C45])


def column(values):
    """A column beside a constant one of another dtype, which must not cost it any digits."""
    return with_nominal(pd.DataFrame({"x": values, "other": np.float32(0.5)}))


def fit(model, x, y, weights=None):
    rows = np.arange(len(y)).repeat(REPEATS)
    weights = None if weights is None else np.array(weights)[rows]
    return model.fit(column(x).iloc[rows], np.array(y)[rows], weights)


@every_estimator
@pytest.mark.parametrize(
    "x",
    [
        [0, 1e-7],
        [0, 5e-324],
        [1, np.nextafter(1, 2)],
        [np.nextafter(1, 0), 1],
        np.float32([1, 1 + 2**-23]),
        [2**53, 2**53 + 1],
        [-(2**63), 2**63 - 1],
        [2**63 - 2, 2**63 - 1],
        np.uint64([2**64 - 2, 2**64 - 1]),
        np.array([2**60, 2**60 + 1], "datetime64[ns]"),
        [1e308, 1.7e308],
        [-1.7e308, 1.7e308],
        np.float32([3e38, 3.3e38]),
        [1, INF],
        [-INF, 1],
        [-INF, INF],
    ],
    ids=str,
)
def test_any_two_values_can_be_told_apart(estimator, x, device):
    model = fit(estimator(device=device), x, [0, 1])
    assert model.predict(column(x)).tolist() == [0, 1]
    assert np.isfinite(model.tree_.threshold[0]) or x[0] == -INF


@every_estimator
@pytest.mark.parametrize(
    "x",
    [
        pytest.param(1 + STEPS * 2.0**-52, id="neighbouring"),
        pytest.param((STEPS - 2500) * 5e-324, id="subnormal"),
        pytest.param(1.7e308 + STEPS * 2.0**971, id="largest"),
        pytest.param(np.float32(3e38 + STEPS * 2.0**104), id="float32"),
        pytest.param(np.sign(STEPS - 2500) * 10 ** (abs(STEPS - 2500) / 4.2 - 300), id="wide"),
        pytest.param(np.r_[-INF, STEPS[2:], INF], id="infinite"),
        pytest.param(2**63 - 5000 + STEPS, id="int64"),
        pytest.param(np.uint64(2**63 - 2500) + np.uint64(STEPS), id="uint64"),
        pytest.param(np.longdouble(2**52) + STEPS, id="long double"),
        pytest.param((2**62 + STEPS).astype("M8[ns]"), id="dates"),
    ],
)
def test_values_are_told_apart_inside_a_bin(estimator, x):
    y = (STEPS + 1) // 701 % 2
    np.testing.assert_array_equal(estimator().fit(column(x), y).predict(column(x)), y)


@every_estimator
def test_the_two_zeros_are_one_value(estimator, device):
    assert fit(estimator(device=device), [-0.0, 0.0], [0, 1]).get_n_leaves() == 1


@every_estimator
def test_infinity_is_a_value(estimator, device):
    model = fit(estimator(device=device), [0, 1, INF], [0, 0, 1])
    assert model.predict(column([-INF, 0, 1, INF])).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("estimator", BRANCH_ON_GAPS)
@pytest.mark.parametrize(
    "x",
    [
        [0, 0, NAN, NAN],
        [1, 2, NAN, NAN],
        [1, INF, NAN, NAN],
        pd.array([1, 2, None, None], "Int64"),
        pd.to_datetime(["2020-01-01", "2021-01-01", None, None]),
    ],
    ids=["constant", "floats", "infinite", "integers", "dates"],
)
def test_a_split_on_missingness(estimator, x, device):
    model = fit(estimator(device=device), x, [0, 0, 1, 1])
    assert model.tree_.kind[0] == NodeKind.IS_MISSING
    assert model.predict(column(x)).tolist() == [0, 0, 1, 1]


def test_a_split_on_missingness_has_no_threshold(device):
    model = fit(DecisionTreeClassifier(device=device), [1, 2, NAN, NAN], [0, 0, 1, 1])
    assert model.predict(column([100, INF, -INF])).tolist() == [0, 0, 0]


@pytest.mark.parametrize("weight", [1e-300, 1e-9, 1, 1e300])
@pytest.mark.parametrize("target", [1e-300, 1e-9, 1e150])
def test_units_do_not_matter(target, weight, device):
    y = [0, 0, target, target]
    model = fit(DecisionTreeRegressor(device=device), [0.0, 1, 2, 3], y, [weight] * 4)
    assert model.tree_.threshold.tolist() == [1.5, 0, 0]
    assert model.predict(column([0.0, 1, 2, 3])).tolist() == y


@every_estimator
def test_a_row_of_weight_zero_is_not_there(estimator, device):
    model = fit(estimator(device=device), [0.0, 1, 10], [0, 1, 1], [1, 0, 1])
    assert model.tree_ == fit(estimator(device=device), [0.0, 10], [0, 1], [1, 1]).tree_
    assert model.tree_.threshold[0] == (0 if estimator is UNPRUNED_C45 else 5)


@every_estimator
@pytest.mark.parametrize("dtype", [object, "string", int])
@pytest.mark.parametrize("memory_limit", [None, "100kB"])
def test_nor_is_a_category_that_only_such_rows_have(estimator, dtype, memory_limit, device):
    pa = pytest.importorskip("pyarrow")
    x, y = np.repeat([1, 2, 3, 2], 1500), np.repeat([0, 1, 0, 1], 1500)
    X = pd.DataFrame({"x": x if dtype is int else x.astype(str), "y": y, "w": x != 1})
    X = X.astype({"x": dtype, "w": float})
    model = estimator(categorical_features=["x"], memory_limit=memory_limit, device=device)
    expected = model.fit(X[x != 1], "y", "w").tree_, model.schema_
    parts = pa.Table.from_pandas(X).to_reader(1500) if memory_limit else X
    assert (model.fit(parts, "y", "w").tree_, model.schema_) == expected


@every_estimator
def test_ties_go_to_the_lowest_feature_then_the_lowest_threshold(estimator, device):
    X, y = np.repeat([[0.0, 0], [1, 1]], REPEATS, axis=0), np.repeat([0, 1], REPEATS)
    for seed in range(3):
        assert estimator(device=device, random_state=seed).fit(X, y).tree_.feature[0] == 0
    assert fit(estimator(device=device), [0.0, 1, 2], [0, 1, 0]).tree_.threshold[0] <= 0.5


@pytest.mark.parametrize("estimator", BRANCH_ON_GAPS)
def test_a_new_category_goes_where_a_missing_value_goes(estimator, device):
    model = fit(estimator(device=device), ["a", "b", None], [0, 1, 1])
    with pytest.warns(UserWarning, match="x"):
        assert model.predict(column(["c", "a"])).tolist() == [1, 0]


def test_the_best_subset_is_not_a_cut_of_any_class_order(device):
    counts = np.array([[0, 0, 4], [16, 9, 25], [0, 16, 16], [1, 1, 0]])
    category, y = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    X = pd.DataFrame({"x": pd.Categorical(category)})
    assert_exact(DecisionTreeClassifier(device=device), X, y)


@pytest.mark.parametrize(("device", "n_rows"), [("cpu", 1500), ("cuda", 200)])
def test_a_very_deep_tree(device, n_rows):
    X, y = np.arange(float(n_rows))[:, None], np.arange(n_rows) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier(device=device).fit(X, y)))
    assert model.get_depth() == n_rows - 1
    np.testing.assert_array_equal(model.predict(X), y)


def test_targets_that_span_all_floats():
    y = np.repeat([-1.7e308, 1.7e308], 63)
    model = DecisionTreeRegressor().fit(np.arange(126.0)[:, None], y)
    assert model.tree_.threshold[0] == 62.5
    assert model.predict([[0.0], [125.0]]).tolist() == [-1.7e308, 1.7e308]
