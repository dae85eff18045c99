"""The tree depends on the rows and the parameters, and on nothing else."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    tuning,
)
from gputree.dataset import BinnedTable
from reference import tables
from reference.tables import make_array, make_table, make_weights

# An estimator, its number of classes, and the kind of its weights.
CASES = {
    "gini": (DecisionTreeClassifier(), 2, None),
    "gini-weighted": (DecisionTreeClassifier(min_weight_fraction_leaf=0.002), 2, "wide"),
    "entropy": (DecisionTreeClassifier(criterion="entropy", min_samples_leaf=3), 5, "fractions"),
    "error": (DecisionTreeClassifier(criterion="error"), 3, None),
    "gain_ratio": (DecisionTreeClassifier(criterion="gain_ratio", max_depth=8), 3, None),
    "squared_error": (DecisionTreeRegressor(max_depth=8), None, None),
    "poisson": (DecisionTreeRegressor(criterion="poisson", max_depth=6), None, "fractions"),
    "squared_error-vast": (DecisionTreeRegressor(max_depth=6), None, "vast"),
    "max_bins": (DecisionTreeClassifier(max_bins=32), 2, None),
    "max_features": (DecisionTreeClassifier(max_features=4, random_state=1), 2, None),
    "max_leaf_nodes": (DecisionTreeClassifier(max_leaf_nodes=20), 2, None),
    "id3": (ID3Classifier(max_depth=3), 5, None),
    "c45": (C45Classifier(pruning=None, max_depth=5), 5, None),
}
every_case = pytest.mark.parametrize("case", CASES)


def fit(case, rows=slice(None), columns=tables.mixed, **parameters):
    model, n_classes, kind = CASES[case]
    X, y = make_table(columns, n_classes, n_rows=600)
    weights = make_weights(kind, len(y))[rows] if kind else None
    return clone(model).set_params(**parameters).fit(X.iloc[rows], y[rows], weights)


def assert_same_on_cuda(case, columns=tables.mixed, **parameters):
    on_cpu, on_gpu = (
        fit(case, columns=columns, device=device, **parameters) for device in ("cpu", "cuda")
    )
    assert on_gpu.device_.startswith("cuda")
    assert on_gpu.tree_ == on_cpu.tree_


# Compiling these two would take a tenth of the whole suite's time.
SLOW = dict.fromkeys(["poisson", "gain_ratio"], pytest.mark.slow_to_emulate)


@pytest.mark.parametrize("case", [pytest.param(case, marks=SLOW.get(case, ())) for case in CASES])
def test_cuda(case, small_sizes):
    assert_same_on_cuda(case)


@pytest.mark.parametrize("case", ["gini", "entropy", "squared_error", "c45"])
def test_cuda_in_any_order_of_threads(case, gpu_schedule, small_sizes):
    assert_same_on_cuda(case, tables.infinities)


@pytest.mark.parametrize("case", ["id3", "c45"])
def test_cuda_with_codes_of_128_and_above(case):
    assert_same_on_cuda(case, tables.many_categories)


def test_cuda_with_a_monotonic_constraint(small_sizes):
    X, y = make_array()
    model = DecisionTreeRegressor(monotonic_cst=[1, -1, 0, 0, 1, 0], max_depth=6)
    assert model.fit(X, y).tree_ == clone(model).set_params(device="cuda").fit(X, y).tree_


def test_device_arrays_in_give_device_arrays_out():
    import cupy

    X, y = make_array(2, n_rows=5000)
    X[::7, 0] = np.nan
    on_cpu = DecisionTreeClassifier(max_depth=8).fit(X, y)
    on_gpu = DecisionTreeClassifier(max_depth=8).fit(cupy.asarray(X), cupy.asarray(y))
    assert on_gpu.tree_ == on_cpu.tree_
    for method in ("predict", "predict_proba", "apply"):
        result = getattr(on_gpu, method)(cupy.asarray(X))
        np.testing.assert_array_equal(result.get(), getattr(on_cpu, method)(X))


@every_case
def test_row_order(case, small_sizes):
    assert fit(case, np.random.default_rng(0).permutation(600)).tree_ == fit(case).tree_


@every_case
def test_thread_count(case, small_sizes):
    assert fit(case, n_jobs=1).tree_ == fit(case, n_jobs=2).tree_ == fit(case, n_jobs=7).tree_


@every_case
def test_tuning(case, request):
    usual = fit(case).tree_
    request.getfixturevalue("small_sizes")
    assert fit(case).tree_ == usual


@every_case
def test_histograms_taken_a_few_features_at_a_time(case, small_sizes, monkeypatch):
    usual = fit(case).tree_
    monkeypatch.setattr(tuning.CPU, "histogram_bytes", 4000)
    assert fit(case).tree_ == usual


@pytest.mark.parametrize("case", ["gini", "c45"])
def test_cuda_with_a_few_features_at_a_time(case, small_sizes, monkeypatch):
    monkeypatch.setattr(tuning.CUDA, "histogram_bytes", 12_000)
    assert_same_on_cuda(case, tables.mixed, max_depth=3)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        read_only,
        pytest.param(lambda X: X.repeat(2, 0).repeat(3, 1)[::2, ::3], id="strided"),
        pytest.param(lambda X: X[::-1, ::-1].copy()[::-1, ::-1], id="reversed"),
        pytest.param(lambda X: X.astype(">f4"), id="big-endian"),
        np.float16,
        np.float64,
        scipy.sparse.csc_array,
        scipy.sparse.csr_matrix,
    ],
)
def test_layout_and_width(convert, device):
    X, y = make_array(2)
    model = DecisionTreeClassifier(max_depth=6, device=device)
    assert clone(model).fit(convert(X), y).tree_ == model.fit(X, y).tree_


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.uint16, np.uint32])
def test_integer_width(dtype, device):
    X, y = make_array(2)
    X = X.astype(np.int64).astype(dtype)  # the unsigned types wrap, and so use their top bit
    model = DecisionTreeClassifier(max_depth=6, device=device)
    assert clone(model).fit(X, y).tree_ == model.fit(X.astype(np.int64), y).tree_


def test_the_input_is_left_alone(small_sizes):
    inputs = (*make_array(), make_weights("fractions"))
    copies = [array.copy() for array in inputs]
    DecisionTreeRegressor().fit(*inputs)
    np.testing.assert_equal(inputs, copies)


@pytest.mark.parametrize("case", ["gini", "entropy", "squared_error", "id3"])
def test_integer_weights_equal_repeated_rows(case, small_sizes):
    model, n_classes, _ = CASES[case]
    model = clone(model).set_params(min_samples_leaf=1)
    X, y = make_table(tables.mixed, n_classes)
    weights = make_weights("integers")
    rows = np.repeat(np.arange(len(y)), weights)
    weighted, repeated = (
        clone(model).fit(X, y, weights).tree_,
        model.fit(X.iloc[rows], y[rows]).tree_,
    )
    for name in ("feature", "threshold", "integer_threshold", "listed_branch", "missing_branch"):
        np.testing.assert_array_equal(getattr(weighted, name), getattr(repeated, name), name)
    np.testing.assert_allclose(weighted.weight, repeated.weight)
    np.testing.assert_allclose(weighted.value, repeated.value)


def threaded_tree(case):
    return fit(case, n_jobs=2).tree_


def test_concurrent_fits(small_sizes):
    cases = ["gini", "entropy", "squared_error", "c45"] * 2
    with ThreadPoolExecutor(len(cases)) as pool:
        assert list(pool.map(threaded_tree, cases)) == list(map(threaded_tree, cases))


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_fit_after_fork(small_sizes):
    before = threaded_tree("gini")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_tree, ["gini"]).get(timeout=120) == before


@pytest.mark.parametrize("n_coarse_levels", [0, 1])
def test_finer_bins_where_only_noise_is_left(n_coarse_levels, device, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70_000, 2)).astype(np.float32)
    y = rng.random(len(X)) < 0.5 + 0.2 * n_coarse_levels * np.sign(X[:, 0])
    model, specs, bins = DecisionTreeClassifier(max_depth=2, device=device), [], BinnedTable.of
    monkeypatch.setattr(tuning.CPU, "fine_rows", len(X))
    coarse = clone(model).set_params(device="cpu").fit(X, y).tree_
    monkeypatch.setattr(getattr(tuning, device.upper()), "fine_rows", 0)
    monkeypatch.setattr("gputree.grower.node_rows.MOSTLY_REFINED", 0.05)
    monkeypatch.setattr(BinnedTable, "of", lambda own, spec: specs.append(spec) or bins(own, spec))
    assert model.fit(X, y).tree_ == coarse
    assert [spec.n_edges for spec in specs] == [254, 2046]


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier, C45Classifier])
def test_categories_and_missing_values_are_predicted_alike_on_the_gpu(estimator):
    import cupy

    frame, _ = make_table(tables.categories, 2, n_rows=600)
    X = np.column_stack([frame["nine"].cat.codes, frame["number"]]).astype(np.float64)
    y = X[:, 1] > X[:, 0] % 3 - 1
    X[::9, 0] = np.nan
    model = estimator(max_depth=4, categorical_features=[0], pruning=None).fit(X, y)
    assert {0, 1} <= set(model.tree_.feature)
    for method in ("predict", "predict_proba", "apply"):
        result = getattr(model, method)(cupy.asarray(X))
        np.testing.assert_array_equal(result.get(), getattr(model, method)(X))
