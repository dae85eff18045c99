"""The large nodes that are searched together, and the cheapest way to their histograms."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gputree.backends.device import Segments
from gputree.backends.splitting import Counting
from gputree.grower.store import Nodes
from gputree.table.columns import Array
from gputree_kernels import fields as at
from gputree_kernels.statistics import Entries

_SCALE = slice(at.WEIGHT_SCALE, at.ORIGIN + 1)


@dataclass(frozen=True)
class Batch:
    """Some `members` of a generation: all the children of one earlier batch."""

    generation: Nodes
    numbers: NDArray[np.int64]  # of the generation, in the store
    entries: Entries
    members: NDArray[np.int64]
    parents: Nodes | None = None
    parent_histograms: Array = None

    def split_off(self, size: int) -> tuple["Batch", "Batch"]:
        """The first `size` members, and the rest."""
        return replace(self, members=self.members[:size]), replace(
            self, members=self.members[size:]
        )

    def counting(self) -> Counting:
        """Count every child but a family's largest, which is its parent less the others."""
        generation, members, parents = self.generation, self.members, self.parents
        if parents is None or self.parent_histograms is None:
            return Counting(Segments.of(generation[members]), np.empty((0, 4), np.int64), None)
        parent_of = np.repeat(np.arange(len(parents)), parents[:, at.N_CHILDREN])
        sizes = generation[:, at.SIZE]
        family, first, n_members = np.unique(
            parent_of[members], return_index=True, return_counts=True
        )
        largest = np.maximum.reduceat(
            sizes[members] * len(members) + np.arange(len(members)), first
        )
        largest %= len(members)
        inherits = (generation[members, _SCALE] == parents[parent_of[members], _SCALE]).all(axis=1)
        family_size = np.bincount(parent_of, sizes)[family]
        outsiders = family_size - np.add.reduceat(sizes[members], first)
        is_derived = (
            np.logical_and.reduceat(inherits, first)
            & (family_size == parents[family, at.SIZE])  # no row went down several branches
            & (outsiders < sizes[members[largest]])
        )
        # Siblings that need no histogram of their own are counted into the derived one's.
        slots = np.full(len(parents), -1)
        slots[family[is_derived]] = largest[is_derived]
        slots = slots[parent_of]
        slots[members] = np.arange(len(members))
        slots[members[largest[is_derived]]] = -1
        counted = slots >= 0
        return Counting(
            Segments(slots[counted], generation[counted, at.START], sizes[counted]),
            np.stack([largest, family, first, first + n_members], axis=1)[is_derived],
            self.parent_histograms,
        )
