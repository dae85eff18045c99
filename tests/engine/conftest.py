import dataclasses

import pytest

from gputree import tuning


@pytest.fixture
def small_sizes(monkeypatch):
    """Make a small table take the paths of a large one.

    Its upper levels are binned, bounded and refined, in several tiles, batches and rounds, and its
    small nodes are sorted in several pools.
    """
    for device in ("CPU", "CUDA"):
        shrunk = dataclasses.replace(
            getattr(tuning, device),
            uncoded_rows=0,
            small_rows=40,
            most_small_rows=60,
            pool_cells=2000,
            batch_bytes=2**18,
            round_cells=700,
            tile_rows=100,
        )
        monkeypatch.setattr(tuning, device, shrunk)
    monkeypatch.setattr("gputree.devices.cpu._WORK_PER_THREAD", 100)
