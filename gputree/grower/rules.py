"""Turns settings into the rules that kernels read."""

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset, Targets
from gputree.dataset.binning import BYTE_EDGES, FINE_EDGES, SHARED_EDGES, WIDE_EDGES, BinSpec
from gputree.grower.histograms import bin_bytes
from gputree.grower.precision import narrow_format
from gputree.settings import Algorithm, Settings
from gputree.table.schema import Schema
from gputree_kernels.arithmetic import log_table
from gputree_kernels.records import FeatureRule, Records
from gputree_kernels.rules.scoring import C45_SLACK, Rules

NO_DEPTH_LIMIT = 2**31
_LEAST_EDGES = 14
# A feature's histogram may take so many bytes for each row, or else so many in all.
_ROW_BYTES, _FEW_BYTES = 2, 2**17
_C45_MANY_LEVELS = 0.3  # of the total weight


def rules_for(
    dataset: Dataset, targets: Targets, settings: Settings, n_rows: int, divides_rows: bool
) -> Rules:
    """The rules, but for those that depend on the total weight."""
    is_c45 = settings.algorithm is Algorithm.C45
    is_regression, is_multiway = targets.is_regression, settings.algorithm is not Algorithm.CART
    max_depth = NO_DEPTH_LIMIT if settings.max_depth is None else settings.max_depth
    return Rules(
        criterion=settings.objective.criterion,
        fmt=narrow_format(targets.n_classes),
        features=_feature_rules(dataset, targets, settings),
        logs=log_table(),
        is_scaled=int(is_regression or targets.is_weighted or divides_rows),
        is_regression=int(is_regression),
        is_multiway=int(is_multiway),
        is_c45=int(is_c45),
        max_depth=int(min(max_depth, (settings.max_leaf_nodes or NO_DEPTH_LIMIT) - 1)),
        max_features=int(settings.max_features or len(dataset.n_levels)),
        min_split_rows=int(min(settings.min_samples_split, n_rows + 1)),
        min_leaf_rows=1 if is_c45 else int(min(settings.min_samples_leaf, n_rows)),
        n_declared_classes=targets.summary.n_declared_classes,
        min_leaf_weight=float(settings.min_samples_leaf) if is_c45 else 0.0,
        min_merit=0.0,
        merit_to_beat=0.0,
        category_penalty=float(settings.category_penalty),
    )


def bin_spec_for(dataset: Dataset, settings: Settings, rules: Rules) -> BinSpec:
    """Smaller bins leave fewer cells to send and sort, which in a cluster falls to one process."""
    n_workers = dataset.shards.executor.n_workers
    is_shared = n_workers > 1 and dataset.n_rows >= n_workers * dataset.device.tuning.shared_rows
    n_edges = SHARED_EDGES if is_shared else WIDE_EDGES if rules.fmt.n_limbs > 1 else BYTE_EDGES
    if settings.max_bins is None and (most := affordable_edges(dataset, rules)) < FINE_EDGES:
        return BinSpec(None, False, min(n_edges, most))
    return BinSpec(settings.max_bins, settings.algorithm is Algorithm.C45, n_edges)


def affordable_edges(dataset: Dataset, rules: Rules) -> int:
    """With many classes, a feature's histogram can be too large to hold, or to be worth a scan."""
    worthwhile = max(_ROW_BYTES * dataset.n_rows, _FEW_BYTES)
    n_bytes = min(dataset.device.tuning.histogram_bytes, worthwhile)
    return max(n_bytes // bin_bytes(rules), _LEAST_EDGES)


def counts_towards_average(schema: Schema, total_weight: float) -> NDArray[np.bool_]:
    """C4.5's average gain leaves out features with very many levels, unless all have."""
    has_few = np.array(schema.n_levels) < _C45_MANY_LEVELS * total_weight - C45_SLACK
    return has_few | ~has_few.any()


def with_total_weight(
    rules: Rules, dataset: Dataset, targets: Targets, settings: Settings, total_weight: float
) -> Rules:
    if rules.is_c45:
        features = _feature_rules(dataset, targets, settings)
        features["is_averaged"] = counts_towards_average(dataset.schema, total_weight)
        rules = rules._replace(features=features)
    least_weight = settings.min_weight_fraction_leaf * total_weight
    return rules._replace(
        min_leaf_weight=float(max(rules.min_leaf_weight, least_weight)),
        min_merit=float(settings.min_impurity_decrease**0.25 * total_weight**0.25),
    )


def _feature_rules(dataset: Dataset, targets: Targets, settings: Settings) -> Records[FeatureRule]:
    features = np.zeros(len(dataset.n_levels), FeatureRule.dtype)
    features["n_levels"] = dataset.n_levels
    if settings.monotonic is not None:
        # The kernels follow the first class's share, which falls as the second's rises.
        features["trend"] = np.multiply(settings.monotonic, 1 if targets.is_regression else -1)
    return features
