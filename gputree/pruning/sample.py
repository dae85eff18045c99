"""Some of the shards' rows, and their targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.dataset.targets import ShardTargets
from gputree.executors.sharded import Sharded
from gputree.prediction import Predictor
from gputree.table import take_rows
from gputree.table.columns import Array, Table, Target
from gputree.table.placement import to_host
from gputree.table.schema import Schema
from gputree.tree import Tree

type Rows = NDArray[np.int32]  # of one shard, on the host
type Question = Callable[[Predictor, Table, int], Any]


@dataclass(frozen=True)
class Sample:
    """Results for each row come to the host, shard after shard."""

    dataset: Dataset
    rows: Sharded[Rows] | None = None  # all of them by default

    @property
    def is_regression(self) -> bool:
        return self.dataset.targets.is_regression

    def target(self) -> Target:
        of_shards = self.dataset.targets.parts.collect(ShardTargets.on_host, self.rows)
        labels, values, weights = map(np.concatenate, zip(*of_shards, strict=True))
        given = self.dataset.targets.summary
        return replace(
            given,
            values=values if self.is_regression else labels,
            weights=None if given.weights is None else weights,
        )

    def positions(self) -> NDArray[np.int64]:
        """Where the rows are in the whole table."""
        return np.concatenate(self.dataset.shards.collect(_positions, self.rows))

    def answer(self, question: Question, tree: Tree) -> NDArray[Any]:
        """What a tree predicts for the rows. They are copied once, for any number of trees."""
        arguments = self._tables, question, tree, self.dataset.schema
        return np.concatenate(self.dataset.shards.collect(_answer, *arguments))

    @cached_property
    def _tables(self) -> Sharded[Table]:
        return self.dataset.shards.map(_table, self.rows)


def _positions(shard: Shard, rows: Rows | None) -> NDArray[np.int64]:
    return np.int64(shard.first_row) + (np.arange(shard.table.n_rows) if rows is None else rows)


def _table(shard: Shard, rows: Rows | None) -> Table:
    return shard.table if rows is None else take_rows(shard.table, rows)


def _answer(shard: Shard, table: Table, question: Question, tree: Tree, schema: Schema) -> Array:
    return to_host(question(Predictor(tree, schema), table, shard.device.n_threads))
