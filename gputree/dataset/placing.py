"""Gives pieces a device, and joins or cuts them to suit its memory."""

import math
from dataclasses import replace
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from gputree import limits
from gputree.dataset import Dataset
from gputree.dataset.binning import code_type
from gputree.dataset.dataset import Migration
from gputree.dataset.reading.data import Data
from gputree.dataset.reading.pieces import Piece
from gputree.dataset.shard import Shard, StreamedShard
from gputree.dataset.sparse import BYTES_PER_STORED_CELL, is_mostly_zeros
from gputree.dataset.targets import ShardTargets, Targets, join_outcomes, outcomes_of
from gputree.devices import choose_device, open_device
from gputree.devices.device import Device
from gputree.devices.layouts import arrays_of
from gputree.executors.local import LocalExecutor
from gputree.executors.sharded import Sharded
from gputree.executors.tiers import MemoryBudget, Tiers, forget_pages
from gputree.memory import DEFAULT_LIMIT, RESIDENT_SHARE
from gputree.table.columns import Table
from gputree.table.joining import join_tables
from gputree.table.placement import to_host
from gputree.table.reading import slice_rows
from gputree_kernels.rows import Outcomes

_BYTES_PER_ENTRY = 48  # a row's outcome, its entries on two levels, its branch, and to spare
_BYTES_PER_RECOUNT = 160
_BYTES_PER_CATEGORY_AND_CLASS = 24  # in a histogram, while it is rated, and in a branch
_LEAST_CHUNK_ROWS = 1024
_LEAST_WORKSPACE = 2**24  # bytes; with less, a fit is all passes and no work
_MOST_STREAMED_ROOM = 2**34  # bytes; larger chunks gain nothing, and the host may copy one
# Shares of the memory limit, and of a GPU's free memory.
_WHOLE_SHARE = 0.7  # that rows may take and still be one shard; the rest is workspace
_JOINED_SHARE = 0.4
_CHUNK_SHARE = 1 / 8
_GPU_RESIDENT_SHARE = 1 / 2


type _Rows = tuple[Shard, Outcomes]


class Resources(NamedTuple):
    device: str  # as the user asked for it
    n_threads: int  # in this process
    worker_threads: int | None  # by default, as many as each Dask worker has
    memory_limit: int | None
    recounts_rows: bool  # whether pruning or the reports' figures will
    divides_rows: bool = False  # whether a row with a gap goes down every branch


class _Plan(NamedTuple):
    resources: Resources
    first_rows: dict[int, int]  # by the pieces' numbers
    work_bytes: int  # that a row needs besides its values
    code_bytes: int  # of those
    is_borrowed: bool
    is_alone: bool  # whether there is only one worker

    @property
    def limit(self) -> float:
        return self.resources.memory_limit or (math.inf if self.is_borrowed else DEFAULT_LIMIT)


def _check_limits(data: Data) -> None:
    """Parts that are each within a limit may pass it together."""
    limits.ROWS.check("X", data.n_rows)
    if data.target.classes is not None:
        limits.CLASSES.check("y", len(data.target.classes))
    widest = int(np.argmax(data.schema.n_levels))
    limits.CATEGORIES.check(repr(data.schema.names[widest]), data.schema.n_levels[widest])


def _check_room_for_categories(data: Data, limit: int | None) -> None:
    """A numeric column can have fewer bins, but each category needs a sum for each class."""
    if limit is None or data.target.classes is None:
        return
    widest, n_classes = int(np.argmax(data.schema.n_levels)), len(data.target.classes)
    n_levels = data.schema.n_levels[widest]
    needed = _BYTES_PER_CATEGORY_AND_CLASS * n_levels * n_classes
    if needed > max(limit, _LEAST_WORKSPACE):
        raise ValueError(
            f"memory_limit is too low: the {n_levels:,} categories of "
            f"{data.schema.names[widest]!r} and the {n_classes:,} classes need "
            f"{needed / 1e6:,.0f} MB. Raise it, or group the column's rare values."
        )


def place(data: Data, resources: Resources) -> Dataset:
    """The data's rows on the devices that will work on them."""
    _check_limits(data)
    _check_room_for_categories(data, resources.memory_limit)
    executor, n_levels = data.pieces.executor, data.schema.n_levels
    # Codes take two bytes in C4.5 and where the signal is faint.
    code_bytes = len(n_levels) * max(code_type(max(n_levels) + 1).itemsize, 2)
    plan = _Plan(
        resources=resources,
        first_rows=dict(zip(data.sizes, accumulate(data.sizes.values(), initial=0), strict=False)),
        work_bytes=code_bytes + _BYTES_PER_ENTRY + resources.recounts_rows * _BYTES_PER_RECOUNT,
        code_bytes=code_bytes,
        is_borrowed=data.is_borrowed,
        is_alone=isinstance(executor, LocalExecutor),
    )
    pairs = data.pieces.remake(_as_shards, plan)
    shards, targets = pairs.map(itemgetter(0)), Targets(pairs.map(_targets), data.target)
    if not plan.is_alone:
        executor.device = open_device("cpu", resources.n_threads)
        _tune(executor.device, resources.memory_limit or DEFAULT_LIMIT, is_whole=False)
    is_resident = isinstance(executor, LocalExecutor) and executor.tiers is None
    migration = None if is_resident else _migration(shards, plan, data.n_rows)
    return Dataset(shards, targets, data.schema, data.n_rows, migration)


def _targets(pair: _Rows) -> ShardTargets:
    return ShardTargets.on(pair[0].device, pair[1])


