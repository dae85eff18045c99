"""Results as Markdown tables and plots."""

import importlib.metadata
import platform
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import joblib

from benchmarks.measure import Result

PACKAGES = ["gputree", "numpy", "numba", "scikit-learn", "lightgbm", "xgboost", "cupy", "cuml"]


@dataclass
class Outcome:
    """The results of one case, by contender."""

    name: str
    shape: tuple[int, int]
    input_bytes: int
    results: dict[str, Result]
    aims: dict[str, float | None]

    def speed_up(self, peer: str) -> float:
        return self.results[peer].seconds / self.results["gputree"].seconds


def duration(seconds: float) -> str:
    unit, size = next((u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 0)] if seconds >= s)
    return f"{figure(seconds / (size or 1e-6))} {unit}"


def figure(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def machine() -> str:
    installed = {d.name.lower(): d.version for d in importlib.metadata.distributions()}
    versions = [
        f"{name} {version}"
        for package in PACKAGES
        for name, version in installed.items()
        if name == package or name.startswith(f"{package}-c")  # cupy-cuda13x, xgboost-cpu
    ]
    system = f"{joblib.cpu_count()} cores, {platform.system()} {platform.machine()}"
    return f"{system}, Python {platform.python_version()}, {', '.join(versions)}."


def real_gpu() -> str:
    """The card's name and its driver's CUDA version. Without a real one, ends the program."""
    from gputree.devices import describe_devices

    if problem := dict(describe_devices()).get("cuda"):
        sys.exit(problem)
    from cupy.cuda import runtime

    name = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
    if "gpusim" in name:
        sys.exit("This is the emulator, whose times say nothing about a GPU.")
    major, minor = divmod(runtime.driverGetVersion(), 1000)
    return f"{name}, CUDA {major}.{minor // 10}"


def peers_of(outcomes: list[Outcome]) -> list[str]:
    return list(dict.fromkeys(name for o in outcomes for name in o.results if name != "gputree"))


def comparison(outcome: Outcome, peer: str) -> str:
    if peer not in outcome.results:
        return ""
    ratio, aim = outcome.speed_up(peer), outcome.aims.get(peer)
    verdict = "" if aim is None else f", {'aim' if ratio >= aim else '**below**'} {figure(aim)}x"
    return f"{duration(outcome.results[peer].seconds)} ({figure(ratio)}x{verdict})"


def line(outcome: Outcome) -> str:
    times = (f"{name} {duration(result.seconds)}" for name, result in outcome.results.items())
    return f"{outcome.name}, {outcome.shape[0]:,} rows: {', '.join(times)}"


def details(outcome: Outcome, contender: str) -> list[str]:
    result = outcome.results[contender]
    extra = result.extra_bytes
    return [
        outcome.name,
        contender,
        duration(result.seconds),
        "" if extra is None else figure(outcome.shape[0] / result.seconds / 1e6),
        "" if result.score is None else f"{result.score:.4f}",
        "" if extra is None else f"{extra / 1e6:,.0f} MB ({extra / outcome.input_bytes:.2f}x)",
        ", ".join(f"{phase} {duration(seconds)}" for phase, seconds in result.phases.items()),
    ]


def tables(outcomes: list[Outcome]) -> str:
    peers = peers_of(outcomes)
    summary = markdown(
        ["case", "table", "gputree", *peers],
        (
            [o.name, "{:,} x {}".format(*o.shape), duration(o.results["gputree"].seconds)]
            + [comparison(o, peer) for peer in peers]
            for o in outcomes
        ),
    )
    full = markdown(
        ["case", "library", "time", "M rows/s", "held-out score", "peak extra memory", "phases"],
        (details(o, contender) for o in outcomes for contender in o.results),
    )
    return "\n\n".join(
        [
            machine(),
            "In brackets: the peer's time over gputree's.",
            summary,
            "The score is accuracy, or R² for regression. In brackets: memory over the input's.",
            full + "\n",
        ]
    )


def plot_speed_ups(outcomes: list[Outcome], path: Path) -> None:
    from matplotlib.figure import Figure

    compared = [o for o in outcomes if len(o.results) > 1]
    axes = Figure((8, 1.5 + 0.28 * len(compared)), layout="constrained").subplots()
    for peer, marker in zip(peers_of(compared), "osD^", strict=False):
        points = [(o.speed_up(peer), i) for i, o in enumerate(compared) if peer in o.results]
        axes.scatter(*zip(*points, strict=True), label=peer, marker=marker, zorder=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="times faster than the peer", ylim=(len(compared) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(compared)), [o.name for o in compared])
    axes.grid(color="0.9")
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)
    axes.figure.savefig(path, dpi=120)


def plot_times(outcomes: list[Outcome], path: Path) -> None:
    """A panel of bars for each outcome."""
    from matplotlib.figure import Figure

    drawing = Figure((8, 1.5 * len(outcomes)), layout="constrained")
    for axes, o in zip(drawing.subplots(len(outcomes), squeeze=False).flat, outcomes, strict=True):
        seconds = [result.seconds for result in o.results.values()]
        bars = axes.barh(list(o.results), seconds, color=["C0"] + ["0.7"] * len(o.aims))
        axes.bar_label(bars, list(map(duration, seconds)), padding=4)
        axes.set_title("{}: {:,} x {}".format(o.name, *o.shape), loc="left", fontsize=10)
        axes.set(xticks=[], xlim=(0, 1.12 * max(seconds)), frame_on=False)
        axes.invert_yaxis()
    drawing.savefig(path, dpi=120)
