"""Silent miscompilations by numba-cuda-mlir 0.7. A test fails here once its bug is fixed."""

import math

import cupy
import numba
import numpy as np
import pytest
from numba_cuda_mlir import cuda

import gpusim

pytestmark = pytest.mark.emulator

bug = pytest.mark.xfail(strict=True, raises=AssertionError, reason="see COMPILER.md")


@pytest.mark.filterwarnings("ignore::gpusim.SignExtensionWarning")
@pytest.mark.parametrize(
    "expression",
    [
        pytest.param("table[1, code]", marks=bug),
        pytest.param("table[1, int(code)]", marks=bug),
        "table[1, np.int64(code)]",
        pytest.param("code > 0.5", marks=bug),
        "np.int64(code) > 0.5",
        pytest.param("0; table[0, 0] = code; out[0] = table[0, 0]", marks=bug),
        "0; table[0, 0] = np.int64(code); out[0] = table[0, 0]",
        "count**2",
        "math.log(count)",
        pytest.param("count > np.float32(table[0, 1] * 2**24)", marks=bug),
        pytest.param("table[::2, :].shape[0]", marks=bug),
        pytest.param("len(table)", marks=bug),
        "table.shape[0]",
        pytest.param("1 if table.shape[1] else 0", marks=bug),
        "1 if table.shape[1] > 0 else 0",
    ],
)
def test_agrees_with_cpu_numba(expression):
    names = {"np": np, "math": math, "__name__": __name__}
    body = f"code, count = codes[0], counts[0]; out[0] = {expression}"
    exec(f"def f(codes, counts, table, out): {body}", names)
    host = [np.uint8([200]), np.int32([2**24 + 1]), np.arange(1200.0).reshape(4, 300), np.zeros(1)]
    device = [cupy.asarray(a) for a in host]
    cuda.jit(names["f"])[1, 1](*device)
    numba.njit(names["f"])(*host)
    assert device[-1].item() == pytest.approx(host[-1].item(), rel=1e-14)


def test_an_unsigned_index_is_noticed_even_if_its_values_are_small():
    @cuda.jit
    def count(codes, histogram):
        cuda.atomic.add(histogram, codes[0], 1)

    with pytest.warns(gpusim.SignExtensionWarning):
        count[1, 1](cupy.zeros(1, np.uint8), cupy.zeros(256, np.int32))
