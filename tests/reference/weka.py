"""Compares a tree with one that Weka printed."""

import re

import numpy as np
import pytest

from reference.walk import threshold_of


def weka_tests(printed):
    """The depth, column and threshold (or None) of each branch in Weka's listing."""
    lines = re.findall(r"^([| ]*)(.+?) (=|<=|>) ([^:\n]*)", printed, re.MULTILINE)
    return [
        (bars.count("|"), name, None if sign == "=" else pytest.approx(float(value), abs=1e-6))
        for bars, name, sign, value in lines
    ]


def our_tests(model, X):
    tree, tests, pending = model.tree_, [], [0]
    while pending:
        node = pending.pop()
        pending += reversed(
            range(tree.first_child[node], tree.first_child[node] + tree.n_children[node])
        )
        if node:
            parent = tree.parent[node]
            column = X.iloc[:, tree.feature[parent]]
            threshold = None if column.dtype == "category" else threshold_of(tree, parent, column)
            tests.append((tree.depth[parent], column.name, threshold))
    return tests


def assert_equals_weka(model, X, y, result):
    assert our_tests(model, X) == weka_tests(result["tree"])
    assert model.get_n_leaves() == result["leaves"]
    np.testing.assert_array_equal(model.predict(X), y.cat.categories[result["predictions"]])
