"""CART charges a column for its many categories, which would otherwise win by chance."""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from gputree import DecisionTreeClassifier, DecisionTreeRegressor
from reference import tables
from reference.audit import TOLERANCE, Audit
from reference.tables import make_table, nominal

FREE_LEVELS = 32


def signal_beside_noise(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"noise": nominal(rng, n_rows, 700), "signal": rng.normal(size=n_rows)})
    return X, rng.random(n_rows) < 1 / (1 + np.exp(-0.6 * X["signal"].to_numpy()))


def charges(audit, rows, penalty):
    """For each column, as a share of the node's impurity."""
    columns = [column.take(rows) for column in audit.columns]
    n_levels = [len(set(c.values[~c.missing])) if c.n_levels else 0 for c in columns]
    return penalty * (np.array(n_levels) - FREE_LEVELS).clip(0) / len(rows)


@pytest.mark.parametrize("penalty", [0.3, 1, 50])
@pytest.mark.parametrize(
    ("estimator", "n_classes"), [(DecisionTreeClassifier, 2), (DecisionTreeRegressor, None)]
)
def test_each_split_is_the_best_after_the_charge(estimator, n_classes, penalty, small_sizes):
    X, y = make_table(tables.many_categories, n_classes)
    audit = Audit(estimator(max_depth=6, category_penalty=penalty).fit(X, y), X, y)
    for node, rows, branch, scorer in audit.nodes():
        assert (branch is not None) == audit.may_split(node, rows)
        if branch is not None:
            best, feature = audit.best_scores(rows, scorer), audit.tree.feature[node]
            assert audit.score_of(branch, scorer) >= best[feature] - TOLERANCE
            net = best - charges(audit, rows, penalty)
            assert net[feature] >= net.max() - TOLERANCE


def test_a_column_of_random_levels_does_not_take_over():
    training, (X, y) = signal_beside_noise(4000), signal_beside_noise(4000, seed=1)
    textbook = DecisionTreeClassifier(max_leaf_nodes=6, category_penalty=0).fit(*training)
    charged = DecisionTreeClassifier(max_leaf_nodes=6).fit(*training)
    assert textbook.feature_importances_[0] > 0.5
    assert charged.feature_importances_[0] == 0
    assert roc_auc_score(y, charged.predict_proba(X)[:, 1]) > 0.62


def test_nor_does_it_when_a_rare_class_is_weighted_up():
    X, y = signal_beside_noise(20_000)
    kept = ~y | (np.arange(len(y)) % 20 == 0)
    model = DecisionTreeClassifier(max_leaf_nodes=3, class_weight="balanced").fit(X[kept], y[kept])
    assert model.feature_importances_[0] == 0


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_unequal_weights_raise_the_charge_by_kish_s_design_effect(unit):
    """The root changes column at the penalty that makes up for the difference in gain."""
    X, y = signal_beside_noise(3000)
    weights = np.random.default_rng(0).choice([1, 2, 20], len(y), p=[0.7, 0.2, 0.1])
    stump = sklearn.tree.DecisionTreeClassifier(max_depth=1)
    codes = X["noise"].cat.codes.to_numpy()
    rates = np.bincount(codes, weights * y)[codes] / np.bincount(codes, weights)[codes]
    gains = []
    for column in (rates, X["signal"].to_numpy()):
        tree = stump.fit(column[:, None], y, weights).tree_
        gains.append(tree.compute_feature_importances(normalize=False)[0] / tree.impurity[0])
    effective_rows = weights.sum() ** 2 / (weights**2).sum()
    even = (gains[0] - gains[1]) * effective_rows / (X["noise"].nunique() - FREE_LEVELS)
    for factor, winner in [(0.999, 0), (1.001, 1)]:
        model = DecisionTreeClassifier(max_depth=1, category_penalty=factor * even)
        assert model.fit(X, y, weights * unit).tree_.feature[0] == winner


def test_one_heavy_row_does_not_shut_out_categories_that_matter(device):
    X, _ = signal_beside_noise(1000)
    X["noise"] = X["noise"].cat.codes % 100
    y, weights = X["noise"] % 2 + 0.1 * X["signal"], np.ones(len(X))
    X.loc[0, "signal"], y[0], weights[0] = 100, 1000, 1e6
    model = DecisionTreeRegressor(max_depth=2, categorical_features=["noise"], device=device)
    tree = model.fit(X, y, weights).tree_
    assert tree.feature[~tree.is_leaf].tolist() == [1, 0]


@pytest.mark.parametrize("limits", [{}, {"min_impurity_decrease": 0.04}], ids=str)
def test_the_charge_stops_no_split(limits, small_sizes):
    X, y = signal_beside_noise(2000)
    X = X if limits else X[["noise"]]  # the signal gains less than the limit
    model = DecisionTreeClassifier(max_depth=1, category_penalty=1e300, **limits).fit(X, y)
    assert model.tree_.feature[0] == 0
    assert model.tree_ == clone(model).set_params(category_penalty=0).fit(X, y).tree_


def test_nodes_are_compared_after_the_charge():
    X, y = signal_beside_noise(4000)
    X["half"] = np.arange(len(y)) % 2
    X.loc[X["half"] == 0, "signal"], X.loc[X["half"] == 1, "noise"] = 0.0, "level 000"
    y = y + 10.0 * X["half"].to_numpy()
    for penalty, second_split in [(0, "noise"), (1, "signal")]:
        tree = DecisionTreeRegressor(max_leaf_nodes=3, category_penalty=penalty).fit(X, y).tree_
        assert list(X.columns[tree.feature[~tree.is_leaf]]) == ["half", second_split]


def test_32_levels_are_free():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"levels": tables.with_gaps(rng, nominal(rng, 900, FREE_LEVELS), 0.1)})
    X["number"], y = rng.normal(size=900), rng.random(900) < 0.5
    free, charged = (DecisionTreeClassifier(category_penalty=p).fit(X, y) for p in (0, 1000))
    assert charged.tree_ == free.tree_


@pytest.mark.parametrize("penalty", [-1, np.inf, np.nan, "none"])
def test_a_bad_penalty_is_refused(penalty):
    with pytest.raises(ValueError, match="category_penalty"):
        DecisionTreeClassifier(category_penalty=penalty).fit([[0], [1]], [0, 1])
