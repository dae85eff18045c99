"""How much work a fit gives a GPU and its host, counted without a GPU."""

import cupy
import numpy as np
import pandas as pd
import pytest

import gpusim
from benchmarks.data import Generated, Source
from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, tuning
from gputree.grower import Monitor, TreeBuilder

SECTOR_BYTES = 32
REGISTERS = 2**16  # of a multiprocessor
STREAMING = ("code_rows", "count_entries", "gather_runs", "route_entries")
HOT_SHARE = 0.02  # of all instructions
SAMPLED_CELLS = 28 * 8192  # at most, to choose the bins


def test_cells_sorted_a_row(monkeypatch):
    """The CPU counts them, with a GPU's idea of a small node."""
    for size in ("small_rows", "most_small_rows"):
        monkeypatch.setattr(tuning.CPU, size, getattr(tuning.CUDA, size))
    data, monitor = Generated(10_000_000).load(Source()), Monitor()
    model = DecisionTreeClassifier(max_depth=12, device="cpu")
    with model._opened(data.X, data.y, None) as given:
        dataset, settings = given.dataset, model._settings(*data.X.shape)
        TreeBuilder(dataset).grow(dataset.targets, settings, monitor=monitor)
    assert monitor.sorted_cells > 0
    assert monitor.sorted_cells + monitor.presorted_cells + SAMPLED_CELLS <= 0.1 * len(data.y)


class Counted:
    """A fit on 28 float32 columns that are already on the device, and the work that it took."""

    def __init__(self, n_rows, depth, detailed=False):
        data = Generated(n_rows).load(Source())
        X, y = cupy.asarray(data.X), cupy.asarray(data.y)
        before = cupy.get_default_memory_pool().used_bytes()
        with gpusim.count(detailed=detailed) as report:
            self.tree = DecisionTreeClassifier(max_depth=depth).fit(X, y).tree_
        self.data, self.kernels, self.totals = data, report.kernels, report.totals
        self.extra_bytes = self.totals["peak_device_bytes"] - before
        self.n_calls = self.totals["cupy_calls"] + self.totals["uploads"] + self.sum_of("launches")

    def sum_of(self, count):
        return sum(counts[count] for counts in self.kernels.values())

    def hot_kernels(self):
        least = HOT_SHARE * self.sum_of("thread_instructions")
        return {name: c for name, c in self.kernels.items() if c["thread_instructions"] > least}


@pytest.fixture(scope="module")
def deep():
    return Counted(1_000_000, 12)


@pytest.fixture(scope="module")
def shallow():
    """What `deep` does before its third level, set-up included."""
    return Counted(1_000_000, 2)


@pytest.fixture(scope="module")
def detailed():
    """Nodes as large as `deep`'s from its third level on: counting by warp is slow."""
    return Counted(250_000, 10, detailed=True)


