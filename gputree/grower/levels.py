"""The level loop."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset
from gputree.dataset.binning import FINE_EDGES, Bins, no_binning
from gputree.devices.cpu import on_host
from gputree.devices.device import Device
from gputree.executors.sharded import Sharded
from gputree.grower.batches import Batch
from gputree.grower.best_first import merit_to_beat
from gputree.grower.members import Indices, Members
from gputree.grower.migration import Parcel, pack, unpack
from gputree.grower.monitor import Monitor
from gputree.grower.roots import Roots
from gputree.grower.rules import affordable_edges, bin_spec_for
from gputree.grower.searching import Subject
from gputree.grower.small_nodes import in_groups, small_size, waves_of
from gputree.grower.splitting import Found, Splitter, weigh
from gputree.grower.store import Nodes, NodeStore, floats
from gputree.grower.subtrees import Subtrees, grow_subtrees, most_sorted
from gputree.settings import Algorithm, Settings
from gputree.table.columns import Target
from gputree.table.schema import Schema
from gputree.tree import ranges, starts_of
from gputree_kernels import fields as at
from gputree_kernels.cpu.steering import open_families, settle_nodes
from gputree_kernels.rules.scoring import Rules

_UNCODED_CELLS = 2**18  # one team sorts an uncoded table, so a wide one is better off with bins
_MOSTLY_REFINED = 0.3  # of the cells: then one sort is cheaper than refining on every level
_RECODED_SHARE = 0.25  # of the rows must be in a batch, to repay coding them all again
_WAITING_HISTOGRAMS = 2  # batches further back in the queue give up their parents' histograms


class Grower:
    """Splits large nodes a batch at a time, and pools small ones.

    A single shard finishes small nodes by sorting. Several shards bring a small node's rows
    together, and another grower finishes it there.
    """

    def __init__(
        self, dataset: Dataset, settings: Settings, roots: Roots, monitor: Monitor
    ) -> None:
        self._dataset, self._device = dataset, dataset.device
        self._settings, self._monitor = settings, monitor
        self._spec = bin_spec_for(dataset, settings, roots.rules)
        self._rules, self._store = roots.rules, NodeStore(roots.nodes, roots.rules.fmt)
        on_device = dataset.device.upload_all(roots.rules)
        self._tables = {name: getattr(on_device, name) for name in ("features", "logs")}
        self._queue: list[Batch] = []
        self._pool: list[tuple[Indices, Sharded[Members]]] = []  # small nodes, by their numbers
        self._pooled_entries = 0
        is_small = roots.nodes[:, at.SIZE] <= self._most_uncoded
        self._enqueue(Batch(roots.nodes, np.arange(len(is_small)), roots.members), is_small)

    def run(self) -> NodeStore:
        while self._queue:
            self._split_with_bins()
        self._finish_pool()
        return self._store

    @property
    def _most_uncoded(self) -> int:
        tuning, n_features = self._device.tuning, len(self._rules.features)
        most = min(tuning.uncoded_rows, max(_UNCODED_CELLS // n_features, tuning.small_rows))
        most = min(most, most_sorted(self._device, self._rules))
        return most if len(self._store.nodes) == 1 else min(most, tuning.small_rows)

    def _enqueue(self, batch: Batch, is_small: NDArray[np.bool_]) -> None:
        """Queue a generation's open nodes, or pool them. Small ones have their entries last."""
        is_open = batch.generation[:, at.IS_OPEN] > 0
        if (small := np.flatnonzero(is_open & is_small)).size:
            self._pool.append(
                (batch.numbers[small], batch.members.map(Members.of_last_nodes, small))
            )
            self._pooled_entries += int(batch.generation[is_small, at.SIZE].sum())
        if (large := np.flatnonzero(is_open & ~is_small)).size:
            self._queue.append(replace(batch, which=large))

    def _split_with_bins(self) -> None:
        """Split batches until none is left, or until finer bins are wanted."""
        spec = self._spec
        splitter = Splitter(self._dataset, self._rules, spec)
        self._monitor.lap("code")
        while self._queue and self._spec == spec:
            self._split(splitter, self._next_batch(splitter.batch_size))
            if self._dataset.migration is None and self._pooled_entries >= self._pool_capacity:
                self._finish_pool()
        self._forget_histograms(len(self._queue))

    def _forget_histograms(self, n_batches: int) -> None:
        for place in range(n_batches):
            self._queue[place] = replace(self._queue[place], parent_histograms=None)

    @property
    def _device_rules(self) -> Rules:
        return self._rules._replace(**self._tables)

    @property
    def _pool_capacity(self) -> int:
        """In entries, each of which has its cells and may end up with two nodes."""
        width = self._rules.fmt.width
        return self._device.tuning.pool_cells // max(len(self._rules.features), at.TOTALS + width)

    def _next_batch(self, size: int) -> Batch:
        """Going deep first bounds the number of histograms that wait for their children."""
        batch = self._queue.pop()
        if len(batch.which) > size:
            n_parts = -(-len(batch.which) // size)
            batch, rest = batch.split_off(len(batch.which) // n_parts)
            self._queue.append(rest)
            self._forget_histograms(len(self._queue) - _WAITING_HISTOGRAMS)
        return batch

    def _split(self, splitter: Splitter, batch: Batch) -> None:
        subject, rules = batch.subject(), (self._rules, self._device_rules)
        most_refined = self._most_refined(subject.nodes[:, at.SIZE])
        found = splitter.split(rules, subject, batch.counting(), most_refined, self._monitor.lap)
        if found is None:
            self._spec = self._spec._replace(n_edges=FINE_EDGES)
            self._queue.append(batch)
            return
        children, members, is_small = self._open_children(splitter, subject, found)
        nodes = found.nodes
        listed = found.listed[ranges(nodes[:, at.FIRST_LISTED], nodes[:, at.N_LISTED])]
        nodes[:, at.FIRST_LISTED] = starts_of(nodes[:, at.N_LISTED])
        numbers = self._store.add_splits(batch.numbers[batch.which], nodes, children, listed)
        if self._settings.max_leaf_nodes is not None and self._settings.algorithm is Algorithm.CART:
            needed = merit_to_beat(self._store.nodes, self._settings.max_leaf_nodes)
            self._rules = self._rules._replace(merit_to_beat=max(self._rules.merit_to_beat, needed))
            children[:, at.IS_OPEN] &= floats(children, at.LEAST_MERIT) >= needed
        self._enqueue(
            Batch(children, numbers, members, parents=nodes, parent_histograms=found.histograms),
            is_small,
        )
        self._monitor.lap("partition")
        self._report(float(nodes[:, at.SIZE].sum()))

    def _open_children(
        self, splitter: Splitter, subject: Subject, found: Found
    ) -> tuple[Nodes, Sharded[Members], NDArray[np.bool_]]:
        """The children, their entries, and which of them are small; those come last."""
        rules, nodes = self._rules, found.nodes
        nodes[:, at.FIRST_CHILD] = starts_of(nodes[:, at.N_CHILDREN])
        children = np.empty((nodes[:, at.N_CHILDREN].sum(), nodes.shape[1]), np.int64)
        on_host(open_families, len(nodes), rules, nodes, found.tallies, children)
        levels_left = rules.max_depth - children[:, at.DEPTH]
        limits = small_size(self._dataset, splitter, levels_left, self._is_mostly_refined(found))
        if self._dataset.migration is None:
            limits = np.minimum(limits, most_sorted(self._device, rules))
        is_small = children[:, at.SIZE] <= limits
        if not rules.is_scaled:
            on_host(settle_nodes, len(children), rules, children)
            is_small &= children[:, at.IS_OPEN] > 0
        if not (len(children) if rules.is_scaled else children[:, at.IS_OPEN].any()):
            return children, subject.members, is_small
        members = splitter.move(subject, found, children, np.argsort(is_small, kind="stable"))
        if rules.is_scaled:
            weigh(self._dataset, self._device_rules, members, children)
            on_host(settle_nodes, len(children), rules, children)
        return children, members, is_small

    def _most_refined(self, sizes: Indices) -> float:
        """With more cells to refine than this, it pays to code the table into finer bins.

        Where the signal is faint, a bound rules out a bin only if it is a small one.
        """
        least = _RECODED_SHARE * self._dataset.n_rows, len(sizes) * self._device.tuning.fine_rows
        if self._spec.is_c45 or self._spec.n_edges == FINE_EDGES or sizes.sum() <= max(least):
            return np.inf
        if affordable_edges(self._dataset, self._rules) < FINE_EDGES:
            return np.inf
        return _MOSTLY_REFINED * len(self._rules.features) * sizes.sum()

    def _is_mostly_refined(self, found: Found) -> bool:
        n_cells = len(self._rules.features) * int(found.nodes[:, at.SIZE].sum())
        return found.n_refined > _MOSTLY_REFINED * n_cells

    def _finish_pool(self) -> None:
        if not self._pool:
            return
        numbers = np.concatenate([own for own, _ in self._pool])
        members = self._pool[0][1].map(Members.followed_by, *(own for _, own in self._pool[1:]))
        self._pool, self._pooled_entries = [], 0
        bins = None if self._spec.max_bins is None else self._dataset.bins(self._spec)
        finish = self._sorted_subtrees if self._dataset.migration is None else self._moved_subtrees
        left = self._work_below(self._store.nodes[numbers])
        for group, (nodes, listed) in finish(numbers, members, bins):
            work = self._work_below(self._store.nodes[numbers[group]])
            self._store.add_subtrees(numbers[group], nodes, listed)
            self._monitor.lap("small nodes")
            self._report(work, left := max(left - work, 0))

    def _sorted_subtrees(
        self, numbers: Indices, members: Sharded[Members], bins: Bins | None
    ) -> Iterator[tuple[Indices, Subtrees]]:
        binning = no_binning(self._device) if bins is None else bins.on_device
        for group in in_groups(self._store.nodes[numbers, at.SIZE], self._pool_capacity):
            roots = self._store.nodes[numbers[group]]
            yield (
                group,
                self._dataset.shards.collect(
                    grow_subtrees, members, group, self._rules, binning, roots
                )[0],
            )

    def _moved_subtrees(
        self, numbers: Indices, members: Sharded[Members], bins: Bins | None
    ) -> Iterator[tuple[Indices, Subtrees]]:
        dataset = self._dataset
        job = _Job(dataset.schema, dataset.target, self._settings, self._rules, bins)
        for wave in waves_of(dataset, self._store.nodes[numbers, at.SIZE]):
            jobs = [(job, self._store.nodes[numbers[group]]) for group in wave]
            parcels = dataset.shards.map(pack, members, wave)
            yield from zip(wave, parcels.regroup(_grow_moved, jobs), strict=True)

    def _report(self, work: float, also_left: float = 0) -> None:
        if self._monitor.is_watched:
            waiting = [batch.generation[batch.which] for batch in self._queue]
            waiting += [self._store.nodes[numbers] for numbers, _ in self._pool]
            self._monitor.advance(work, also_left + sum(map(self._work_below, waiting)))

    def _work_below(self, nodes: Nodes) -> float:
        """A guess at the entries that remain to be handled in these nodes' subtrees."""
        sizes = nodes[:, at.SIZE]
        return float(sizes @ np.minimum(np.log2(sizes), self._rules.max_depth - nodes[:, at.DEPTH]))


class _Job(NamedTuple):
    """What a grower elsewhere needs to go on from this one."""

    schema: Schema
    target: Target
    settings: Settings
    rules: Rules
    bins: Bins | None  # if they decide the tree


def _grow_moved(device: Device, parcels: list[Parcel], task: tuple[_Job, Nodes]) -> Subtrees:
    (schema, target, settings, rules, bins), roots = task
    shard, members = unpack(device, parcels)
    dataset = Dataset.whole(shard, schema, target)
    if bins is not None:
        on_device = device.upload_all(bins.on_host)
        dataset.known_bins[bin_spec_for(dataset, settings, rules)] = bins._replace(
            on_device=on_device
        )
    start = Roots(rules, roots, Sharded.of(dataset.shards.executor, [members]))
    store = Grower(dataset, settings, start, Monitor(None, None)).run()
    return store.nodes, store.listed
