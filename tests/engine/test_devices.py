"""Which device a fit takes, and what it says when it cannot have the one that was asked for."""

import os
import subprocess
import sys

import cupy
import numpy as np
import pytest

from engine.tables import make_array
from gputree import DecisionTreeClassifier

WITHOUT_CUPY = """
import sys
sys.modules["cupy"] = sys.modules["numba_cuda_mlir"] = None
import gputree
gputree.tuning.GPU_CELLS = 0
print(gputree.DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1]).device_)
gputree.DecisionTreeClassifier(device="cuda").fit([[0.0], [1.0]], [0, 1])
"""


def test_auto_takes_the_gpu_for_large_tables_and_for_those_already_there(monkeypatch):
    X, y = make_array(2)
    model = DecisionTreeClassifier(max_depth=2)
    monkeypatch.setattr("gputree.tuning.GPU_CELLS", X.size)
    assert model.fit(X, y).device_ == "cuda:0"
    assert model.fit(X[1:], y[1:]).device_ == "cpu"
    assert model.fit(cupy.asarray(X[1:]), y[1:]).device_ == "cuda:0"


def test_the_cpu_can_fit_a_table_that_is_on_a_gpu():
    X, y = make_array(2)
    model = DecisionTreeClassifier(max_depth=3, device="cpu")
    assert model.fit(X, y).tree_ == model.fit(cupy.asarray(X), cupy.asarray(y)).tree_


def test_a_gpu_that_does_not_exist():
    with pytest.raises(ValueError, match=r"'cuda:99': the last GPU is cuda:\d"):
        DecisionTreeClassifier(device="cuda:99").fit(*make_array(2))


def test_without_cupy_auto_takes_the_cpu_and_cuda_says_what_to_install():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", WITHOUT_CUPY]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout == "cpu\n"
    assert "CuPy cannot be imported" in result.stderr and "[cuda12]" in result.stderr


def test_more_features_than_are_coded_together(device, small_sizes):
    X = np.random.default_rng(0).normal(size=(200, 300))
    y = X[:, -1] > 0.3
    tree = DecisionTreeClassifier(device=device).fit(X, y).tree_
    assert tree.feature.tolist() == [299, -1, -1]
    assert X[~y, -1].max() <= tree.threshold[0] < X[y, -1].min()