@pytest.mark.emulator
class TestBudgets:
    def test_the_tree_is_the_cpus(self, deep):
        model = DecisionTreeClassifier(max_depth=12, device="cpu")
        assert deep.tree == model.fit(deep.data.X, deep.data.y).tree_

    def test_launches_uploads_and_calls_a_level(self, deep, shallow):
        for_small_nodes = 4  # once a fit
        assert deep.n_calls - shallow.n_calls <= 8 * 10 + for_small_nodes

    def test_waits_a_fit(self, deep):
        assert deep.totals["host_syncs"] <= 6

    def test_cupy_sorts_only_the_sample(self, deep):
        assert deep.totals["sorted_cells"] <= SAMPLED_CELLS

    def test_the_host_receives_nodes_but_not_rows(self, deep, shallow):
        few_rows = Counted(100_000, 2)
        fetched = [fit.totals["device_to_host_bytes"] for fit in (few_rows, shallow, deep)]
        assert fetched[1] - fetched[0] < 900_000 / 8  # not even a bit a row
        assert fetched[2] - fetched[1] <= 64 * deep.tree.n_nodes

    def test_device_memory(self, deep, monkeypatch):
        by_rows = 0.6 * deep.data.X.nbytes
        assert deep.extra_bytes < by_rows + tuning.CUDA.batch_bytes + tuning.CUDA.scratch_bytes
        # Both tables fill this workspace, so what is left of the difference grows with the rows.
        monkeypatch.setattr(tuning.CUDA, "round_cells", 2**15)
        small, large = Counted(100_000, 2), Counted(600_000, 2)
        assert large.extra_bytes - small.extra_bytes < by_rows / 2

    def test_no_hot_kernel_spills(self, deep):
        stacks = {name: counts["stack_bytes"] for name, counts in deep.hot_kernels().items()}
        assert stacks.pop("route_entries") <= 24  # the price of its 32 warps
        assert stacks == dict.fromkeys(stacks, 0)

    def test_resident_warps(self, deep):
        """The kernels that score cuts would have to spill to fit 32."""
        for name, counts in deep.hot_kernels().items():
            n_warps = REGISTERS // (32 * -(-counts["registers"] // 8) * 8)
            assert n_warps >= (32 if name in STREAMING else 8), name

    def test_coding_traffic(self, detailed):
        sectors = detailed.kernels["code_rows"]["global_sectors"]
        assert sectors * SECTOR_BYTES <= 200 * len(detailed.data.y)

    def test_traffic_of_a_level_of_large_nodes(self):
        fit = Counted(500_000, 4, detailed=True)
        once = ("total_nodes", "read_sample", "code_rows")
        sectors = sum(c["global_sectors"] for name, c in fit.kernels.items() if name not in once)
        assert sectors * SECTOR_BYTES / 4 <= 250 * len(fit.data.y)

    def test_no_hot_kernel_leaves_its_work_to_few_threads(self, detailed):
        for name, counts in detailed.hot_kernels().items():
            assert counts["thread_instructions"] > 8 * counts["warp_instructions"], name

    def test_histogram_traffic(self, detailed):
        """It must read the root and each smaller child, and write a histogram for each."""
        tree, n_features = detailed.tree, detailed.data.X.shape[1]
        left = tree.first_child[~tree.is_leaf & (tree.depth < tree.max_depth - 1)]
        counted = np.append(np.minimum(tree.n_rows[left], tree.n_rows[left + 1]), tree.n_rows[0])
        row_bytes = n_features + 4 + 4  # its codes, number and label
        histogram_bytes = n_features * np.minimum(counted * SECTOR_BYTES, 256 * 2 * 4)
        needed = counted.sum() * row_bytes + histogram_bytes.sum()
        assert detailed.kernels["count_entries"]["global_sectors"] * SECTOR_BYTES <= 2 * needed


def warp_instructions(model, n_levels=5, **kind):
    """Those of three levels. A column of categories lets it use the other tests' kernels."""
    data = Generated(40_000, **kind).load(Source())
    levels = np.random.default_rng(0).integers(n_levels, size=len(data.y))
    X = pd.DataFrame(data.X).rename(columns=str).assign(level=pd.Categorical(levels))
    with gpusim.count(registers=False) as report:
        model.set_params(max_depth=3, device="cuda").fit(X, data.y, data.weights)
    return sum(counts["warp_instructions"] for counts in report.kernels.values())


@pytest.fixture(scope="module")
def plain():
    return warp_instructions(DecisionTreeClassifier())


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("model", "kind", "most"),
    [
        pytest.param(DecisionTreeRegressor(), {"n_classes": None}, 1.5, id="regression"),
        pytest.param(DecisionTreeClassifier(), {"weighted": True}, 2, id="weights"),
        pytest.param(DecisionTreeClassifier(criterion="entropy"), {"n_classes": 12}, 2, id="12"),
        pytest.param(DecisionTreeClassifier(), {"n_levels": 250}, 1.1, id="categories"),
        pytest.param(C45Classifier(pruning=None), {"n_classes": 5}, 25, id="c45"),
    ],
)
def test_instructions_beside_a_plain_fit(plain, model, kind, most):
    assert warp_instructions(model, **kind) / plain <= most
