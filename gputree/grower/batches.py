"""The large nodes that are searched together, and the cheapest way to their histograms."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from gputree.executors.sharded import Sharded
from gputree.grower.members import SCALE, Counted, Members, Nodes
from gputree.grower.searching import Counting, Subject
from gputree.table.columns import Array
from gputree_kernels import fields as at


@dataclass(frozen=True)
class Batch:
    """Some nodes (`which`) of a generation: all the children of one earlier batch."""

    generation: Nodes
    numbers: NDArray[np.int64]  # of the generation, in the store
    members: Sharded[Members]
    which: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    parents: Nodes | None = None
    parent_histograms: Array = None

    def split_off(self, size: int) -> tuple["Batch", "Batch"]:
        """The first `size` nodes, and the rest."""
        return replace(self, which=self.which[:size]), replace(self, which=self.which[size:])

    def subject(self) -> Subject:
        return Subject(self.generation[self.which], self.which, self.members)

    def counting(self) -> Counting:
        """Count every child but a family's largest, which is its parent less the others."""
        generation, which, parents = self.generation, self.which, self.parents
        if parents is None or self.parent_histograms is None:
            return Counting(Counted(which, np.arange(len(which))), np.empty((0, 4), np.int64), None)
        parent_of = np.repeat(np.arange(len(parents)), parents[:, at.N_CHILDREN])
        sizes = generation[:, at.SIZE]
        family, first, n_chosen = np.unique(parent_of[which], return_index=True, return_counts=True)
        largest = np.maximum.reduceat(sizes[which] * len(which) + np.arange(len(which)), first)
        largest %= len(which)
        inherits = (generation[which, SCALE] == parents[parent_of[which], SCALE]).all(axis=1)
        family_size = np.bincount(parent_of, sizes)[family]
        outsiders = family_size - np.add.reduceat(sizes[which], first)
        is_derived = (
            np.logical_and.reduceat(inherits, first)
            & (family_size == parents[family, at.SIZE])  # no row went down several branches
            & (outsiders < sizes[which[largest]])
        )
        # Siblings that need no histogram of their own are counted into the derived one's.
        slots = np.full(len(parents), -1)
        slots[family[is_derived]] = largest[is_derived]
        slots = slots[parent_of]
        slots[which] = np.arange(len(which))
        slots[which[largest[is_derived]]] = -1
        counted = np.flatnonzero(slots >= 0)
        return Counting(
            Counted(counted, slots[counted]),
            np.stack([largest, family, first, first + n_chosen], axis=1)[is_derived],
            self.parent_histograms,
        )
