"""The kernels of a fit and of a prediction compile for GPUs that the tests do not run on."""

import cupy
import pytest

from gputree import DecisionTreeClassifier
from gputree_kernels.cuda.compiler import compile_kernel
from gputree_kernels.cuda.launching import Launch
from reference.tables import make_array


@pytest.mark.parametrize(
    "capability", ["75", pytest.param("120", marks=pytest.mark.slow_to_emulate)]
)
def test_kernels_compile_for_the_oldest_and_newest_gpus(capability, small_sizes, monkeypatch):
    used, launch = {}, Launch.__call__

    def noting(packed, *grid):
        used[packed.kernel] = packed.arguments
        launch(packed, *grid)

    monkeypatch.setattr(Launch, "__call__", noting)
    X, y = make_array(2)
    DecisionTreeClassifier(max_depth=8, device="cuda").fit(X, y).predict(cupy.asarray(X))
    assert len(used) > 10
    for kernel, arguments in used.items():
        binary = compile_kernel(kernel, arguments, capability)
        assert f".target sm_{capability}" in binary.ptx
        assert binary.cubin
