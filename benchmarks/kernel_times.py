"""How long gputree's launches take: on the GPU by CUDA events, and on the host."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any
from unittest import mock

import cupy

from benchmarks import report
from gputree.grower.level import Level
from gputree_kernels.cuda import launching


def time_kernels(run: Callable[[], Any]) -> dict[str, list[float]]:
    """The seconds of each launch, by kernel. `run` must have been called before."""
    events, launch = defaultdict(list), launching.Launch.__call__

    def timed(packed: launching.Launch, *grid: int) -> None:
        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        launch(packed, *grid)
        stop.record()
        events[packed.kernel.body.__name__].append((start, stop))

    with mock.patch.object(launching.Launch, "__call__", timed):
        run()
    cupy.cuda.Device().synchronize()
    return {
        name: [cupy.cuda.get_elapsed_time(*pair) / 1000 for pair in pairs]
        for name, pairs in events.items()
    }


def host_seconds(run: Callable[[], Any]) -> float:
    """What the host spends on a launch of the level loop, on average, with all its Python."""
    spent, n_launches = [0.0], [0]
    launch, split = launching.Launch.__call__, Level.split

    def counted(packed: launching.Launch, *grid: int) -> None:
        n_launches[0] += 1
        launch(packed, *grid)

    def timed(level: Level, largest: int) -> None:
        with mock.patch.object(launching.Launch, "__call__", counted):
            start = time.perf_counter()
            split(level, largest)
            spent[0] += time.perf_counter() - start

    with mock.patch.object(Level, "split", timed):
        run()
    return spent[0] / n_launches[0]


def table(seconds: dict[str, list[float]]) -> str:
    ranked = sorted(seconds.items(), key=lambda each: -sum(each[1]))
    ranked.append(("all", [launch for launches in seconds.values() for launch in launches]))
    return report.markdown(
        ["kernel", "launches", "time", "longest launch"],
        (
            [name, str(len(each)), report.duration(sum(each)), report.duration(max(each))]
            for name, each in ranked
        ),
    )
