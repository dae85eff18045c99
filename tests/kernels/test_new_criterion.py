"""The recipe for a criterion: one new file, in a copy of the kernels, and nothing else."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gputree
import gputree_kernels

# Kearns and Mansour's impurity: the square root of each class's variance, summed.
TOY = """
import math
from typing import NamedTuple

import numpy as np

from ..compiling import compiled, variant
from ..limbs import amount, difference, n_statistics
from ..statistics import FIRST_CLASS, WEIGHT
from .interface import OBJECTIVES, Objective, Task, bound, gain, impurity, squared_distance


class Root(NamedTuple):
    takes_zero_gain: int = 1


@compiled
def _term(own, weight):
    return math.sqrt(own * (weight - own))


@variant(impurity, Root)
def _impurity(_, fmt, stats, scale, logs):
    total = 0.0
    for k in range(FIRST_CLASS, n_statistics(fmt, stats)):
        total += _term(amount(fmt, stats, k), amount(fmt, stats, WEIGHT))
    return total


@variant(gain, Root)
def _gain(criterion, fmt, parent, left):
    total, right = parent.total, 0.0
    for k in range(FIRST_CLASS, n_statistics(fmt, total)):
        right += _term(difference(fmt, total, left, k), difference(fmt, total, left, WEIGHT))
    sides = impurity(criterion, fmt, left, parent.scale, parent.logs) + right
    return max(parent.impurity - sides, 0.0)


@variant(bound, Root)
def _bound(_, fmt, parent, left, after):
    return parent.impurity


OBJECTIVES["root"] = Objective(
    Task.CLASSIFICATION, Root(), squared_distance, lambda p: np.sqrt(p * (1 - p)).sum(axis=1)
)
"""
SCRIPT = """
import json
import numpy as np
from gputree import DecisionTreeClassifier

table = np.load("table.npz")
tree = DecisionTreeClassifier(criterion="root", max_depth=1, device="cpu").fit(**table).tree_
print(json.dumps([int(tree.feature[0]), tree.n_rows.tolist(), tree.impurity.tolist()]))
"""


def impurity(y):
    shares = np.bincount(y) / len(y)
    return np.sqrt(shares * (1 - shares)).sum()


def gini(y):
    return 1 - ((np.bincount(y) / len(y)) ** 2).sum()


def best_split(X, y, measure):
    """Its feature, and the labels on each side."""
    orders = enumerate(y[X.argsort(axis=0)].T)
    splits = [(f, own[:n], own[n:]) for f, own in orders for n in range(1, len(y))]
    return min(splits, key=lambda split: sum(len(side) * measure(side) for side in split[1:]))


def test_a_criterion_in_one_file(tmp_path):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 4))
    y = np.digitize(X.sum(axis=1) + rng.normal(size=len(X)), [-1, 2])
    np.savez(tmp_path / "table.npz", X=X, y=y)
    copy, original = tmp_path / "gputree_kernels", Path(gputree_kernels.__file__).parent
    shutil.copytree(original, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "criteria" / "root.py").write_text(TOY)
    paths = os.pathsep.join([str(tmp_path), str(Path(gputree.__file__).parents[1])])
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}
    )
    feature, left, right = best_split(X, y, impurity)
    assert len(left) != len(best_split(X, y, gini)[1])
    impurities = pytest.approx([impurity(y), impurity(left), impurity(right)])
    assert json.loads(printed) == [feature, [len(y), len(left), len(right)], impurities]
