"""Rows in several shards. Each runs a step on its own rows, and their integer sums are merged."""

from collections.abc import Callable

import numpy as np

from gputree.dataset import BinnedTable, Dataset
from gputree.dataset.targets import join_outcomes
from gputree.executors.sharded import Sharded
from gputree.grower import partition as steps
from gputree.grower.migration import Job, interleaved, pack, waves_of, worth_moving
from gputree.grower.node_rows import NodeRows, Subtrees
from gputree.grower.roots import Roots
from gputree.settings import Settings
from gputree.table.columns import Table
from gputree.table.placement import to_host
from gputree_kernels import counters as at
from gputree_kernels.compiling import Floats
from gputree_kernels.records import Records, SmallNode, Tile
from gputree_kernels.rows import Entries, Rows
from gputree_kernels.steps.exporting import Grown
from gputree_kernels.steps.steering import Plan
from gputree_kernels.workspace import Routing, Weighing


class ShardedRows(NodeRows):
    """A small node's rows are brought together, and `grow_migrated` finishes it there."""

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        roots: Roots,
        grow_migrated: Callable[..., Grown],
    ) -> None:
        super().__init__(dataset, settings, roots)
        self._grow_migrated = grow_migrated

    def plan(self, binned: BinnedTable) -> Plan:
        return super().plan(binned)._replace(most_children=self.workspace.most_slots(binned))

    def _small_rows(self, histogram_bytes: int) -> Floats:
        return worth_moving(self.dataset, histogram_bytes)

    def count(self) -> None:
        space = self.workspace
        if work := self._work(space.queue.tiles_to_count, at.TILES_TO_COUNT):
            counts = space.search.counts[: space.look()[at.N_SLOTS]]
            self._shards().reduce(steps.count, counts, steps.add, work, space.first_cell)

    def gather(self) -> bool:
        space, device = self.workspace, self.workspace.device
        runs = to_host(space.search.runs[: space.look()[at.N_RUNS]])
        runs, work = runs[runs["n_cells"] > 0], self._work(space.queue.tiles, at.N_TILES)
        if not work or not len(runs):
            return False
        of_shards = self._shards().collect(steps.gather, work, space.bins.on_host.first_bin, runs)
        sizes, keys, outcomes, fractions = zip(*of_shards, strict=True)
        places = device.upload(interleaved(runs["start"], sizes))
        entries = Entries(device.xp.arange(len(places), dtype=np.int32), np.concatenate(fractions))
        space.marks.members[places] = entries.rows
        source, self._keys = device.source(Table(np.concatenate(keys)[:, None], len(places), 1))
        # Whichever feature a row is asked for, it has only the one cell.
        layouts = source.layouts.take(device.xp.zeros(len(space.rules.features), int), axis=0)
        joined = device.upload_all(join_outcomes(outcomes))
        self.gathered = Rows(source._replace(layouts=layouts), joined, device.upload_all(entries))
        space.launches.clear()
        return True

    def route(self) -> None:
        space, n_slots = self.workspace, self.workspace.look()[at.N_SLOTS]
        if work := self._work(space.queue.tiles, at.TILES_TO_ROUTE):
            routing = Routing(*(part[:n_slots] for part in space.results.routing))
            # Each process adds to its own copy of the tallies, which already hold the whole bins.
            found = routing._replace(
                branch_of_bin=routing.branch_of_bin[:0], tallies=np.zeros_like(routing.tallies)
            )
            own = work, space.binned.bins.on_host.first_bin, to_host(routing.branch_of_bin)
            self._routed = self._shards().reduce(steps.route, found, steps.merge_routing, *own)
            steps.add(routing.tallies, found.tallies)

    def move(self) -> None:
        space, seen = self.workspace, self.workspace.look()
        if work := self._work(space.queue.tiles, at.TILES_TO_MOVE):
            children = to_host(space.table.nodes[seen[at.N_SETTLED] : seen[at.N_NODES]])
            arguments = self.partition, self._routed, work, children, space.waiting(seen)
            self.partition = self.targets.parts.map(steps.move, *arguments)
            del self._routed

    def weigh(self) -> None:
        if work := self._work(self.workspace.queue.tiles_to_weigh, at.TILES_TO_WEIGH):
            found = Weighing(*(own[: len(work.tiles)] for own in self.workspace.results.weighing))
            steps.weigh(self.targets, self.partition, work, found)

    def finish(self, small: Records[SmallNode], binned: BinnedTable | None) -> Subtrees:
        nodes, totals = to_host(self.workspace.table.nodes), to_host(self.workspace.table.totals)
        common = self.dataset.schema, self.targets.summary, self.settings, self.workspace.rules
        bins = (binned.spec, binned.bins.on_host) if binned else None
        for wave in waves_of(self.dataset, small):
            numbers = [group["node"] for group in wave]
            parcels = self.dataset.shards.map(pack, self.targets.parts, self.partition, numbers)
            jobs = [Job(*common, bins, nodes[own], totals[own]) for own in numbers]
            yield from zip(wave, parcels.regroup(self._grow_migrated, jobs), strict=True)

    def _shards(self) -> Sharded[steps.ShardRows]:
        own = self.targets.parts, self.workspace.binned.codes, self.partition
        return self.dataset.shards.zip(steps.ShardRows, *own)

    def _work(self, tiles: Records[Tile], counter: int) -> steps.Work | None:
        space = self.workspace
        if not len(listed := to_host(tiles[: space.look()[counter]])):
            return None
        listed, first = listed[np.argsort(listed["slot"])], listed["node"].min()
        nodes = to_host(space.table.nodes[first : listed["node"].max() + 1])
        return steps.Work(space.rules, listed, nodes[listed["node"] - first])
