"""The compile cache, and Numba's bounds checks, each in new processes on a copy of the kernels."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import gputree_kernels
from gputree_kernels import caching

KERNEL = """
from gputree_kernels.compiling import compiled
from gputree_kernels.primitives import add_atomically, add_in_team

@compiled
def add(task, team, numbers, plain, atomic):
    add_in_team(numbers, plain, 1)
    add_atomically(numbers, atomic, 1)
"""
# The kernel gets the first two of four numbers, so an overrun shows and does no harm.
SCRIPT = """
import sys
import numpy as np
from gputree_kernels.cpu.compiler import cpu_kernel
from gputree_kernels.example import add

run, outcomes = cpu_kernel(add), []
for dtype in sys.argv[1:]:
    for places in (0, 1), (2, 1), (0, 3):
        numbers = np.zeros(4, dtype)
        try:
            run(np.zeros(1, np.int64), 1, 1, 0, (numbers[:2], *places))
            outcomes.append("".join(map(str, numbers)))
        except IndexError:
            outcomes.append("caught")
print(*outcomes, "compiled" if run.stats.cache_misses else "loaded")
"""
COMPILERS = (
    *("numba", "llvmlite", "numpy", "numba-cuda-mlir", "nvidia-nvvm"),
    *("nvidia-nvjitlink", "nvidia-nvjitlink-cu12", "nvidia-cuda-nvcc", "nvidia-cuda-nvcc-cu12"),
)
UNCHECKED, CHECKED = "1100 0110 1001", "1100 caught caught"


@pytest.fixture
def package(tmp_path):
    copy, original = tmp_path / "gputree_kernels", Path(gputree_kernels.__file__).parent
    shutil.copytree(original, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "example.py").write_text(KERNEL)
    return copy


def start(package, *dtypes, checks="0"):
    settings = {"NUMBA_BOUNDSCHECK": checks, "XDG_CACHE_HOME": str(package.parent / "home")}
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | settings
    command = [sys.executable, "-c", SCRIPT, *(dtypes or ["i8"])]
    return subprocess.Popen(
        command, cwd=package.parent, env=environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    return process.communicate(timeout=300)[0].strip()


def test_bounds_checks_catch_an_overrun_and_have_their_own_cache(package):
    assert output(start(package)) == f"{UNCHECKED} compiled"
    assert output(start(package, checks="1")) == f"{CHECKED} compiled"
    assert output(start(package)) == f"{UNCHECKED} loaded"


@pytest.mark.parametrize(
    ("name", "code"), [*((name, "new") for name in COMPILERS), ("rich", "old")]
)
def test_an_upgraded_compiler_does_not_get_the_old_ones_code(name, code, tmp_path, monkeypatch):
    def in_a_new_process(compiled):
        monkeypatch.setattr(caching, "_toolchain", functools.cache(caching._toolchain.__wrapped__))
        return caching.kept_on_disk(output, "cuda", "90", lambda: compiled)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert in_a_new_process("old") == "old"
    (installed := tmp_path / f"{name.replace('-', '_')}-99.dist-info").mkdir()
    (installed / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert in_a_new_process("new") == code


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["numba", "uninstalled"])
def test_an_empty_folder_that_an_uninstall_left_changes_nothing(name, tmp_path, monkeypatch):
    before = caching._toolchain.__wrapped__()
    (tmp_path / f"{name}-0.1.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert caching._toolchain.__wrapped__() == before


def test_two_processes_fill_the_cache_at_once(package):
    both = [start(package, "i4", "i8"), start(package, "i8", "i4")]
    for process in both:
        assert output(process).startswith(f"{UNCHECKED} {UNCHECKED}")
    assert output(start(package, "i4", "i8")) == f"{UNCHECKED} {UNCHECKED} loaded"


def test_files_from_before_an_edit_are_removed_unread(package):
    output(start(package))
    stale = list(package.rglob("*.nb?"))
    for path in stale:
        path.write_bytes(b"unreadable, as when it names a class that has moved")
    (package / "example.py").write_text(KERNEL.replace(", 1)", ", 2)"))
    assert output(start(package)) == "2200 0220 2002 compiled"
    assert [path.exists() for path in stale] == [False, False]


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache in Linux's way")
def test_an_install_folder_that_cannot_be_written_to(package):
    # A file in the folder's place stops even root, whom permissions do not.
    (package / "cpu" / "__pycache__").touch()
    home = package.parent / "home"
    assert output(start(package)) == f"{UNCHECKED} compiled"
    assert list(home.rglob("*.nbc"))
    shutil.rmtree(home)
    home.touch()
    assert output(start(package)) == f"{UNCHECKED} compiled"
