"""What holds for any small table, both when it is sorted whole and when it is binned."""

import copy
import dataclasses
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from small_tables import matrices, problems

import gputree
from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    tuning,
)
from reference.audit import audited
from reference.plain_c45 import PlainC45

ESTIMATORS = [DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, C45Classifier]
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
seeded = partial(
    settings, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)


@pytest.fixture(autouse=True, params=["sorted", "binned"])
def path(request, monkeypatch):
    if request.param == "binned":
        sizes = {"uncoded_rows": 0, "most_small_rows": 4, "round_cells": 16, "tile_rows": 8}
        monkeypatch.setattr(tuning, "CPU", dataclasses.replace(tuning.CPU, **sizes))
        for module in ("dataset.binning", "grower.rules"):
            monkeypatch.setattr(f"gputree.{module}.BYTE_EDGES", 3)


def draw_problem(data, estimator):
    return data.draw(problems(regression=estimator is DecisionTreeRegressor))


@every_estimator
@seeded(max_examples=40)
@given(data=st.data(), is_weighted=st.booleans())
def test_the_tree_is_that_of_a_slow_reference(estimator, data, is_weighted):
    X, y, counts = draw_problem(data, estimator)
    weights = counts + 0.7 + (counts == 0) if is_weighted else None
    if estimator is C45Classifier:
        PlainC45(X, y, weights).assert_same_as(estimator(pruning=None).fit(X, y, weights), X)
    else:
        audited(estimator(), X, y, weights)


@every_estimator
@seeded(max_examples=25)
@given(data=st.data())
def test_whole_weights_equal_repeated_rows(estimator, data):
    X, y, counts = draw_problem(data, estimator)
    if estimator is C45Classifier:  # it counts the levels and classes of rows that weigh nothing
        counts = counts + 1
    rows = np.arange(len(y)).repeat(counts)
    repeated = estimator().fit(X.iloc[rows], y[rows])
    weighted = estimator().fit(X, y, counts)
    for name in ("feature", "threshold", "integer_threshold"):
        np.testing.assert_array_equal(getattr(weighted.tree_, name), getattr(repeated.tree_, name))
    present = X[counts > 0]
    unit = abs(y).max()
    np.testing.assert_allclose(weighted.predict(present), repeated.predict(present), 0, 1e-9 * unit)


@every_estimator
@seeded(max_examples=15)
@given(data=st.data())
def test_row_order_changes_nothing_and_the_input_is_left_alone(estimator, data):
    problem = draw_problem(data, estimator)
    before = copy.deepcopy(problem)
    shuffled = problem.take(data.draw(st.permutations(range(len(problem.y)))))
    model = estimator().fit(*problem)
    model.predict(problem.X)
    assert model.tree_ == estimator().fit(*shuffled).tree_
    pd.testing.assert_frame_equal(problem.X, before.X, check_exact=True)
    np.testing.assert_equal(problem[1:], before[1:])


@every_estimator
@seeded(max_examples=15)
@given(data=st.data())
def test_a_saved_model_is_the_model(estimator, tmp_path, data):
    problem = draw_problem(data, estimator)
    model = estimator().fit(*problem)
    gputree.save(model, tmp_path / "model.json")
    loaded = gputree.load(tmp_path / "model.json")
    assert (loaded.tree_, loaded.schema_) == (model.tree_, model.schema_)
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict(problem.X), model.predict(problem.X), strict=True)


def layouts(array, file):
    """The same numbers in other memory."""
    np.save(file, array)
    frozen, unaligned = array.copy(), np.zeros(array.shape, [("pad", "i1"), ("x", array.dtype)])
    frozen.flags.writeable, unaligned["x"] = False, array
    return [
        frozen,
        np.asfortranarray(array),
        array.repeat(2, 0)[::2],
        np.flip(np.flip(array).copy()),
        unaligned["x"],
        np.load(file, mmap_mode="r"),
        array.astype(array.dtype.newbyteorder(">")),
    ]


@seeded(max_examples=25)
@given(table=matrices())
def test_layout_and_width_change_nothing(tmp_path_factory, table):
    (X, y), folder = table, tmp_path_factory.mktemp("mapped")
    weights = 1.0 + np.arange(len(y)) % 3
    forms = [layouts(array, folder / f"{i}.npy") for i, array in enumerate((X, y, weights))]
    others = [
        *zip(*forms, strict=True),
        *((X.astype(t), y.astype(t), weights.astype(t)) for t in ("f2", "f4", "g")),
        (scipy.sparse.csr_array(X), y, weights),
    ]
    usual, before = DecisionTreeClassifier().fit(X, y, weights), copy.deepcopy(others[:-1])
    for other in others:
        assert DecisionTreeClassifier().fit(*other).tree_ == usual.tree_
        np.testing.assert_array_equal(usual.apply(other[0]), usual.apply(X))
    np.testing.assert_equal(others[:-1], before)
