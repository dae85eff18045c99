"""Arrow datasets and memory-mapped arrays, under a memory limit."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, limits, tuning
from gputree.dataset.reading.files import batches_of
from gputree.executors.tiers import Spill
from gputree.memory import parse_bytes
from reference.sharded import CASES, assert_same_model, cut, fitted, frame_for
from reference.tables import make_array, with_nominal

LIMIT = "1MB"
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def write(folder, shards):
    for number, shard in enumerate(shards):
        shard.to_parquet(folder / f"{number:03}.parquet")
    return ds.dataset(folder)


def stream(*columns):
    """A batch for each dict, and so a shard for each if they are long enough."""
    batches = [pa.record_batch(own) for own in columns]
    return pa.RecordBatchReader.from_batches(batches[0].schema, batches)


@pytest.fixture
def spilled(monkeypatch, tmp_path_factory):
    """The sizes of the arrays that go to files, which must all be gone at the end."""
    sizes, add, folder = [], Spill.add, tmp_path_factory.mktemp("spills")
    monkeypatch.setattr(Spill, "add", lambda spill, a: sizes.append(a.nbytes) or add(spill, a))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield sizes
    assert_nothing_is_left()


def assert_nothing_is_left():
    assert not os.listdir(tempfile.tempdir)
    if sys.platform == "linux":
        assert tempfile.tempdir not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("case", CASES)
def test_a_dataset_gives_the_tree_of_the_table(case, tmp_path, spilled):
    frame = frame_for(case)
    shards = cut(frame, 7, seed=len(case))
    # Only a splitter that goes by position cares about the order.
    expected = fitted(case, pd.concat(shards) if case == "splitter" else frame)
    assert_same_model(fitted(case, write(tmp_path, shards), memory_limit="500kB"), expected)
    assert spilled


@pytest.mark.parametrize("case", ["cart", "c45"])
def test_shards_that_count_a_few_features_at_a_time(case, tmp_path, monkeypatch):
    frame = frame_for(case)
    expected, dataset = fitted(case, frame, max_depth=3), write(tmp_path, cut(frame, 4, seed=0))
    monkeypatch.setattr(tuning.CPU, "histogram_bytes", 12_000)
    assert_same_model(fitted(case, dataset, max_depth=3, memory_limit="500kB"), expected)


def test_a_dataset_that_fits_is_not_spilled(tmp_path, spilled):
    frame = frame_for("cart")
    dataset = write(tmp_path, cut(frame, 5, seed=0))
    for limit in (None, "4MB"):
        assert_same_model(fitted("cart", dataset, memory_limit=limit), fitted("cart", frame))
    assert not spilled


def test_sampled_bins_do_not_depend_on_the_shards():
    X, y = make_array(2, n_rows=80_000)
    table = pa.table({**{f"x{i}": X[:, i] for i in range(6)}, "label": y})
    model = DecisionTreeClassifier(max_bins=20, max_depth=5)
    expected = model.fit(X[::-1], y[::-1]).tree_
    assert model.set_params(memory_limit="4MB").fit(ds.dataset(table), "label").tree_ == expected


def test_faint_signal_is_refined_in_many_rounds():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60_000, 3)), rng.integers(0, 2, 60_000)
    model = DecisionTreeClassifier(max_depth=3)
    expected = model.fit(X, y).tree_
    assert model.set_params(memory_limit="4MB").fit(X, y).tree_ == expected


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["f4", ">f8"])
def test_a_memory_mapped_array(order, dtype, tmp_path, spilled):
    X, y = make_array(2, n_rows=20_000)
    np.save(tmp_path / "X.npy", np.array(X, dtype, order=order))
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), DecisionTreeClassifier(max_depth=9)
    expected = model.fit(X, y).tree_
    assert model.set_params(memory_limit=LIMIT).fit(mapped, pd.Series(y)).tree_ == expected
    assert spilled
    for wrong in (y[1:], np.append(y, 0)):
        with pytest.raises(ValueError, match=f"X has 20000 rows, but y has {len(wrong)}"):
            model.fit(mapped, wrong)


def test_changes_to_a_copy_on_write_mapping_are_kept(tmp_path):
    X, y = make_array(2, n_rows=20_000)
    np.save(tmp_path / "X.npy", np.zeros_like(X))
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="c"), DecisionTreeClassifier(max_depth=4)
    mapped[:] = X
    expected = model.fit(X, y).tree_
    assert model.set_params(memory_limit=LIMIT).fit(mapped, y).tree_ == expected
    np.testing.assert_array_equal(mapped, X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, with_nominal])
def test_a_table_in_memory_under_a_limit(form, spilled):
    X, y = make_array(2, n_rows=20_000)
    expected = DecisionTreeClassifier().fit(form(X), y).tree_
    assert DecisionTreeClassifier(memory_limit=LIMIT).fit(form(X), y).tree_ == expected
    assert spilled


def test_groups_validation_data_and_filters(tmp_path):
    frame = frame_for("cart").sample(frac=1, random_state=0).assign(part=np.arange(3000) % 5)
    dataset, is_held_out = write(tmp_path, cut(frame, 5, seed=1)), ds.field("part") == 0
    frame = dataset.to_table()
    model = DecisionTreeClassifier(pruning="cross_validation", cv=2, max_depth=3)
    expected = model.fit(frame, "label", groups="part").pruning_table_
    found = model.set_params(memory_limit=LIMIT).fit(dataset, "label", groups="part").pruning_table_
    np.testing.assert_equal(vars(found), vars(expected))
    trees = [
        DecisionTreeClassifier(pruning="reduced_error", class_weight={"no": 2}, memory_limit=limit)
        .fit(X.filter(~is_held_out), "label", validation_data=(X.filter(is_held_out), "label"))
        .tree_
        for X, limit in ((frame, None), (dataset, "300kB"))
    ]
    assert trees[0] == trees[1]


@pytest.mark.parametrize("name", [None, "customer"])
def test_a_saved_index_is_not_a_feature(name, tmp_path):
    frame = frame_for("cart")  # sorted by the label, which its index would give away
    frame.index = pd.Index(np.arange(len(frame)) ** 2, name=name)
    dataset, expected = write(tmp_path, [frame[:1000], frame[1000:]]), fitted("cart", frame)
    for X in (dataset, dataset.to_table(), dataset.scanner(), dataset.scanner().to_reader()):
        assert_same_model(fitted("cart", X, memory_limit=LIMIT), expected)
    assert np.array_equal(expected.predict(dataset), expected.predict(frame))


def test_dictionaries_that_differ_are_sorted_and_those_that_agree_are_kept():
    def batch(*words):
        codes = pa.array(np.arange(2000) % len(words), pa.int8())
        column = pa.DictionaryArray.from_arrays(codes, words)
        agreed = pa.DictionaryArray.from_arrays(codes, ["z", "y", "x"])
        return {"differs": column, "agrees": agreed, "label": column}

    batches = batch("c", "a"), batch("b", "d", "a")
    model = DecisionTreeClassifier(memory_limit="200kB").fit(stream(*batches), "label")
    assert [f.categories for f in model.schema_.features] == [tuple("abcd"), tuple("zyx")]
    whole = stream(*batches[::-1]).read_all()
    assert_same_model(model, DecisionTreeClassifier().fit(whole, "label"))


@pytest.mark.parametrize("step", [1, -1])
def test_files_whose_types_differ_lose_nothing(step, tmp_path):
    labels = np.array([1, 2**63 + 1, 2**63 + 2], np.uint64).repeat(2000)
    narrow = {"x": np.ones(2000, "f4"), "n": np.ones(2000, "i1"), "label": labels[:2000]}
    wide = {"x": np.repeat([1 + 1e-9, 1 + 2e-9], 2000), "n": 0.5, "label": labels[2000:]}
    frames = [pd.DataFrame(narrow), pd.DataFrame(wide)][::step]
    for number, frame in enumerate(frames):
        frame.to_parquet(tmp_path / f"{number}.parquet")
    model = DecisionTreeClassifier(memory_limit="200kB").fit(ds.dataset(tmp_path), "label")
    assert_same_model(model, DecisionTreeClassifier().fit(pd.concat(frames), "label"))
    frames[0].assign(n="text").to_parquet(tmp_path / "0.parquet")
    with pytest.raises(ValueError, match=r"'n' has mixed types: .*0\.parquet and .*1\.parquet"):
        model.fit(ds.dataset(tmp_path), "label")


def test_integers_that_have_gaps_in_only_some_shards():
    extremes = np.resize([2**63 - 1, -(2**63), 5], 2000)
    gaps = pa.array(np.resize([5, 6], 2000), mask=np.arange(2000) % 3 == 0)
    batches = {"x": extremes, "label": extremes > 5}, {"x": gaps, "label": gaps.is_null()}
    model = DecisionTreeClassifier(memory_limit="200kB").fit(stream(*batches), "label")
    assert_same_model(model, DecisionTreeClassifier().fit(stream(*batches).read_all(), "label"))


@pytest.mark.parametrize("estimator", [C45Classifier, DecisionTreeRegressor])
def test_predicting_and_scoring_a_dataset(estimator, tmp_path):
    frame = frame_for("shallow" if estimator is C45Classifier else "regression")
    shards, model = cut(frame, 4, seed=0), estimator(max_depth=3).fit(frame, "label", "w")
    dataset, frame = write(tmp_path, shards), pd.concat(shards)
    for method in ("predict", "apply", "predict_proba", "predict_log_proba"):
        if hasattr(model, method):
            answer = getattr(model, method)
            np.testing.assert_array_equal(answer(dataset), answer(frame), strict=True)
    assert model.score(dataset, "label", "w") == model.score(frame, frame["label"], frame["w"])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (ds.dataset(pa.table({"x": [1], "Label": [0]})), "label", r"'label' \(X has 'Label'\)"),
        (ds.dataset(pa.table({"x": [1], "label": [0]})[:0]), "label", "no rows"),
        (ds.dataset(pa.table({"x": [1, 2], "label": [0, None]})), "label", "missing values"),
        (ds.dataset(pa.table({"x": [1, 2]})), [0, 1, 1], "X has 2 rows, but y has 3"),
        (np.eye(2), "label", "not a data frame"),
    ],
)
def test_bad_tables_are_refused(X, y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(X, y)


@pytest.mark.parametrize("infer_dictionary", [False, True])
def test_batches_are_the_rows_that_arrow_reads(infer_dictionary, tmp_path):
    table = pa.table({"x": range(60), "year": [10, 9, 9] * 20, "kind": ["p", "q"] * 30})
    pq.write_to_dataset(table, tmp_path, ["year", "kind"])
    partitioning = ds.HivePartitioning.discover(infer_dictionary=infer_dictionary)
    dataset = ds.dataset(tmp_path, partitioning=partitioning)
    for columns in (None, ["kind", "x"], ["year"]):
        batches = list(batches_of(dataset, columns, 7))
        assert pa.Table.from_batches(batches).equals(dataset.to_table(columns=columns))


def test_a_large_row_group_is_not_held_whole(tmp_path):
    table = pa.table([*np.random.default_rng(0).random((2, 1_000_000))], ["a", "b"])
    pq.write_table(table, tmp_path / "t.parquet", use_dictionary=False)
    before, batches = pa.total_allocated_bytes(), batches_of(ds.dataset(tmp_path), None, 10_000)
    assert max(pa.total_allocated_bytes() - before for _ in batches) < table.nbytes / 2


def test_a_filtered_dataset_is_not_read_ahead(tmp_path):
    table = pa.table([*np.random.default_rng(0).random((2, 4_000_000))], ["a", "b"])
    pq.write_table(table, tmp_path / "t.parquet", 10_000, use_dictionary=False)
    before = pa.total_allocated_bytes()
    batches = batches_of(ds.dataset(tmp_path).filter(ds.field("a") > 0.01))
    next(batches)
    time.sleep(0.3)  # in which a reader that ran ahead would finish
    assert pa.total_allocated_bytes() - before < table.nbytes / 2


def test_sizes():
    sizes = ["500MB", "2 GiB", "1.5g", "4096", 1e9]
    assert list(map(parse_bytes, sizes)) == [5 * 10**8, 2**31, 15 * 10**8, 4096, 10**9]
    for size in ("lots", "4", 4, -1, "1,5GB", float("nan")):
        with pytest.raises(ValueError, match="memory_limit must be a size"):
            DecisionTreeClassifier(memory_limit=size).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("damage", ["cut short", "overwritten"])
def test_a_corrupt_file_is_named(damage, tmp_path, spilled):
    dataset, file = write(tmp_path, [frame_for("cart")] * 3), tmp_path / "002.parquet"
    data = file.read_bytes()
    file.write_bytes(data[:5000] if damage == "cut short" else bytes(5000) + data[5000:])
    with pytest.raises(ValueError, match=r"Cannot read .*002\.parquet") as caught:
        fitted("cart", dataset, memory_limit=LIMIT)
    assert caught.traceback and bool(spilled) == (damage == "overwritten")
    assert_nothing_is_left()


def test_too_many_rows_are_refused_before_any_is_read(tmp_path, spilled, monkeypatch):
    monkeypatch.setattr(limits.ROWS, "most", 8000)
    with pytest.raises(ValueError, match="9,000 rows, and the limit is 8,000"):
        fitted("cart", write(tmp_path, [frame_for("cart")] * 3), memory_limit=LIMIT)
    assert not spilled


def test_a_changed_value_fails_its_checksum(tmp_path):
    file, table = tmp_path / "0.parquet", pa.table({"x": [1.25, 2.5], "label": [0, 1]})
    pq.write_table(table, file, compression=None, write_page_checksum=True)
    file.write_bytes(file.read_bytes().replace(np.float64(2.5).tobytes(), bytes(8), 1))
    with pytest.raises(ValueError, match=r"0\.parquet.*checksum"):
        DecisionTreeClassifier().fit(ds.dataset(tmp_path), "label")


@contextmanager
def files_limited_to(n_bytes):
    """Writing more fails in the system call, as it does on a full disk."""
    before, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk(tmp_path, spilled):
    dataset = write(tmp_path, [frame_for("cart")] * 3)
    with pytest.raises(OSError, match=r"Cannot spill rows to .*TMPDIR"), files_limited_to(10**5):
        fitted("cart", dataset, memory_limit=LIMIT)


def test_an_interrupted_fit_leaves_nothing(tmp_path, spilled, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gputree.grower.partition.move", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        fitted("cart", write(tmp_path, [frame_for("cart")] * 3), memory_limit=LIMIT)
    assert spilled and caught.traceback
    assert_nothing_is_left()


WITHIN_LIMIT = """
import sys, numpy as np, pyarrow as pa
from benchmarks.measure import watch_memory
from gputree import DecisionTreeClassifier

def stream(n_batches):
    def batch(seed):
        X = np.random.default_rng(seed).random((20, 50_000), np.float32)
        return pa.record_batch([*X, X[:4].sum(axis=0) > 2], [*"abcdefghijklmnopqrst", "label"])
    return pa.RecordBatchReader.from_batches(batch(0).schema, map(batch, range(n_batches)))

DecisionTreeClassifier(max_depth=6, memory_limit="2MB", device="cpu").fit(stream(1), "label")
risen = watch_memory()
DecisionTreeClassifier(max_depth=6, memory_limit="80MB", device="cpu").fit(stream(50), "label")
print(risen())
"""


@needs_proc
def test_resident_memory_stays_within_the_limit():
    """The table takes 200 MB."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    risen = subprocess.check_output([sys.executable, "-c", WITHIN_LIMIT], env=environment)
    assert int(risen) < 80e6
