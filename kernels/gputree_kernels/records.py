"""The records that the host and the kernels share, as structured dtypes.

A key is an int64 that sorts as its value does: see `cells`. Arrays of records have one dimension,
since the GPU compiler can index no other.
"""

from typing import Annotated, Any, ClassVar, Protocol, Self, get_args, get_type_hints, overload

import numpy as np
from numpy.typing import NDArray

Int32 = Annotated[int, np.int32]

NO_SPLIT = -1  # as a score
EVERY_BRANCH = -1  # as a missing_branch, while growing
NONE_MISSING = -2  # likewise
NO_NODE = -1
LEAF, THRESHOLD, IS_MISSING, SUBSET, MULTIWAY = range(5)  # the kinds of node


class Record:
    """A subclass's annotations are the fields of its `dtype`. It has no instances."""

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        del hints["dtype"]
        fields = [(name, (get_args(hint) or [hint])[-1]) for name, hint in hints.items()]
        cls.dtype = np.dtype(fields, align=True)


class _RecordArray[Kind: Record](Protocol):
    """An array of records. A kernel takes one record of it, and the host one field."""

    def __len__(self) -> int: ...

    @overload
    def __getitem__(self, index: int, /) -> Kind: ...

    @overload
    def __getitem__(self, index: str, /) -> NDArray[Any]: ...

    @overload
    def __getitem__(self, index: slice, /) -> Self: ...

    @overload
    def __getitem__(self, index: NDArray[Any], /) -> Any: ...

    def __setitem__(self, index: Any, value: Any, /) -> None: ...


type Records[Kind: Record] = _RecordArray[Kind] | NDArray[Any]


class FeatureRule(Record):
    n_levels: int  # 0 unless the feature is nominal
    trend: int  # the monotonic constraint on the mean, or on the first class's share
    is_averaged: int  # whether it counts towards C4.5's average gain


class ScoredCut(Record):
    score: int
    cut: int  # the largest key that goes left; for categories, how to find the subset again
    missing_branch: int
    n_cuts: int  # how many thresholds C4.5 could choose from
    split_info: float  # only for C4.5


class Candidate(ScoredCut):
    """One feature's best cut of one node."""

    feature: int
    draw: int  # the feature's place in the node's random order
    charge: int  # taken from its score when features are compared
    reach: float  # no cut inside a bin gains more
    first_run: int
    next_bin: int  # those before it were refined in earlier rounds


class Run(ScoredCut):
    """A node's cells in some consecutive bins, which could hide a better cut."""

    slot: Int32
    feature: Int32
    first_bin: Int32
    stop_bin: Int32
    start: int  # among the round's cells
    n_cells: int  # 0 if it must wait for another round


class Node(Record):
    """Its statistics are a row of `NodeTable.totals`."""

    # Its split.
    kind: int
    feature: int
    cut: int
    missing_branch: int
    below: int  # the largest key that went left
    above: int  # the smallest that went right
    merit: float  # see `merit_of`; after the charge
    split_info: float
    first_child: int
    n_children: int
    first_listed: int
    n_listed: int
    # What it inherits.
    depth: int
    path: int  # a hash of the seed and the branches taken
    share: float  # its part of each row that goes down every branch
    least_merit: float  # of the splits above it
    lower: float  # the limits of its value under monotonic constraints
    upper: float
    # What it holds.
    start: int  # of its entries
    n_rows: int
    weight_scale: float  # these three are its `Scale`
    value_scale: float
    origin: float
    loss: int  # the sum of `row_loss`
    remainder: int  # a further limb of its SUM, if its statistics are narrow
    is_constant: Int32  # whether its targets are all equal; only for regression
    is_open: Int32
    # While it is large.
    parent: Int32
    histogram: Int32  # the row that it was given
    queue_floor: Int32  # where the nodes that were queued with it start
    first_cell: Int32  # its stored cells, if the table is searched by those
    n_cells: Int32
    # Once it is small.
    n_statistics: Int32  # without the absent classes
    next_node: int  # the open node to visit after its subtree
    children_start: int  # where its children may put their lists


class Slot(Record):
    """A place in the batch of nodes that are searched together."""

    node: int
    histogram: int
    is_counted: int  # whether any entries go into its row of counts
    # If this is not NO_NODE, its histogram is that one less the counts of its family's slots.
    parent_histogram: int
    first_sibling: int
    stop_sibling: int


class Tile(Record):
    """The consecutive entries of one node that one team handles."""

    owner: int  # of the entries
    node: int  # whose test or scale applies: the owner, or the sibling that it is counted for
    slot: int  # where the results go
    start: int
    stop: int
    is_alone: int  # whether no other tile has its slot


class SmallNode(Record):
    node: Int32
    n_rows: Int32
    depth: Int32


class Split(Record):
    """What the host needs of a finished split."""

    below: int
    above: int
    node: Int32
    kind: Int32
    feature: Int32
    missing_branch: Int32
    first_child: Int32
    n_children: Int32
    first_listed: Int32
    n_listed: Int32
