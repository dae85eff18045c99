"""Which device a fit takes, and what it says when it cannot have the one that was asked for."""

import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import cupy
import numpy as np
import pytest

from gputree import DecisionTreeClassifier, extras
from gputree.devices import selection
from gputree.devices.cuda import CudaDevice
from reference.tables import make_array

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
    assert "Warning" not in result.stderr
    assert "CuPy cannot be imported" in result.stderr and 'pip install "cupy-' in result.stderr


@pytest.mark.parametrize(
    ("driver", "installed", "extra"),
    [
        (12080, "rich", "cuda12"),
        (13020, "rich", "cuda13"),
        (0, "rich", "cuda13"),
        (13020, "cupy_cuda12x", "cuda12"),
    ],
)
def test_the_command_installs_the_extra_that_suits(driver, installed, extra, tmp_path, monkeypatch):
    (tmp_path / f"{installed}-14.0.dist-info").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [str(tmp_path)])
        patch.setattr(extras, "cuda_driver_version", lambda: driver)
        command = extras.cuda_install_command()
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert shlex.split(command) == ["pip", "install", *project["optional-dependencies"][extra]]


def test_the_drivers_version_is_read_without_cupy():
    assert extras.cuda_driver_version() == cupy.cuda.runtime.driverGetVersion()


def raising(error):
    def function(*_, **__):
        raise error

    return function


def runtime_error(status):
    return raising(cupy.cuda.runtime.CUDARuntimeError(status))


@pytest.fixture
def untried_gpu(monkeypatch):
    monkeypatch.setattr("gputree.tuning.GPU_CELLS", 0)
    selection._check_gpu.cache_clear()
    selection._warn_once.cache_clear()


@pytest.mark.parametrize(
    ("owner", "name", "broken", "cause"),
    [
        (CudaDevice, "check", raising(OSError("no libnvvm")), "compiler.*no libnvvm.*pip install"),
        (cupy, "arange", raising(RuntimeError("no headers")), "NVRTC.*no headers.*pip install"),
        (CudaDevice, "check", runtime_error(2), "has no free memory"),
        (CudaDevice, "check", runtime_error(46), "cannot run a kernel.*DevicesUnavailable"),
        (cupy.cuda.runtime, "getDeviceCount", runtime_error(35), "InsufficientDriver"),
        (
            cupy.cuda.runtime,
            "getDeviceProperties",
            lambda _: {"name": b"V100", "major": 7, "minor": 0},
            r"\(V100\) is older than",
        ),
        (cupy, "__version__", "14.0.1", "CuPy 14.0.1 sorts wrongly"),
    ],
    ids=["compiler", "nvrtc", "full", "busy", "driver", "old-gpu", "old-cupy"],
)
def test_a_gpu_that_cannot_be_used(owner, name, broken, cause, untried_gpu, monkeypatch):
    (X, y), model = make_array(2), DecisionTreeClassifier(max_depth=2)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, broken)
        with pytest.warns(RuntimeWarning, match=f"Using the CPU.*{cause}") as warned:
            assert [model.fit(X, y).device_ for _ in range(2)] == ["cpu", "cpu"]
        assert len(warned) == 1
        with pytest.raises(RuntimeError, match=f"Cannot use device='cuda'.*{cause}"):
            DecisionTreeClassifier(device="cuda").fit(X, y)
    assert model.fit(X, y).device_ == "cuda:0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("status", "driver"), [(100, 13000), (35, 0)])
def test_a_machine_without_a_gpu_gets_no_warning(status, driver, untried_gpu, monkeypatch):
    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", runtime_error(status))
    monkeypatch.setattr(selection, "cuda_driver_version", lambda: driver)
    assert DecisionTreeClassifier(max_depth=2).fit(*make_array(2)).device_ == "cpu"


@pytest.mark.parametrize("step", [1, 2], ids=["contiguous", "strided"])
def test_subnormal_features_on_the_gpu_are_told_apart(step, small_sizes):
    multiples = np.random.default_rng(0).integers(-300, 300, (800, 2))
    X, y = np.float32(multiples * 2.0**-149), multiples[::step, 0] // 100 % 2
    on_gpu = cupy.asarray(X)[::step]
    model = DecisionTreeClassifier().fit(on_gpu, y)
    assert model.tree_ == DecisionTreeClassifier().fit(X[::step], y).tree_
    assert model.predict(on_gpu).tolist() == y.tolist()


def test_a_subnormal_weight_on_the_gpu_is_not_zero():
    X, y = make_array(2)
    weights = np.where(y, 1e-40, 3e-40).astype(np.float32)
    on_gpu = DecisionTreeClassifier(max_depth=3).fit(cupy.asarray(X), y, cupy.asarray(weights))
    assert on_gpu.tree_ == DecisionTreeClassifier(max_depth=3).fit(X, y, weights).tree_
    assert on_gpu.tree_.n_rows[0] == len(y)


def test_more_features_than_are_coded_together(device, small_sizes):
    X = np.random.default_rng(0).normal(size=(200, 300))
    y = X[:, -1] > 0.3
    tree = DecisionTreeClassifier(device=device).fit(X, y).tree_
    assert tree.feature.tolist() == [299, -1, -1]
    assert X[~y, -1].max() <= tree.threshold[0] < X[y, -1].min()
