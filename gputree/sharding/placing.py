"""Gives pieces a device, and joins or cuts them to suit its memory."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree import limits
from gputree.backends import Shards, choose_device, open_device
from gputree.backends.binning import code_type
from gputree.backends.device import Device
from gputree.backends.layouts import arrays_of
from gputree.backends.shard import Shard, outcomes_of
from gputree.backends.shards import Moving
from gputree.backends.shelf import Room, Shelf, forget_pages
from gputree.backends.spread import Place
from gputree.memory import DEFAULT_LIMIT, SHELF_SHARE
from gputree.sharding.data import Data, Piece
from gputree.table.columns import Table
from gputree.table.joining import join_tables
from gputree.table.placement import to_host
from gputree.table.reading import slice_rows
from gputree.tree import starts_of
from gputree_kernels.rows import Outcomes

_BYTES_PER_ENTRY = 48  # a row's outcome, its entries on two levels, its branch, and to spare
_LEAST_CHUNK_ROWS = 1024
_LEAST_WORKSPACE = 2**24  # bytes; with less, a fit is all passes and no work
# Shares of the memory limit, and of a GPU's free memory.
_WHOLE_SHARE = 0.7  # that rows may take and still be one shard; the rest is workspace
_CHUNK_SHARE = 1 / 8
_GPU_SHELF_SHARE = 1 / 2


class Resources(NamedTuple):
    device: str  # as the user asked for it
    n_threads: int  # in this process
    worker_threads: int | None  # by default, as many as each Dask worker has
    memory_limit: int | None


class _Plan(NamedTuple):
    resources: Resources
    first_rows: dict[int, int]  # by the pieces' numbers
    code_bytes: int  # of a row
    is_borrowed: bool
    is_alone: bool  # whether there is only one place


def _check_limits(data: Data) -> None:
    """Parts that are each within a limit may pass it together."""
    limits.ROWS.check("X", data.n_rows)
    if data.target.classes is not None:
        limits.CLASSES.check("y", len(data.target.classes))
    widest = int(np.argmax(data.schema.n_levels))
    limits.CATEGORIES.check(repr(data.schema.names[widest]), data.schema.n_levels[widest])


def place(data: Data, resources: Resources) -> Shards:
    _check_limits(data)
    venue, n_levels = data.pieces.venue, data.schema.n_levels
    is_alone = isinstance(venue, Place)
    limit = resources.memory_limit or DEFAULT_LIMIT
    first_rows = dict(
        zip(data.sizes, starts_of(np.array([*data.sizes.values()])).tolist(), strict=True)
    )
    # Codes take two bytes in C4.5 and where the signal is faint.
    code_bytes = len(n_levels) * max(code_type(max(n_levels) + 1).itemsize, 2)
    plan = _Plan(resources, first_rows, code_bytes, data.is_borrowed, is_alone)
    parts = data.pieces.remake(_as_shards, plan).map(Shard.with_outcomes_on_device)
    are_whole, free, raw_bytes = zip(*parts.collect(_report), strict=True)
    moving = None
    if not are_whole[0]:
        row_bytes = math.ceil(sum(raw_bytes) / data.n_rows)
        most_rows = (
            min(2 * limit, min(free)) * _CHUNK_SHARE / (row_bytes + code_bytes + _BYTES_PER_ENTRY)
        )
        is_spilled = is_alone and bool(resources.memory_limit or not data.is_borrowed)
        moving = Moving(row_bytes, max(int(most_rows), _LEAST_CHUNK_ROWS), is_spilled)
    if not is_alone:
        venue.device = open_device("cpu", resources.n_threads)
        _tune(venue.device, max(limit, _LEAST_WORKSPACE), is_whole=False)
    return Shards(parts, data.schema, data.target, data.n_rows, moving)


def _as_shards(place: Place, pieces: list[Piece], plan: _Plan) -> list[Shard]:
    """One shard if there is room for that, and otherwise chunks that each leave room to work."""
    if not pieces:
        return []
    (requested, n_threads, worker_threads, given_limit), tables = (
        plan.resources,
        [p.table for p in pieces],
    )
    n_rows = sum(table.n_rows for table in tables)
    name = choose_device(requested, replace(tables[0], n_rows=n_rows))
    n_threads = n_threads if plan.is_alone else worker_threads or place.n_threads
    place.device = device = open_device(name, n_threads)
    limit = given_limit or (math.inf if plan.is_borrowed else DEFAULT_LIMIT)
    # A table that is on a GPU already is worked on there.
    free = math.inf if tables[0].on_gpu else device.free_bytes()
    raw, work = sum(map(_raw_bytes, tables)), n_rows * (plan.code_bytes + _BYTES_PER_ENTRY)
    is_streamed = raw + work > _WHOLE_SHARE * free
    fits = work + (0 if plan.is_borrowed else 2 * raw) <= _WHOLE_SHARE * limit
    is_whole = plan.is_alone and fits and not is_streamed
    _tune(device, min(max(limit, _LEAST_WORKSPACE), device.free_bytes() / 2), is_whole=is_whole)
    if is_whole:
        place.shelf = None
        return [_joined(pieces, device)]
    if is_streamed or not fits:
        place.shelf = place.shelf or Shelf(SHELF_SHARE * limit)
        place.shelf.gpu = Room(_GPU_SHELF_SHARE * free)
    chunk_bytes = _CHUNK_SHARE * min(limit, free if is_streamed else math.inf)
    chunk_rows = max(n_rows * min(chunk_bytes / (raw + work), 1), _LEAST_CHUNK_ROWS)
    is_streamed = name != "cpu" and place.shelf is not None and not tables[0].on_gpu
    return [
        Shard(table, outcomes, device, plan.first_rows[piece.number] + first, False, is_streamed)
        for piece in pieces
        for first, table, outcomes in _chunks(piece, int(chunk_rows))
    ]


def _tune(device: Device, n_bytes: float, *, is_whole: bool) -> None:
    """Each batch and round is a pass over all shards, so with several they are worth more room."""
    tuning = device.tuning
    if not is_whole:
        tuning = replace(
            tuning, batch_bytes=4 * tuning.batch_bytes, round_cells=4 * tuning.round_cells
        )
    if n_bytes < math.inf:
        tuning = tuning.within(n_bytes / (4 if is_whole else 2))
    device.tuning = tuning


def _joined(pieces: list[Piece], device: Device) -> Shard:
    if len(pieces) == 1:
        return Shard(pieces[0].table, outcomes_of(pieces[0].target), device)
    columns = zip(*(map(to_host, outcomes_of(piece.target)) for piece in pieces), strict=True)
    table = join_tables([piece.table for piece in pieces])
    forget_pages(pieces)
    return Shard(table, Outcomes(*map(np.concatenate, columns)), device)


def _chunks(piece: Piece, most_rows: int) -> list[tuple[int, Table, Outcomes]]:
    """Views of a piece, and the first row of each."""
    n_rows, outcomes = piece.table.n_rows, outcomes_of(piece.target)
    step = math.ceil(n_rows / math.ceil(n_rows / most_rows))
    if step == n_rows:
        return [(0, piece.table, outcomes)]
    slices = [slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step)]
    return [
        (rows.start, slice_rows(piece.table, rows), Outcomes(*(part[rows] for part in outcomes)))
        for rows in slices
    ]


def _raw_bytes(table: Table) -> int:
    return sum(array.nbytes for array in arrays_of(table))


def _report(shard: Shard) -> tuple[bool, float, int]:
    if shard.is_whole:
        return True, 0, 0
    return False, shard.device.free_bytes(), _raw_bytes(shard.table)
