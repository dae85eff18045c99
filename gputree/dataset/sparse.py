"""A sparse table's stored cells in the order of their values, which stand in for codes."""

from typing import Any

import numpy as np
from scipy import sparse

from gputree.dataset.binning import Bins, no_binning
from gputree.dataset.shard import Shard
from gputree.devices.cpu import CpuDevice
from gputree.table.columns import Table
from gputree_kernels.sparse.sorting import STOP, SortedCells, sort_column

BYTES_PER_STORED_CELL = 32  # sorted, in two lists, and while the root's are picked
_MOST_STORED = 1 / 16  # of the cells; a fuller table is quicker to code
_MOST_CELLS = 2**31 - 1
_WORK_PER_CELL = 32


def is_mostly_zeros(*tables: Table) -> bool:
    """Whether a table, given in parts, is best searched by its stored cells."""
    parts: list[Any] = [table.data for table in tables]
    if not all(map(sparse.issparse, parts)):
        return False
    n_cells = sum(table.n_rows * table.n_features for table in tables)
    return sum(part.nnz for part in parts) <= min(_MOST_STORED * n_cells, _MOST_CELLS)


def sort_cells(shard: Shard, bins: Bins | None) -> SortedCells:
    """The bins are given if they decide the tree. A sparse table is always on the host."""
    matrix: Any = shard.table.data
    host, n_features = CpuDevice(shard.device.n_threads), shard.table.n_features
    keys, rows, feature_of = (np.empty(matrix.nnz, kind) for kind in ("i8", "i4", "i4"))
    cells = SortedCells(keys, rows, feature_of, np.empty((n_features, 4), np.int64))
    cells.features[:, STOP], longest = matrix.indptr[1:], int(np.diff(matrix.indptr).max())
    sizes = longest, host.sort_spare(longest)
    shape = host.launch_shape(n_features, _WORK_PER_CELL * matrix.nnz, team_bytes=4 * sum(sizes))
    scratch = (np.empty((shape.n_teams, size), np.int32) for size in sizes)
    source, _keeps_alive = host.source(shard.table)
    binning = bins.on_host if bins else no_binning(host)
    host.launch(sort_column, shape, source, binning, cells, *scratch)
    return shard.device.upload_all(cells)
