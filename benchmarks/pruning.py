"""Compare the pruning methods on real tables, and time them against a plain fit."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import sklearn.tree
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_validate

from benchmarks.data import Generated, Real, Source
from benchmarks.measure import median_seconds, time_once
from benchmarks.report import duration, machine, markdown
from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from gputree.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.dataset.targets import outcomes_of
from gputree.devices import open_device
from gputree.pruning.error_based import collapse, prune_error_based
from gputree.pruning.pessimistic import prune_pessimistic
from gputree.pruning.reduced_error import prune_reduced_error
from gputree.pruning.sample import Sample
from gputree.table import read_table, read_target

TABLES = ("credit-g", "letter", "adult", "connect-4", "flights", "abalone")
METHODS = {
    "Unpruned": {},
    "`pessimistic`": {"pruning": "pessimistic"},
    "`error_based`": {"pruning": "error_based"},
    "`reduced_error`": {"pruning": "reduced_error"},
    "`cross_validation`": {"pruning": "cross_validation"},
    '`cross_validation`, `"one_standard_error"`': {
        "pruning": "cross_validation",
        "cv_rule": "one_standard_error",
    },
    '`cross_validation`, `"accuracy"`': {"pruning": "cross_validation", "scoring": "accuracy"},
}
SCIKIT_LEARN, C45 = "scikit-learn, unpruned", "`C45Classifier()`"
NEEDS_CLASSES = {"pessimistic", "error_based", "accuracy"}


def leaves_and_score(model: Any, X: Any, y: Any) -> str:
    folds = KFold(4, shuffle=True, random_state=0)
    result = cross_validate(model, X, y, cv=folds, return_estimator=True, error_score="raise")
    leaves = sum(fitted.get_n_leaves() for fitted in result["estimator"]) / folds.n_splits
    return f"{result['test_score'].mean():.3f} ({leaves:,.0f})"


def compare_on(path: Path) -> dict[str, str]:
    X = pd.read_parquet(path)
    y = X.pop("target")
    regression = y.dtype != "category"
    kind = DecisionTreeRegressor if regression else DecisionTreeClassifier
    peer = getattr(sklearn.tree, kind.__name__)(random_state=0)
    cells = {SCIKIT_LEARN: leaves_and_score(peer, pd.get_dummies(X), y)}
    for name, parameters in METHODS.items():
        if not (regression and NEEDS_CLASSES & set(parameters.values())):
            cells[name] = leaves_and_score(kind(**parameters), X, y)
    return cells if regression else cells | {C45: leaves_and_score(C45Classifier(), X, y)}


def comparison(folder: Path) -> str:
    columns = [compare_on(folder / f"{name}.parquet") for name in TABLES]
    rows = [[name, *(cells.get(name, "") for cells in columns)] for name in columns[0]]
    return markdown(["Method", *TABLES], rows)


def time_large_tree(source: Source) -> str:
    """Each method on its own, on a tree of about a million nodes."""
    data = Generated(3_500_000, signal=0.5).load(source)
    model = DecisionTreeClassifier(device="cpu")
    clone(model).fit(data.X[:50_000], data.y[:50_000])
    fit, _ = time_once(lambda: model.fit(data.X, data.y))
    tree, n_held_out = model.tree_, len(data.y) // 3
    target = read_target(data.y[:n_held_out], None, n_held_out, regression=False)
    table, schema = read_table(data.X[:n_held_out])
    shard = Shard(table, open_device("cpu", model._n_threads()))
    validation = Sample(Dataset.resident(shard, outcomes_of(target), schema, target))
    work = {
        "pessimistic": lambda: prune_pessimistic(tree),
        "error-based, no raising": lambda: prune_error_based(collapse(tree), 0.25),
        "reduced error": lambda: prune_reduced_error(tree, validation),
        "to an alpha": lambda: model.prune(ccp_alpha=1e-6),
        "to 100 leaves": lambda: model.prune(n_leaves=100),
        "merging leaves": lambda: model.prune(merge_leaves=True),
    }
    return against_fit(f"Pruning {tree.n_nodes:,} nodes", work, fit)


def time_fits(title: str, model: Any, data: Any, variants: dict[str, dict[str, Any]]) -> str:
    def fit(parameters: dict[str, Any]) -> None:
        clone(model).set_params(device="cpu", **parameters).fit(data.X, data.y)

    fit({})
    work = {name: partial(fit, parameters) for name, parameters in variants.items()}
    return against_fit(title, work, median_seconds(partial(fit, {})))


def against_fit(title: str, work: dict[str, Any], fit: float) -> str:
    rows = [["a plain fit", duration(fit), "1"]]
    for name, run in work.items():
        run()  # compiles
        seconds = median_seconds(run)
        rows.append([name, duration(seconds), f"{seconds / fit:.2f}"])
    return markdown([title, "Time", "Plain fits"], rows)


def print_timings(source: Source) -> None:
    print(machine(), time_large_tree(source), sep="\n\n", end="\n\n")
    validated = {
        f"five folds, {scoring}": {"pruning": "cross_validation", "scoring": scoring}
        for scoring in ("accuracy", "roc_auc")
    }
    print(time_fits("CART", DecisionTreeClassifier(), Generated().load(source), validated), "\n")
    if source.folder:
        flights = Real("flights", numeric_only=False).load(source)
        variants = {"subtree raising": {"pruning": "error_based"}} | validated
        print(time_fits("C4.5 on flights", C45Classifier(pruning=None), flights, variants))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pruning", description=__doc__)
    parser.add_argument("what", choices=["scores", "times"])
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the tables' Parquet files")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to time")
    options = parser.parse_args()
    if options.what == "times":
        print_timings(Source(options.data, options.scale))
    elif options.data is None:
        parser.error("scores needs --data")
    else:
        print(comparison(options.data))


if __name__ == "__main__":
    main()
