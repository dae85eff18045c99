"""A table of mostly zeros is searched by its stored cells, and gives the dense table's tree."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.grower.sparse_level import SparseLevel
from reference.audit import assert_exact
from reference.tables import make_weights

N_ROWS = 500
# An estimator, its number of classes, and the kind of its weights.
CASES = {
    "gini": (DecisionTreeClassifier(), 2, None),
    "leaf-minimum": (DecisionTreeClassifier(min_samples_leaf=4), 2, None),
    "max_bins": (DecisionTreeClassifier(max_bins=4), 2, None),
    "max_features": (DecisionTreeClassifier(max_features=3, random_state=0), 2, None),
    "max_leaf_nodes": (DecisionTreeClassifier(max_leaf_nodes=12), 2, None),
    "monotonic": (DecisionTreeClassifier(monotonic_cst=[1, -1, 0] * 40), 2, None),
    "folds": (DecisionTreeClassifier(pruning="cross_validation", cv=2), 2, None),
    "id3": (ID3Classifier(), 5, None),
    "c45": (C45Classifier(), 5, None),
    "wide-regression": (DecisionTreeRegressor(), None, "vast"),
}


def table(n_classes, gaps=True, seed=0):
    """Negative, tied and stored zero values; a full column, and empty ones and empty rows."""
    rng = np.random.default_rng(seed)
    X = sparse.random_array((N_ROWS, 120), density=0.03, rng=rng, format="lil")
    X[:, [5, 6]], X[:9] = 0, 0
    X[9:, 7] = rng.random((N_ROWS - 9, 1))
    X = X.tocsc()
    X.data = np.round(rng.normal(0.5, 1, X.nnz), 1)
    score = X @ rng.normal(size=120) + rng.normal(0, 0.3, N_ROWS)
    if gaps:
        X.data[rng.random(X.nnz) < 0.05] = np.nan
    if n_classes is None:
        return X, score
    return X, np.quantile(score, np.arange(1, n_classes) / n_classes).searchsorted(score)


@pytest.fixture
def levels(monkeypatch):
    """A list that grows whenever stored cells are searched."""
    searched, search = [], SparseLevel.search
    monkeypatch.setattr(SparseLevel, "search", lambda *a: searched.append(search(*a)))
    return searched


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("seed", [0, 1])
def test_the_tree_is_the_dense_tables(case, seed, levels, request):
    model, n_classes, kind = CASES[case]
    X, y = table(n_classes, gaps=case != "c45", seed=seed)
    weights = make_weights(kind, N_ROWS) * (np.arange(N_ROWS) % 9 > 0) if kind else None
    dense = clone(model).fit(X.toarray(), y, weights)
    if seed:
        request.getfixturevalue("small_sizes")
    fitted = clone(model).fit(X, y, weights)
    assert levels
    assert fitted.tree_ == dense.tree_
    assert fitted.schema_ == dense.schema_
    for rows in (X, X.tocsr(), X.tocoo()):
        np.testing.assert_array_equal(fitted.apply(rows), dense.apply(X.toarray()))
        np.testing.assert_array_equal(fitted.predict(rows), dense.predict(X.toarray()))


def test_the_dense_tree_is_exact():
    X, y = table(2)
    assert_exact(DecisionTreeClassifier(max_depth=8), X.toarray(), y)


@pytest.mark.parametrize("case", ["gini", "max_features"])
def test_cuda(case, levels, gpu_schedule, small_sizes):
    model, (X, y) = clone(CASES[case][0]).set_params(max_depth=10), table(2)
    on_gpu = clone(model).set_params(device="cuda").fit(X, y)
    assert levels
    assert on_gpu.tree_ == model.fit(X.toarray(), y).tree_


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.bool_])
def test_integers(dtype, levels):
    X, y = table(2, gaps=False)
    X = (3 * X).astype(np.int64).astype(dtype)
    model = DecisionTreeClassifier()
    assert clone(model).fit(X, y).tree_ == model.fit(X.toarray().astype(np.int64), y).tree_
    assert levels


def test_c45_with_gaps():
    X, y = table(5)
    assert C45Classifier().fit(X, y).tree_ == C45Classifier().fit(X.toarray(), y).tree_


def test_no_stored_cells():
    model = DecisionTreeClassifier().fit(sparse.csr_array((9, 4)), np.arange(9) % 2)
    assert model.get_n_leaves() == 1
    assert model.predict(sparse.csr_array((2, 4))).tolist() == [0, 0]


@pytest.mark.parametrize("memory_limit", [None, "200MB"])
def test_memory_follows_the_stored_cells(memory_limit):
    DecisionTreeClassifier().fit(*table(2)).predict(table(2)[0].tocsr())  # compiles
    rng = np.random.default_rng(0)
    X = sparse.random_array((100_000, 100_000), density=2e-5, rng=rng, format="csr")
    y = X[:, :5].sum(axis=1) > 0
    tracemalloc.start()
    try:
        model = DecisionTreeClassifier(max_depth=20, memory_limit=memory_limit).fit(X, y)
        assert model.score(X, y) == 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 150e6  # a byte for each cell would be 10 GB
