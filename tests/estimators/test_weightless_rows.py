"""Rows of weight 0 give the tree that the table has without them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from sklearn.base import clone, is_classifier

from gputree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    rank_splits,
)
from reference import tables

MODELS = [
    DecisionTreeClassifier(min_samples_leaf=0.03),
    DecisionTreeClassifier(max_depth=4, class_weight="balanced", min_impurity_decrease=0.004),
    DecisionTreeClassifier(max_depth=4, max_bins=8, pruning="cross_validation", cv=2),
    DecisionTreeRegressor(min_samples_split=0.1),
    DecisionTreeRegressor(criterion="poisson", max_depth=4, pruning="reduced_error"),
    ID3Classifier(min_samples_split=0.05, pruning="pessimistic"),
    C45Classifier(min_samples_leaf=0.02),
    C45Classifier(pruning=None),
]


def columns(rng, n):
    return {
        "x": rng.normal(size=n),
        "gaps": tables.with_gaps(rng, rng.random(n), 0.1),
        "six": tables.nominal(rng, n, 6),
    }


def tables_for(model):
    """A frame with weightless rows, of classes or targets that no other row has, and without."""
    X, y = tables.make_table(columns, 3 if is_classifier(model) else None, noise=0.5, n_rows=1500)
    weights = np.random.default_rng(0).choice([0, 0, 1, 2], len(y)) * (X.index > 400)
    if is_classifier(model):
        y = np.where(weights, y, X.index % 9).astype(str)
    else:
        y = np.where(weights, y, -1e300)
    frame = X.assign(label=y, w=weights)
    return frame, frame[weights > 0]


def assert_same_tree(model, expected):
    tree, n_values = model.tree_, expected.tree_.value.shape[1]
    assert expected.get_n_leaves() > 2
    for name in ("feature", "threshold", "listed_branch", "n_rows", "weight", "impurity"):
        np.testing.assert_array_equal(getattr(tree, name), getattr(expected.tree_, name))
    np.testing.assert_array_equal(tree.value[:, :n_values], expected.tree_.value)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: "".join(repr(model).split()))
@pytest.mark.parametrize("is_sharded", [False, True], ids=["whole", "shards"])
def test_they_change_no_node(model, is_sharded):
    frame, without = tables_for(model)
    expected, model = clone(model).fit(without, "label", "w"), clone(model)
    if is_sharded:
        frame = ds.dataset(pa.Table.from_pandas(frame).to_batches(300))
        model.set_params(memory_limit="100kB")
    assert_same_tree(model.fit(frame, "label", "w"), expected)


def test_on_a_gpu():
    import cupy

    model = C45Classifier(min_samples_leaf=0.02, class_weight="balanced", pruning=None)
    frame, without = tables_for(model)
    y, weights = cupy.asarray(frame.pop("label").to_numpy(int)), frame.pop("w").to_numpy()
    on_gpu = clone(model).set_params(device="cuda").fit(frame, y, cupy.asarray(weights))
    assert_same_tree(on_gpu, model.fit(without, "label", "w"))


def test_they_change_no_ranking():
    frame, without = tables_for(model := DecisionTreeClassifier(min_samples_leaf=0.3))
    model.fit(without, "label", "w")
    found, expected = (
        rank_splits(X, "label", sample_weight="w", model=model) for X in (frame, without)
    )
    assert str(found) == str(expected)


def test_c45_still_counts_the_classes_that_a_type_declares():
    frame, without = tables_for(model := C45Classifier(pruning=None))
    declared = {"label": pd.CategoricalDtype(sorted(set(frame["label"])))}
    expected = clone(model).fit(without.astype(declared), "label", "w")
    assert_same_tree(clone(model).fit(frame.astype(declared), "label", "w"), expected)
    assert expected.tree_.n_nodes != model.fit(without, "label", "w").tree_.n_nodes
