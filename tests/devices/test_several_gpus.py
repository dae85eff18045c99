"""Machines with two GPUs. Each is a new process, since a context lasts as long as its process."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import cupy
import numpy as np
import pytest

import gpusim
from gputree import DecisionTreeClassifier, rank_splits
from gputree.devices import describe_devices
from reference.tables import make_array

pytestmark = pytest.mark.emulator


def on_machine(capabilities, scenario):
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawning, gpusim.install, (capabilities,)) as process:
        process.submit(scenario).result()


def on_gpu(number, array):
    """Without CuPy's `with Device`, which would go back to GPU 0 and open a context there."""
    cupy.cuda.runtime.setDevice(number)
    return cupy.asarray(array)


def predict_on_each_gpu():
    X, y = make_array(2)
    model = DecisionTreeClassifier(max_depth=3, device="cpu").fit(X, y)
    for number in (1, 0, 1):
        predicted = model.predict(on_gpu(number, X))
        assert predicted.device.id == number
        np.testing.assert_array_equal(predicted.get(), model.predict(X))


def test_each_gpu_gets_code_for_its_own_capability():
    on_machine(["9.0", "8.6"], predict_on_each_gpu)


def fit_beside_a_full_gpu():
    (X, y), first = make_array(2), gpusim.gpus[0]
    model = DecisionTreeClassifier(max_depth=3, device="cpu")
    expected = model.fit(X, y).tree_
    first.is_full = True
    with pytest.raises(RuntimeError, match=r"cuda:0 \(gpusim emulator\) has no free memory"):
        model.set_params(device="cuda").fit(X, y)
    assert [text[:13] for _, text in describe_devices()[1:]] == ["not available", "gpusim emulat"]

    first.is_full = False
    assert model.set_params(device="cuda:1").fit(X, y).tree_ == expected
    assert (model.device_, first.has_context) == ("cuda:1", False)
    assert model.set_params(device="cuda:0").fit(X, y).tree_ == expected
    use_the_gpu_that_is_not_current(X, y, expected)


def use_the_gpu_that_is_not_current(X, y, expected):
    X_there, y_there = on_gpu(1, X), on_gpu(1, y)
    foreign = SimpleNamespace(__cuda_array_interface__=X_there.__cuda_array_interface__)
    cupy.cuda.runtime.setDevice(0)
    cupy.get_default_memory_pool().free_all_blocks()
    gpusim.gpus[0].is_full = True
    for device, rows, labels in ("cuda:1", X, y), ("auto", X_there, y_there), ("cuda", foreign, y):
        model = DecisionTreeClassifier(max_depth=3, device=device).fit(rows, labels)
        assert (model.device_, model.tree_) == ("cuda:1", expected)
    assert model.predict(X_there).device.id == model.predict_proba(foreign).device.id == 1
    assert model.score(X_there, y_there) == model.score(X, y)
    assert str(rank_splits(X, y, device="cuda:1")) == str(rank_splits(X, y, device="cpu"))
    model.set_params(pruning="cross_validation", cv=2).fit(X_there, y_there)
    assert cupy.cuda.runtime.getDevice() == 0


def test_work_on_the_second_gpu_leaves_the_first_alone():
    on_machine(["9.0", "9.0"], fit_beside_a_full_gpu)
