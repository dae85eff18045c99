"""Rows and their targets, on one device."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gputree.backends import Shard
from gputree.pruning.subtrees import Indices
from gputree.table import conform, read_target, take_rows
from gputree.table.columns import Table, Target
from gputree.table.placement import beside, device_of, to_host
from gputree.table.target import class_weights


@dataclass(frozen=True)
class Sample:
    """Some rows of a shard, uncopied."""

    shard: Shard
    n_threads: int
    rows: Indices | None = None  # on the host; all of them by default

    @property
    def target(self) -> Target:
        """That of all the shard's rows, on its device."""
        given, (labels, values, weights) = self.shard.target, self.shard.outcomes
        return replace(
            given,
            values=values if given.classes is None else labels,
            weights=None if given.weights is None else weights,
        )

    def taken(self) -> tuple[Table, Target]:
        """The rows as a table of their own, for predicting, and their targets on the host."""
        rows = slice(None) if self.rows is None else self.rows
        table, target = self.shard.table, self.target
        weights = None if target.weights is None else to_host(target.weights[rows])
        table = table if self.rows is None else take_rows(table, self.rows)
        return table, replace(target, values=to_host(target.values[rows]), weights=weights)


def read_validation(data: Any, training: Sample, class_weight: Any) -> Sample:
    """Read `(X, y)` or `(X, y, sample_weight)` in the terms of the training rows."""
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise ValueError("validation_data must be (X, y) or (X, y, sample_weight).")
    X, y, sample_weight = (*data, None)[:3]
    try:
        table = conform(X, training.shard.schema)
        regression = training.target.classes is None
        target = read_target(y, sample_weight, table.n_rows, regression=regression)
        if not regression:
            with device_of(target.values):
                target = _with_training_classes(target, training.target, class_weight)
    except ValueError as error:
        raise ValueError(f"In validation_data: {error}") from error
    shard = Shard(table, training.shard.schema, target, training.shard.device)
    return Sample(shard, training.n_threads)


def _with_training_classes(target: Target, training: Target, class_weight: Any) -> Target:
    """A class that is new gets no weight: every subtree is equally wrong about it."""
    assert target.classes is not None and training.classes is not None
    known = {label: position for position, label in enumerate(training.classes.tolist())}
    positions = np.array([known.get(label, -1) for label in target.classes.tolist()], np.int32)
    by_class = (positions >= 0).astype(np.float64)
    if class_weight is not None:
        by_class *= class_weights(class_weight, training.values, training.classes)[positions]
    weights = beside(target.values, by_class)[target.values]
    if target.weights is not None:
        weights *= target.weights
    if not weights.any():
        raise ValueError(f"y has none of the classes that were learnt, such as {[*known][:3]}.")
    values = beside(target.values, positions.clip(0))[target.values]
    return replace(training, values=values, weights=weights)
