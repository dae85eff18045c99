import numpy as np
import pytest
from naive_pruning import mixed_table, tree_of

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.pruning.pessimistic import prune_pessimistic


@pytest.mark.parametrize(("leaves", "n_left"), [([(9, 1), (3, 7)], 2), ([(9, 1), (4, 6)], 1)])
def test_a_split_must_save_more_than_a_standard_error(leaves, n_left):
    # 4 errors + 2 halves = 5, and sqrt(5 * 15 / 20) = 1.94: 6.94 is below the root's 8 + 0.5.
    # 5 errors + 2 halves = 6, and sqrt(6 * 14 / 20) = 2.05: 8.05 is above the root's 7 + 0.5.
    assert prune_pessimistic(tree_of(leaves)).n_leaves == n_left


def test_a_node_is_compared_with_its_unpruned_subtree():
    # The root has 5 + 0.5 against 0 + 7 halves + sqrt(3.5 * 20.5 / 24) = 5.23, and stays.
    # Its first child has 2 + 0.5 against 0 + 6 halves, and goes, as do the splits below it.
    noisy = [(5, 0), (0, 1), (5, 0), (0, 1), (5, 0), (4, 0)]
    assert prune_pessimistic(tree_of([noisy, (0, 3)])) == tree_of([(19, 2), (0, 3)])


def test_empty_branches_cost_nothing():
    assert prune_pessimistic(tree_of([(9, 1), (3, 7), *[(0, 0)] * 10])).n_leaves == 12


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, ID3Classifier])
def test_estimators_prune_the_grown_tree(estimator):
    X, y = mixed_table(0)
    grown, pruned = estimator().fit(X, y), estimator(pruning="pessimistic").fit(X, y)
    assert 1 < pruned.get_n_leaves() < grown.get_n_leaves()
    assert pruned.tree_ == prune_pessimistic(grown.tree_)


@pytest.mark.parametrize("pruning", ["pessimistic", "error_based"])
def test_weights_that_sum_to_one_still_count_as_rows(pruning):
    X, y = mixed_table(1, n_rows=256)
    plain = DecisionTreeClassifier(pruning=pruning).fit(X, y)
    weighted = DecisionTreeClassifier(pruning=pruning).fit(X, y, np.full(256, 1 / 256))
    assert np.array_equal(weighted.tree_.feature, plain.tree_.feature)


@pytest.mark.parametrize("pruning", ["pessimistic", "error_based"])
def test_regression_is_refused(pruning):
    with pytest.raises(ValueError, match="needs a classifier"):
        DecisionTreeRegressor(pruning=pruning).fit([[0], [1]], [0.5, 1.5])
