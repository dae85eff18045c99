import json
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cupy
import numpy as np
import pytest

import gpusim
from gpusim.fake_cupy import routines

pytestmark = pytest.mark.emulator

# Runs without gpusim. Reads {dotted name: parameters}; prints what real CuPy lacks.
COMPARE_WITH_CUPY = """
import inspect, json, sys
try:
    import cupy
except ImportError:
    sys.exit(77)
for name, listed in json.load(sys.stdin).items():
    try:
        real = eval(name)
        if listed and inspect.isfunction(real):
            names = list(inspect.signature(real).parameters)
            positional = listed.split("*")[0].split()
            assert names[: len(positional)] == positional and set(listed.split()) <= {"*", *names}
    except (AttributeError, AssertionError):
        print(name)
"""


def test_real_cupy_has_everything_on_offer():
    offered = {f"cupy.{name}": "" for name in (routines.UFUNCS + " " + routines.REEXPORTS).split()}
    offered |= {f"cupy.{name}": listed for name, listed in routines.FUNCTIONS.items()}
    for owner in ("ndarray", "cuda.runtime", "cuda.Device", "cuda.Stream"):
        names = vars(eval(f"cupy.{owner}"))
        offered |= {f"cupy.{owner}.{name}": "" for name in names if name[0] != "_"}
    command = [sys.executable, "-c", COMPARE_WITH_CUPY]
    result = subprocess.run(command, input=json.dumps(offered), capture_output=True, text=True)
    if result.returncode == 77:
        pytest.skip("CuPy is not installed")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("np.asarray(a)", TypeError),
        ("a + host", TypeError),
        ("host + a", TypeError),
        ("a + [1, 2, 3]", TypeError),
        ("host[a]", (TypeError, IndexError)),
        ("host[:] = a", TypeError),
        ("a[:] = host", ValueError),
        ("range(a[1])", TypeError),
        ("cupy.concatenate([a, host])", TypeError),
        ("cupy.searchsorted(a, [1])", TypeError),
        ("cupy.sum(a, where=a > 0)", TypeError),
        ("cupy.asarray(['text'])", ValueError),
        ("a.set(host.astype('f'))", TypeError),
        ("np.median(a)", TypeError),
        ("cupy.median", AttributeError),
    ],
)
def test_refusals(code, error):
    with pytest.raises(error):
        exec(code, globals(), {"a": cupy.arange(3), "host": np.arange(3)})


@pytest.mark.parametrize(
    "code",
    [
        "np.float32(2) * a + (np.int64(3) < a)",
        "a.sum()",
        "a[1, 2]",
        "a.T.copy()[::-1].astype('f')",
        "a[:, [2, 0]]",
        "a[a > 2]",
        "np.cumsum(a, axis=1)",
        "xp.argsort(a, axis=0)",
        "xp.unique(a, return_counts=True)[1]",
        "xp.bincount(a.ravel(), minlength=12)",
        "xp.searchsorted(xp.sort(a.ravel()), a, side='right')",
        "xp.concatenate([a, xp.zeros_like(a)], axis=1).take(xp.arange(2), axis=1)",
        "xp.where(a > 2, a, -1).max(axis=0, keepdims=True)",
        "xp.asarray([a.min(), a.max()])",
        "pickle.loads(pickle.dumps(a))",
    ],
)
def test_agrees_with_numpy(code):
    host = np.array([[3, 1, 4], [1, 5, 9]], np.int32)
    names = {"np": np, "pickle": pickle}
    result = eval(code, names, {"xp": cupy, "a": cupy.asarray(host)})
    assert type(result) is cupy.ndarray
    np.testing.assert_array_equal(
        result.get(), eval(code, names, {"xp": np, "a": host}), strict=True
    )


def test_views_share_memory_and_copies_do_not():
    host = np.zeros((2, 3))
    a = cupy.asarray(host)
    element, row, copy = a[0, 1], a[1], a.copy()
    element += 1
    row[[0, 2]] = np.array([2, 3])
    assert a.tolist() == [[0, 1, 0], [2, 0, 3]]
    assert not host.any() and not copy.any()
    assert cupy.asarray(a) is a and cupy.from_dlpack(a).data.ptr == a.data.ptr


def test_foreign_device_arrays_are_borrowed():
    a = cupy.arange(4)
    foreign = SimpleNamespace(__cuda_array_interface__=a.__cuda_array_interface__)
    assert cupy.asarray(foreign)[1:].data.ptr == a.data.ptr + 8


def test_empty_is_poisoned():
    assert cupy.isnan(cupy.empty(3)).all() and (cupy.empty(3, np.int32) > 10**9).all()


def test_memory_cap():
    gpusim.settings.device_memory = cupy.get_default_memory_pool().used_bytes() + 4096
    view = cupy.zeros(4096, np.uint8)[:1]
    assert cupy.cuda.runtime.memGetInfo()[0] == 0
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.zeros(1)
    del view
    cupy.zeros(1)


def test_command_line(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import sys, cupy; print(cupy.arange(int(sys.argv[1])).sum())")
    command = [sys.executable, "-m", "gpusim", script, "5"]
    assert subprocess.check_output(command, cwd=Path(gpusim.__file__).parents[1]) == b"10\n"
