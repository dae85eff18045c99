"""Fits that must give the same tree from shards as from memory, and ways to cut their tables."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from reference import tables

N_ROWS = 3000
CV = {"pruning": "cross_validation", "cv": 2, "max_depth": 4}
# An estimator, and whether its rows have weights.
CASES = {
    "cart": (DecisionTreeClassifier(), False),
    "shallow": (DecisionTreeClassifier(max_depth=3, class_weight="balanced"), True),
    "regression": (DecisionTreeRegressor(max_depth=7, min_samples_leaf=3), True),
    "id3": (ID3Classifier(max_depth=4, pruning="pessimistic"), False),
    "c45": (C45Classifier(max_depth=5), False),
    "c45-weighted": (C45Classifier(max_depth=3), True),
    "max_bins": (DecisionTreeClassifier(max_bins=16, max_features=5, random_state=3), False),
    "best-first": (DecisionTreeRegressor(max_leaf_nodes=40), False),
    "reduced_error": (DecisionTreeRegressor(max_depth=5, pruning="reduced_error"), False),
    "c45-reduced_error": (C45Classifier(max_depth=3, pruning="reduced_error"), False),
    "cross_validation": (DecisionTreeClassifier(**CV), True),
    "c45-cross_validation": (C45Classifier(**CV | {"max_depth": 2}), False),
    "scorer": (DecisionTreeClassifier(**CV | {"max_depth": 2}, scoring="f1_macro"), False),
    "splitter": (
        DecisionTreeRegressor(**CV | {"cv": KFold(2, shuffle=True, random_state=0)}),
        False,
    ),
}


def frame_for(case, n_rows=N_ROWS):
    """Every kind of column, sorted by the target, so that shards differ as much as they can."""
    model, is_weighted = CASES[case]
    is_regression = isinstance(model, DecisionTreeRegressor)
    X, y = tables.make_table(tables.mixed, None if is_regression else 2, n_rows=n_rows, noise=0.5)
    frame = X.assign(label=y if is_regression else np.array(["no", "yes"])[y])
    frame = frame.sort_values("label", kind="stable", ignore_index=True)
    # Words that only some shards have, and a stretch with none.
    words = (np.arange(n_rows) // 400 + np.random.default_rng(0).integers(0, 9, n_rows)).astype(str)
    frame["word"] = pd.Series(words, dtype="string").mask(np.arange(n_rows) > 0.9 * n_rows)
    if is_weighted:  # with a stretch that weighs nothing
        frame["w"] = tables.make_weights("fractions", n_rows) / 3 * (frame.index > 200)
    return frame


def fitted(case, X, **parameters):
    model, is_weighted = CASES[case]
    return clone(model).set_params(**parameters).fit(X, "label", "w" if is_weighted else None)


def cut(frame, n_shards, seed):
    """Shards of uneven sizes in a random order, one of them empty and one a single row."""
    rng = np.random.default_rng(seed)
    stops = sorted([*rng.integers(1, len(frame), n_shards - 3), 100, 100, 101])
    shards = [frame[a:b] for a, b in zip([0, *stops], [*stops, len(frame)], strict=True)]
    return [shards[i] for i in rng.permutation(len(shards))]


def assert_same_model(model, expected):
    assert model.schema_ == expected.schema_
    assert model.tree_ == expected.tree_
    observed = (vars(m.tree_.observed) if m.tree_.observed else None for m in (model, expected))
    np.testing.assert_equal(*observed)
    assert expected.tree_.n_nodes > 1
    np.testing.assert_array_equal(getattr(model, "classes_", 0), getattr(expected, "classes_", 0))
