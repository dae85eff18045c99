import numpy as np
import pytest
from naive_pruning import mixed_table
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import fbeta_score, get_scorer, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.pruning.cross_validation import GRID_SIZE
from gputree.pruning.folds import FoldMaker
from gputree.pruning.sample import Sample

CV = {"pruning": "cross_validation"}


def error_where_a_is_positive(model, X, y):
    return -np.mean((model.predict(X) != y)[X["a"] > 0])


def assert_table_equals_refitting(model, X, y, weights=None, groups=None):
    """Score each row of the table with scikit-learn's own scorer."""
    table = model.fit(X, y, weights, groups=groups).pruning_table_
    plain, scorer = clone(model).set_params(pruning=None), get_scorer(model.scoring)
    alphas = plain.cost_complexity_pruning_path(X, y, weights).ccp_alphas
    middles = np.append(np.sqrt(alphas[:-1] * alphas[1:]), 1e9)[np.isin(alphas, table.alpha)]

    def scores(training, held_out, at):
        def weights_of(rows):
            return {} if weights is None else {"sample_weight": weights[rows]}

        grown = plain.fit(X.iloc[training], y[training], **weights_of(training))
        subtrees = [grown.prune(ccp_alpha=alpha) for alpha in at]
        return [scorer(s, X.iloc[held_out], y[held_out], **weights_of(held_out)) for s in subtrees]

    folds = np.array([scores(*split, middles) for split in model.cv.split(X, y, groups)])
    standard_error = folds.std(axis=0, ddof=1) / np.sqrt(len(folds))
    every_row = np.arange(len(y))
    np.testing.assert_allclose(table.cv_score, folds.mean(axis=0), atol=1e-7)
    np.testing.assert_allclose(table.cv_standard_error, standard_error, atol=1e-7)
    np.testing.assert_allclose(
        table.train_score, scores(every_row, every_row, table.alpha), atol=1e-7
    )
    assert table.n_leaves.tolist() == [plain.prune(ccp_alpha=a).get_n_leaves() for a in table.alpha]
    assert model.tree_ == plain.prune(ccp_alpha=model.ccp_alpha_).tree_


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, C45Classifier])
@pytest.mark.parametrize(
    "scoring", ["accuracy", "balanced_accuracy", "neg_log_loss", "roc_auc", "roc_auc_ovr", "f1"]
)
def test_class_scores(estimator, scoring):
    X, y = mixed_table(0)
    y = y > 0 if scoring in ("roc_auc", "f1") else np.take(["low", "mid", "high"], y)
    weights = np.random.default_rng(0).integers(1, 9, len(y)) / 4
    model = estimator(**CV, scoring=scoring, cv=KFold(2), max_depth=4)
    assert_table_equals_refitting(model, X, y, weights)


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, C45Classifier])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_brier_s_score(estimator, n_classes):
    X, y = mixed_table(0)
    model = estimator(**CV, scoring="neg_brier_score", cv=KFold(2), max_depth=4)
    assert_table_equals_refitting(model, X, y % n_classes, np.linspace(1, 3, len(y)))


def test_the_default_score_keeps_a_rare_event():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 4))
    y = rng.random(len(X)) < np.where(X[:, 0] > 0.85, 0.17, 0.02)  # 5%, and nowhere the majority
    model = DecisionTreeClassifier(**CV).fit(X[:6000], y[:6000])
    best = roc_auc_score(y[6000:], X[6000:, 0] > 0.85)
    assert roc_auc_score(y[6000:], model.predict_proba(X[6000:])[:, 1]) > best - 0.02
    assert model.get_n_leaves() < 10


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2], [-3, 7]])
@pytest.mark.parametrize(
    "scoring",
    [
        *("f1", "f1_macro", "recall", "precision", "jaccard", "average_precision"),
        "d2_brier_score",
        make_scorer(fbeta_score, beta=2),
        make_scorer(fbeta_score, beta=2, average="macro"),
    ],
)
@pytest.mark.filterwarnings("error:.*pos_label", "ignore:.*ill-defined")
def test_the_second_class_is_the_positive_one(scoring, labels):
    X, y = mixed_table(0)
    model = DecisionTreeClassifier(**CV, scoring=scoring, cv=KFold(2), max_depth=2)
    assert_table_equals_refitting(model, X, (y > 0).astype(int))
    expected = model.pruning_table_.cv_score
    assert_allclose(model.fit(X, np.take(labels, y > 0)).pruning_table_.cv_score, expected)


def test_a_positive_class_that_is_named_is_kept():
    X, y = mixed_table(0)
    scorer = make_scorer(recall_score, pos_label="no")
    model = DecisionTreeClassifier(**CV, scoring=scorer, cv=KFold(2), max_depth=3)
    assert_table_equals_refitting(model, X, np.take(["no", "yes"], y > 0))


@pytest.mark.parametrize(
    "scoring",
    ["neg_mean_squared_error", "neg_root_mean_squared_error", "r2", "neg_mean_absolute_error"],
)
def test_regression_scores(scoring):
    X, y = mixed_table(1)
    model = DecisionTreeRegressor(**CV, scoring=scoring, cv=TimeSeriesSplit(2), max_depth=4)
    assert_table_equals_refitting(model, X, y + 1000.0, np.linspace(0.1, 2, len(y)))


