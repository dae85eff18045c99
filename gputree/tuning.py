"""Sizes that trade time against memory. None of them changes the tree."""

import sys
from dataclasses import dataclass, replace

MEBIBYTE = 2**20


@dataclass
class Tuning:
    uncoded_rows: int  # a table this small is sorted whole, without bins
    small_rows: int  # a node this small is sorted, if a feature's histogram is 256 x 2 counts
    most_small_rows: int  # the same, however large the histograms are
    fine_rows: int  # nodes this large may have the table coded into finer bins
    shared_rows: int  # so is a table with this many rows on each of several workers
    pool_cells: int  # small nodes wait until they hold this many cells
    batch_bytes: int  # for the histograms of the nodes searched together, and their parents'
    kept_depths: int  # of histograms; a node that has waited longer is counted in full
    histogram_bytes: int  # a node's that is larger is taken a group of features at a time
    column_bytes: int  # codes that take no more are also kept by columns
    round_cells: int  # refined together
    cached_cells: int  # a run this short is refined in its team's own memory
    tile_rows: int  # handled by one team at a time
    scratch_bytes: int  # for all teams of one launch
    spare_scratch: int  # elements to spare, so that a scratch array is seldom allocated again

    def within(self, n_bytes: float) -> "Tuning":
        """These sizes, or smaller ones whose workspace takes about so many bytes in all."""
        wanted = {
            "pool_cells": n_bytes / 64,
            "batch_bytes": n_bytes / 3,
            "histogram_bytes": n_bytes / 8,
            "column_bytes": n_bytes / 8,
            "round_cells": n_bytes / 192,
            "scratch_bytes": n_bytes / 4,
            "spare_scratch": n_bytes / 4096,
        }
        sizes = {name: max(int(min(size, getattr(self, name))), 1) for name, size in wanted.items()}
        return replace(self, **sizes)


CPU = Tuning(
    uncoded_rows=4096,
    small_rows=512,
    most_small_rows=32768,
    fine_rows=65536,
    shared_rows=2**22,
    pool_cells=2**24,
    batch_bytes=64 * MEBIBYTE,
    kept_depths=6,
    histogram_bytes=512 * MEBIBYTE,
    column_bytes=sys.maxsize,
    round_cells=2**22,
    cached_cells=2**16,
    tile_rows=4096,
    scratch_bytes=1024 * MEBIBYTE,
    spare_scratch=1,
)
CUDA = Tuning(
    uncoded_rows=256,
    small_rows=128,
    most_small_rows=1024,
    fine_rows=65536,
    shared_rows=2**22,
    pool_cells=2**27,
    batch_bytes=512 * MEBIBYTE,
    kept_depths=3,
    histogram_bytes=1024 * MEBIBYTE,
    column_bytes=0,
    round_cells=2**22,
    cached_cells=0,
    tile_rows=4096,
    scratch_bytes=256 * MEBIBYTE,
    spare_scratch=2**18,
)
# device="auto" takes a GPU for a host table of at least this many cells.
GPU_CELLS = 5_000_000
