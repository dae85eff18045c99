"""Beyond a limit the refusal names it, and below one memory follows the size of the job."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gputree
from gputree import C45Classifier, DecisionTreeClassifier, ID3Classifier, limits
from reference.tables import with_nominal

X, Y = np.array([[0.0], [1.0]]), [0, 1]


@pytest.mark.parametrize("dtype", [np.int8, bool, object])
def test_too_many_rows_or_columns_are_refused_unread(dtype):
    def table(*shape):
        return np.broadcast_to(np.zeros(1, dtype), shape)

    with pytest.raises(
        ValueError, match="X has 8,589,934,592 rows, and the limit is 2,147,483,647"
    ):
        DecisionTreeClassifier().fit(table(2**33, 1000), table(2**33))
    with pytest.raises(ValueError, match="columns, and the limit is 16,777,216"):
        DecisionTreeClassifier().fit(table(2, 2**40), Y)


def test_too_many_sparse_columns():
    with pytest.raises(ValueError, match="columns, and the limit is 16,777,216"):
        DecisionTreeClassifier().fit(sparse.csr_array((2, 2**40)), Y)


def test_the_limit_on_classes():
    y = np.arange(2**14 + 1)
    assert DecisionTreeClassifier().fit(np.zeros((2**14, 1)), y[1:]).n_classes_ == 2**14
    for labels in (y, y.astype(str)):
        with pytest.raises(ValueError, match="y has 16,385 classes, and the limit is 16,384"):
            DecisionTreeClassifier().fit(y[:, None], labels)


@pytest.mark.parametrize("ids", [[1, 2, 3], ["a", "b", "c"], pd.Categorical([1, 1, 1], [1, 2, 3])])
def test_too_many_categories(ids, monkeypatch):
    monkeypatch.setattr(limits.CATEGORIES, "most", 2)
    model = DecisionTreeClassifier(categorical_features=["id"])
    with pytest.raises(ValueError, match="'id' has 3 categories, and the limit is 2"):
        model.fit(pd.DataFrame({"id": ids}), [0, 1, 0])


def test_a_tree_of_mostly_empty_branches_is_refused_before_it_is_laid_out():
    rows = np.arange(30_000)
    pairs = pd.DataFrame({"first": rows // 3, "second": rows % 10_000}).astype("category")
    with pytest.raises(ValueError, match="empty branches, and the limit is 33,554,432"):
        ID3Classifier().fit(pairs, (rows + rows // 10_000) % 3)


def test_too_large_a_model_file_is_neither_written_nor_read(tmp_path, monkeypatch):
    model, path = DecisionTreeClassifier().fit(X, Y), tmp_path / "model.json"
    gputree.save(model, path)
    size = path.stat().st_size
    monkeypatch.setattr(limits.FILE_BYTES, "most", size - 1)
    with pytest.raises(ValueError, match=f"{size:,} bytes or more, and the limit is {size - 1:,}"):
        gputree.load(path)
    with pytest.raises(ValueError, match="bytes or more, and the limit"):
        gputree.save(model, path)
    monkeypatch.setattr(limits.FILE_BYTES, "most", size)
    assert gputree.load(path).tree_ == model.tree_


def id_column(rng, X, score):
    return X.assign(id=pd.Categorical(rng.permutation(len(X)))), np.digitize(score, [-1, 1])


def many_classes(rng, X, score):
    return X, score.argsort().argsort() * 1000 // len(X)


def mostly_missing(rng, X, score):
    return X.mask(rng.random(X.shape) < 0.6), np.digitize(score, [-1, 1])


@pytest.mark.parametrize(
    ("model", "make"),
    [
        (ID3Classifier(), id_column),
        (C45Classifier(), id_column),
        (ID3Classifier(max_depth=8), many_classes),
        (C45Classifier(max_depth=3), mostly_missing),
    ],
)
def test_ten_times_the_rows_take_about_ten_times_the_memory(model, make):
    def peak(n_rows):
        rng = np.random.default_rng(0)
        numbers = rng.normal(size=(n_rows, 3))
        problem = make(rng, with_nominal(numbers), numbers.sum(axis=1))
        model.fit(*problem)  # compiles
        tracemalloc.start()
        try:
            model.fit(*problem)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(50_000) < 15 * peak(5000)


@pytest.mark.skipif("not config.getoption('--large')", reason="needs --large, and 6 GB of memory")
def test_a_table_of_more_than_two_billion_cells():
    X = np.zeros((1_000_000, 2500), np.int8)
    X[:, -1] = np.random.default_rng(0).integers(-100, 100, len(X))
    # Only rows beyond cell 2**31 tell the classes apart, so a wrapped index cannot pass.
    y = (X[:, -1] > 17) & (np.arange(len(X)) >= 900_000)
    X[:900_000, -1] = 0
    model = DecisionTreeClassifier().fit(X, y)
    assert model.tree_.feature.tolist() == [2499, -1, -1]
    assert model.tree_.threshold[0] == 17.5
    np.testing.assert_array_equal(model.predict(X), y)
