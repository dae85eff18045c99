"""Tables as users have them, with the usual tuning. The emulator takes a sample of the rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gpusim
from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor

EMULATED = bool(gpusim.gpus)
MOST_ROWS = 4000 if EMULATED else 10**9
# C4.5 would prune most of a sample's tree away.
PARAMETERS = {"max_depth": 7, "pruning": None} if EMULATED else {}


def assert_same_on_cuda(model, X, y):
    on_cpu, on_gpu = (clone(model).set_params(device=d).fit(X, y) for d in ("cpu", "cuda"))
    assert on_gpu.device_.startswith("cuda")
    assert on_gpu.tree_.n_leaves > 5
    assert on_gpu.tree_ == on_cpu.tree_


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, C45Classifier])
@pytest.mark.parametrize("name", ["adult", "flights"])
def test_a_real_table(name, estimator, shared_data):
    table = pd.read_parquet(shared_data(name))
    table = table.sample(min(len(table), MOST_ROWS), random_state=0)
    assert_same_on_cuda(estimator(**PARAMETERS), table.drop(columns="target"), table["target"])


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_table_shaped_like_covtype(estimator):
    """Ten measurements in whole units, 44 columns of 0 and 1, and seven classes."""
    rng, n_rows = np.random.default_rng(0), min(581_012, MOST_ROWS)
    measured = rng.normal(size=(n_rows, 10))
    area, soil = rng.integers(4, size=n_rows), rng.integers(40, size=n_rows)
    X = np.hstack([(300 * measured).round(), np.eye(4)[area], np.eye(40)[soil]], dtype=np.float32)
    score = 2 * measured[:, 0] + np.sin(3 * measured[:, 5]) + area / 2 + soil % 3
    y = np.digitize(score + rng.normal(size=n_rows), np.arange(-1, 5))
    assert_same_on_cuda(estimator(**PARAMETERS), X, y)