@pytest.mark.parametrize(
    "scoring",
    ["accuracy", error_where_a_is_positive, make_scorer(fbeta_score, beta=2, average="macro")],
)
def test_groups_and_the_users_own_scorers(scoring):
    X, y = mixed_table(2)
    model = ID3Classifier(**CV, scoring=scoring, cv=GroupKFold(3), max_depth=3)
    assert_table_equals_refitting(model, X, y, groups=np.arange(len(y)) // 20)


def test_other_scorers_try_a_grid_from_the_whole_tree_to_its_root():
    X, y = mixed_table(3)
    y = y + np.random.default_rng(0).normal(size=len(y))
    every = DecisionTreeRegressor(**CV, cv=2).fit(X, y).pruning_table_
    grid = DecisionTreeRegressor(**CV, cv=2, scoring="neg_max_error").fit(X, y).pruning_table_
    assert GRID_SIZE / 2 < len(grid.alpha) <= GRID_SIZE < len(every.alpha)
    assert np.array_equal(grid.n_leaves[[0, -1]], every.n_leaves[[0, -1]])


def test_the_two_rules():
    X, y = mixed_table(4, n_rows=1000)
    best = DecisionTreeClassifier(**CV).fit(X, y).pruning_table_
    model = DecisionTreeClassifier(**CV, cv_rule="one_standard_error").fit(X, y)
    table = model.pruning_table_
    assert best.cv_score[best.chosen] == pytest.approx(table.cv_score.max())
    enough = table.cv_score >= best.cv_score[best.chosen] - best.cv_standard_error[best.chosen]
    assert model.get_n_leaves() == table.n_leaves[enough].min() < best.n_leaves[best.chosen]


def test_ccp_alpha_is_the_lowest_that_is_tried():
    model = DecisionTreeClassifier(**CV, ccp_alpha=0.05).fit(*mixed_table(0))
    assert model.pruning_table_.alpha[0] == 0.05


@pytest.mark.parametrize("cv", [5, LeaveOneOut(), ShuffleSplit(1, test_size=9, random_state=0)])
def test_sorted_rows_and_a_class_of_one_row(cv):
    y = np.repeat([0, 1, 2, 3], [10, 10, 10, 1])
    model = DecisionTreeClassifier(**CV, cv=cv).fit(np.c_[y], y)
    assert np.array_equal(model.predict(np.c_[:3]), [0, 1, 2])


def folds_of(model, y, weights=None, groups=None):
    """The rows that each fold is grown on and judged on."""
    with model._opened(np.arange(len(y))[:, None], y, weights, groups=groups) as given:
        folds = FoldMaker(given.dataset, given.groups, 0).folds(model.cv, None)
        return [[Sample(given.dataset, rows).positions() for rows in fold] for fold in folds]


def test_default_folds_spread_each_class_evenly_and_skip_weightless_rows():
    y, weights = np.repeat([0, 1, 2], [60, 20, 3]), np.repeat([0, 1], [10, 73])
    folds = folds_of(DecisionTreeClassifier(pruning="cross_validation"), y, weights)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(10, 83))
    for training, held_out in folds:
        assert np.bincount(y[held_out])[:2].tolist() == [10, 4]
        assert sorted([*training, *held_out]) == list(range(10, 83))


def test_a_number_of_folds_keeps_groups_whole():
    groups = np.repeat(list("abcdefg"), 5)
    model = DecisionTreeRegressor(pruning="cross_validation", cv=3)
    for training, held_out in folds_of(model, np.arange(35), groups=groups):
        assert not set(groups[training]) & set(groups[held_out])


@pytest.mark.parametrize("pruning", ["cross_validation", "reduced_error"])
@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_the_held_out_rows_do_not_depend_on_the_order_of_rows(estimator, pruning):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (600, 3))  # so that many rows differ only in target or weight
    y, weights = (X.sum(axis=1) + rng.integers(0, 9, 600)) // 12, rng.integers(0, 3, 600)
    model, order = estimator(pruning=pruning), rng.permutation(600)
    tree = model.fit(X, y, weights).tree_
    assert model.fit(X[order], y[order], weights[order]).tree_ == tree


def test_the_table_goes_when_the_tree_is_replaced():
    X, y = mixed_table(0)
    model = DecisionTreeClassifier(**CV).fit(X, y)
    assert not hasattr(model.prune(n_leaves=2), "pruning_table_")
    assert model.pruning_table_.scoring == "neg_brier_score"
    assert not hasattr(model.set_params(pruning=None).fit(X, y), "ccp_alpha_")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"cv": 9}, "at least 9 rows"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0, 1], [])]}, "no rows on one side"),
        ({"scoring": "acuracy"}, "scoring"),
        ({"scoring": "roc_auc", "cv": LeaveOneOut()}, "undefined"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(**CV, **parameters).fit(np.c_[:6], [0, 0, 0, 1, 1, 1])
