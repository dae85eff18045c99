"""Finds a shard's cells in given bins, and brings several shards' cells together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.shard import Shard
from gputree.devices.device import Device
from gputree.grower.members import Indices, Members
from gputree.table.columns import Array, Table
from gputree.table.placement import to_host
from gputree.tree import ranges, starts_of
from gputree_kernels import fields as at
from gputree_kernels.arithmetic import LARGEST
from gputree_kernels.rows import Entries, Outcomes, Rows
from gputree_kernels.steps.refining import Round, gather_runs
from gputree_kernels.steps.scanning import NO_RUN


class Spans(NamedTuple):
    """Consecutive bins of one feature of one node of a batch; on the host."""

    nodes: Indices
    features: Indices
    first_bins: Indices
    n_bins: Indices
    most_cells: Indices


class Cells(NamedTuple):
    """A shard's cells in some spans, span after span; on the host."""

    counts: NDArray[np.int32]
    keys: NDArray[np.int64]
    outcomes: Outcomes
    fractions: NDArray[np.float64]


def entries_in(
    shard: Shard, members: Members, codes: Array, which: Indices, first_bin: Array, spans: Spans
) -> tuple[Array, Indices]:
    """The entries whose cells are in the spans, span after span, and how many each span has."""
    device, n_spans = shard.device, len(spans.nodes)
    first_bin, room = (
        to_host(first_bin),
        np.minimum(spans.most_cells, members.sizes[which[spans.nodes]]),
    )
    runs = np.zeros((n_spans, at.RUN_WIDTH), np.int64)
    runs[:, at.RUN_START] = starts = starts_of(room)
    candidates = np.zeros((len(which), len(first_bin) - 1, at.CANDIDATE_WIDTH), np.int64)
    candidates[spans.nodes, spans.features, at.N_RUNS] = 1
    run_of = device.scratch("run of", (len(which), int(first_bin[-1])), np.int32)
    run_of.fill(NO_RUN)
    marked = ranges(spans.nodes * first_bin[-1] + spans.first_bins, spans.n_bins)
    numbers = np.repeat(np.arange(n_spans, dtype=np.int32), spans.n_bins)
    run_of.reshape(-1)[device.upload(marked)] = device.upload(numbers)
    found = device.scratch("members", (int(room.sum()),), np.int32)
    round_, slots = Round(device.upload(runs), 0, LARGEST, found), np.unique(spans.nodes)
    crew, tiles = device.tiled(members.segments(which[slots], slots))
    marks = device.upload(first_bin), device.upload(candidates), run_of
    device.launch(gather_runs, crew, members.entries, codes, tiles, *marks, round_)
    counts = to_host(round_.runs[:, at.RUN_FILLED])
    return found.take(device.upload(ranges(starts, counts))), counts


def cells_in(
    shard: Shard, members: Members, codes: Array, which: Indices, first_bin: Array, spans: Spans
) -> Cells:
    found, counts = entries_in(shard, members, codes, which, first_bin, spans)
    rows, fractions = (part.take(found) if len(part) else part for part in members.entries)
    keys = shard.keys_of_cells(rows, np.repeat(spans.features.astype(np.int32), counts))
    outcomes = Outcomes(*map(to_host, shard.outcomes_at(rows)))
    return Cells(counts.astype(np.int32), keys, outcomes, to_host(fractions))


def as_rows(
    device: Device, of_shards: list[Cells], starts: Indices, size: int, n_features: int
) -> tuple[Rows, Array, object]:
    """The cells as rows of their own, those rows by span, and what must be kept alive.

    Each span's rows are listed from its start, in `size` places in all.
    """
    listed, first_row = np.empty(size, np.int32), 0
    for cells in of_shards:
        stop_row = first_row + len(cells.keys)
        listed[ranges(starts, cells.counts)] = np.arange(first_row, stop_row, dtype=np.int32)
        starts, first_row = starts + cells.counts, stop_row
    _, keys, outcomes, fractions = zip(*of_shards, strict=True)
    source, keeps_alive = device.source(Table(np.concatenate(keys)[:, None], first_row, 1))
    # Whichever feature a row is asked for, it has only the one cell.
    layouts = source.layouts.take(device.xp.zeros(n_features, np.int64), axis=0)
    entries = Entries(device.xp.arange(first_row, dtype=np.int32), np.concatenate(fractions))
    joined = Outcomes(*map(np.concatenate, zip(*outcomes, strict=True)))
    source = source._replace(layouts=layouts)
    rows = Rows(source, device.upload_all(joined), device.upload_all(entries))
    return rows, device.upload(listed), keeps_alive
