"""How well a tree predicts rows that it has not seen, beside the trivial guess."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gputree.cli.options import Task
from gputree.cli.reading.distinct import count_each, first_distinct, positions_in
from gputree.cli.reading.pieces import Column, Spool
from gputree.cli.reading.training import Training
from gputree.explanation.wording import printable, spell_amount

_DRAWS = 65_521  # a prime, so that their reuse falls in with no pattern in the rows


@dataclass(frozen=True)
class Scores:
    """Named figures, ready to print."""

    n_fitted: int
    n_held_out: int
    tree: dict[str, str]
    baseline: dict[str, str]
    baseline_name: str


def choose_held_out(data: Training, share: float, seed: int) -> Column:
    """Line the rows up by class, cut the line into equal runs, and mark one of each at random."""
    n_rows, draws = len(data.y), np.random.default_rng(seed).random(_DRAWS)
    n_runs = max(2, round(share * n_rows))

    def is_chosen(places: NDArray[np.int64]) -> pa.Array:
        run = places * n_runs // n_rows
        start, stop = (-(-edge * n_rows // n_runs) for edge in (run, run + 1))
        return pa.array(places - start == np.floor(draws[run % _DRAWS] * (stop - start)))

    return Spool().keep(map(is_chosen, _places_in_line(data)))


def _places_in_line(data: Training) -> Iterator[NDArray[np.int64]]:
    y = data.y
    if data.task is Task.REGRESSION:
        y = y.map(lambda values: pa.repeat(0, len(values)))
    labels = first_distinct(y)
    sizes = count_each(y, labels)
    next_place = np.cumsum(sizes) - sizes
    for values in y:
        classes = np.asarray(positions_in(values, labels))
        order, counts = np.argsort(classes, kind="stable"), np.bincount(classes, None, len(labels))
        places = np.empty(len(classes), np.int64)
        places[order] = np.arange(len(order)) + np.repeat(
            next_place - counts.cumsum() + counts, counts
        )
        next_place += counts
        yield places


def score_held_out(model: Any, n_fitted: int, held_out: Training) -> Scores:
    """The baseline is the tree's own root, so it too knows only the rows that were fitted."""
    score = _score_numbers if held_out.task is Task.REGRESSION else _score_classes
    tree, baseline, guess = score(model, held_out)
    return Scores(n_fitted, len(held_out.y), tree, baseline, f"always {guess}")


def _score_numbers(model: Any, held_out: Training) -> tuple[dict[str, str], dict[str, str], str]:
    guess, sums = model.tree_.value[0, 0], np.zeros((3, 2))
    for batch in held_out.batches():
        truth = np.asarray(batch[held_out.target].cast("double", safe=False))
        errors = np.array([truth - model.predict(pa.table(batch)), truth - guess])
        sums += [errors.sum(axis=1), np.abs(errors).sum(axis=1), np.square(errors).sum(axis=1)]
    bias, absolute, squared = sums / len(held_out.y)
    low, high = held_out.y.extremes()
    variance = squared[1] - bias[1] ** 2 if low < high else 0
    tree, baseline = (
        {
            "RMSE": spell_amount(float(np.sqrt(squared[k]))),
            "MAE": spell_amount(absolute[k]),
            "R²": f"{1 - squared[k] / variance:.3f}" if variance > 0 else "undefined",
        }
        for k in range(2)
    )
    return tree, baseline, spell_amount(guess)


def _score_classes(model: Any, held_out: Training) -> tuple[dict[str, str], dict[str, str], str]:
    # Classes that the fitted rows lack come last, where no prediction can match them.
    seen = first_distinct(held_out.y)
    labels = list(dict.fromkeys([*model.classes_.tolist(), *seen.to_pylist()]))
    sizes, hits = np.zeros((2, len(labels)))
    is_binary = len(labels) == len(model.classes_) == len(seen) == 2
    outcomes: Counter[tuple[int, float]] = Counter()
    for batch in held_out.batches():
        truth = np.asarray(positions_in(batch[held_out.target], pa.array(labels)))
        shares = model.predict_proba(pa.table(batch))
        sizes += np.bincount(truth, None, len(labels))
        hits += np.bincount(truth, truth == model.tree_.most_probable(shares), len(labels))
        for label in range(2) if is_binary else ():
            values, counts = np.unique(shares[truth == label, 1], return_counts=True)
            outcomes.update({(label, v): n for v, n in zip(values, counts, strict=True)})
    commonest = model.tree_.predicted_class[0]
    tree = _accuracies(hits, sizes)
    baseline = _accuracies(sizes * (np.arange(len(labels)) == commonest), sizes)
    if is_binary:
        from sklearn.metrics import roc_auc_score

        area = roc_auc_score(*zip(*outcomes, strict=True), sample_weight=list(outcomes.values()))
        tree["ROC AUC"], baseline["ROC AUC"] = f"{area:.3f}", "0.500"
    return tree, baseline, printable(labels[commonest])


def _accuracies(hits: NDArray[np.float64], sizes: NDArray[np.float64]) -> dict[str, str]:
    balanced = np.mean(hits[sizes > 0] / sizes[sizes > 0])
    return {"accuracy": f"{hits.sum() / sizes.sum():.1%}", "balanced accuracy": f"{balanced:.1%}"}
