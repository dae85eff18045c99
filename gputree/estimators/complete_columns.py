"""Notes the tested columns that had no gaps, so that `predict` can warn if one is blank."""

from dataclasses import replace

import numpy as np

from gputree.dataset import Dataset
from gputree.dataset.shard import Shard
from gputree.table.gaps import columns_with_gaps
from gputree.table.schema import Schema
from gputree.tree import Tree


def noting_complete_columns(dataset: Dataset, tree: Tree) -> Schema:
    with_gaps = set[int]().union(*dataset.shards.collect(_with_gaps, tree.tested_features))
    return replace(dataset.schema, complete=tuple(sorted(set(tree.tested_features) - with_gaps)))


def _with_gaps(shard: Shard, among: list[int]) -> list[int]:
    is_uploaded = shard.device.xp is not np and not shard.is_streamed
    if is_uploaded and not shard.has_missing(shard.every_row()):  # spares a pass on the host
        return []
    return columns_with_gaps(shard.table, shard.outcomes.weights, among)
