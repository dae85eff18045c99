"""Grows any number of trees on any rows of one table."""

from dataclasses import replace
from typing import NamedTuple

from gputree.dataset import BinnedTable, Dataset, Targets
from gputree.dataset.binning import BinSpec
from gputree.dataset.sparse import is_mostly_zeros, sort_cells
from gputree.devices.device import Device
from gputree.executors.sharded import Sharded
from gputree.grower.assembly import assemble
from gputree.grower.best_first import keep_best_splits
from gputree.grower.binned_level import BinnedLevel
from gputree.grower.level import Level
from gputree.grower.levels import LevelLoop
from gputree.grower.migration import Job, Parcel, unpack
from gputree.grower.monitor import Monitor
from gputree.grower.resident_rows import ResidentRows
from gputree.grower.roots import Roots, plant
from gputree.grower.rules import bin_spec_for
from gputree.grower.sharded_rows import ShardedRows
from gputree.grower.sparse_level import SparseLevel, UncodedRows
from gputree.grower.thresholds import lower_to_training_values
from gputree.settings import Algorithm, Settings
from gputree.tree import Tree
from gputree_kernels.compiling import Int32s
from gputree_kernels.sparse.sorting import SortedCells
from gputree_kernels.steps.exporting import Grown


class Stump(NamedTuple):
    """A tree of one split, and the figures that C4.5 judged it by."""

    tree: Tree
    gain: float
    split_info: float


class TreeBuilder:
    """The table is binned when a tree first needs that, and again only for other bins."""

    def __init__(self, dataset: Dataset, table: BinnedTable | None = None) -> None:
        self._dataset, self._table = dataset, table
        self._cells: tuple[BinSpec | None, SortedCells] | None = None
        self.features_with_gaps: list[int] | None = None  # if a histogram has counted all rows

    def grow(
        self,
        targets: Targets,
        settings: Settings,
        rows: Sharded[Int32s] | None = None,
        monitor: Monitor | None = None,
    ) -> Tree:
        """The unpruned tree of all the rows, or of some."""
        return self._grow(targets, settings, rows, monitor or Monitor())[0]

    def grow_stump(self, targets: Targets, settings: Settings) -> Stump:
        """The root's best split, however little it gains."""
        settings = replace(settings, max_depth=1, max_features=None, max_leaf_nodes=None)
        settings = replace(settings, min_impurity_decrease=0.0, category_penalty=0.0, is_stump=True)
        tree, grown = self._grow(targets, settings, None, Monitor())
        tree.check_impurity()
        merit, split_info = grown.merits.sum(axis=0).tolist()
        return Stump(tree, float(merit / tree.weight[0] ** 0.25) ** 4, split_info)

    def _grow(
        self, targets: Targets, settings: Settings, rows: Sharded[Int32s] | None, monitor: Monitor
    ) -> tuple[Tree, Grown]:
        dataset = self._dataset
        with dataset.device.selected():
            try:
                loop = self._loop(settings, plant(dataset, targets, settings, rows), monitor)
                grown = loop.run()
            finally:
                dataset.device.release()
            if rows is None and targets is dataset.targets:
                self.features_with_gaps = loop.features_with_gaps
            del loop
            tree, merits = assemble(grown, dataset, targets, settings)
            if settings.max_leaf_nodes is not None:
                tree = keep_best_splits(tree, merits, settings.max_leaf_nodes)
            if settings.algorithm is Algorithm.C45:
                # A stump of some node's rows takes its threshold from all rows, as the tree did.
                among = dataset.every_row() if settings.is_stump else targets.weighty_rows(rows)
                tree = lower_to_training_values(tree, dataset, among)
        monitor.lap("assemble")
        return tree, grown

    def _loop(self, settings: Settings, roots: Roots, monitor: Monitor) -> LevelLoop:
        return LevelLoop(self._level(settings, roots, monitor), monitor)

    def _level(self, settings: Settings, roots: Roots, monitor: Monitor) -> Level:
        dataset, given = self._dataset, (self._dataset, settings, roots)
        if dataset.migration is not None:
            return BinnedLevel(ShardedRows(*given, _grow_migrated), monitor, self._binned)
        # Cells are listed by their rows, so each row must be in one node, below one root.
        is_divided = len(roots.partition.only().entries.fractions) > 0
        is_whole = len(roots.nodes) == 1 and roots.nodes["depth"][0] == 0 and not is_divided
        if is_whole and is_mostly_zeros(dataset.shards.only().table):
            spec = bin_spec_for(dataset, settings, roots.rules) if settings.max_bins else None
            return SparseLevel(UncodedRows(*given), monitor, self._sorted(spec))
        return BinnedLevel(ResidentRows(*given), monitor, self._binned)

    def _sorted(self, spec: BinSpec | None) -> SortedCells:
        if self._cells is None or self._cells[0] != spec:
            bins = None if spec is None else self._binned(spec).bins
            self._cells = spec, self._dataset.shards.map(sort_cells, bins).only()
        return self._cells[1]

    def _binned(self, spec: BinSpec) -> BinnedTable:
        if self._table is None or not self._table.spec.serves(spec):
            self._table = None  # frees the old codes first
            self._table = BinnedTable.of(self._dataset, spec)
        return self._table


def _grow_migrated(device: Device, parcels: list[Parcel], job: Job) -> Grown:
    """The subtrees of some nodes whose rows have been brought together."""
    dataset, table, roots = unpack(device, parcels, job)
    return TreeBuilder(dataset, table)._loop(job.settings, roots, Monitor()).run(len(job.nodes))
