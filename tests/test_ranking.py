"""rank_splits, against textbook figures and against the trees that it explains."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.datasets import load_diabetes

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    rank_splits,
)
from reference import tables

ROOT = Path(__file__).parents[1]


def example(name):
    X = pd.read_csv(ROOT / "examples" / f"{name}.csv")
    return X, X.pop(X.columns[-1])


def rounded(ranking, field):
    return {name: round(getattr(split, field), 3) for name, split in ranking.items()}


@pytest.mark.parametrize(
    ("criterion", "impurity", "gains"),
    [
        ("entropy", 1.571, [0.125, 0.534, 1.210, 0.695]),
        ("gini", 0.660, [0.060, 0.207, 0.500, 0.293]),
        ("error", 0.600, [0.100, 0.200, 0.500, 0.300]),
    ],
)
def test_transport(criterion, impurity, gains):
    X, y = example("transport")
    ranking = rank_splits(X, y, criterion=criterion)
    assert rounded(ranking, "gain") == dict(zip(X, gains, strict=True))
    assert set(rounded(ranking, "impurity_before").values()) == {impurity}
    assert list(ranking) == ["travel_cost", "income", "cars", "gender"]


def test_transport_tree():
    X, y = example("transport")
    model = ID3Classifier().fit(X, y)
    tree, root = model.tree_, model.schema_.features[model.tree_.feature[0]]
    assert (root.name, root.categories) == ("travel_cost", ("cheap", "expensive", "standard"))
    assert tree.is_leaf[1:4].tolist() == [False, True, True]
    assert model.classes_[tree.predicted_class[2:4]].tolist() == ["car", "train"]


def test_an_id_wins_on_gain_and_loses_on_gain_ratio():
    X, y = example("running")
    ranking = rank_splits(X, y, criterion="gain_ratio")
    for field, figures in {
        "gain": [0.985, 0.592, 0.522, 0.306],
        "split_info": [2.807, 1.557, 1.379, 1.557],
        "gain_ratio": [0.351, 0.380, 0.378, 0.197],
    }.items():
        assert rounded(ranking, field) == dict(zip(X, figures, strict=True))
    assert list(ranking) == ["weather", "temperature", "date", "wind"]
    assert next(iter(rank_splits(X, y))) == "date"


def test_gini_example():
    X, y = np.repeat([[0], [1]], [7, 13], axis=0), np.repeat([0, 1, 0, 1], [2, 5, 3, 10])
    impurities = DecisionTreeClassifier().fit(X, y).tree_.impurity
    assert impurities.round(3).tolist() == [0.375, 0.408, 0.355]
    assert rounded(rank_splits(X, y, "gini"), "gain") == {"x0": 0.001}


def test_the_docs_show_the_printed_table():
    assert str(rank_splits(*example("transport"))) in (ROOT / "docs/algorithms.md").read_text(
        "utf-8"
    )


def test_each_feature_has_scikit_learns_stump():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    for name, split in rank_splits(X, y, "squared_error").items():
        stump = sklearn.tree.DecisionTreeRegressor(max_depth=1).fit(X[[name]], y).tree_
        after = stump.impurity[1:] @ stump.n_node_samples[1:] / len(y)
        assert split.impurity_after == pytest.approx(after)
        assert split.threshold == pytest.approx(stump.threshold[0], abs=1e-7)
    assert str(rank_splits(X, y, "squared_error")).splitlines()[0].endswith("after      gain")


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (DecisionTreeClassifier(max_depth=3, min_samples_leaf=20), 2),
        (DecisionTreeRegressor(max_depth=3, min_weight_fraction_leaf=0.05), None),
        (ID3Classifier(max_depth=2), 5),
        (C45Classifier(max_depth=3, pruning=None), 5),
    ],
)
def test_a_nodes_own_split_ranks_first(model, n_classes):
    X, y = tables.make_table(tables.categories, n_classes)
    tree = model.fit(X, y).tree_
    for node in np.flatnonzero(~tree.is_leaf)[:12]:
        best = next(iter(rank_splits(X, y, model=model, node=node).values()))
        assert best.feature == X.columns[tree.feature[node]]
        assert best.impurity_before == pytest.approx(tree.impurity[node])
        assert (best.threshold or 0) == tree.threshold[node]


def test_on_the_gpu():
    import cupy

    X, y = tables.make_array(2)
    model = DecisionTreeClassifier(max_depth=2).fit(X, y)
    on_gpu = rank_splits(cupy.asarray(X), cupy.asarray(y), model=model, node=1)
    assert list(on_gpu.items()) == list(rank_splits(X, y, model=model, node=1).items())


def test_a_constant_feature_has_no_split():
    split = rank_splits([[1, 0], [1, 1]], [0, 1], "gini")["x0"]
    assert (split.split, split.gain) == (None, 0)


def test_bad_requests_name_the_cause():
    X, y = example("transport")
    model = ID3Classifier().fit(X, y)
    for arguments, message in [
        ({"criterion": "gain"}, "criterion must be one of"),
        ({"node": 1}, "pass model too"),
        ({"model": model, "node": 99}, "no node 99"),
        ({"model": model, "criterion": "gini"}, "ranks by 'entropy'"),
    ]:
        with pytest.raises(ValueError, match=message):
            rank_splits(X, y, **arguments)
