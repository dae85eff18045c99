"""The nodes grown so far, as rows of `gputree_kernels.fields`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.grower.members import Nodes as Nodes
from gputree_kernels import fields as at
from gputree_kernels.formats import StatsFormat


class NodeStore:
    """Nodes in the order that they were made. Children are neighbours, and the roots are first."""

    def __init__(self, roots: Nodes, fmt: StatsFormat) -> None:
        self.fmt = fmt  # of their statistics
        self._nodes, self._count = roots.copy(), len(roots)
        self._listed: list[NDArray[np.int64]] = [np.empty(0, np.int64)]
        self._n_listed = 0

    @property
    def nodes(self) -> Nodes:
        return self._nodes[: self._count]

    @property
    def listed(self) -> NDArray[np.int64]:
        return np.concatenate(self._listed)

    def add_splits(
        self, numbers: Any, split: Nodes, descendants: Nodes, listed: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Replace some nodes by their split forms, and return the numbers of their descendants.

        FIRST_CHILD counts from the first descendant, and FIRST_LISTED from the start of `listed`.
        """
        first, self._count = self._count, self._count + len(descendants)
        if self._count > len(self._nodes):
            # Memory that is never written costs nothing, and copying a large tree does.
            larger = np.empty((4 * self._count, split.shape[1]), np.int64)
            larger[:first], self._nodes = self._nodes[:first], larger
        self._nodes[numbers], self._nodes[first : self._count] = split, descendants
        for changed in (numbers, slice(first, self._count)):
            self._nodes[changed, at.FIRST_CHILD] += first
            if len(listed):
                self._nodes[changed, at.FIRST_LISTED] += self._n_listed
        self._listed.append(listed.copy())
        self._n_listed += len(listed)
        return np.arange(first, self._count)

    def add_subtrees(self, numbers: Any, nodes: Nodes, listed: NDArray[np.int64]) -> None:
        """Replace some nodes by the roots of subtrees that were numbered on their own."""
        nodes[:, at.FIRST_CHILD] -= len(numbers)
        self.add_splits(numbers, nodes[: len(numbers)], nodes[len(numbers) :], listed)


def floats(nodes: Nodes, field: int) -> NDArray[np.float64]:
    """A writable view of one of the nodes' float fields."""
    return nodes.view(np.float64)[:, field]
