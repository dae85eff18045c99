"""Notes the tested columns that had no gaps, so that `predict` can warn if one is blank."""

from dataclasses import replace
from itertools import chain

from gputree.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.dataset.targets import ShardTargets
from gputree.table.gaps import columns_with_gaps
from gputree.table.schema import Schema
from gputree.tree import Tree


def noting_complete_columns(dataset: Dataset, tree: Tree, with_gaps: list[int] | None) -> Schema:
    """`with_gaps` are the columns that have any, if growth has found that out."""
    tested = tree.tested_features
    if with_gaps is None:
        with_gaps = [*chain(*dataset.shards.collect(_with_gaps, dataset.targets.parts, tested))]
    return replace(dataset.schema, complete=tuple(sorted(set(tested) - set(with_gaps))))


def _with_gaps(shard: Shard, targets: ShardTargets, among: list[int]) -> list[int]:
    return columns_with_gaps(shard.table, targets.outcomes.weights, among)
