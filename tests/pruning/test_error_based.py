import gzip
import json

import numpy as np
import pandas as pd
import pytest
from naive_pruning import ErrorBasedPruner, added_errors, cells_of, mixed_table, tree_of

from gputree import C45Classifier, DecisionTreeClassifier, ID3Classifier
from gputree.pruning.error_based import collapse, estimated_errors, prune_error_based
from gputree.pruning.parts import Filed

# Not glass, which has values within 1e-5 of each other: J48 grows as if those were equal.
J48_TABLES = """adult breast-cancer car contact-lenses credit-g diabetes hypothyroid iris
kr-vs-kp labor letter mushroom penguins soybean titanic vote weather-nominal weather-numeric"""


@pytest.mark.parametrize("confidence", [0.01, 0.25, 0.5])
def test_estimates_follow_the_formula(confidence):
    cases = [(0.3, 0), (1, 0), (1.2, 0.6), (1.6, 1.2), (6, 0.4), (16, 1), (1e6, 4e5)]
    expected = [e + added_errors(n, e, confidence) for n, e in cases]
    assert estimated_errors(*np.transpose(cases), confidence) == pytest.approx(expected)


def test_a_split_that_saves_one_error_in_sixteen_is_pruned():
    # Its pure leaves of 6, 9 and 1 rows are given 1.24 + 1.28 + 0.75 errors, and one leaf 2.48.
    assert prune_error_based(tree_of([(6, 0), (9, 0), (0, 1)]), 0.25) == tree_of((15, 1))


def test_collapse_removes_splits_that_save_no_training_error():
    assert collapse(tree_of([[(5, 1), (3, 3)], (0, 4)])) == tree_of([(8, 4), (0, 4)])


@pytest.mark.parametrize("estimator", [C45Classifier, DecisionTreeClassifier, ID3Classifier])
@pytest.mark.parametrize("raising", [True, False])
def test_trees_equal_those_pruned_one_node_at_a_time(estimator, raising):
    n_raised = 0
    for seed in range(8):
        X, y = mixed_table(seed, n_rows=300, missing=0.15 * (seed > 1))
        weights = np.random.default_rng(seed).uniform(0.5, 2, len(y)) ** (seed % 2)
        grown = estimator(pruning=None).fit(X, y, weights).tree_
        naive = ErrorBasedPruner(grown, cells_of(X), y, 0.25, raising)
        nodes = naive.pruned_nodes(weights)
        n_raised += naive.n_raised
        model = estimator(pruning="error_based", subtree_raising=raising).fit(X, y, weights)
        tree, tests = model.tree_, [node.test for node in nodes if node.below]
        assert tree.n_children.tolist() == [len(node.below) for node in nodes]
        for name in ("kind", "feature", "threshold", "n_listed"):
            assert np.array_equal(getattr(tree, name)[~tree.is_leaf], getattr(grown, name)[tests])
        assert tree.n_rows.tolist() == [np.count_nonzero(node.weights) for node in nodes]
        counts = [np.bincount(y, node.weights) for node in nodes]
        np.testing.assert_allclose(tree.value * tree.weight[:, None], counts, atol=1e-5)
        np.testing.assert_allclose(tree.value.sum(axis=1), 1)
        if not tree.blends_missing:
            reached = np.bincount(model.apply(X), minlength=tree.n_nodes)
            assert np.array_equal(reached[tree.is_leaf], tree.n_rows[tree.is_leaf])
    assert (n_raised > 0) == raising


@pytest.mark.parametrize("estimator", [C45Classifier, DecisionTreeClassifier])
def test_raised_nodes_have_the_impurity_of_their_new_rows(estimator):
    tree = estimator(pruning="error_based").fit(*mixed_table(3)).tree_
    shares = tree.value[tree.weight > 0]
    entropy = -(shares * np.log2(shares + 1e-300)).sum(axis=1)
    expected = entropy if tree.blends_missing else 1 - (shares**2).sum(axis=1)
    np.testing.assert_allclose(tree.impurity[tree.weight > 0], expected, atol=1e-7)


def test_raising_does_not_depend_on_row_order_or_threads():
    X, y = mixed_table(4, n_rows=3000)
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = C45Classifier(n_jobs=3).fit(X.iloc[order], y[order])
    assert shuffled.tree_ == C45Classifier(n_jobs=1).fit(X, y).tree_


def test_a_monotonic_tree_stays_monotonic():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = X.sum(axis=1) + rng.normal(size=600) > 0
    model = DecisionTreeClassifier(pruning="error_based", monotonic_cst=[1, 0]).fit(X, y)
    for step in (0.1, 0.5, 2):
        further = X + np.array([step, 0])
        assert (model.predict_proba(further)[:, 1] >= model.predict_proba(X)[:, 1]).all()


@pytest.mark.parametrize("name", J48_TABLES.split())
def test_real_tables_give_the_trees_of_j48(name, shared_data):
    path = shared_data(name)
    reference = json.loads(
        gzip.decompress((path.parent / f"reference/{name}.j48.json.gz").read_bytes())
    )
    X = pd.read_parquet(path)
    y = X.pop("target")
    for config, raising in [("default", True), ("no_raising", False)]:
        model, j48 = C45Classifier(subtree_raising=raising).fit(X, y), reference["configs"][config]
        assert (model.get_n_leaves(), model.tree_.n_nodes) == (j48["leaves"], j48["size"])
        assert np.array_equal(model.predict(X), np.take(reference["classes"], j48["predictions"]))


def test_raising_in_a_deep_branch_does_not_go_over_the_other_rows(monkeypatch):
    """The rows that are looked at, over 100 heights, beside 20,000 rows in a leaf of the root."""
    x = np.r_[np.arange(3000.0), np.full(20_000, -1)]
    y, sizes, restarted = np.where(x < 0, 2, x // 30 % 2), [], Filed.restarted

    def counted(*arguments):
        sizes.append(len((parts := restarted(*arguments)).row))
        return parts

    monkeypatch.setattr(Filed, "restarted", counted)
    assert C45Classifier().fit(x[:, None], y).get_depth() == 100
    assert len(x) / 10 < sum(sizes) <= len(x)
