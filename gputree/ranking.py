"""Each feature's best split of some rows, side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from gputree.dataset import Dataset
from gputree.dataset.reading.inputs import is_lazy
from gputree.dataset.shard import Shard
from gputree.dataset.targets import outcomes_of
from gputree.devices import choose_device, open_device
from gputree.estimators import DecisionTreeRegressor, ID3Classifier
from gputree.estimators.problem import Problem, read_problem
from gputree.explanation.conditions import branch_conditions
from gputree.explanation.wording import Wording, printable
from gputree.grower import Stump, TreeBuilder
from gputree.grower.rules import counts_towards_average
from gputree.memory import naming_exhausted_memory
from gputree.prediction import Predictor
from gputree.settings import Algorithm, Settings
from gputree.table.columns import Table, Target
from gputree.table.placement import beside, device_of
from gputree.table.schema import FeatureKind, Schema
from gputree.tree import NodeKind, Tree
from gputree_kernels.criteria import OBJECTIVES, Task, names_for
from gputree_kernels.rules.choice import C45_AVERAGE_SLACK

_SHOWN_CATEGORIES = 4
_TIE_DIGITS = 12
_HEADINGS = ("feature", "best split", "before", "after", "gain", "split info", "gain ratio")


@dataclass(frozen=True)
class RankedSplit:
    """One feature's best split. Impurities are per unit of weight, and information is in bits."""

    feature: str
    split: str | None  # None if the feature allows none
    threshold: float | None
    impurity_before: float
    impurity_after: float
    gain: float  # for C4.5, less its charges for missing values and for naming a threshold
    split_info: float
    gain_ratio: float


class Ranking(Mapping[str, RankedSplit]):
    """Splits by feature name, best first. Prints as a table."""

    def __init__(self, splits: list[RankedSplit], is_regression: bool) -> None:
        self._splits = {split.feature: split for split in splits}
        self._n_shown = _HEADINGS.index("split info") if is_regression else len(_HEADINGS)

    def __getitem__(self, feature: str) -> RankedSplit:
        return self._splits[feature]

    def __iter__(self) -> Iterator[str]:
        return iter(self._splits)

    def __len__(self) -> int:
        return len(self._splits)

    def __repr__(self) -> str:
        rows = [row[: self._n_shown] for row in (_HEADINGS, *map(_cells, self.values()))]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        formats = [f"{{:{'<' if place < 2 else '>'}{width}}}" for place, width in enumerate(widths)]
        return "\n".join("  ".join(formats).format(*row) for row in rows)


@naming_exhausted_memory()
def rank_splits(
    X: Any,
    y: Any,
    criterion: str | None = None,
    *,
    sample_weight: Any = None,
    model: Any = None,
    node: int = 0,
    categorical_features: Any = "from_dtype",
    device: str = "auto",
) -> Ranking:
    """Find each feature's best split, and sort them by `criterion` (by default "entropy").

    For classes, a categorical feature gets a branch for each category, as in textbooks. Given a
    fitted `model`, the rows are those that reach its `node`, and the splits follow its algorithm,
    criterion and leaf limits: that shows why the node's split beat the runners-up.
    """
    if criterion not in (None, *OBJECTIVES):
        raise ValueError(f"criterion must be one of {', '.join(OBJECTIVES)}, not {criterion!r}.")
    if model is None and node != 0:
        raise ValueError("node names a node of a fitted model, so pass model too.")
    if is_lazy(X):
        raise TypeError(f"rank_splits needs a table in memory, and X is a {type(X).__name__}.")
    kind = DecisionTreeRegressor if criterion in names_for(Task.REGRESSION) else ID3Classifier
    unfitted = kind(criterion=criterion or "entropy", categorical_features=categorical_features)
    estimator = unfitted if model is None else model
    problem = read_problem(estimator, X, y, sample_weight, is_fitted=model is not None)
    table, schema, target, settings, n_threads = problem
    if criterion not in (None, settings.criterion):
        raise ValueError(f"The model ranks by {settings.criterion!r}, so leave criterion out.")
    if node != 0:
        target, settings = _at_node(model, node, problem)
    device, splits = choose_device(device, table), []
    for index in range(table.n_features):
        column, own_schema = _one_column(table, schema, index)
        own = replace(settings, monotonic=settings.monotonic and (settings.monotonic[index],))
        shard = Shard(column, open_device(device, n_threads))
        dataset = Dataset.resident(shard, outcomes_of(target), own_schema, target)
        stump = TreeBuilder(dataset).grow_stump(dataset.targets, own)
        splits.append(_describe(stump, own_schema))
    return Ranking(
        _best_first(splits, settings, schema, stump.tree.weight[0]), target.is_regression
    )


