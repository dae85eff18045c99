"""Brings the rows of small nodes together from their shards."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputree.dataset import BinnedTable, Dataset
from gputree.dataset.binning import Bins, BinSpec
from gputree.dataset.shard import Shard
from gputree.dataset.targets import ShardTargets, join_outcomes
from gputree.devices.device import Device
from gputree.grower.node_table import as_small, new_table
from gputree.grower.partition import Partition
from gputree.grower.roots import Roots
from gputree.grower.row_kernels import entries_at
from gputree.grower.subtrees import in_groups
from gputree.settings import Settings
from gputree.table.columns import Table, Target
from gputree.table.joining import join_tables
from gputree.table.placement import to_host
from gputree.table.reading import take_rows
from gputree.table.schema import Schema
from gputree.tree import ranges, starts_of
from gputree_kernels.compiling import Floats, Int32s, Int64s
from gputree_kernels.records import NO_NODE, Node, Records, SmallNode
from gputree_kernels.rows import Entries, Outcomes
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.steps.coding import Binning

_NODES_PER_WORKER = 8  # at least, so that the workers can be given equal work


class Job(NamedTuple):
    """What is needed to go on from some nodes elsewhere."""

    schema: Schema
    target: Target
    settings: Settings
    rules: Rules
    bins: tuple[BinSpec, Binning] | None  # if they decide the tree
    nodes: Records[Node]
    totals: Int64s


class Parcel(NamedTuple):
    """A row for each of one shard's entries in some nodes, node after node."""

    table: Table
    outcomes: Outcomes
    fractions: Floats
    sizes: Int64s


def worth_moving(dataset: Dataset, histogram_bytes: int) -> Floats:
    """For `Plan`: a node moves if its rows take fewer bytes than its subtree's histograms."""
    assert dataset.migration is not None
    n_workers = dataset.shards.executor.n_workers
    sizes = histogram_bytes * n_workers * 2.0 ** np.arange(64) / dataset.migration.row_bytes
    # So does any node if a level would need several passes, or would fetch most cells anyway.
    sizes = np.array([sizes, np.where(np.arange(len(sizes)) > 1, np.inf, sizes)])
    fair = dataset.n_rows / (_NODES_PER_WORKER * n_workers) if n_workers > 1 else np.inf
    return np.minimum(sizes, min(fair, dataset.migration.most_rows / 2))


def waves_of(dataset: Dataset, small: Records[SmallNode]) -> list[list[Records[SmallNode]]]:
    """Groups of nodes that one device can take in, by the pass in which their rows are packed."""
    assert dataset.migration is not None
    n_workers, n_entries = dataset.shards.executor.n_workers, int(small["n_rows"].sum())
    n_waves = math.ceil(n_entries / (n_workers * dataset.migration.most_rows / 2))
    groups = in_groups(small, n_entries / (n_workers * n_waves))
    at_once = min(len(groups), dataset.migration.most_groups)
    return [groups[first : first + at_once] for first in range(0, len(groups), at_once)]


def pack(
    shard: Shard, targets: ShardTargets, partition: Partition, groups: list[Int32s]
) -> list[Parcel]:
    """A parcel for each group of nodes."""
    parcels = []
    for starts, sizes in map(partition.extents, groups):
        rows, fractions = entries_at(shard.device, partition.entries, ranges(starts, sizes))
        table = take_rows(shard.table, rows if shard.table.on_gpu else to_host(rows))
        parcels.append(Parcel(table, targets.on_host(rows), to_host(fractions), sizes))
    return parcels


def interleaved(starts: Int64s, sizes: Sequence[Int64s]) -> Int64s:
    """Where each shard's rows go in turn, so that those of each node or run are together."""
    return ranges((starts + np.cumsum(sizes, axis=0) - sizes).ravel(), np.ravel(sizes))


def unpack(
    device: Device, parcels: list[Parcel], job: Job
) -> tuple[Dataset, BinnedTable | None, Roots]:
    """One group's parcels, as resident rows."""
    tables, outcomes, fractions, sizes = zip(*parcels, strict=True)
    nodes, rules = np.array(job.nodes), device.upload_all(job.rules)
    nodes["start"], nodes["parent"] = starts_of(nodes["n_rows"]), NO_NODE
    rows = np.empty(nodes["n_rows"].sum(), np.int32)
    rows[interleaved(nodes["start"], sizes)] = np.arange(len(rows))
    parts = np.concatenate(fractions)
    entries = device.upload_all(Entries(rows, parts[rows] if len(parts) else parts))
    shard = Shard(join_tables(tables), device)
    dataset = Dataset.resident(shard, join_outcomes(outcomes), job.schema, job.target)
    own = Partition(entries, np.arange(len(nodes)), nodes["start"], nodes["n_rows"])
    table = new_table(device, rules, nodes, job.totals)
    roots = Roots(dataset.targets, rules, table, as_small(nodes), dataset.shards.map(lambda _: own))
    bins = job.bins and (job.bins[0], Bins(device.upload_all(job.bins[1]), job.bins[1]))
    return dataset, BinnedTable(dataset.shards, *bins) if bins else None, roots
