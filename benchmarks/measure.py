"""Time, peak memory and held-out score."""

import ctypes
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sklearn.metrics import accuracy_score, r2_score

from benchmarks.data import Data
from gputree.grower import Monitor, TreeBuilder
from gputree.table.placement import host_copy

# A run slower than this is timed once. Others are repeated for about as long, and at least thrice.
SLOW_SECONDS = 2.0


@dataclass
class Result:
    seconds: float
    score: float | None = None
    extra_bytes: int | None = None
    phases: dict[str, float] = field(default_factory=dict)


def time_once(run: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    returned = run()
    return time.perf_counter() - start, returned


def median_seconds(run: Callable[[], Any], first: float | None = None) -> float:
    times = [time_once(run)[0] if first is None else first]
    while times[0] < SLOW_SECONDS and (len(times) < 3 or sum(times) < SLOW_SECONDS):
        times.append(time_once(run)[0])
    return statistics.median(times)


def watch_memory() -> Callable[[], int | None]:
    """A function that tells how far resident memory has risen since now. It needs Linux."""
    if sys.platform != "linux":
        return lambda: None

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    ctypes.CDLL(None).malloc_trim(0)  # or the fit could reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak()
    return lambda: peak() - before


def measure_fit(
    fit: Callable[[], Any],
    data: Data,
    watch: Callable[[], Callable[[], int | None]] = watch_memory,
) -> Result:
    """`fit` returns a `predict`."""
    risen = watch()
    seconds, predict = time_once(fit)
    extra_bytes = risen()
    return Result(median_seconds(fit, seconds), held_out_score(predict, data), extra_bytes)


def held_out_score(predict: Callable[[Any], Any], data: Data) -> float:
    """Accuracy, or R² for regression."""
    y, predicted = host_copy(data.y_test), host_copy(predict(data.X_test))
    return accuracy_score(y, predicted.round()) if data.n_classes else r2_score(y, predicted)


def time_phases(model: Any, data: Data) -> dict[str, float]:
    """Grow the tree of a gputree estimator once more, with a clock on each phase."""
    start = time.perf_counter()
    with model._opened(data.X, data.y, data.weights) as given:
        phases = {"input": time.perf_counter() - start}
        dataset, monitor = given.dataset, Monitor()
        TreeBuilder(dataset).grow(dataset.targets, model._settings(*data.X.shape), monitor=monitor)
    return phases | monitor.seconds
