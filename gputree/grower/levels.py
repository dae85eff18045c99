"""The level loop."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gputree.backends import Shard
from gputree.backends.binning import Grain, no_binning
from gputree.backends.cpu import on_host
from gputree.backends.splitting import Found, Splitter, weigh
from gputree.backends.subtrees import grow_subtrees
from gputree.grower.batches import Batch
from gputree.grower.best_first import gain_to_beat
from gputree.grower.monitor import Monitor
from gputree.grower.rules import rules_for, with_weight_limits
from gputree.grower.store import Nodes, NodeStore, floats
from gputree.settings import Algorithm, Settings
from gputree.table.columns import Array
from gputree.tree import ranges, starts_of
from gputree_kernels import fields as at
from gputree_kernels.cpu.steering import open_families, settle_nodes
from gputree_kernels.rules.judging import Rules
from gputree_kernels.statistics import WEIGHT, Entries

_PLAIN_HISTOGRAM_BYTES = 256 * 2 * 4
_UNCODED_CELLS = 2**18  # one team sorts an uncoded table, so a wide one is better off with bins
_MOSTLY_REFINED = 0.3  # of the cells: then one sort is cheaper than refining on every level
_RECODED_SHARE = 0.25  # of the rows must be left in large nodes, to repay coding them all again
_WAITING_HISTOGRAMS = 2  # batches further back in the queue give up their parents' histograms
# By the levels left: sorting a node's cells pays less when few levels will use the order.
_SMALL_SHARE = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])


class Grower:
    """Splits large nodes a batch at a time, and pools small ones to be finished by sorting."""

    def __init__(self, shard: Shard, settings: Settings, rows: Array, monitor: Monitor) -> None:
        if len(rows) == 0:
            raise ValueError("The rows to fit on all have a weight of zero.")
        self._shard, self._device = shard, shard.device
        self._settings, self._monitor = settings, monitor
        self._grain = Grain(settings.max_bins, is_c45=settings.algorithm is Algorithm.C45)
        splits_rows = self._grain.is_c45 and shard.has_missing(rows)
        self._rules = rules_for(shard, settings, len(rows), splits_rows)
        self._tables = {
            n: shard.device.upload(getattr(self._rules, n)) for n in ("features", "logs")
        }
        entries = Entries(rows, shard.device.xp.ones(len(rows) if splits_rows else 0))
        root = self._root(entries)
        self._store = NodeStore(root)
        self._queue = [
            Batch(root, np.zeros(1, np.int64), entries, np.flatnonzero(root[:, at.IS_OPEN]))
        ]
        # Small nodes: their numbers, and entries in which they start where the pool says.
        self._pool: list[tuple[NDArray[np.int64], Entries]] = []
        self._pooled_entries = 0

    def run(self) -> NodeStore:
        root, tuning = self._queue[0], self._device.tuning
        most_uncoded = min(
            tuning.uncoded_rows, max(_UNCODED_CELLS // len(self._rules.features), tuning.small_rows)
        )
        if len(root.members) and len(root.entries.rows) <= most_uncoded:
            self._pool.append((root.members, root.entries))
        elif len(root.members):
            del root  # its entries can go once it is split
            while self._queue:
                self._split_with_bins()
        self._finish_pool()
        return self._store

    def _split_with_bins(self) -> None:
        """Split batches until none is left, or until finer bins are wanted."""
        grain = self._grain
        splitter = Splitter(self._shard, self._rules, grain)
        self._monitor.lap("code")
        while self._queue and self._grain == grain:
            self._split(splitter, self._next_batch(splitter.batch_size))
            if self._pooled_entries >= self._pool_capacity:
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
        width = self._rules.form.width
        return self._device.tuning.pool_cells // max(len(self._rules.features), at.TOTALS + width)

    def _root(self, entries: Entries) -> Nodes:
        root = np.zeros((1, at.TOTALS + self._rules.form.width), np.int64)
        root[0, at.SIZE], root[0, at.PATH] = len(entries.rows), self._settings.seed
        floats(root, at.LOWER)[:] = -np.inf
        floats(root, at.UPPER)[:] = floats(root, at.WEAKEST_GAIN)[:] = np.inf
        weigh(self._shard, self._device_rules, entries, root)
        weight = root[0, at.TOTALS + WEIGHT] / floats(root, at.WEIGHT_SCALE)[0]
        self._rules = with_weight_limits(self._rules, self._settings, weight)
        on_host(settle_nodes, 1, self._rules, root)
        return root

    def _next_batch(self, size: int) -> Batch:
        """Going deep first bounds the number of histograms that wait for their children."""
        batch = self._queue.pop()
        if len(batch.members) > size:
            n_parts = -(-len(batch.members) // size)
            batch, rest = batch.split_off(len(batch.members) // n_parts)
            self._queue.append(rest)
            self._forget_histograms(len(self._queue) - _WAITING_HISTOGRAMS)
        return batch

    def _split(self, splitter: Splitter, batch: Batch) -> None:
        nodes, rules = batch.generation[batch.members], (self._rules, self._device_rules)
        found = splitter.split(rules, batch.entries, nodes, batch.counting(), self._monitor.lap)
        children, entries, is_small = self._open_children(splitter, batch.entries, found)
        nodes = found.nodes
        listed = found.listed[ranges(nodes[:, at.FIRST_LISTED], nodes[:, at.N_LISTED])]
        nodes[:, at.FIRST_LISTED] = starts_of(nodes[:, at.N_LISTED])
        numbers = self._store.add_splits(batch.numbers[batch.members], nodes, children, listed)
        is_open = children[:, at.IS_OPEN] > 0
        if self._settings.max_leaf_nodes is not None and self._settings.algorithm is Algorithm.CART:
            needed = gain_to_beat(self._store.nodes, self._settings.max_leaf_nodes)
            self._rules = self._rules._replace(min_gain=max(self._rules.min_gain, needed))
            is_open &= floats(children, at.WEAKEST_GAIN) >= needed
        if (is_open & is_small).any():
            self._add_to_pool(numbers[is_open & is_small], entries)
        if (large := np.flatnonzero(is_open & ~is_small)).size:
            self._queue.append(Batch(children, numbers, entries, large, nodes, found.histograms))
        # Where the signal is faint, a bound rules out a bin only if it is a small one.
        if self._is_mostly_refined(found) and not self._grain.is_c45:
            n_left = children[large, at.SIZE].sum()
            least = max(
                _RECODED_SHARE * self._shard.table.n_rows,
                len(large) * self._device.tuning.fine_rows,
            )
            if n_left > least:
                self._grain = self._grain._replace(is_fine=True)
        self._monitor.lap("partition")
        self._report(nodes[:, at.SIZE].sum())

    def _open_children(
        self, splitter: Splitter, entries: Entries, found: Found
    ) -> tuple[Nodes, Entries, NDArray[np.bool_]]:
        """The children, their entries, and which of them are small; those come last."""
        rules, nodes = self._rules, found.nodes
        nodes[:, at.FIRST_CHILD] = starts_of(nodes[:, at.N_CHILDREN])
        children = np.empty((nodes[:, at.N_CHILDREN].sum(), nodes.shape[1]), np.int64)
        on_host(open_families, len(nodes), rules, nodes, found.tallies, children)
        is_small = children[:, at.SIZE] <= self._small_size(splitter, found, children[:, at.DEPTH])
        if not rules.is_scaled:
            on_host(settle_nodes, len(children), rules, children)
            is_small &= children[:, at.IS_OPEN] > 0
        if not (len(children) if rules.is_scaled else children[:, at.IS_OPEN].any()):
            return children, entries, is_small
        order = np.argsort(is_small, kind="stable")
        children[order, at.START] = starts_of(children[order, at.SIZE])
        entries = splitter.move(entries, found, children)
        if rules.is_scaled:
            weigh(self._shard, self._device_rules, entries, children)
            on_host(settle_nodes, len(children), rules, children)
        children[:, at.FILLED] = 0
        return children, entries, is_small

    def _small_size(
        self, splitter: Splitter, found: Found, depths: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        tuning, n_features = self._device.tuning, len(self._rules.features)
        if self._is_mostly_refined(found):
            return np.full(len(depths), float(tuning.most_small_rows))
        relative = splitter.histogram_bytes / n_features / _PLAIN_HISTOGRAM_BYTES
        share = _SMALL_SHARE[np.minimum(self._rules.max_depth - depths, len(_SMALL_SHARE) - 1)]
        return np.minimum(tuning.small_rows * relative * share, tuning.most_small_rows)

    def _is_mostly_refined(self, found: Found) -> bool:
        n_cells = len(self._rules.features) * found.nodes[:, at.SIZE].sum()
        return found.n_refined > _MOSTLY_REFINED * n_cells

    def _add_to_pool(self, numbers: NDArray[np.int64], entries: Entries) -> None:
        nodes = self._store.nodes
        first = int(nodes[numbers, at.START].min())
        nodes[numbers, at.START] += self._pooled_entries - first
        self._pool.append(
            (numbers, Entries(*(part[first:].copy() if len(part) else part for part in entries)))
        )
        self._pooled_entries += len(entries.rows) - first

    def _finish_pool(self) -> None:
        if not self._pool:
            return
        numbers, parts = zip(*self._pool, strict=True)
        self._pool, self._pooled_entries, max_bins = [], 0, self._settings.max_bins
        entries = Entries(*map(self._device.xp.concatenate, zip(*parts, strict=True)))
        del parts
        binning = no_binning(self._device)
        if max_bins is not None:
            binning = self._shard.bins(self._grain).on_device
        pooled = np.concatenate(numbers)
        pooled = pooled[np.argsort(-self._store.nodes[pooled, at.SIZE])]  # so teams end together
        launch_of = starts_of(self._store.nodes[pooled, at.SIZE]) // max(self._pool_capacity, 1)
        for some in np.split(pooled, np.flatnonzero(np.diff(launch_of)) + 1):
            roots = self._store.nodes[some]
            nodes, listed = grow_subtrees(self._shard, self._device_rules, binning, entries, roots)
            nodes[:, at.FIRST_CHILD] -= len(roots)
            self._store.add_splits(some, nodes[: len(roots)], nodes[len(roots) :], listed)
            self._monitor.lap("small nodes")
            self._report(self._work_below(roots))

    def _report(self, work: float) -> None:
        if self._monitor.is_watched:
            waiting = [batch.generation[batch.members] for batch in self._queue]
            waiting += [self._store.nodes[numbers] for numbers, _ in self._pool]
            self._monitor.advance(work, sum(map(self._work_below, waiting)))

    def _work_below(self, nodes: Nodes) -> float:
        """A guess at the entries that remain to be handled in these nodes' subtrees."""
        sizes = nodes[:, at.SIZE]
        return float(sizes @ np.minimum(np.log2(sizes), self._rules.max_depth - nodes[:, at.DEPTH]))
