"""Send training rows down a fitted tree, without any of the library's own routing."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gputree.tree import NodeKind


class Column(NamedTuple):
    values: np.ndarray  # float64, or int64 for integers and the codes of categories
    missing: np.ndarray
    n_levels: int  # 0 unless the column is nominal

    def take(self, rows):
        return Column(self.values[rows], self.missing[rows], self.n_levels)


def read_columns(X):
    return [read_column(series) for _, series in pd.DataFrame(X).items()]


def read_column(series):
    missing = series.isna().to_numpy()
    if series.dtype.kind in "bO":
        series = series.astype("category")
    if series.dtype.kind in "mM":
        return Column(series.to_numpy().view(np.int64), missing, 0)
    if series.dtype == "category":
        n_levels = 0 if series.cat.ordered else len(series.cat.categories)
        return Column(series.cat.codes.to_numpy(np.int64), missing, n_levels)
    dtype = np.float64 if series.dtype.kind == "f" else np.int64
    return Column(series.fillna(0).to_numpy(dtype), missing, 0)


def threshold_of(tree, node, column):
    return (tree.threshold if column.values.dtype.kind == "f" else tree.integer_threshold)[node]


def branches(tree, node, column):
    """The branch of a node that each value of its column takes."""
    match tree.kind[node]:
        case NodeKind.THRESHOLD:
            known = column.values > threshold_of(tree, node, column)
        case NodeKind.IS_MISSING:
            known = 0
        case NodeKind.MULTIWAY:
            known = column.values
        case NodeKind.SUBSET:
            listed = tree.first_listed[node] + np.arange(tree.n_listed[node])
            by_code = np.full(column.n_levels, tree.missing_branch[node])
            by_code[tree.listed_category[listed]] = tree.listed_branch[listed]
            known = by_code[column.values]
    return np.where(column.missing, tree.missing_branch[node], known)


def walk(tree, columns, rows):
    """Yield each node, its rows, and the branch that each takes (None at a leaf)."""
    reached = {0: rows}
    for node in range(tree.n_nodes):
        rows = reached.pop(node)
        if tree.is_leaf[node]:
            yield node, rows, None
            continue
        branch = branches(tree, node, columns[tree.feature[node]].take(rows))
        for b in range(tree.n_children[node]):
            reached[tree.first_child[node] + b] = rows[branch == b]
        yield node, rows, branch
