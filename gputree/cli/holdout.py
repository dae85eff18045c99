"""How well a tree predicts rows that it has not seen, beside the trivial guess."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gputree.cli.options import Task
from gputree.cli.reading.training import Training
from gputree.explanation.wording import printable, spell_amount


@dataclass(frozen=True)
class Scores:
    """Named figures, ready to print."""

    n_fitted: int
    n_held_out: int
    tree: dict[str, str]
    baseline: dict[str, str]
    baseline_name: str


def choose_held_out(data: Training, share: float, seed: int) -> NDArray[np.bool_]:
    """Mark rows at random, and the same share of each class."""
    n_rows = len(data.y)
    order = np.random.default_rng(seed).permutation(n_rows)
    if data.task is Task.CLASSIFICATION:
        order = order[np.argsort(_positions(data.y, data.y.unique())[order], kind="stable")]
    n_held_out = max(2, round(share * n_rows))
    held_out = np.zeros(n_rows, np.bool_)
    held_out[order[((np.arange(n_held_out) + 0.5) * n_rows / n_held_out).astype(np.int64)]] = True
    return held_out


def score_held_out(model: Any, fitted: Training, held_out: Training) -> Scores:
    """The baseline is the tree's own root, so it too knows only the rows that were fitted."""
    sizes = len(fitted.y), len(held_out.y)
    if fitted.task is Task.REGRESSION:
        truth, mean = np.asarray(held_out.y.cast("double", safe=False)), model.tree_.value[0, 0]
        tree, baseline = (_errors(truth, guess) for guess in (model.predict(held_out.X), mean))
        return Scores(*sizes, tree, baseline, f"always {spell_amount(mean)}")
    # Classes that the fitted rows lack come last, where no prediction can match them.
    labels = list(dict.fromkeys([*model.classes_.tolist(), *held_out.y.unique().to_pylist()]))
    truth, commonest = _positions(held_out.y, pa.array(labels)), model.tree_.predicted_class[0]
    shares = model.predict_proba(held_out.X)
    tree, baseline = (_hits(truth, g) for g in (model.tree_.most_probable(shares), commonest))
    if len(labels) == shares.shape[1] == 2 and truth.min() < truth.max():
        from sklearn.metrics import roc_auc_score

        tree["ROC AUC"], baseline["ROC AUC"] = f"{roc_auc_score(truth, shares[:, 1]):.3f}", "0.500"
    return Scores(*sizes, tree, baseline, f"always {printable(labels[commonest])}")


def _positions(y: Any, labels: Any) -> NDArray[np.int32]:
    if pa.types.is_dictionary(labels.type):
        labels = labels.dictionary_decode()
    return np.asarray(pc.index_in(y, labels))


def _hits(truth: NDArray[np.int32], guess: Any) -> dict[str, str]:
    is_right, sizes = truth == guess, np.bincount(truth)
    recalls = np.bincount(truth, is_right)[sizes > 0] / sizes[sizes > 0]
    return {"accuracy": f"{is_right.mean():.1%}", "balanced accuracy": f"{recalls.mean():.1%}"}


def _errors(truth: NDArray[np.float64], guess: Any) -> dict[str, str]:
    squared, variance = np.mean((truth - guess) ** 2), truth.var()
    return {
        "RMSE": spell_amount(float(np.sqrt(squared))),
        "MAE": spell_amount(np.abs(truth - guess).mean()),
        "R²": f"{1 - squared / variance:.3f}" if variance else "undefined",
    }
