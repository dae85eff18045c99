"""Reads `validation_data` in the terms of the training rows."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset
from gputree.dataset.placing import Resources, place
from gputree.dataset.reading import Data, Reader, open_data
from gputree.table.columns import Target
from gputree.table.placement import beside
from gputree.table.weights import total_weight, with_class_weights


@contextmanager
def open_validation(
    given: Any, training: Dataset, by_class: NDArray[np.float64] | None, resources: Resources
) -> Iterator[Dataset]:
    """`given` is `(X, y)` or `(X, y, sample_weight)`. `by_class` are the classes' weights."""
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise ValueError("validation_data must be (X, y) or (X, y, sample_weight).")
    reader = Reader(training.targets.is_regression, schema=training.schema)
    X, y, weights = (*given, None)[:3]
    with ExitStack() as stack:
        try:
            opened = open_data(X, y, weights, None, reader, resources.memory_limit)
            data = stack.enter_context(opened).weighted(None)
            data = (
                data
                if reader.regression
                else _in_classes_of(data, training.targets.summary, by_class)
            )
        except ValueError as error:
            raise ValueError(f"In validation_data: {error}") from error
        dataset = place(data, resources)
        del data
        yield dataset


def _in_classes_of(data: Data, training: Target, by_class: NDArray[np.float64] | None) -> Data:
    """A class that is new gets no weight: every subtree is equally wrong about it."""
    assert data.target.classes is not None and training.classes is not None
    known = {label: position for position, label in enumerate(training.classes.tolist())}
    positions = np.array([known.get(label, -1) for label in data.target.classes.tolist()], np.int32)
    weights = (positions >= 0) * (1.0 if by_class is None else by_class[positions])
    data = data.with_targets(_relabelled, training, positions.clip(0), weights)
    if not any(data.of_targets(total_weight)):
        raise ValueError(f"y has none of the classes that were learnt, such as {[*known][:3]}.")
    return data


def _relabelled(
    target: Target, training: Target, positions: NDArray[np.int32], by_class: NDArray[np.float64]
) -> Target:
    values = beside(target.values, positions)[target.values]
    return replace(training, values=values, weights=with_class_weights(target, by_class).weights)
