"""Test, sanitize and time gputree on a real GPU, within ten minutes, into one report."""

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple, TextIO

import joblib

from benchmarks import report

ROOT = Path(__file__).parents[1]
GPU_TESTS = (
    "tests/grower",
    "tests/devices",
    "tests/kernels/test_cuda_compiler.py",
    "tests/kernels/test_sorting_on_cuda.py",
    "tests/dataset/test_coding.py",
    "tests/estimators/test_fitted_models.py",
    "tests/pruning/test_pruning_devices.py",
    "tests/executors/test_small_gpu.py",
    "tests/table/test_reading_device_arrays.py",
    "tests/test_ranking.py",
)
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")
SANITIZED_TESTS = "tests/grower/test_same_tree.py::test_cuda"
MOST_WORKERS = 16  # each takes about a gigabyte, on the host and on the GPU


class Step(NamedTuple):
    title: str
    command: list[str]
    seconds: float  # at most


def pytest_options() -> list[str]:
    """Most of the tests' time is spent compiling, so every core helps."""
    n_workers = min(joblib.cpu_count(), MOST_WORKERS)
    has_xdist = importlib.util.find_spec("xdist") is not None
    return ["-q", "--tb=short", *([f"-n{n_workers}", "--dist=worksteal"] if has_xdist else [])]


def tests_step() -> Step:
    command = [sys.executable, "-m", "pytest", *pytest_options(), "-ra", *GPU_TESTS]
    return Step("Tests", [*command, "-k", "cuda or gpu or device"], 250)


def sanitizer_step(tool: str) -> Step:
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode=1", "--print-limit=10"]
    # The libraries probe the driver with calls that may fail. They raise the errors that matter.
    sanitizer.append("--report-api-errors=no")
    tests = [sys.executable, "-m", "pytest", *pytest_options(), "--unpooled", SANITIZED_TESTS]
    return Step(f"compute-sanitizer {tool}", [*sanitizer, *tests], 60)


def benchmark_step() -> Step:
    return Step("Benchmark", [sys.executable, "-m", "benchmarks.gpu"], 160)


def run(step: Step, out: TextIO) -> bool:
    """The step writes straight to the report, so nothing is lost if either is cut short."""
    print(f"{step.title} ...", end=" ", flush=True)
    print(f"\n## {step.title}\n\n```text", file=out, flush=True)
    paths = [str(ROOT), str(ROOT / "kernels"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUNBUFFERED": "1"}
    start = time.perf_counter()
    process = subprocess.Popen(
        step.command, cwd=ROOT, env=environment, stdout=out, stderr=out, process_group=0
    )
    try:
        verdict = "failed" if process.wait(step.seconds) else "passed"
    except subprocess.TimeoutExpired:
        verdict = "cut short"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)  # with its workers
            process.wait()
    outcome = f"{verdict} after {time.perf_counter() - start:.0f} s"
    print(outcome)
    print(f"\n```\n\n{step.title}: **{outcome}**", file=out, flush=True)
    return verdict == "passed"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument(
        "--out", type=Path, default=Path("build/gpu-report.md"), help="default: %(default)s"
    )
    path = parser.parse_args().out
    card = report.real_gpu()
    has_sanitizer = shutil.which("compute-sanitizer") is not None
    sanitized = map(sanitizer_step, SANITIZER_TOOLS if has_sanitizer else ())
    # As Ctrl-C does, so that a step's processes end too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    path.parent.mkdir(parents=True, exist_ok=True)
    print(f"Writing {path}")
    with path.open("w", encoding="utf-8") as out:
        print(f"# gputree on {card}\n\n{report.machine()}", file=out)
        if not has_sanitizer:
            print("\ncompute-sanitizer is not on the PATH, so it was not run.", file=out)
        passed = [run(step, out) for step in (tests_step(), *sanitized, benchmark_step())]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
