"""`gputree info` and `gputree bench`."""

import platform
import time
from contextlib import suppress
from importlib import metadata
from typing import Annotated, Any

import numpy as np
import typer

import gputree
from gputree.cli.terminal import plain_table, stderr, stdout
from gputree.devices import describe_devices
from gputree.devices.selection import UNAVAILABLE

_PACKAGES = (
    *("gputree", "numpy", "numba", "scikit-learn", "pyarrow"),
    *("cupy", "cupy-cuda12x", "cupy-cuda13x", "numba-cuda-mlir", "matplotlib", "onnx"),
)
_COLUMNS_WITH_SIGNAL = 12


def info() -> None:
    """List this machine's devices, and the versions in use."""
    devices, versions = plain_table("device", "description"), plain_table("package", "version")
    for name, description in describe_devices():
        devices.add_row(name, description)
    versions.add_row("python", f"{platform.python_version()} on {platform.platform(terse=True)}")
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.add_row(package, metadata.version(package))
    stdout.print(devices, "", versions)


def bench(
    rows: Annotated[int, typer.Option(min=100)] = 1_000_000,
    columns: Annotated[int, typer.Option(min=1)] = 28,
    max_depth: Annotated[int, typer.Option(min=1)] = 12,
    repeats: Annotated[int, typer.Option(min=1, help="The best time is shown.")] = 3,
) -> None:
    """Time one exact fit on the CPU and on each GPU, and check that the trees are equal."""
    X, y = _noisy_table(rows, columns)
    devices = dict(describe_devices())
    usable = [name for name, text in devices.items() if not text.startswith(UNAVAILABLE)]
    timed = {name: _time_fit(X, y, name, max_depth, repeats) for name in usable}
    cpu_seconds, cpu_tree = timed["cpu"]
    figures = ("seconds", "rows a second", "against cpu", "leaves")
    table = plain_table("device", *figures, "same tree", numeric=figures)
    for name, (seconds, tree) in timed.items():
        same = "" if name == "cpu" else "yes" if tree == cpu_tree else "NO"
        speeds = f"{seconds:.3f}", f"{rows / seconds:,.0f}", f"{cpu_seconds / seconds:.1f}x"
        table.add_row(name, *speeds, f"{tree.n_leaves:,}", same)
    work = f"{rows:,} x {columns:,} float32 in host memory, depth {max_depth}, best of {repeats}"
    stdout.print(f"Exact CART on {work}\n", table, "", sep="")
    for name, description in devices.items():
        stdout.print(f"{name}: {description}", soft_wrap=True)
    if any(tree != cpu_tree for _, tree in timed.values()):
        raise RuntimeError("the devices grew different trees, which is a fault in gputree")


def _noisy_table(n_rows: int, n_columns: int) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, n_columns), np.float32)
    signal = X[:, :_COLUMNS_WITH_SIGNAL]
    score = signal @ random.standard_normal(signal.shape[1], np.float32)
    return X, score + random.standard_normal(n_rows, np.float32) > 0


def _time_fit(X: Any, y: Any, device: str, max_depth: int, repeats: int) -> tuple[float, Any]:
    model = gputree.DecisionTreeClassifier(max_depth=max_depth, device=device)
    times = []
    for step in ["Warming up"] + ["Timing"] * repeats:
        with stderr.status(f"{step} {device}", refresh_per_second=2):
            start = time.perf_counter()
            model.fit(X, y)
            times.append(time.perf_counter() - start)
    return min(times[1:]), model.tree_
