"""A model's life: fitting, interrupting, refitting, pickling, and moving between devices."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cupy
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    UnseenCategoryWarning,
)

CLASSIFIERS = [DecisionTreeClassifier, ID3Classifier, C45Classifier]
X, y = load_iris(return_X_y=True)
SPECIES = np.array(["setosa", "versicolor", "virginica"])[y]


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(
    "pair",
    [
        pd.array([2**53, 2**53 + 1]),
        np.array([2**64 - 2, 2**64 - 1], "u8"),
        pd.to_datetime([2**60, 2**60 + 1], utc=True),
        pd.to_timedelta([1, 2]),
        pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
        [False, True],
        ["a", "b"],
    ],
    ids=lambda pair: str(pd.Series(pair).dtype),
)
def test_any_column_can_decide_the_class(estimator, pair):
    frame = pd.DataFrame({"flat": 0.5, "empty": None, "signal": pair}).iloc[[0, 1] * 10]
    labels = ["no", "yes"] * 10
    model = estimator().fit(frame, labels)
    assert model.predict(frame[["signal", "empty", "flat"]]).tolist() == labels
    assert model.feature_importances_.tolist() == [0, 0, 1]


def test_a_new_category_goes_where_a_missing_value_goes():
    model = DecisionTreeClassifier().fit([["a"], ["b"], [None]], [0, 1, 1])
    with pytest.warns(UnseenCategoryWarning) as caught:
        assert model.predict([["c"], ["a"]]).tolist() == [1, 0]
    assert caught[0].filename == __file__


def test_a_tie_goes_to_the_first_declared_class():
    labels = pd.Categorical(["a", "b"], categories=["b", "a"])
    model = DecisionTreeClassifier().fit([[0], [0]], labels)
    assert model.classes_.tolist() == ["a", "b"]
    assert model.predict([[0]]).tolist() == ["b"]
    assert model.feature_importances_.tolist() == [0]


def test_a_boolean_column_can_be_monotonic():
    flags = np.array([[False], [True]])
    fits = [DecisionTreeRegressor(monotonic_cst=[sign]).fit(flags, [0, 2]) for sign in (1, -1)]
    assert [model.predict(flags).tolist() for model in fits] == [[0, 2], [1, 1]]


@pytest.mark.parametrize("weight", [1e-9, 1 / 150, 0.5])
def test_c45_scales_light_weights_up_to_whole_rows(weight):
    light = C45Classifier().fit(X, y, np.full(len(y), weight))
    np.testing.assert_array_equal(light.apply(X), C45Classifier().fit(X, y).apply(X))
    assert light.get_n_leaves() > 2


def test_nothing_of_an_earlier_fit_remains():
    model = DecisionTreeClassifier().fit(pd.DataFrame(X, columns=list("abcd")), y)
    model.predict(X)
    model.fit(X[:, :2], SPECIES)
    assert not hasattr(model, "feature_names_in_")
    assert model.predict(X[:1, :2]).tolist() == ["setosa"]
    model.tree_ = model.tree_.cut(model.tree_.depth == 0)
    assert not model.apply(X[:, :2]).any()


def test_an_unfitted_model_says_so():
    model = DecisionTreeRegressor()
    for use in (model.get_depth, lambda: model.apply(X), lambda: model.feature_importances_):
        with pytest.raises(NotFittedError):
            use()


def test_limits_out_of_reach_change_nothing():
    limits = dict.fromkeys(["max_depth", "max_leaf_nodes", "max_bins", "max_features"], 10**30)
    assert (
        DecisionTreeClassifier(**limits).fit(X, y).tree_ == DecisionTreeClassifier().fit(X, y).tree_
    )


def test_the_seed_decides_a_random_tree():
    def tree(seed):
        return DecisionTreeClassifier(max_features=1, random_state=seed).fit(X, y).tree_

    assert tree(1) == tree(1) != tree(2)
    assert tree(np.random.RandomState(1)) == tree(np.random.RandomState(1))


def test_fitting_and_predicting_from_several_threads():
    table = np.random.default_rng(0).normal(size=(20_000, 6))

    def leaves(column):
        labels = table[:, column] * table[:, 5] > 0.1
        return DecisionTreeClassifier(max_depth=6).fit(table, labels).apply(table)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(leaves, [0, 1, 2, 3] * 2))
    np.testing.assert_array_equal(together, [leaves(column) for column in range(4)] * 2)


def test_a_notebook_shows_a_small_tree_and_only_the_parameters_of_a_large_one():
    def html(model):
        return model._repr_mimebundle_()["text/html"]

    assert "x2" in html(DecisionTreeClassifier().fit(X, y))
    large = DecisionTreeClassifier().fit(np.arange(600)[:, None], np.arange(600) // 2 % 2)
    for model in (DecisionTreeClassifier(), large):
        assert "DecisionTreeClassifier" in html(model)
        assert "<iframe" not in html(model)


def test_verbose_draws_a_bar_on_standard_error(capsys):
    DecisionTreeClassifier().fit(X, y)
    assert capsys.readouterr() == ("", "")
    DecisionTreeClassifier(verbose=True).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err


def test_ctrl_c_stops_a_fit_and_leaves_the_old_model(monkeypatch):
    reports = []

    def press_ctrl_c(fraction):
        reports.append(fraction)
        signal.raise_signal(signal.SIGINT)

    @contextmanager
    def interrupting_bar(*_):
        yield press_ctrl_c

    model = DecisionTreeClassifier().fit(X, y)
    before = model.predict(X)
    monkeypatch.setattr("gputree.estimators.base.progress_bar", interrupting_bar)
    noise = np.random.default_rng(0).normal(size=(50_000, 4))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(noise, np.arange(len(noise)) % 2)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert len(reports) == 1
    assert reports[0] < 1
    np.testing.assert_array_equal(model.predict(X), before)
    data = weakref.ref(noise)
    del noise
    gc.collect()
    assert data() is None


def test_rows_on_the_gpu_are_answered_there():
    on_gpu, labels = cupy.asarray(X), cupy.asarray(y)
    model = DecisionTreeClassifier(max_depth=3).fit(on_gpu, labels, cupy.ones(len(y)))
    reference = DecisionTreeClassifier(max_depth=3).fit(X, y, np.ones(len(y)))
    assert (model.device_, reference.device_) == ("cuda:0", "cpu")
    for method in ("predict", "predict_proba", "predict_log_proba", "apply"):
        answer = getattr(model, method)(on_gpu)
        np.testing.assert_allclose(answer.get(), getattr(reference, method)(X), strict=True)
    assert (model.decision_path(on_gpu) != reference.decision_path(X)).nnz == 0
    assert model.score(on_gpu, labels) == reference.score(X, y)
    assert DecisionTreeClassifier().fit(X, SPECIES).predict(on_gpu).tolist() == SPECIES.tolist()


def test_a_model_fitted_on_the_gpu_predicts_where_there_is_no_cupy():
    model = DecisionTreeClassifier(device="cuda").fit(X, y)
    model.predict(cupy.asarray(X))
    script = (
        "import pickle, sys; sys.modules['cupy'] = None; "
        "model, X = pickle.load(sys.stdin.buffer); print(model.predict(X).tolist())"
    )
    process = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps((model, X)),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        check=True,
    )
    assert process.stdout.decode().strip() == str(y.tolist())


def test_the_score_of_text_labels():
    X, y = np.arange(6.0)[:, None], np.array(list("aabbcc"), object)
    model, truth = DecisionTreeClassifier().fit(X, y), np.array(list("abbzcc"), object)
    assert model.score(X, truth) == 4 / 6
    assert model.score(X, truth, [1, 1, 1, 1, 1, 5]) == 0.8
    with pytest.raises((TypeError, ValueError)):
        model.score(X, np.arange(6))
