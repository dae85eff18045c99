"""Under `monotonic_cst`, impurity, importance and pruning go by what the tree predicts."""

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, log_loss, mean_poisson_deviance, mean_squared_error

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.pruning.error_based import estimated_errors
from reference.tables import with_nominal

CONSTRAINTS = [1, 0, 0]


def table(is_regression, n_rows=1500):
    """The first column is signal, and the second is noise."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 2))
    y = X[:, 0] + rng.normal(0, 0.3, n_rows)
    return with_nominal(X), np.exp(y) if is_regression else y > 0.5, rng.integers(1, 4, n_rows)


def loss_of(criterion, y, value, weights):
    """That of predicting one value for some rows."""
    predicted, weighted = np.full(len(y), value[-1]), {"sample_weight": weights}
    if criterion == "squared_error":
        return mean_squared_error(y, predicted, **weighted)
    if criterion == "poisson":
        return mean_poisson_deviance(y, predicted, **weighted) / 2
    if criterion == "gini":
        return 2 * brier_score_loss(y, predicted, pos_label=True, **weighted)
    if criterion == "error":
        return np.average(y != value.argmax(), weights=weights)
    return log_loss(y, predicted, labels=[False, True], **weighted) / np.log(2)


@pytest.mark.parametrize(
    "criterion", ["squared_error", "poisson", "gini", "entropy", "gain_ratio", "error"]
)
def test_a_nodes_impurity_is_the_loss_of_its_prediction(criterion):
    is_regression = criterion in ("squared_error", "poisson")
    X, y, weights = table(is_regression, 300)
    estimator = DecisionTreeRegressor if is_regression else DecisionTreeClassifier
    model = estimator(criterion=criterion, monotonic_cst=CONSTRAINTS, max_depth=7)
    tree, n_clipped = model.fit(X, y, weights).tree_, 0
    for node, rows in enumerate(model.decision_path(X).toarray().T > 0):
        expected = loss_of(criterion, y[rows], tree.value[node], weights[rows])
        assert tree.impurity[node] == pytest.approx(expected, rel=1e-8, abs=1e-12), f"node {node}"
        n_clipped += abs(np.average(y[rows], weights=weights[rows]) - tree.value[node, -1]) > 1e-6
    assert n_clipped


def test_importance_is_the_error_that_the_predictions_remove():
    X, y, _ = table(is_regression=True)
    model = DecisionTreeRegressor(monotonic_cst=CONSTRAINTS).fit(X, y)
    tree, reaches = model.tree_, model.decision_path(X).toarray().T
    errors = (reaches * (y - tree.value) ** 2).sum(axis=1)
    removed = np.zeros(X.shape[1])
    for node in np.flatnonzero(~tree.is_leaf):
        removed[tree.feature[node]] += errors[node] - errors[tree.parent == node].sum()
    np.testing.assert_allclose(model.feature_importances_, removed / removed.sum())
    assert model.feature_importances_.argmax() == 0


def test_cost_complexity_pruning_weighs_the_errors_of_the_predictions():
    X, y, _ = table(is_regression=True)
    model = DecisionTreeRegressor(monotonic_cst=CONSTRAINTS).fit(X, y)
    path = model.cost_complexity_pruning_path(X, y)
    for alpha, impurity in zip(path.ccp_alphas[::20], path.impurities[::20], strict=True):
        pruned = model.prune(ccp_alpha=alpha)
        assert mean_squared_error(y, pruned.predict(X)) == pytest.approx(impurity)


@pytest.mark.parametrize("pruning", ["pessimistic", "error_based"])
def test_pruning_counts_the_rows_that_the_predictions_get_wrong(pruning):
    X, y, _ = table(is_regression=False)
    y = y ^ (np.sin(30 * X["1"].to_numpy()) > 0.6)  # stripes, which the limits partly flatten
    grown = DecisionTreeClassifier(monotonic_cst=CONSTRAINTS).fit(X, y)
    tree, reaches = grown.tree_, grown.decision_path(X).toarray().T > 0
    errors = (reaches & (y != tree.predicted_class[:, None])).sum(axis=1).astype(float)
    estimates, is_cut = estimated_errors(tree.weight, errors, 0.25), tree.is_leaf.copy()

    def over_leaves(node, values, stops):
        first = tree.first_child[node]
        if stops[node]:
            return values[node]
        return over_leaves(first, values, stops) + over_leaves(first + 1, values, stops)

    for node in np.flatnonzero(~tree.is_leaf)[::-1]:
        if pruning == "pessimistic":
            below = over_leaves(node, errors + 0.5, tree.is_leaf)
            spread = np.sqrt(below * max(1 - below / tree.weight[node], 0))
            is_cut[node] = errors[node] + 0.5 <= below + spread + 1e-6
        else:
            gains_nothing = over_leaves(node, errors, tree.is_leaf) >= errors[node]
            is_cheaper = estimates[node] <= over_leaves(node, estimates, is_cut) + 0.1
            is_cut[node] = gains_nothing or is_cheaper
    pruned = DecisionTreeClassifier(monotonic_cst=CONSTRAINTS, pruning=pruning).fit(X, y)
    assert pruned.tree_ == tree.cut(is_cut)
    assert pruned.get_n_leaves() > 5
