import numpy as np
import pytest
from naive_pruning import cells_of, mixed_table, prunings, weights_at_nodes

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

X_STEPS = np.arange(8.0)[:, None]
Y_STEPS = ["a", "a", "a", "a", "b", "b", "b", "a"]  # x <= 3.5, then x <= 6.5


def fit_steps(x, y, *weights, **parameters):
    model = DecisionTreeClassifier(pruning="reduced_error", **parameters)
    return model.fit(X_STEPS, Y_STEPS, validation_data=(np.c_[x], y, *weights))


@pytest.mark.parametrize(
    ("x", "y", "n_leaves"),
    [
        ([1, 5, 7], ["a", "b", "a"], 3),  # no errors, against 1 without either split
        ([1, 5, 7], ["a", "b", "b"], 2),  # the lower split makes the only error
        ([1, 5], ["a", "b"], 2),  # it changes nothing, and a tie goes to the smaller tree
        ([1, 5, 7], ["a", "a", "a"], 1),
        ([5, 7], ["b", "new"], 2),  # a class that was not learnt is wrong either way
    ],
)
def test_worked_examples(x, y, n_leaves):
    assert fit_steps(x, y).get_n_leaves() == n_leaves


def test_validation_rows_have_their_own_weights_and_those_of_their_classes():
    x, y = [5, 7, 7], ["b", "a", "b"]
    assert fit_steps(x, y).get_n_leaves() == 2
    assert fit_steps(x, y, [9, 2, 1]).get_n_leaves() == 3
    assert fit_steps(x, y, class_weight={"a": 1.5}).get_n_leaves() == 3


@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier, ID3Classifier, C45Classifier, DecisionTreeRegressor]
)
@pytest.mark.parametrize("seed", range(3))
def test_the_result_is_the_smallest_subtree_with_the_least_error(estimator, seed):
    (X, y), (X_new, y_new) = mixed_table(seed, 150), mixed_table(seed + 10, 80)
    weights = np.random.default_rng(seed).uniform(0, 2, len(y_new))

    def node_errors(tree):
        if estimator is DecisionTreeRegressor:
            losses = (y_new - tree.value) ** 2
        else:
            losses = y_new != tree.predicted_class[:, None]
        return (weights_at_nodes(tree, cells_of(X_new), weights) * losses).sum(axis=1)

    grown = estimator(max_depth=3, pruning=None).fit(X, y).tree_
    errors = node_errors(grown)
    best = min(prunings(grown), key=lambda leaves: (errors[leaves].sum().round(7), len(leaves)))
    model = estimator(max_depth=3, pruning="reduced_error")
    tree = model.fit(X, y, validation_data=(X_new, y_new, weights)).tree_
    assert tree.n_leaves == len(best)
    assert node_errors(tree)[tree.is_leaf].sum() == pytest.approx(errors[best].sum())


def test_the_unit_and_offset_of_the_target_change_nothing():
    X, y = mixed_table(0)
    y = y + np.random.default_rng(0).integers(64, size=len(y)) / 64
    model = DecisionTreeRegressor(pruning="reduced_error")
    plain = model.fit(X, y).tree_.feature
    assert np.array_equal(model.fit(X, y + 2**27).tree_.feature, plain)
    assert np.array_equal(model.fit(X, y / 2**30).tree_.feature, plain)


def test_a_share_of_each_class_is_held_out_and_rare_classes_are_learnt():
    y = np.repeat([0, 1, 2], [80, 40, 1])
    model = DecisionTreeClassifier(pruning="reduced_error").fit(np.c_[y], y)
    assert model.tree_.value[0] * model.tree_.weight[0] == pytest.approx([60, 30, 1])


def test_groups_are_held_out_whole():
    # Each group has its own random class, so only a leak could make a split look useful.
    groups = np.repeat(np.arange(40), 10)
    model = DecisionTreeRegressor(pruning="reduced_error")
    y = np.random.default_rng(0).normal(size=40)[groups]
    assert model.fit(np.c_[groups], y).get_n_leaves() == 40
    assert model.fit(np.c_[groups], y, groups=groups).get_n_leaves() < 15


@pytest.mark.parametrize(
    ("pruning", "given", "message"),
    [
        (None, {"validation_data": (X_STEPS, Y_STEPS)}, "validation_data is for"),
        (None, {"groups": range(8)}, "groups decides"),
        ("reduced_error", {"groups": [1, 2]}, "8 rows, but groups"),
        ("reduced_error", {"validation_data": X_STEPS}, r"must be \(X, y\)"),
        ("reduced_error", {"validation_data": (X_STEPS, ["a"])}, "In validation_data: X has 8"),
        ("reduced_error", {"validation_data": (X_STEPS, [0] * 8)}, "none of the classes"),
    ],
)
def test_bad_arguments_are_named(pruning, given, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(pruning=pruning).fit(X_STEPS, Y_STEPS, **given)


def test_too_few_rows_to_hold_any_out():
    with pytest.raises(ValueError, match="holds out no rows"):
        DecisionTreeClassifier(pruning="reduced_error").fit([[0], [1]], [0, 1])
