"""A thousand classes make histograms and sweeps large. They stay bounded and can be stopped."""

import signal
import threading
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from gputree import DecisionTreeClassifier, ID3Classifier
from gputree.devices.cpu import CpuDevice
from gputree_kernels.counters import N_NODES
from gputree_kernels.steps.subtrees import grow_subtree
from reference.tables import with_nominal


def table(n_rows, n_features, n_classes):
    X = np.random.default_rng(0).random((n_rows, n_features), np.float32)
    return with_nominal(X), X[:, -2:].sum(axis=1).argsort().argsort() * n_classes // n_rows


@pytest.mark.parametrize(
    ("shape", "limit"),
    [((3000, 100, 1000), 20e6), ((9000, 2, 9000), 20e6), ((400, 2000, 3), 16e6)],
    ids=["many features", "one feature is too much", "too wide to sort"],
)
def test_the_memory_limit_holds(shape, limit):
    X, y = table(*shape)
    unlimited = DecisionTreeClassifier(max_depth=2, device="cpu").fit(X, y)
    model = clone(unlimited).set_params(memory_limit=limit).fit(X, y)  # compiles
    tracemalloc.start()
    try:
        model.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 0.6 * limit
    finally:
        tracemalloc.stop()
    assert model.tree_ == unlimited.tree_


def test_a_limit_that_one_column_would_break_is_refused():
    rows = np.arange(5000)
    X = pd.DataFrame({"id": pd.Categorical(rows)})
    with pytest.raises(ValueError, match="5,000 categories of 'id' and the 1,000 classes need 120"):
        ID3Classifier(memory_limit="100MB").fit(X, rows % 1000)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_kernel_in_the_middle_of_a_subtree(n_jobs, monkeypatch):
    X, y = table(4000, 20, 1000)
    model, launch, counters = (
        DecisionTreeClassifier(n_jobs=n_jobs, device="cpu"),
        CpuDevice.launch,
        [],
    )

    def interrupt_once_started():
        while counters[0][N_NODES] == 1:
            time.sleep(0.001)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def watched(device, kernel, crew, *arguments):
        if kernel is grow_subtree:
            counters.append(arguments[4].counters)
            threading.Thread(target=interrupt_once_started, daemon=True).start()
        launch(device, kernel, crew, *arguments)

    monkeypatch.setattr(CpuDevice, "launch", watched)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, np.random.default_rng(0).permutation(y))
    finally:
        signal.signal(signal.SIGINT, usual)
    # Noise is split down to nearly single rows, so the whole tree has about 8,000 nodes.
    assert counters[0][N_NODES] < 2000
