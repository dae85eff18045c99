"""scikit-learn's trees, node for node, on tables that are large enough to be binned and refined."""

import numpy as np
import pytest
import sklearn.tree

import gputree
from gputree import tuning
from reference.tables import make_table, make_weights, with_nominal

N_ROWS = 20_000


def columns(rng, n):
    """Whole numbers, since scikit-learn takes values within 1e-7 of each other for equal."""
    return {
        "distinct": rng.permutation(n),
        "skewed": np.rint(rng.lognormal(6, 2, n)),
        "ties": rng.integers(0, 40, n),
        "mostly_zero": rng.integers(0, 5000, n) * (rng.random(n) < 0.3),
        "gaps": np.where(rng.random(n) < 0.2, np.nan, rng.integers(-9000, 9000, n)),
    }


def breadth_first(tree):
    nodes = [0]
    for node in nodes:
        if tree.children_left[node] >= 0:
            nodes += [tree.children_left[node], tree.children_right[node]]
    return nodes


@pytest.mark.parametrize("weights", [None, "fractions"])
@pytest.mark.parametrize(
    "limits",
    [{"max_depth": 7, "min_samples_leaf": 60}, {"max_leaf_nodes": 40, "min_samples_leaf": 60}],
    ids=["depth", "leaves"],  # small nodes would have ties, which scikit-learn settles by chance
)
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("gini", 2), ("gini", 5), ("entropy", 5), ("squared_error", None), ("poisson", None)],
)
def test_every_node_is_the_same(criterion, n_classes, limits, weights):
    assert 4 * tuning.CPU.uncoded_rows < N_ROWS
    X, y = make_table(columns, n_classes, n_rows=N_ROWS)
    X, weights = X.iloc[:, :-1].to_numpy(np.float32), weights and make_weights(weights, N_ROWS)
    name = "DecisionTreeClassifier" if n_classes else "DecisionTreeRegressor"
    ours = getattr(gputree, name)(criterion=criterion, **limits).fit(with_nominal(X), y, weights)
    theirs = getattr(sklearn.tree, name)(criterion=criterion, random_state=0, **limits)
    tree, expected = ours.tree_, theirs.fit(X, y, weights).tree_
    nodes = breadth_first(expected)
    assert len(nodes) > 70
    np.testing.assert_array_equal(tree.feature, expected.feature[nodes].clip(-1))
    np.testing.assert_array_equal(np.take(nodes, ours.apply(with_nominal(X))), theirs.apply(X))
    cuts = tree.kind == gputree.tree.NodeKind.THRESHOLD
    np.testing.assert_array_equal(tree.threshold[cuts], expected.threshold[nodes][cuts])
    np.testing.assert_allclose(tree.value, expected.value[nodes, 0], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(tree.impurity, expected.impurity[nodes], rtol=1e-8, atol=1e-12)
