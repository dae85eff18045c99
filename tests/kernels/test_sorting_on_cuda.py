"""A block's merge sort, against NumPy's stable sort."""

import cupy
import numpy as np
import pytest

from gputree_kernels.compiling import compiled
from gputree_kernels.cuda import launching
from gputree_kernels.cuda.kernel import CudaKernel
from gputree_kernels.cuda.sorting import merge_sort

LIMITS = np.iinfo(np.int64)
KINDS = {
    "distinct": lambda rng, n: rng.integers(LIMITS.min, LIMITS.max, n),
    "repeated": lambda rng, n: rng.integers(3, size=n),
    "extreme": lambda rng, n: rng.choice([LIMITS.min, -1, LIMITS.max - 1, LIMITS.max], n),
}


@compiled
def sort_keys(task, team, keys, spare_keys, orders):
    merge_sort(team, keys, spare_keys, orders)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_lanes", [32, 96, 1024])
def test_the_order_is_that_of_a_stable_sort(kind, n_lanes):
    rng = np.random.default_rng(0)
    for size in (1, 15, 16, 17, 32, 33, 100, 1024, 2500):
        keys, orders = KINDS[kind](rng, size), cupy.empty((2, size), np.int32)
        arguments = cupy.asarray(keys), cupy.empty((2, size), np.int64), orders
        no_counter = cupy.empty(0, np.int64)
        launching.Launch(CudaKernel(sort_keys, 1024), no_counter, 1, 0, arguments)(1, n_lanes)
        np.testing.assert_array_equal(orders[0].get(), keys.argsort(kind="stable"))
