"""Host tables that are larger than the GPU's memory."""

import gc

import cupy
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import gpusim
from benchmarks.data import Generated, Source
from gputree import C45Classifier, DecisionTreeClassifier
from reference import tables
from reference.sharded import assert_same_model, fitted, frame_for

pytestmark = pytest.mark.emulator


def used_bytes():
    return cupy.get_default_memory_pool().used_bytes()


def leave_free(n_bytes):
    gc.collect()
    cupy.get_default_memory_pool().free_all_blocks()  # its reserve would count as free too
    gpusim.settings.device_memory = gpusim.gpus[0].heap.used_bytes + int(n_bytes)


@pytest.fixture(scope="module")
def data():
    return Generated(150_000).load(Source())


def test_codes_stay_on_the_gpu_if_they_fit_and_are_streamed_if_not(data):
    expected = DecisionTreeClassifier(max_depth=3, device="cpu").fit(data.X, data.y).tree_
    sent = {}
    for share in (0.9, 0.4):
        leave_free(share * data.X.nbytes)
        with gpusim.count(detailed=False) as report:
            model = DecisionTreeClassifier(max_depth=3, device="cuda").fit(data.X, data.y)
        assert (model.device_, model.tree_) == ("cuda:0", expected)
        sent[share] = report.totals["host_to_device_bytes"] / data.X.nbytes
    # The values cross once, with an index that is large beside chunks as small as these.
    assert sent[0.9] < 1.6 < sent[0.4]


@pytest.mark.parametrize("case", ["cart", "reduced_error"])
def test_every_kind_of_column_is_streamed(case):
    frame = frame_for(case, 20_000)
    expected = fitted(case, frame, device="cpu", min_samples_leaf=400)
    leave_free(2.4e6)
    assert_same_model(fitted(case, frame, device="cuda", min_samples_leaf=400), expected)


def test_c45_with_divided_rows_and_subtree_raising_is_streamed():
    X, y = tables.make_table(tables.categories, 5, n_rows=10_000)
    expected = C45Classifier(max_depth=3, device="cpu").fit(X, y)
    leave_free(2e6)
    assert_same_model(C45Classifier(max_depth=3, device="cuda").fit(X, y), expected)


def test_files_are_streamed_to_the_gpu():
    frame = frame_for("shallow")
    model = fitted("shallow", ds.dataset(pa.table(frame)), device="cuda", memory_limit="1MB")
    assert_same_model(model, fitted("shallow", frame, device="cpu"))


def test_running_out_of_memory_says_so_and_frees_the_gpu(data):
    X, model = cupy.asarray(data.X), DecisionTreeClassifier(max_depth=5, device="cuda")
    model.fit(X[:2000], data.y[:2000])
    before, tree = used_bytes(), model.tree_
    leave_free(0.35 * X.nbytes)
    with pytest.raises(MemoryError, match=r"The GPU ran out of memory.*from the host") as caught:
        model.fit(X, data.y)
    assert caught.traceback and used_bytes() == before
    assert model.tree_ is tree
