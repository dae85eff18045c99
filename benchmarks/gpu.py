"""Time gputree on a GPU, beside XGBoost and cuML where they are installed."""

import argparse
import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import cupy

import gputree
from benchmarks import kernel_times, report
from benchmarks.contenders import CONTENDERS, estimator
from benchmarks.data import Data, Generated, Source
from benchmarks.measure import Result, held_out_score, measure_fit, median_seconds, time_phases

PEERS = [peer for peer in ("XGBoost", "cuML") if importlib.util.find_spec(peer.lower())]
AIMS = dict.fromkeys(PEERS, 2.0)
HEADLINE = Generated(10_000_000)
DEPTH_12 = {"device": "cuda", "max_depth": 12}
CROSSOVER_ROWS = (10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000)


def finished(run: Callable[..., Any], *arguments: Any, **keywords: Any) -> Callable[[], Any]:
    """A call that has been warmed up, and that waits for the GPU."""

    def call() -> Any:
        returned = run(*arguments, **keywords)
        cupy.cuda.Device().synchronize()
        return returned

    call()
    return call


def watch_pool() -> Callable[[], int]:
    """CuPy's pool keeps what is freed, so its growth is the peak."""
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    before = pool.total_bytes()
    return lambda: pool.total_bytes() - before


def fit(contender: str, data: Data, **parameters: Any) -> Result:
    run = finished(CONTENDERS[contender], data, **parameters)
    if contender != "gputree":  # the peers allocate outside CuPy's pool
        return measure_fit(run, data, lambda: lambda: None)
    result = measure_fit(run, data, watch_pool)
    result.phases = time_phases(estimator(gputree, data, **parameters), data)
    return result


def predict(contender: str, data: Data) -> Result:
    fitted = CONTENDERS[contender](data, **DEPTH_12)
    return Result(median_seconds(finished(fitted, data.X)), held_out_score(fitted, data))


def compare(
    name: str, data: Data, measure: Callable[[str, Data], Result], peers: list[str] = PEERS
) -> report.Outcome:
    results = {contender: measure(contender, data) for contender in ["gputree", *peers]}
    return report.Outcome(name, data.X.shape, data.n_bytes, results, AIMS)


def on_gpu(name: str, table: Generated, source: Source) -> report.Outcome:
    # XGBoost grows a tree for each class, so more than two would not be a like comparison.
    peers = [peer for peer in PEERS if peer != "XGBoost" or (table.n_classes or 0) <= 2]
    return compare(name, table.load(source, cupy), partial(fit, **DEPTH_12), peers)


def from_host(data: Data) -> report.Outcome:
    host = Data(*(part.get() for part in (data.X, data.y, data.X_test, data.y_test)))
    outcome = compare("depth-12-from-host", host, partial(fit, **DEPTH_12))
    outcome.results["a plain copy"] = Result(median_seconds(finished(cupy.asarray, host.X)))
    return outcome


def crossover(n_rows: int, source: Source) -> report.Outcome:
    """Both devices from host memory: `device="auto"` should change over where they draw level."""
    data = Generated(n_rows).load(source)
    outcome = compare("crossover", data, partial(fit, **DEPTH_12), peers=[])
    models = [gputree.DecisionTreeClassifier(max_depth=12, device=d) for d in ("cuda", "cpu")]
    fits = [finished(model.fit, data.X, data.y) for model in models]
    if models[0].tree_ != models[1].tree_:
        raise RuntimeError(f"The CPU and the GPU grew different trees on {len(data.y):,} rows")
    outcome.results["gputree on the CPU"] = Result(median_seconds(fits[1]))
    return outcome


def outcomes(data: Data, source: Source) -> Iterator[report.Outcome]:
    """The most telling cases come first."""
    yield compare("depth-12", data, partial(fit, **DEPTH_12))
    yield from_host(data)
    yield compare("predict", data, predict)
    yield compare("unlimited", data, partial(fit, device="cuda"), peers=[])
    yield on_gpu("regression", replace(HEADLINE, n_classes=None), source)
    yield on_gpu("12-classes", replace(HEADLINE, n_classes=12), source)
    yield on_gpu("1M-rows", Generated(1_000_000), source)
    if cupy.cuda.Device().mem_info[0] > 40e9 * source.scale:
        yield on_gpu("100M-rows", Generated(100_000_000), source)
    for n_rows in CROSSOVER_ROWS:
        yield crossover(n_rows, source)


def run(source: Source) -> None:
    """Prints each figure as soon as it has it, and all of them as tables at the end."""
    data, measured = HEADLINE.load(source, cupy), []
    headline = finished(CONTENDERS["gputree"], data, **DEPTH_12)
    seconds = kernel_times.time_kernels(headline)
    print(f"Host time a launch: {kernel_times.host_seconds(headline) * 1e6:.1f} µs\n")
    print(f"The kernels of depth-12:\n\n{kernel_times.table(seconds)}\n")
    for outcome in outcomes(data, source):
        print(report.line(outcome))
        measured.append(outcome)
    print(f"\n{report.tables(measured)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    options = parser.parse_args()
    print(f"{report.real_gpu()}\n")
    run(Source(scale=options.scale))


if __name__ == "__main__":
    main()
