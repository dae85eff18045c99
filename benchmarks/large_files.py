"""The time and peak memory of `gputree fit` and `predict` on files beyond their memory limit.

Each run is a new process, on Linux. The first line, for a tiny file, is what the libraries take.

    python -m benchmarks.large_files --megabytes 1500 --memory-limit 500MB
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet

from benchmarks.command_line import make_rows, write_file

COMMAND = """
import sys, gputree.cli
status = gputree.cli.main()
print(open("/proc/self/status").read(), file=sys.stderr)
sys.exit(status)
"""
FIT = ["--target", "label", "--max-depth", "10", "--pruning", "none"]
ROWS_PER_FILE = 500_000


def write_folder(folder, megabytes):
    random, size = np.random.default_rng(0), 0
    folder.mkdir()
    while size < megabytes * 1e6:
        file = folder / f"{size:015}.parquet"
        pyarrow.parquet.write_table(make_rows(random, ROWS_PER_FILE), file)
        size += file.stat().st_size


def measure(*arguments):
    """A command's seconds and peak megabytes, as cells of a table."""
    start = time.perf_counter()
    command = [sys.executable, "-c", COMMAND, *arguments]
    done = subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    peak = int(re.findall(rb"VmHWM:\s*(\d+)", done.stderr)[0]) * 1024
    return f"{time.perf_counter() - start:.1f} | {peak / 1e6:,.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=1500)
    parser.add_argument("--memory-limit", default="500MB")
    arguments = parser.parse_args()
    limit = ["--memory-limit", arguments.memory_limit]
    tables = [
        ("CSV", write_file, 1),
        ("CSV", write_file, arguments.megabytes),
        ("Parquet folder", write_folder, arguments.megabytes),
    ]
    print("| table | fit, s | fit, MB | predict, s | predict, MB |\n|---|--:|--:|--:|--:|")
    for name, write, megabytes in tables:
        with tempfile.TemporaryDirectory() as folder:
            table, model = Path(folder, "table"), Path(folder, "model.json")
            write(table, megabytes)
            fit = measure("fit", table, *FIT, *limit, "--out", model)
            predict = measure("predict", model, table, *limit)
        print(f"| {name}, {megabytes:,.0f} MB | {fit} | {predict} |")


if __name__ == "__main__":
    main()
