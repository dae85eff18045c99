"""The arrays that the level loop works in, by the steps that share them."""

from typing import NamedTuple

from .compiling import Array, Int32s, Int64s
from .records import Candidate, Node, Records, Run, Slot, SmallNode, Tile

NO_RUN = -1
NEAR = -1


class NodeTable(NamedTuple):
    """The nodes of any number of trees. The roots are first, and siblings are neighbours."""

    nodes: Records[Node]
    totals: Int64s  # [node, statistic]
    listed: Int64s  # the categories of nominal splits: see `listing`
    counters: Int64s  # see `counters`


class Queue(NamedTuple):
    """The open nodes, and the tiles of the batch."""

    large: Int32s  # a stack, so that few histograms wait for their children
    small: Records[SmallNode]
    tiles: Records[Tile]
    tiles_to_count: Records[Tile]
    tiles_to_weigh: Records[Tile]


class Search(NamedTuple):
    """A batch of nodes whose splits are sought."""

    slots: Records[Slot]
    counts: Array  # [slot, cell]; all 0 between batches
    histograms: Array  # a batch's worth of rows for each of a few depths, used in turn
    owners: Int64s  # the node of each of those rows
    bin_width: int
    best_scores: Int64s  # [slot]
    candidates: Records[Candidate]  # each slot's features in turn
    runs: Records[Run]


class Marks(NamedTuple):
    """The bins to refine in a round, and the entries that fall in them."""

    n_runs: Int32s  # [slot, feature]
    run_of: Int32s  # [slot, bin]; set only for the features that have runs
    cursors: Int64s  # [run]: where its next member goes
    members: Int32s


class Routing(NamedTuple):
    """How a batch's entries go through its splits, and what is found on the way."""

    branch_of_bin: Array  # [slot, code]; NEAR if the rows' values must be read
    tallies: Int64s  # [slot]: the statistics of each branch, and then of rows that take all
    nearest: Int64s  # [slot]: the node's `below`, and its `above` negated, so both are maxima
    cursors: Int64s  # [slot, branch]: how many entries have been moved


class Weighing(NamedTuple):
    """What is found of new nodes whose statistics are not plain counts."""

    extents: Int64s  # [slot]: an `Extent`, with the lowest negated
    sums: Int64s  # [slot]: statistics, and then the loss and the remainder
    deviations: Int64s  # [slot, limb]; only for wide regression
