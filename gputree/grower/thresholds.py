"""Places each threshold from the two training values that it separates."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.executors.sharded import Sharded
from gputree.grower.partition import keep_larger
from gputree.table.columns import Array
from gputree.table.placement import to_host
from gputree.table.schema import Schema
from gputree.tree import NodeKind, Tree
from gputree_kernels.arithmetic import SMALLEST
from gputree_kernels.cells import floats_of_keys, keys_of_floats
from gputree_kernels.steps.predicting import find_values_below

type Keys = NDArray[np.int64]
type Thresholds = tuple[NDArray[np.float64], NDArray[np.int64]]
_TENS = np.array([float(f"1e{power}") for power in range(-12, 23)])
# What leaves a value ten digits before the point, by the first of those that reaches it.
_SCALES = np.array([float(f"1e{max(10 - power, 0)}") for power in range(-12, 24)])


def midpoints(schema: Schema, features: Keys, below: Keys, above: Keys) -> Thresholds:
    """The float and integer thresholds between keys."""
    is_float, offsets = _domains(schema, features)
    thresholds, whole = np.empty(len(below)), np.zeros(len(below), np.int64)
    low, high = floats_of_keys(below[is_float]), floats_of_keys(above[is_float])
    with np.errstate(invalid="ignore", over="ignore"):
        middle = _rounded(low / 2 + high / 2)
    thresholds[is_float] = np.where((low <= middle) & (middle < high), middle, low)
    if is_float.all():
        return thresholds, whole
    low, high = below[~is_float], above[~is_float]
    whole[~is_float] = (low >> 1) + (high >> 1) + (low & high & 1)
    thresholds[~is_float] = whole[~is_float] + offsets[~is_float] + ((low ^ high) & 1) / 2
    return thresholds, whole


def lower_to_training_values(tree: Tree, dataset: Dataset, rows: Sharded[Array]) -> Tree:
    """C4.5's thresholds: the largest value in the whole table that is at most the midpoint."""
    nodes = np.flatnonzero(tree.kind == NodeKind.THRESHOLD)
    if len(nodes) == 0:
        return tree
    features = tree.feature[nodes].astype(np.int64)
    is_float, offsets = _domains(dataset.schema, features)
    cuts = np.where(is_float, keys_of_floats(tree.threshold[nodes]), tree.integer_threshold[nodes])
    order = np.lexsort((cuts, features))
    first_cut = np.searchsorted(features[order], np.arange(len(dataset.n_levels) + 1))
    found = dataset.device.upload(np.full(len(cuts), SMALLEST))
    dataset.shards.reduce(_find_values_below, found, keep_larger, rows, first_cut, cuts[order])
    found = to_host(found)
    # A cut that found nothing has the value of the one before it. A feature's first always finds.
    is_found = found > SMALLEST
    is_found[first_cut[first_cut < len(cuts)]] = True
    cuts[order] = found[np.maximum.accumulate(np.where(is_found, np.arange(len(cuts)), 0))]
    threshold, integer_threshold = tree.threshold.copy(), tree.integer_threshold.copy()
    threshold[nodes] = np.where(is_float, floats_of_keys(cuts), cuts + offsets)
    integer_threshold[nodes] = np.where(is_float, 0, cuts)
    return replace(tree, threshold=threshold, integer_threshold=integer_threshold)


def _find_values_below(
    shard: Shard, found: Array, rows: Array, first_cut: Keys, cuts: Keys
) -> None:
    device, work = shard.device, 8 * len(first_cut)
    arguments = shard.source, rows, device.upload(first_cut), device.upload(cuts), found
    device.for_rows(find_values_below, len(rows), work, *arguments)


def _domains(schema: Schema, features: Keys) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    is_float = np.array(schema.is_float)
    offsets = np.array([feature.offset for feature in schema.features], np.float64)
    return is_float[features], offsets[features]


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Undo the last bits' error where a value is a short decimal: 0.15, not 0.15000000000000002."""
    scale = _SCALES[_TENS.searchsorted(np.abs(values))]
    short = np.rint(values * scale) / scale
    return np.where(np.abs(short - values) <= 2 * np.abs(np.spacing(values)), short, values)
