"""A real cluster, whose workers are other processes."""

import gc
import os
import signal
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gpusim
from gputree import DecisionTreeClassifier, DecisionTreeRegressor, tuning
from gputree.dataset import BinnedTable
from gputree.grower.sharded_rows import ShardedRows
from reference.sharded import CASES, assert_same_model, cut, fitted, frame_for
from reference.tables import make_array

distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client
        assert eventually(lambda: not any(client.run(n_executors).values()))


def n_executors():
    from gputree.executors import worker

    return len(worker._EXECUTORS)


def eventually(condition):
    return any(condition() or time.sleep(0.05) for _ in range(400))


def spread(client, shards):
    """A Dask frame whose partitions are on alternate workers."""
    workers = list(client.nthreads())
    parts = [
        client.scatter([s], workers=workers[i % 2], hash=False)[0] for i, s in enumerate(shards)
    ]
    return dd.from_delayed(parts, meta=shards[0][:0], verify_meta=False)


@pytest.mark.parametrize("case", CASES)
def test_a_dask_frame_gives_the_tree_of_the_table(case, client):
    frame = frame_for(case)
    shards = cut(frame, 5, seed=len(case))
    expected = fitted(case, pd.concat(shards) if case == "splitter" else frame)
    assert_same_model(fitted(case, spread(client, shards)), expected)


@pytest.mark.parametrize("y_chunks", [3000, 4700, None])
def test_dask_arrays(y_chunks, client):
    X, y = make_array(2, n_rows=20_000)
    expected = DecisionTreeClassifier().fit(X, y)
    rows, labels = da.from_array(X, (3000, 4)), da.from_array(y, y_chunks) if y_chunks else y
    model = DecisionTreeClassifier(memory_limit="1MB" if y_chunks else None).fit(rows, labels)
    assert_same_model(model, expected)
    assert model.predict_proba(rows).shape == (20_000, 2)
    np.testing.assert_array_equal(model.predict(rows).compute(), expected.predict(X), strict=True)
    assert model.score(rows, labels) == expected.score(X, y)


@pytest.mark.parametrize("max_bins", [None, 16])
def test_large_shards_get_finer_bins_and_the_same_tree(max_bins, client, monkeypatch):
    X, y = make_array(2, n_rows=60_000)
    model = DecisionTreeClassifier(max_depth=7, max_bins=max_bins)
    expected, specs, bins = clone(model).fit(X, y), [], BinnedTable.of
    monkeypatch.setattr(tuning.CPU, "shared_rows", 30_000)
    monkeypatch.setattr(BinnedTable, "of", lambda shards, g: specs.append(g) or bins(shards, g))
    frame = pd.DataFrame(X).add_prefix("x").assign(label=y)
    assert model.fit(spread(client, cut(frame, 4, seed=0)), "label").tree_ == expected.tree_
    assert specs[0].n_edges == 1022


def test_predictions_are_lazy_and_belong_to_the_model_that_was_asked(client):
    frame = frame_for("cart")
    shards, model = cut(frame, 4, seed=0), fitted("cart", frame, max_depth=3)
    rows = dd.from_map(lambda shard: shard, shards, meta=frame[:0])
    expected, lazy = model.predict(pd.concat(shards)), model.predict(rows)
    model.set_params(max_depth=1).fit(frame, "label")
    np.testing.assert_array_equal(lazy.compute(), expected, strict=True)


def test_partitions_whose_types_and_categories_differ(client):
    rng = np.random.default_rng(0)
    whole = pd.DataFrame({"count": rng.integers(0, 50, 900), "word": rng.choice([*"abcde"], 900)})
    whole = whole.sort_values("word", ignore_index=True).astype({"count": float})
    whole.loc[800:, "count"] = np.nan
    y = pd.Series(whole["count"].fillna(9) % 7 + whole["word"].map(ord) % 2)
    shards = [whole[a : a + 300].astype({"word": "category"}) for a in (600, 0, 300)]
    shards[1] = shards[1].astype({"count": int})
    labels = dd.from_pandas(pd.concat([y[600:], y[:600]], ignore_index=True), npartitions=2)
    model = DecisionTreeRegressor().fit(spread(client, shards), labels)
    assert_same_model(model, DecisionTreeRegressor().fit(whole, y))


def test_a_frames_own_columns_as_vectors(client, tmp_path):
    """Dask reads one column of several files as fewer partitions than it does all columns."""
    frame = frame_for("shallow")
    dd.from_pandas(frame, npartitions=5).to_parquet(tmp_path)
    lazy, model = dd.read_parquet(tmp_path), CASES["shallow"][0]
    model = clone(model).fit(lazy.drop(columns=["label", "w"]), lazy["label"], lazy["w"])
    assert_same_model(model, fitted("shallow", frame))


def test_without_a_client_the_partitions_are_read_in_turn():
    frame = frame_for("cart")
    lazy = dd.from_pandas(frame, npartitions=3)
    model = DecisionTreeClassifier(memory_limit="1MB").fit(
        lazy.drop(columns="label"), lazy["label"]
    )
    assert_same_model(model, fitted("cart", frame))


def test_a_workers_error_reaches_the_caller(client):
    X, y = da.ones((10, 2), chunks=5), np.append(np.zeros(9), np.nan)
    with pytest.raises(ValueError, match="y contains NaN"):
        DecisionTreeClassifier().fit(X, y)
    with pytest.raises(ValueError, match="X has 10 rows, but y has 9"):
        DecisionTreeClassifier().fit(X, y[:9])
    with pytest.raises(ZeroDivisionError):
        DecisionTreeClassifier().fit(
            X.map_blocks(lambda _: 1 / 0, meta=np.ones((0, 2))), y[::-1] > 0
        )


def test_a_failed_fit_lets_go_of_the_partitions(client):
    with pytest.raises(ValueError, match="no column 'absent'") as caught:
        DecisionTreeClassifier().fit(dd.from_pandas(frame_for("cart"), npartitions=4), "absent")
    gc.collect()
    assert caught.traceback and eventually(lambda: not any(client.has_what().values()))


def test_a_fit_inside_a_task_does_not_wait_for_its_own_thread(client):
    X, y = make_array(2)

    def fit():
        return DecisionTreeClassifier().fit(da.from_array(X, 200), y).tree_

    assert client.submit(fit).result(timeout=120) == DecisionTreeClassifier().fit(X, y).tree_


def prefer_a_gpu():
    tuning.GPU_CELLS = 0


@pytest.mark.emulator
def test_a_worker_that_has_a_gpu_uses_it(client):
    frame = frame_for("cart")
    client.restart()  # Dask's arrays import CuPy, and the emulator must come first
    for step in (gpusim.install, prefer_a_gpu):
        client.run(step, workers=list(client.nthreads())[:1])
    model = fitted("cart", spread(client, cut(frame, 4, seed=0)), max_depth=6)
    assert model.device_ == "cpu, cuda:0"
    assert_same_model(model, fitted("cart", frame, max_depth=6))


def test_a_killed_worker_gives_an_error(client, monkeypatch):
    X, y = make_array(2, n_rows=20_000)
    rows = spread(client, [pd.DataFrame(X[:10_000]), pd.DataFrame(X[10_000:])])
    victims, move = list(client.run(os.getpid).values())[:1], ShardedRows.move

    def kill_and_move(*arguments):
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)
        return move(*arguments)

    monkeypatch.setattr(ShardedRows, "move", kill_and_move)
    with pytest.raises(RuntimeError, match=r"worker .* stopped during the fit"):
        DecisionTreeClassifier(max_depth=3).fit(rows, y)
    assert not victims
