"""Brings the rows of small nodes together from their shards."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.shard import Shard
from gputree.devices.device import Device
from gputree.grower.members import Indices, Members
from gputree.table.columns import Table
from gputree.table.joining import join_tables
from gputree.table.placement import to_host
from gputree.table.reading import take_rows
from gputree.tree import ranges, starts_of
from gputree_kernels.rows import Entries, Outcomes


class Parcel(NamedTuple):
    """A row for each of one shard's entries in some nodes, node after node."""

    table: Table
    outcomes: Outcomes
    fractions: NDArray[np.float64]
    sizes: Indices


def pack(shard: Shard, members: Members, groups: list[Indices]) -> list[Parcel]:
    """A parcel for each group of nodes."""
    parcels = []
    for nodes in groups:
        chosen = shard.device.upload(ranges(members.starts[nodes], members.sizes[nodes]))
        rows, fractions = (part.take(chosen) if len(part) else part for part in members.entries)
        table = take_rows(shard.table, rows if shard.table.on_gpu else to_host(rows))
        outcomes = Outcomes(*map(to_host, shard.outcomes_at(rows)))
        parcels.append(Parcel(table, outcomes, to_host(fractions), members.sizes[nodes]))
    return parcels


def unpack(device: Device, parcels: list[Parcel]) -> tuple[Shard, Members]:
    """One group's parcels, as a shard that has all the rows of its nodes."""
    tables, outcomes, fractions, sizes = zip(*parcels, strict=True)
    node_sizes = np.sum(sizes, axis=0)
    # Where each parcel's rows go, so that each node's entries are together.
    starts = starts_of(node_sizes) + np.cumsum(sizes, axis=0) - sizes
    places = ranges(starts.ravel(), np.ravel(sizes))
    entries = Entries(np.empty(len(places), np.int32), np.concatenate(fractions))
    entries.rows[places] = np.arange(len(places))
    if len(entries.fractions):
        entries = entries._replace(fractions=entries.fractions[entries.rows])
    joined = Outcomes(*map(np.concatenate, zip(*outcomes, strict=True)))
    shard = Shard(join_tables(tables), device.upload_all(joined), device)
    return shard, Members(device.upload_all(entries), starts_of(node_sizes), node_sizes)