def _at_node(model: Any, node: int, problem: Problem) -> tuple[Target, Settings]:
    """Weigh each row by the part of it that reaches a node."""
    tree: Tree = model.tree_
    table, _, target, settings, n_threads = problem
    if not 0 <= node < tree.n_nodes:
        raise ValueError(f"The tree has nodes 0 to {tree.n_nodes - 1}, and no node {node}.")
    is_below = np.arange(tree.n_nodes) == node
    for level in list(tree.levels())[1:]:
        is_below[level] |= is_below[tree.parent[level]]
    marked = Predictor(replace(tree, value=is_below[:, None].astype(float)), model.schema_)
    parts = marked.values(table, n_threads)
    with device_of(parts):
        weights = parts[:, 0] * (1.0 if target.weights is None else beside(parts, target.weights))
        if not weights.any():
            raise ValueError(f"None of these rows reaches node {node}.")
    fraction = settings.min_weight_fraction_leaf * tree.weight[0] / (tree.weight[node] or 1.0)
    return replace(target, weights=weights), replace(settings, min_weight_fraction_leaf=fraction)


def _one_column(table: Table, schema: Schema, index: int) -> tuple[Table, Schema]:
    data: Any = table.data
    is_matrix, feature = hasattr(data, "ndim"), schema.features[index]
    column = data[:, index : index + 1] if is_matrix else data[index : index + 1]
    # These rows may hold a model's integer feature as floats, or the reverse.
    if feature.is_number and (column if is_matrix else column[0].values).dtype.kind == "f":
        feature = replace(feature, kind=FeatureKind.FLOAT, offset=0)
    elif feature.is_number:
        feature = replace(feature, kind=FeatureKind.INTEGER)
    return replace(table, data=column, n_features=1), replace(schema, features=(feature,))


def _describe(stump: Stump, schema: Schema) -> RankedSplit:
    tree, name, before = stump.tree, schema.features[0].name, float(stump.tree.impurity[0])
    if tree.n_nodes == 1:
        return RankedSplit(name, None, None, before, before, 0.0, 0.0, 0.0)
    shares = tree.weight[1:] / tree.weight[0]
    after, taken = float(shares @ tree.impurity[1:]), shares[shares > 0]
    gain, information = max(before - after, 0.0), float(-taken @ np.log2(taken))
    if tree.blends_missing:
        gain, information = stump.gain, stump.split_info
    if tree.kind[0] == NodeKind.MULTIWAY:
        text = f"{len(taken)} branches"
    else:
        wording = Wording(schema.features, mention_missing=False, max_categories=_SHOWN_CATEGORIES)
        text = wording.condition(branch_conditions(tree, schema, 0)[0])
    threshold = float(tree.threshold[0]) if tree.kind[0] == NodeKind.THRESHOLD else None
    return RankedSplit(name, text, threshold, before, after, gain, information, gain / information)


def _best_first(
    splits: list[RankedSplit], settings: Settings, schema: Schema, weight: float
) -> list[RankedSplit]:
    """C4.5 prefers any split that gains at least the average. Ties stay in column order."""
    is_c45, averaged = settings.algorithm is Algorithm.C45, counts_towards_average(schema, weight)
    gains = [split.gain for split in compress(splits, averaged) if split.split]
    least_gain = np.mean(gains) - C45_AVERAGE_SLACK if is_c45 and gains else 0.0

    def merit(split: RankedSplit) -> tuple[bool, bool, float]:
        by_ratio = is_c45 or settings.criterion == "gain_ratio"
        score = split.gain_ratio if by_ratio else split.gain / (split.impurity_before or 1.0)
        return split.split is not None, split.gain >= least_gain, round(score, _TIE_DIGITS)

    return sorted(splits, key=merit, reverse=True)


def _cells(split: RankedSplit) -> tuple[str, ...]:
    numbers = astuple(split)[3:]
    spelt = (f"{n:.3f}" if n == 0 or 1e-3 <= n < 1e6 else f"{n:.2e}" for n in numbers)
    return printable(split.feature), split.split or "none", *spelt
