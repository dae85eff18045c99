"""Shows that exporting, saving and loading take time in proportion to the tree.

Run `python benchmarks/export.py`. The trees are fitted on noise.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from rich.console import Console
from rich.table import Table

import gputree

LEAVES = (10_000, 100_000)
EXPORTS = (
    gputree.export_text,
    gputree.export_rules,
    gputree.export_graphviz,
    gputree.export_html,
    gputree.export_sql,
    gputree.to_sklearn,
    gputree.to_onnx,
)


def noisy_table(n_rows):
    rng = np.random.default_rng(0)
    columns = {f"number_{i}": rng.normal(size=n_rows) for i in range(4)}
    columns["count"] = rng.integers(0, 1000, n_rows)
    columns["letter"] = rng.choice(list("abcdefghijkl"), n_rows)
    return pa.table(columns), rng.integers(0, 2, n_rows)


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main():
    models = [
        gputree.DecisionTreeClassifier(max_leaf_nodes=n).fit(*noisy_table(6 * n)) for n in LEAVES
    ]
    report = Table("CPU time", *(f"{model.get_n_leaves():,} leaves" for model in models), "ratio")
    with tempfile.TemporaryDirectory() as folder:

        def save(model):
            gputree.save(model, Path(folder, str(model.max_leaf_nodes)))

        def load(model):
            gputree.load(Path(folder, str(model.max_leaf_nodes)))

        for task in (*EXPORTS, save, load):
            small, large = (min(seconds(partial(task, m)) for _ in range(2)) for m in models)
            report.add_row(
                task.__name__, f"{small:.3f} s", f"{large:.3f} s", f"{large / small:.1f}"
            )
    Console().print(report)


if __name__ == "__main__":
    main()
