"""Which rows are in each open node: what the level loop asks of either kind."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from gputree.dataset import BinnedTable, Dataset
from gputree.dataset.binning import FINE_EDGES
from gputree.grower.histograms import bin_bytes
from gputree.grower.roots import Roots
from gputree.grower.rules import affordable_edges
from gputree.grower.workspace import Workspace
from gputree.settings import Settings
from gputree_kernels.arithmetic import LARGEST
from gputree_kernels.compiling import Floats
from gputree_kernels.records import Records, SmallNode
from gputree_kernels.rows import Rows
from gputree_kernels.steps.exporting import Grown
from gputree_kernels.steps.steering import Plan

type Subtrees = Iterator[tuple[Records[SmallNode], Grown]]
MOSTLY_REFINED = 0.3  # of the cells: then one sort is cheaper than refining on every level
_RECODED_SHARE = 0.25  # of the rows must be in a batch, to repay coding them all again


class NodeRows(ABC):
    """`ResidentRows` or `ShardedRows`. Each step fills in a part of the workspace."""

    moves_while_routing = False
    most_pooled = math.inf  # entries that small nodes may hold before they are finished
    gathered: Rows  # of which the runs' members are entries

    def __init__(self, dataset: Dataset, settings: Settings, roots: Roots) -> None:
        self.dataset, self.settings = dataset, settings
        self.targets, rules, table, self.roots, self.partition = roots
        self.workspace = Workspace(dataset.device, rules, table, int(dataset.n_levels.max()))

    def plan(self, binned: BinnedTable) -> Plan:
        space, (max_bins, is_c45, n_edges) = self.workspace, binned.spec
        may_recode = n_edges < FINE_EDGES <= affordable_edges(self.dataset, space.rules)
        may_recode &= not (max_bins or is_c45) and space.most_slots(binned) > 1
        least = int(_RECODED_SHARE * self.dataset.n_rows) if may_recode else LARGEST
        small_rows = self._small_rows(len(binned.bins.on_host.edges) * bin_bytes(space.rules))
        recoding = MOSTLY_REFINED, least, space.device.tuning.fine_rows
        return Plan(space.n_branches, space.n_levels, small_rows.astype(np.int64), *recoding)

    @abstractmethod
    def _small_rows(self, histogram_bytes: int) -> Floats: ...

    @abstractmethod
    def count(self) -> None: ...

    @abstractmethod
    def gather(self) -> bool:
        """List the runs' members. False if there are known to be none."""

    @abstractmethod
    def route(self) -> None: ...

    @abstractmethod
    def move(self) -> None:
        """Give the new children their entries."""

    @abstractmethod
    def weigh(self) -> None: ...

    @abstractmethod
    def finish(self, small: Records[SmallNode], binned: BinnedTable | None) -> Subtrees:
        """Groups of small nodes, and their subtrees. The bins are given if they decide those."""
