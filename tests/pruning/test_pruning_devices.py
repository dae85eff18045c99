import math
from functools import partial

import numpy as np
import pytest
from naive_pruning import cells_of, mixed_table
from sklearn.base import is_regressor

import gpusim
from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from gputree.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.dataset.targets import outcomes_of
from gputree.devices import open_device
from gputree.executors.sums import Sums
from gputree.pruning.cost_complexity import CostComplexityPath
from gputree.pruning.raising import prune_with_raising
from gputree.pruning.reduced_error import prune_reduced_error
from gputree.pruning.sample import Sample
from gputree.pruning.scores import built_in_scorer
from gputree.table import read_table, read_target
from gputree_kernels.criteria import OBJECTIVES


def placed(array, device):
    import cupy

    return cupy.asarray(array) if device == "cuda" else array


def test_sums_are_accurate_and_the_same_in_any_order(device):
    rng = np.random.default_rng(0)
    groups = rng.integers(4, size=2000)
    values = rng.normal(size=2000) * np.array([1e-310, 1e-9, 1, 1e300])[groups]
    whole, in_parts = Sums(5), Sums(5)
    whole.add(groups, values)
    expected = [math.fsum(values[groups == g]) for g in range(5)]
    np.testing.assert_allclose(whole.total(), expected, rtol=1e-15)
    for rows in np.array_split(np.argsort(values), 7):
        part = Sums(5)
        part.add(placed(groups[rows], device), placed(values[rows], device))
        in_parts.merge(part)
    assert np.array_equal(in_parts.total(), whole.total())


def grown_and_sample(model, device, n_rows=400):
    """A tree grown on the CPU, which saves compiling, and its rows on a device."""
    X, y = mixed_table(3, n_rows)
    X, weights = cells_of(X), np.linspace(0, 3, n_rows)
    tree = model.fit(X, y, weights).tree_
    X, y, weights = (placed(array, device) for array in (X, y, weights))
    target = read_target(y, weights, n_rows, regression=is_regressor(model))
    table, schema = read_table(X)
    shard = Shard(table, open_device(device.replace("cuda", "cuda:0"), 1))
    return tree, Sample(Dataset.resident(shard, outcomes_of(target), schema, target))


def raise_subtrees(tree, sample):
    return prune_with_raising(tree, sample, 0.25, OBJECTIVES["entropy"])


def score(scoring, tree, sample):
    path = CostComplexityPath(tree)
    return built_in_scorer(scoring, path, sample).scores(path.alphas()[::8]).tolist()


@pytest.mark.parametrize(
    ("model", "use"),
    [
        (C45Classifier(pruning=None), raise_subtrees),
        (C45Classifier(pruning=None), prune_reduced_error),
        (C45Classifier(pruning=None), partial(score, "roc_auc")),
        (DecisionTreeRegressor(), prune_reduced_error),
        (DecisionTreeRegressor(), partial(score, "r2")),
    ],
)
def test_rows_on_the_gpu_give_the_same_bits(model, use):
    assert use(*grown_and_sample(model, "cuda")) == use(*grown_and_sample(model, "cpu"))


@pytest.mark.emulator
@pytest.mark.parametrize("prune", [raise_subtrees, prune_reduced_error])
def test_rows_stay_on_the_gpu(prune):
    tree, sample = grown_and_sample(C45Classifier(pruning=None, max_depth=3), "cuda", 20_000)
    with gpusim.count(detailed=False) as report:
        prune(tree, sample)
    assert 0 < report.totals["device_to_host_bytes"] < 40_000


@pytest.mark.parametrize("scoring", ["accuracy", "f1"])
def test_cross_validation_of_a_table_on_the_gpu(scoring):
    X, y = mixed_table(3)
    data = cells_of(X), (y > 0).astype(int)
    model = DecisionTreeClassifier(pruning="cross_validation", cv=2, max_depth=3, scoring=scoring)
    on_host = model.fit(*data).pruning_table_
    on_gpu = model.fit(*(placed(array, "cuda") for array in data)).pruning_table_
    np.testing.assert_equal(vars(on_gpu), vars(on_host))
