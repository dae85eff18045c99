"""Unpruned C4.5 against a plain implementation of its rules."""

import pytest

from gputree import C45Classifier
from reference import tables
from reference.plain_c45 import PlainC45
from reference.tables import make_table, make_weights

pytestmark = pytest.mark.usefixtures("small_sizes")


def assert_follows_the_rules(X, y, sample_weight=None, min_leaf=2):
    model = C45Classifier(pruning=None, min_samples_leaf=min_leaf).fit(X, y, sample_weight)
    assert model.tree_.n_nodes > 1
    PlainC45(X, y, sample_weight, min_leaf).assert_same_as(model, X[:200])


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("columns", [*tables.NUMERIC, tables.categories, tables.many_categories])
def test_hard_columns(columns, n_classes):
    assert_follows_the_rules(*make_table(columns, n_classes, noise=0.3))


@pytest.mark.parametrize("min_leaf", [1, 40])
def test_leaf_minimum(min_leaf):
    assert_follows_the_rules(*make_table(tables.categories, 4, n_rows=600), min_leaf=min_leaf)


def test_weights():
    assert_follows_the_rules(*make_table(tables.mixed, 2), make_weights("fractions"))


@pytest.mark.parametrize("names", [["byte", "wide"], ["byte", "wide", "number"]])
def test_columns_with_nearly_a_level_a_row_stay_out_of_the_average_gain(names):
    X, y = make_table(tables.many_categories, 2, n_rows=640, noise=0.3)
    assert_follows_the_rules(X[names], y)