def _migration(shards: Sharded[Shard], plan: _Plan, n_rows: int) -> Migration:
    free, raw_bytes = zip(*shards.collect(_free_and_raw_bytes), strict=True)
    row_bytes, limit = math.ceil(sum(raw_bytes) / n_rows), plan.resources.memory_limit
    room = _CHUNK_SHARE * min(2 * (limit or DEFAULT_LIMIT), *free)
    most_rows = max(int(room / (row_bytes + plan.work_bytes)), _LEAST_CHUNK_ROWS)
    can_wait_in_files = plan.is_alone and plan.limit < math.inf
    return Migration(
        row_bytes, most_rows, n_rows if can_wait_in_files else shards.executor.n_workers
    )


def _as_shards(executor: LocalExecutor, pieces: list[Piece], plan: _Plan) -> list[_Rows]:
    """One shard if there is room for that, and otherwise chunks that each leave room to work."""
    if not pieces:
        return []
    n_rows, on_gpu = sum(piece.table.n_rows for piece in pieces), pieces[0].table.on_gpu
    executor.device = device = _device(executor, replace(pieces[0].table, n_rows=n_rows), plan)
    raw, work = sum(_raw_bytes(piece.table) for piece in pieces), n_rows * plan.work_bytes
    whole_work = _sparse_work(pieces, plan) or work
    free = math.inf if on_gpu else device.free_bytes()  # a table on a GPU is worked on there
    fits_device = raw + whole_work <= _WHOLE_SHARE * free
    # Joining holds the rows twice, but the pieces are gone before the work starts.
    owned = 0 if plan.is_borrowed else raw
    fits_host = (
        whole_work + owned <= _WHOLE_SHARE * plan.limit and owned <= _JOINED_SHARE * plan.limit
    )
    is_whole = plan.is_alone and fits_device and fits_host
    _tune(device, plan.limit, is_whole=is_whole)
    if is_whole:
        executor.tiers = None
        return [_joined(pieces, device)]
    if not (fits_device and fits_host):
        executor.tiers = executor.tiers or Tiers(RESIDENT_SHARE * plan.limit)
        executor.tiers.gpu = MemoryBudget(_GPU_RESIDENT_SHARE * free)
    is_streamed = executor.tiers is not None and free < math.inf
    room = min(plan.limit, free, _MOST_STREAMED_ROOM) if is_streamed else plan.limit
    kind = StreamedShard if is_streamed else Shard
    chunk_rows = max(n_rows * min(_CHUNK_SHARE * room / (raw + work), 1), _LEAST_CHUNK_ROWS)
    return [
        (kind(table, device, plan.first_rows[piece.number] + first), outcomes)
        for piece in pieces
        for first, table, outcomes in _chunks(piece, int(chunk_rows))
    ]


def _sparse_work(pieces: list[Piece], plan: _Plan) -> int:
    """The bytes of working on the stored cells alone; 0 if the table may need codes."""
    tables = [piece.table for piece in pieces]
    if not (plan.is_alone and is_mostly_zeros(*tables)):
        return 0
    values = [arrays_of(table)[0] for table in tables]
    if plan.resources.divides_rows and any(np.isnan(own).any() for own in values):
        return 0
    row_bytes = sum(table.n_rows for table in tables) * (plan.work_bytes - plan.code_bytes)
    return row_bytes + BYTES_PER_STORED_CELL * sum(map(len, values))


def _device(executor: LocalExecutor, table: Table, plan: _Plan) -> Device:
    resources = plan.resources
    n_threads = resources.n_threads if plan.is_alone else resources.worker_threads
    return open_device(choose_device(resources.device, table), n_threads or executor.n_threads)


def _tune(device: Device, limit: float, *, is_whole: bool) -> None:
    """Each batch and round is a pass over all shards, so with several they are worth more room."""
    tuning, room = device.tuning, min(max(limit, _LEAST_WORKSPACE), device.free_bytes() / 2)
    if not is_whole:
        batch_bytes, round_cells = 8 * tuning.batch_bytes, 4 * tuning.round_cells
        tuning = replace(tuning, batch_bytes=batch_bytes, kept_depths=2, round_cells=round_cells)
    device.tuning = tuning.within(room / (4 if is_whole else 2)) if room < math.inf else tuning


def _joined(pieces: list[Piece], device: Device) -> _Rows:
    if len(pieces) == 1:
        return Shard(pieces[0].table, device), outcomes_of(pieces[0].target)
    outcomes = (Outcomes(*map(to_host, outcomes_of(piece.target))) for piece in pieces)
    table = join_tables([piece.table for piece in pieces])
    forget_pages(pieces)
    return Shard(table, device), join_outcomes(outcomes)


def _chunks(piece: Piece, most_rows: int) -> list[tuple[int, Table, Outcomes]]:
    """Views of a piece, and the first row of each."""
    n_rows, outcomes = piece.table.n_rows, outcomes_of(piece.target)
    step = math.ceil(n_rows / math.ceil(n_rows / most_rows))
    if step == n_rows:
        return [(0, piece.table, outcomes)]
    slices = [slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step)]
    return [
        (rows.start, slice_rows(piece.table, rows), Outcomes._make(p[rows] for p in outcomes))
        for rows in slices
    ]


def _raw_bytes(table: Table) -> int:
    return sum(array.nbytes for array in arrays_of(table))


def _free_and_raw_bytes(shard: Shard) -> tuple[float, int]:
    return shard.device.free_bytes(), _raw_bytes(shard.table)
