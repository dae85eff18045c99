"""Some subtrees of a tree, numbered on their own so that rows can be sent through all at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.devices.cpu import descendants, on_host
from gputree.pruning.subtrees import Floats, Indices, path_minima
from gputree.tree import Tree, starts_of
from gputree_kernels.cpu.pruning import NONE, measure_subtrees


class Extents(NamedTuple):
    """Of each node's subtree, which takes `size` places from `place` in a depth-first order."""

    height: Indices
    size: Indices
    place: Indices


@dataclass(frozen=True)
class Subforest:
    """Nodes in breadth-first order, the roots first."""

    n_roots: int
    node: Indices  # the node of the tree that is in this place
    test: Indices  # the node of the tree whose test it applies
    n_children: Indices

    @classmethod
    def whole(cls, tree: Tree) -> "Subforest":
        nodes = np.arange(tree.n_nodes)
        return cls(1, nodes, nodes, tree.n_children.astype(np.int64))

    @classmethod
    def below(
        cls, roots: Indices, test: Indices, first_child: Indices, n_children: Indices
    ) -> "Subforest":
        """The subtrees of some nodes, none of which is below another."""
        nodes = descendants(roots, first_child, n_children)
        return cls(len(roots), nodes, test[nodes], n_children[nodes])

    def __len__(self) -> int:
        return len(self.node)

    @cached_property
    def is_split(self) -> NDArray[np.bool_]:
        return self.n_children > 0

    @cached_property
    def first_child(self) -> Indices:
        return self.n_roots + starts_of(self.n_children)

    @cached_property
    def parent(self) -> Indices:
        below_roots = np.repeat(np.arange(len(self)), self.n_children)
        return np.concatenate([np.full(self.n_roots, NONE), below_roots])

    @cached_property
    def extents(self) -> Extents:
        extents = Extents(*(np.full(len(self), start) for start in (0, 1, 0)))
        on_host(measure_subtrees, 1, self.parent, *extents)
        return extents

    def over_children(self, reduce: np.ufunc, values: NDArray[np.generic]) -> Floats:
        """For each node, the sum or the maximum of its children's values; 0 at a leaf."""
        reduced = np.zeros(len(self))
        reduced[self.is_split] = reduce.reduceat(values, self.first_child[self.is_split])
        return reduced

    def highest_above(self, marked: Indices) -> Indices:
        """The first marked node on the path to each node, or the number of nodes if none is."""
        own = np.full(len(self), len(self))
        own[marked] = marked
        return path_minima(self.parent, own).astype(np.int64)
