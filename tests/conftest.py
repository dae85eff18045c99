"""Runs the CUDA backend on a real GPU if one works, and on the emulator otherwise."""

import dataclasses
import gc
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpusim

DATA = Path(os.environ.get("GPUTREE_DATA") or Path(__file__).parents[2] / "shared" / "data")


def has_gpu():
    """Ask another process, since the emulator cannot replace a CuPy that has been imported."""
    if importlib.util.find_spec("cupy") is None:
        return False
    probe = [sys.executable, "-c", "import cupy; cupy.zeros(1).get()"]
    return subprocess.run(probe, capture_output=True).returncode == 0


EMULATED = not has_gpu()
if EMULATED:
    gpusim.install()


def pytest_addoption(parser):
    parser.addoption(
        "--large", action="store_true", help="also run what takes gigabytes or minutes"
    )
    parser.addoption(
        "--unpooled",
        action="store_true",
        help="for compute-sanitizer: CuPy's pool hides a read past an array's end",
    )


def pytest_configure(config):
    gc.set_threshold(100_000)  # the compilers make millions of objects, and keep most
    config.addinivalue_line("markers", "emulator: needs the emulator, so skipped on a real GPU")
    config.addinivalue_line("markers", "slow_to_emulate: needs a real GPU, or --large")
    config.addinivalue_line("filterwarnings", "error::gpusim.SignExtensionWarning")
    config.addinivalue_line("filterwarnings", "ignore:.*Grid size")
    if config.getoption("--unpooled"):
        importlib.import_module("cupy").cuda.set_allocator(None)


def pytest_report_header():
    return f"CUDA: {'emulated' if EMULATED else 'a real GPU'}"


def pytest_runtest_setup(item):
    if item.get_closest_marker("emulator") and not EMULATED:
        pytest.skip("needs the emulator")
    if item.get_closest_marker("slow_to_emulate") and EMULATED and not item.config.option.large:
        pytest.skip("needs a real GPU, or --large")


@pytest.fixture(autouse=True)
def restore_emulator_settings():
    before = dataclasses.asdict(gpusim.settings)
    yield
    for name, value in before.items():
        setattr(gpusim.settings, name, value)


@pytest.fixture(autouse=True)
def keep_large_tables_off_the_emulator(monkeypatch):
    if EMULATED:
        monkeypatch.setattr("gputree.tuning.GPU_CELLS", 2**62)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.param


@pytest.fixture(params=[(1, False), (2, True), (3, True)], ids=["seed1", "seed2-fma", "seed3-fma"])
def gpu_schedule(request):
    """Vary the emulator's order of threads and its fusing of multiply-adds. A GPU ignores it."""
    gpusim.settings.seed, gpusim.settings.contract_fma = request.param


@pytest.fixture(scope="session")
def shared_data():
    """A function from the name of a real table to its Parquet file, which skips if it is absent."""

    def path_of(name):
        path = DATA / f"{name}.parquet"
        if not path.exists():
            pytest.skip(f"no table {name}: set GPUTREE_DATA to the folder of real tables")
        pytest.importorskip("pyarrow")
        return path

    return path_of


@pytest.fixture
def small_sizes(monkeypatch):
    """Make a small table take the paths of a large one.

    Its upper levels are binned, bounded and refined, in several tiles, batches and rounds, and its
    small nodes are sorted in several pools.
    """
    from gputree import tuning  # not before the emulator is installed

    for device in ("CPU", "CUDA"):
        shrunk = dataclasses.replace(
            getattr(tuning, device),
            uncoded_rows=0,
            small_rows=40,
            most_small_rows=60,
            pool_cells=2000,
            batch_bytes=2**20,
            round_cells=700,
            tile_rows=100,
        )
        monkeypatch.setattr(tuning, device, shrunk)
    monkeypatch.setattr("gputree.devices.cpu._WORK_PER_THREAD", 100)
