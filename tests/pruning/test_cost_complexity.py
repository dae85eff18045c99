import numpy as np
import pytest
from naive_pruning import mixed_table, prunings, tree_of
from sklearn import tree as sklearn_tree
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.pruning.cost_complexity import CostComplexityPath
from gputree.pruning.merging import merge_same_class


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_the_path_and_its_trees_equal_scikit_learns(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    y, weights = y if estimator is DecisionTreeRegressor else y > 0, rng.uniform(1, 2, len(X))
    ours = estimator(min_samples_leaf=15)
    theirs = getattr(sklearn_tree, estimator.__name__)(min_samples_leaf=15, random_state=0)
    path, expected = (m.cost_complexity_pruning_path(X, y, weights) for m in (ours, theirs))
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, rtol=1e-5)
    np.testing.assert_allclose(path.impurities, expected.impurities, rtol=1e-6)
    for alpha in expected.ccp_alphas[1::12] * 1.0001:
        for model in (ours, theirs):
            model.set_params(ccp_alpha=alpha).fit(X, y, weights)
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_subtrees_of_multiway_trees_are_optimal(seed):
    rng = np.random.default_rng(seed)

    def nested(depth):
        if depth == 3 or rng.random() < 0.3 * depth:
            return tuple(rng.integers(5, size=2))
        return [nested(depth + 1) for _ in range(rng.integers(2, 4))]

    tree = tree_of(nested(0))
    path, costs = CostComplexityPath(tree), tree.weight * tree.impurity / tree.weight[0]
    options = [(costs[leaves].sum(), len(leaves)) for leaves in prunings(tree)]
    alphas = path.alphas()
    assert (np.diff(alphas) > 1e-9).all()
    for alpha in [*alphas[1:], *(alphas[1:] * 0.999), 1e-7, 1.0]:
        least = min(cost + alpha * size for cost, size in options)
        smallest = min(size for cost, size in options if cost + alpha * size < least + 1e-13)
        subtree = path.subtree(alpha)
        cost = (subtree.weight * subtree.impurity)[subtree.is_leaf].sum() / tree.weight[0]
        assert subtree.n_leaves == smallest
        assert cost + alpha * smallest == pytest.approx(least)
    assert path.n_leaves(alphas).tolist() == [path.subtree(alpha).n_leaves for alpha in alphas]


@pytest.mark.parametrize("unit", [1, 0.1])
def test_tied_links_are_cut_together(unit):
    y = np.array([0, 1, 10, 11]) * unit
    path = DecisionTreeRegressor().cost_complexity_pruning_path(np.c_[:4], y)
    assert path.ccp_alphas / unit**2 == pytest.approx([0, 0.125, 25])
    assert path.n_leaves.tolist() == [4, 2, 1]


def test_a_split_that_gains_nothing_goes_at_any_positive_alpha():
    path = CostComplexityPath(tree_of([[(2, 1), (4, 2)], (0, 9)]))
    assert [path.subtree(alpha).n_leaves for alpha in (0, 1e-30, path.alpha_for(2))] == [3, 2, 2]


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier, C45Classifier])
def test_pruning_a_fitted_model_equals_refitting(estimator):
    X, y = mixed_table(0)
    model = estimator().fit(X, y)
    before, path = model.predict_proba(X), model.cost_complexity_pruning_path(X, y)
    for limit in (1, 5, 12, 10_000):
        pruned = model.prune(n_leaves=limit)
        assert pruned.get_n_leaves() == path.n_leaves[path.n_leaves <= limit].max()
        assert pruned.tree_ == clone(pruned).fit(X, y).tree_
    refitted = estimator(ccp_alpha=0.01).fit(X, y)
    assert np.array_equal(model.prune(ccp_alpha=0.01).predict_proba(X), refitted.predict_proba(X))
    assert np.array_equal(model.predict_proba(X), before)


def test_leaves_of_one_class_are_merged_repeatedly():
    merged = merge_same_class(tree_of([[[(3, 1), (2, 0)], (5, 4)], [(0, 2), (2, 1)]]))
    assert merged == tree_of([(10, 5), [(0, 2), (2, 1)]])


def test_merging_keeps_the_predictions():
    X, y = mixed_table(0)
    model = DecisionTreeClassifier(min_samples_leaf=10).fit(X, y)
    merged = model.prune(merge_leaves=True)
    assert merged.get_n_leaves() < model.get_n_leaves()
    assert np.array_equal(merged.predict(X), model.predict(X))


@pytest.mark.parametrize("pruning", ["pessimistic", "error_based", "cross_validation"])
def test_a_very_deep_tree(pruning):
    x = np.repeat(np.arange(1100), 1 if pruning == "cross_validation" else 3)
    model = DecisionTreeClassifier(pruning=pruning, cv=2, subtree_raising=False)
    model.fit(np.c_[x], x % 2)
    assert model.get_depth() == (0 if pruning == "cross_validation" else 1099)
    assert model.prune(n_leaves=1).get_depth() == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "needs ccp_alpha"),
        ({"n_leaves": 0}, "n_leaves"),
        ({"ccp_alpha": -1}, "ccp_alpha"),
        ({"merge_leaves": True}, "needs a classifier"),
    ],
)
def test_prune_names_a_bad_argument(given, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor().fit(np.c_[:2], [0, 1]).prune(**given)


def test_prune_needs_a_fitted_model():
    with pytest.raises(NotFittedError):
        DecisionTreeRegressor().prune(n_leaves=2)
