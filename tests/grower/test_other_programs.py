"""Trees against those of Weka's J48 and Id3, R's rpart, and scikit-learn."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.tree

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from reference.reference_tables import TABLES
from reference.weka import assert_equals_weka

J48_OPTIONS = {
    "unpruned": {"pruning": None},
    "default": {},
    "no_raising": {"subtree_raising": False},
}
J48_KEPT = [name for name in TABLES if name != "survey-scores"]
NOMINAL = ["car", "contact-lenses", "kr-vs-kp", "weather-nominal"]
COMPLETE = [*NOMINAL, "credit-g", "diabetes", "fashion-mnist-10k", "glass", "iris", "letter"]
COMPLETE += ["weather-numeric"]
J48_REAL = [*COMPLETE, "adult", "breast-cancer", "hypothyroid", "labor", "mushroom", "penguins"]
J48_REAL += ["soybean", "titanic", "vote"]
RPART = [name for name in COMPLETE if "weather" not in name]  # too small for rpart to split
RPART += ["abalone", "cpu", "diamonds", *(name for name in TABLES if name != "survey-gaps")]


@pytest.fixture
def load(shared_data):
    """A function from a table's name and a program's to X, y and that program's result."""

    def table_and_result(name, program):
        if name in TABLES:
            X, folder = TABLES[name](), Path(__file__).parents[1] / "reference" / "trees"
        else:
            X, folder = pd.read_parquet(shared_data(name)), shared_data(name).parent / "reference"
        y = X.pop("target")
        return (
            X,
            y,
            json.loads(gzip.decompress((folder / f"{name}.{program}.json.gz").read_bytes())),
        )

    return table_and_result


@pytest.mark.parametrize("options", J48_OPTIONS)
@pytest.mark.parametrize("name", J48_KEPT)
def test_c45_equals_j48(name, options, load):
    X, y, result = load(name, "j48")
    assert_equals_weka(
        C45Classifier(**J48_OPTIONS[options]).fit(X, y), X, y, result["configs"][options]
    )


@pytest.mark.parametrize("name", J48_REAL)
def test_unpruned_c45_equals_j48_on_real_tables(name, load, request):
    if name == "glass":
        reason = "J48 will not cut between values within 1e-5, as some refractive indices are"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    X, y, result = load(name, "j48")
    assert_equals_weka(
        C45Classifier(pruning=None, device="cpu").fit(X, y), X, y, result["configs"]["unpruned"]
    )


@pytest.mark.parametrize("name", NOMINAL)
def test_id3_equals_weka(name, load):
    X, y, result = load(name, "id3")
    assert_equals_weka(ID3Classifier().fit(X, y), X, y, result)


def test_id3_goes_on_where_weka_stops_for_want_of_gain(load):
    X, y, result = load("survey-nominal", "id3")
    model = ID3Classifier().fit(X, y)
    tree = model.tree_
    total = tree.weight * tree.impurity
    gain = total - np.bincount(tree.parent[1:], total[1:], tree.n_nodes)
    model.tree_ = tree.cut(gain < 1e-9)
    assert model.tree_.n_nodes < tree.n_nodes
    assert_equals_weka(model, X, y, result)


@pytest.mark.parametrize("name", RPART)
def test_the_root_gains_as_much_as_rparts(name, load):
    X, y, result = load(name, "rpart")
    estimator = DecisionTreeClassifier if result["classes"] else DecisionTreeRegressor
    tree = estimator(max_depth=1, device="cpu").fit(X, y).tree_
    before, *after = tree.weight * tree.impurity
    gain = (before - sum(after)) / (1 if result["classes"] else before)  # in rpart's units
    assert gain >= result["root"]["primary"]["improve"] * (1 - 1e-9)


@pytest.mark.parametrize("name", ["letter", "fashion-mnist-10k", "flights", "kddcup99"])
def test_cart_equals_scikit_learn_but_for_ties(name, shared_data):
    """Follow both trees for as long as they divide the rows alike; where not, they must tie."""
    table = pd.read_parquet(shared_data(name))
    y = table.pop("target").cat.codes.to_numpy()
    X = table.select_dtypes("number").to_numpy(np.float32)
    ours = DecisionTreeClassifier(max_depth=8, device="cpu").fit(X, y)
    theirs = sklearn.tree.DecisionTreeClassifier(max_depth=8, random_state=0).fit(X, y)
    our_nodes = nodes_by_rows(ours.decision_path(X), ours.tree_.parent, ours.tree_.impurity)
    their_nodes = nodes_by_rows(
        theirs.decision_path(X), parents(theirs.tree_), theirs.tree_.impurity
    )
    common = our_nodes.keys() & their_nodes.keys()
    assert len(common) > 0.8 * len(their_nodes)
    for key in common:
        assert our_nodes[key] == pytest.approx(their_nodes[key], rel=1e-9, abs=1e-9)


def parents(tree):
    parent = np.full(tree.node_count, -1)
    splits = np.flatnonzero(tree.children_left >= 0)
    parent[tree.children_left[splits]] = parent[tree.children_right[splits]] = splits
    return parent


def nodes_by_rows(paths, parent, impurity):
    """Each node's total impurity before and after its split, by its depth and its set of rows."""
    fingerprints = np.random.default_rng(0).integers(0, 2**40, paths.shape[0]) @ paths
    before = impurity * (np.ones(paths.shape[0]) @ paths)
    after = np.bincount(parent[1:], before[1:], len(parent))
    depth = np.zeros(len(parent), int)
    for node in range(1, len(parent)):
        depth[node] = depth[parent[node]] + 1
    return {(depth[i], fingerprints[i]): (before[i], after[i]) for i in range(len(parent))}
