import math

import numpy as np
import pytest
from naive_pruning import cells_of, mixed_table

from gputree import C45Classifier, DecisionTreeClassifier
from gputree.pruning.sums import sum_by_group


def placed(array, device):
    import cupy

    return cupy.asarray(array) if device == "cuda" else array


def test_sums_are_accurate_and_the_same_in_any_order(device):
    rng = np.random.default_rng(0)
    groups = rng.integers(4, size=2000)
    values = rng.normal(size=2000) * np.array([1e-310, 1e-9, 1, 1e300])[groups]
    sums, order = sum_by_group(groups, values, 5), rng.permutation(2000)
    np.testing.assert_allclose(sums, [math.fsum(values[groups == g]) for g in range(5)], rtol=1e-14)
    shuffled = sum_by_group(placed(groups[order], device), placed(values[order], device), 5)
    assert np.array_equal(shuffled, sums)


@pytest.mark.parametrize(
    "model",
    [
        C45Classifier(),
        C45Classifier(pruning="reduced_error"),
        C45Classifier(pruning="cross_validation", cv=2, max_depth=3),
        DecisionTreeClassifier(pruning="cross_validation", cv=2, max_depth=3, scoring="roc_auc"),
        DecisionTreeClassifier(pruning="cross_validation", cv=2, max_depth=2, scoring="f1_macro"),
    ],
    ids=repr,
)
def test_a_table_on_the_gpu_gives_the_same_tree(model):
    X, y = mixed_table(3)
    data = cells_of(X), y, np.linspace(0, 3, len(y))
    on_host = model.fit(*data).tree_
    assert model.fit(*(placed(array, "cuda") for array in data)).tree_ == on_host
