"""How much of a GPU is free, and running out of it, under CuPy's allocator and under others."""

import gc
import math
import sys
from types import SimpleNamespace

import cupy
import numpy as np
import pytest

from gputree import DecisionTreeClassifier, explain, rank_splits
from gputree.memory import free_gpu_bytes, naming_exhausted_memory
from reference.tables import make_array

USUAL_MESSAGE = "The GPU ran out of memory"
GIB = 2**30


def failing_after(n_allocations, pool, sizes=None):
    """An allocator that fails as RMM's does. It lists the `sizes` that it gives."""
    sizes = [] if sizes is None else sizes

    def rmm_cupy_allocator(n_bytes):
        if len(sizes) >= n_allocations:
            raise MemoryError("std::bad_alloc: out_of_memory: CUDA error")
        sizes.append(n_bytes)
        return pool.malloc(n_bytes)

    return cupy.cuda.using_allocator(rmm_cupy_allocator)


def install_rmm(monkeypatch, resource):
    resources = SimpleNamespace(get_current_device_resource=lambda: resource)
    monkeypatch.setitem(sys.modules, "rmm", SimpleNamespace(mr=resources))


@pytest.mark.parametrize("progress", [0, 0.1, 0.5, 0.9])
def test_a_fit_under_rmm_says_so_and_frees_what_it_took(progress, monkeypatch):
    install_rmm(monkeypatch, object())
    model, pool = DecisionTreeClassifier(max_depth=4, device="cuda"), cupy.cuda.MemoryPool()
    (X, y), sizes = make_array(2), []
    with failing_after(math.inf, pool, sizes):
        model.fit(X, y)
    gc.collect()  # compiling leaves cycles that hold its callers' frames
    with failing_after(progress * len(sizes), pool), pytest.raises(MemoryError) as caught:
        model.fit(X, y)
    assert USUAL_MESSAGE in str(caught.value)
    assert pool.used_bytes() == 0


@pytest.mark.parametrize(
    "use",
    [
        pytest.param(lambda model, X, y: model.predict(X), id="predict"),
        pytest.param(lambda model, X, y: model.predict_log_proba(X), id="predict_log_proba"),
        pytest.param(lambda model, X, y: model.decision_path(X), id="decision_path"),
        pytest.param(lambda model, X, y: model.score(X, y, X[:, 0]), id="score"),
        pytest.param(lambda model, X, y: explain(model, X), id="explain"),
    ],
)
def test_a_fitted_model_says_so_whichever_allocation_fails(use):
    X, y = make_array(2)
    model, pool = (
        DecisionTreeClassifier(max_depth=2, device="cpu").fit(X, y),
        cupy.cuda.MemoryPool(),
    )
    X, y, sizes = cupy.asarray(np.nan_to_num(abs(X))), cupy.asarray(y), []
    use(model, X, y)  # which leaves the tree on the GPU
    with failing_after(math.inf, pool, sizes):
        use(model, X, y)
    assert sizes
    for n_allocations in range(len(sizes)):
        with failing_after(n_allocations, pool), pytest.raises(MemoryError, match=USUAL_MESSAGE):
            use(model, X, y)


def test_ranking_says_so_too(monkeypatch):
    install_rmm(monkeypatch, object())
    X, y = make_array(2)
    X = cupy.asarray(X)
    with failing_after(0, None), pytest.raises(MemoryError, match=USUAL_MESSAGE):
        rank_splits(X, y)


def test_a_sort_without_room_for_its_workspace():
    keys = cupy.arange(10**5)
    with (
        failing_after(0, None),
        pytest.raises(MemoryError, match=f"{USUAL_MESSAGE} .*bad_alloc"),
        naming_exhausted_memory(),
    ):
        keys.sort()


def test_the_drivers_own_error():
    with pytest.raises(MemoryError, match=USUAL_MESSAGE), naming_exhausted_memory():
        cupy.cuda.runtime.malloc(2**50)


def test_the_hosts_memory_is_not_taken_for_the_gpus():
    with pytest.raises(MemoryError, match=r"^Unable to allocate"), naming_exhausted_memory():
        np.empty(2**60, np.uint8)
    with pytest.raises(MemoryError, match=r"^std::bad_alloc"), naming_exhausted_memory():
        raise MemoryError("std::bad_alloc")


def around(upstream, **members):
    return SimpleNamespace(get_upstream=lambda: upstream, **members)


POOL = around(object(), pool_size=lambda: 8 * GIB)


@pytest.mark.emulator  # where no other process changes what is free
@pytest.mark.parametrize(
    ("resource", "reserve"),
    [
        (object(), 0),
        (around(object(), get_allocated_bytes=lambda: GIB), 0),
        (POOL, 4 * GIB),
        (around(around(POOL), get_allocated_bytes=lambda: GIB), 7 * GIB),
        (around(POOL, allocation_counts=SimpleNamespace(current_bytes=6 * GIB)), 2 * GIB),
    ],
)
def test_rmms_pool_counts_as_free_and_cupys_does_not(resource, reserve, monkeypatch):
    install_rmm(monkeypatch, resource)
    cupy.empty(1000)  # which CuPy's pool keeps
    with failing_after(0, None):
        assert free_gpu_bytes() == cupy.cuda.runtime.memGetInfo()[0] + reserve


@pytest.mark.emulator
def test_a_users_own_pool_counts_as_free_up_to_its_limit():
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        before = free_gpu_bytes()
        cupy.empty(2**20, np.uint8)
        kept = cupy.empty(2**10, np.uint8)
        assert free_gpu_bytes() == before - kept.nbytes
        pool.set_limit(2**21)
        assert free_gpu_bytes() == 2**21 - kept.nbytes
