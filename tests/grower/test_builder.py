"""One binned table serves any number of trees, on any rows and targets."""

import numpy as np
import pytest
from sklearn.base import clone

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, tuning
from gputree.dataset import BinnedTable, Targets
from gputree.dataset.targets import ShardTargets, outcomes_of
from gputree.executors.sharded import Sharded
from gputree.grower import TreeBuilder
from gputree.table import read_target
from reference import tables
from reference.tables import make_array, make_table


def test_other_rows_and_targets_need_no_other_codes(small_sizes, monkeypatch):
    (X, y), numbers = make_array(2), make_array()[1]
    classifier, regressor = (
        DecisionTreeClassifier(device="cpu"),
        DecisionTreeRegressor(device="cpu"),
    )
    rows = np.arange(0, len(y), 2, dtype=np.int32)
    fits = (classifier, X, y), (classifier, X[rows], y[rows]), (regressor, X, numbers)
    expected = [clone(model).fit(*data).tree_ for model, *data in fits]
    binned, bin_table = [], BinnedTable.of
    monkeypatch.setattr(BinnedTable, "of", lambda *given: binned.append(1) or bin_table(*given))
    with classifier._opened(X, y, None) as given:
        dataset, settings = given.dataset, classifier._settings(*X.shape)
        builder, executor = TreeBuilder(dataset), dataset.shards.executor
        target = read_target(numbers, None, len(y), regression=True)
        own = Sharded.of(executor, [ShardTargets.on(dataset.device, outcomes_of(target))])
        trees = [
            builder.grow(dataset.targets, settings),
            builder.grow(dataset.targets, settings, Sharded.of(executor, [rows])),
            builder.grow(Targets(own, target), regressor._settings(*X.shape)),
        ]
    assert trees == expected
    assert len(binned) == 1


@pytest.mark.parametrize("batch_bytes", [1, 2**18, 2**19, 2**21])
@pytest.mark.parametrize("kept_depths", [2, 5])
@pytest.mark.parametrize("model", [DecisionTreeClassifier(), C45Classifier(pruning=None)])
def test_families_that_are_divided_among_batches(model, batch_bytes, kept_depths, request):
    """A sibling that has been split no longer has its entries, so it cannot be counted."""
    X, y = make_table(tables.mixed, 5 if isinstance(model, C45Classifier) else 2)
    expected = clone(model).fit(X, y).tree_
    request.getfixturevalue("small_sizes")
    tuning.CPU.batch_bytes, tuning.CPU.kept_depths = batch_bytes, kept_depths
    assert clone(model).fit(X, y).tree_ == expected


@pytest.mark.parametrize(
    "spread",
    [
        pytest.param(lambda ranks: np.sinh(ranks / 60), id="skewed floats"),
        pytest.param(lambda ranks: 1 + ranks * 2.0**-52, id="neighbouring floats"),
        pytest.param(lambda ranks: ranks * 5e-324, id="subnormal floats"),
        pytest.param(lambda ranks: ranks * 4e303, id="floats of infinite range"),
        pytest.param(lambda ranks: ranks * 2**47, id="vast integers"),
    ],
)
def test_finer_bins_find_the_cut_however_the_values_are_spread(spread, monkeypatch):
    """With two bins a feature, all is left to refining. A tree depends only on the order."""
    rng = np.random.default_rng(0)
    ranks = rng.permuted(np.tile(np.arange(-40_000, 40_000), (2, 1)), axis=1).T
    y = ranks.sum(axis=1) + rng.normal(0, 30_000, len(ranks)) > 9000
    model = DecisionTreeClassifier(max_depth=4, device="cpu")
    monkeypatch.setattr(tuning.CPU, "uncoded_rows", len(y))
    sorted_whole = clone(model).fit(ranks, y).tree_
    monkeypatch.undo()
    monkeypatch.setattr(tuning.CPU, "fine_rows", len(y))
    monkeypatch.setattr("gputree.grower.rules.BYTE_EDGES", 1)
    tree = model.fit(spread(ranks), y).tree_
    np.testing.assert_array_equal(tree.feature, sorted_whole.feature)
    np.testing.assert_array_equal(tree.n_rows, sorted_whole.n_rows)
