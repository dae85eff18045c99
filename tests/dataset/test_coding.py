"""The index that leads from a value to its bin, against a binary search."""

import numpy as np
import pandas as pd
import pytest

from gputree import DecisionTreeClassifier
from gputree.dataset import BinnedTable, binning
from gputree.devices import cpu
from gputree.table.placement import to_host


def hard_columns(n_rows):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=n_rows)
    extremes = [0.0, -0.0, np.inf, -np.inf, 5e-324, -1e-45, 1.7e308, -1.7e308]
    return pd.DataFrame(
        {
            "normal": normal.astype(np.float32),
            "every_size": np.sign(normal) * 10 ** rng.uniform(-300, 300, n_rows),
            "crowded": 1e9 + normal * 1e-5,
            "extremes": np.where(normal > 0, rng.choice(extremes, n_rows), normal),
            "gaps": np.where(normal > 1, np.nan, normal),
            "integers": rng.integers(-(2**63), 2**63 - 1, n_rows) >> rng.integers(0, 63, n_rows),
        }
    )


@pytest.mark.parametrize("is_finely_indexed", [False, True])
@pytest.mark.parametrize("n_edges", [binning.BYTE_EDGES, binning.FINE_EDGES])
def test_a_code_is_the_first_bin_that_reaches_the_value(
    n_edges, is_finely_indexed, device, monkeypatch
):
    X = hard_columns(100_000 if device == "cpu" else 5000)
    monkeypatch.setattr(cpu, "_FINELY_INDEXED_ROWS", 0 if is_finely_indexed else np.inf)
    monkeypatch.setattr(cpu, "_CODED_TOGETHER", 4)
    with DecisionTreeClassifier(device=device)._opened(X, X["normal"] > 0, None) as given:
        shard = given.dataset.shards.only()
        bins = BinnedTable.of(given.dataset, binning.BinSpec(None, False, n_edges)).bins
        codes = to_host(binning.code_table(shard, bins))
        keys = to_host(shard.keys_of_rows(shard.every_row(), slice(None)))
    edges = np.split(bins.on_host.edges, bins.on_host.first_bin[1:-1])
    for feature, (own, name) in enumerate(zip(edges, X, strict=True)):
        expected = np.where(X[name].isna(), len(own) - 1, own[:-1].searchsorted(keys[feature]))
        np.testing.assert_array_equal(codes[:, feature], expected, name)
