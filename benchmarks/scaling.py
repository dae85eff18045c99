"""Tables larger than memory, and Dask, beside the same fit in memory. It needs Linux.

python -m benchmarks.scaling files --folder /a/disk/with/30GB
python -m benchmarks.scaling dask
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks.data import Generated, Source
from benchmarks.measure import median_seconds, time_once, watch_memory
from gputree import DecisionTreeClassifier
from gputree.grower.level import Level
from gputree.grower.sharded_rows import ShardedRows

DEPTH = 10
FILE_ROWS = 1_000_000
IN_MEMORY_ROWS = 10_000_000
DASK_ROWS = 1_000_000, 10_000_000, 40_000_000


def tree(**parameters):
    return DecisionTreeClassifier(max_depth=DEPTH, device="cpu", **parameters)


def in_memory(n_rows):
    """The data, the fitted model and its time."""
    data, model = Generated(n_rows).load(Source()), tree()
    tree().fit(data.X[:50_000], data.y[:50_000])
    return data, model, median_seconds(lambda: model.fit(data.X, data.y))


def write_files(folder, n_rows):
    for seed in range(n_rows // FILE_ROWS):
        data = Generated(FILE_ROWS, seed=seed).load(Source())
        columns = {f"x{i}": column for i, column in enumerate(data.X.T)} | {"label": data.y}
        pq.write_table(pa.table(columns), folder / f"{seed:04}.parquet", use_dictionary=False)


def fit_files(folder, memory_limit):
    """Runs in a new process, so that its peak memory is this fit's."""
    dataset = ds.dataset(folder)
    tree(memory_limit="8MB").fit(ds.dataset(next(dataset.get_fragments()).head(50_000)), "label")
    risen, before = watch_memory(), psutil.Process().memory_info().rss
    seconds, _ = time_once(lambda: tree(memory_limit=memory_limit).fit(dataset, "label"))
    return seconds, before + risen()


def time_files(arguments):
    def in_new_process(function, *values):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *values).result()

    rate = IN_MEMORY_ROWS / in_memory(IN_MEMORY_ROWS)[2]
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        write_files(Path(folder), arguments.rows)
        read = in_new_process(time_read, folder)
        seconds, peak = in_new_process(fit_files, folder, arguments.memory_limit)
    print(f"in memory: {rate / 1e6:.2f} million rows a second, on {IN_MEMORY_ROWS:,} rows")
    print(f"{arguments.rows:,} rows: a plain read {read:.1f} s, the fit {seconds:.1f} s")
    print(f"peak resident memory: {peak / 1e9:.2f} GB")
    for name, spent in {"with": seconds, "without": seconds - read}.items():
        print(f"{name} the read: {arguments.rows / spent / rate:.2f} of the in-memory rate")


def time_read(folder):
    return time_once(lambda: [len(pq.read_table(file)) for file in Path(folder).iterdir()])[0]


def traffic_by_level(fit):
    """Bytes on the loopback interface, in both directions, and how many cells were refined."""
    marks, n_cells, split, gather = [], [], Level.split, ShardedRows.gather

    def mark():
        marks.append(psutil.net_io_counters(pernic=True)["lo"].bytes_sent)

    def counted_gather(rows):
        if has_runs := gather(rows):
            n_cells.append(len(rows.gathered.entries.rows))
        return has_runs

    with (
        mock.patch.object(Level, "split", lambda *given: mark() or split(*given)),
        mock.patch.object(ShardedRows, "gather", counted_gather),
    ):
        mark(), fit(), mark()
    return np.diff(marks), sum(n_cells)


def time_dask(arguments):
    import dask.array as da
    from distributed import Client, wait

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    for n_rows in DASK_ROWS:
        data, expected, seconds = in_memory(n_rows)
        with Client(**options) as client:
            X, y = (
                da.concatenate(
                    [
                        da.from_delayed(client.scatter([half], [worker])[0], half.shape, half.dtype)
                        for half, worker in zip(np.split(array, 2), client.nthreads(), strict=True)
                    ]
                ).persist()
                for array in (data.X, data.y)
            )
            wait([X, y])
            assert tree().fit(X, y).tree_ == expected.tree_
            on_dask = np.median([time_once(lambda: tree().fit(X, y))[0] for _ in range(3)])  # noqa: B023
            sent, n_cells = traffic_by_level(lambda: tree().fit(X, y))  # noqa: B023
        print(f"{n_rows:,} rows: {seconds:.2f} s in memory, {on_dask:.2f} s on Dask")
        print(f"  MB sent at set-up and by level: {np.round(sent / 1e6, 1).tolist()}")
        print(f"  {sent.sum() / 1e6:,.0f} MB in all; {n_cells / n_rows:.2f} cells refined a row")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["files", "dask"])
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--memory-limit", default=None)
    parser.add_argument("--folder", help="for the Parquet files; spills go to TMPDIR")
    arguments = parser.parse_args()
    (time_files if arguments.what == "files" else time_dask)(arguments)


if __name__ == "__main__":
    main()
