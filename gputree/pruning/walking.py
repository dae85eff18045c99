"""Moving rows down the subtrees of a tree, on the device that holds them."""

from collections.abc import Callable

from gputree.backends import Shard
from gputree.prediction import routes_of
from gputree.pruning.forest import Forest
from gputree.table.columns import Array
from gputree.tree import Tree
from gputree_kernels.steps.predicting import FIRST_CHILD, N_CHILDREN, Routes
from gputree_kernels.steps.recounting import walk_down

_CELLS_PER_ROW = 8  # a guess at the work, for choosing how many threads to wake


class Walker:
    """One tree's tests, and the rows to apply them to."""

    def __init__(self, tree: Tree, shard: Shard) -> None:
        self.tree, self.shard = tree, shard
        self._tests, listed, _ = routes_of(tree, shard.schema)
        self._listed = shard.device.upload(listed)

    def through(self, forest: Forest) -> Callable[[Array, Array], Array]:
        """A function from rows and their nodes in a forest to the nodes where they stop."""
        device, blends = self.shard.device, int(self.tree.blends_missing)
        tests = self._tests.take(forest.test, axis=0)
        tests[:, FIRST_CHILD], tests[:, N_CHILDREN] = forest.first_child, forest.n_children
        routes = Routes(device.upload(tests), self._listed)

        def walk(rows: Array, nodes: Array) -> Array:
            stops = nodes.copy()
            arguments = routes, self.shard.source, blends, rows, stops
            device.for_rows(walk_down, len(rows), _CELLS_PER_ROW, *arguments)
            return stops

        return walk
