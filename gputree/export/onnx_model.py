"""A tree as an ONNX model."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np
from onnx import TensorProto

from gputree.explanation.conditions import Cut, Members, Range
from gputree.export.forks import Fork, cuts_by_feature, depth_of, forks_of
from gputree.export.onnx_graph import ML, Graph, is_ranked, read_inputs, tensor
from gputree.fitted import fitted_parts
from gputree.table.schema import Schema
from gputree.tree import BLENDED_TIE_SLACK, Tree

# ONNX's tree gives a float32, which here is a leaf's number.
_MAX_NODES = 2**24


def build_model(model: Any) -> Any:
    tree, schema, classes = fitted_parts(model)
    if tree.n_nodes > _MAX_NODES:
        raise ValueError(f"ONNX can number {_MAX_NODES:,} nodes, and this has {tree.n_nodes:,}.")
    forks = forks_of(tree, schema)
    cuts = cuts_by_feature(forks)
    graph = Graph(["X", *schema.names])
    matrix = read_inputs(graph, schema, cuts)
    thresholds = _thresholds(forks, schema, cuts)
    leaf = _find_leaf(graph, matrix, forks, thresholds)
    if tree.blends_missing and tree.n_nodes > 1:
        values = _blend(graph, matrix, tree, forks, thresholds)
        position = _most_probable(graph, values, tree)
    else:
        values = graph.add("Gather", tree.value, leaf)
        position = "" if classes is None else graph.add("Gather", tree.predicted_class, leaf)
    if classes is None:
        graph.output("prediction", graph.add("Reshape", values, [-1]), np.float64)
    else:
        labels = classes.astype(object) if classes.dtype.kind == "U" else classes
        graph.output("label", graph.add("Gather", labels, position), labels.dtype)
        graph.output("probabilities", values, np.float64, len(classes))
    graph.output("leaf", leaf, np.int64)
    return graph.model()


def _thresholds(forks: list[Fork], schema: Schema, cuts: dict[int, list[Cut]]) -> list[float]:
    """Each fork's threshold in the terms of the input matrix."""
    ranked = {index for index, found in cuts.items() if is_ranked(schema.features[index], found)}
    thresholds = [math.inf] * len(forks)
    for index, (_, _, test, _) in enumerate(forks):
        if isinstance(test, Range) and test.high is not None:
            by_rank = test.feature in ranked
            thresholds[index] = bisect_left(cuts[test.feature], test.high) if by_rank else test.high
    return [float(threshold) for threshold in thresholds]


def _find_leaf(graph: Graph, matrix: str, forks: list[Fork], thresholds: list[float]) -> str:
    """The leaf of each row. A set of categories becomes a chain of tests for equality."""
    sizes = [len(f.condition.codes) if isinstance(f.condition, Members) else 1 for f in forks]
    starts = (np.cumsum(sizes) - sizes).tolist()
    nodes, leaves = [], []  # nodes: mode, feature, value, if true, if false, missing is true
    for (node, _, test, left), start, threshold in zip(forks, starts, thresholds, strict=True):
        if test is None:
            nodes.append(("LEAF", 0, 0.0, 0, 0, False))
            leaves.append((start, float(node)))
            continue
        passed, failed = starts[left], starts[left + 1]
        if isinstance(test, Range):
            nodes.append(("BRANCH_LEQ", test.feature, threshold, passed, failed, test.missing))
            continue
        listed, unlisted = (failed, passed) if test.missing else (passed, failed)
        onward = [*range(start + 1, start + len(test.codes)), unlisted]
        for code, otherwise in zip(sorted(test.codes), onward, strict=True):
            nodes.append(("BRANCH_EQ", test.feature, float(code), listed, otherwise, False))
    modes, features, values, if_true, if_false, missing_is_true = zip(*nodes, strict=True)
    leaf_ids, leaf_numbers = zip(*leaves, strict=True)
    found = graph.add(
        "TreeEnsembleRegressor",
        matrix,
        domain=ML,
        n_targets=1,
        nodes_treeids=[0] * len(nodes),
        nodes_nodeids=list(range(len(nodes))),
        nodes_modes=modes,
        nodes_featureids=features,
        nodes_values_as_tensor=tensor(values),
        nodes_truenodeids=if_true,
        nodes_falsenodeids=if_false,
        nodes_missing_value_tracks_true=list(map(int, missing_is_true)),
        target_treeids=[0] * len(leaves),
        target_nodeids=leaf_ids,
        target_ids=[0] * len(leaves),
        target_weights_as_tensor=tensor(leaf_numbers),
    )
    return graph.add("Reshape", graph.add("Cast", found, to=TensorProto.INT64), [-1])


def _blend(
    graph: Graph, matrix: str, tree: Tree, forks: list[Fork], thresholds: list[float]
) -> str:
    """C4.5's class shares. Parts of rows move down a level at a time, and wait at the leaves."""
    add = graph.add
    weight = np.array([tree.weight[fork.covers].sum() for fork in forks])
    node, left = np.array([(fork.node, fork.left) for fork in forks]).T
    left = np.where(left < 0, np.arange(len(forks)), left)
    left_share = np.divide(weight[left], weight, out=np.ones(len(forks)), where=weight > 0)
    tables = (tree.feature[node].clip(0).astype(np.int64), thresholds, left_share, left)
    constants = [graph.constant(table) for table in tables]

    n_rows, n_columns = (add("Gather", add("Shape", matrix), axis) for axis in (0, 1))
    cells, row = add("Reshape", matrix, [-1]), add("Range", 0, n_rows, 1)
    fork, part = add("Mul", row, 0), add("Expand", 1.0, add("Shape", row))
    totals = add("Mul", add("Unsqueeze", part, [1]), np.zeros(tree.value.shape[1]))
    for _ in range(depth_of(forks)):
        column, cut, share, child = (add("Gather", table, fork) for table in constants)
        value = add("Gather", cells, add("Add", add("Mul", row, n_columns), column))
        passes = add("Cast", add("LessOrEqual", value, cut), to=TensorProto.DOUBLE)
        to_left = add("Mul", part, add("Where", add("Equal", value, value), passes, share))
        sides = (row, row), (child, add("Add", child, 1)), (to_left, add("Sub", part, to_left))
        row, fork, part = (add("Concat", *pair, axis=0) for pair in sides)
        kept = add("Greater", part, 0.0)
        row, fork, part = (add("Compress", entries, kept) for entries in (row, fork, part))
    shares = add("Mul", add("Unsqueeze", part, [1]), add("Gather", tree.value[node], fork))
    places = add("Expand", add("Unsqueeze", row, [1]), add("Shape", shares))
    return add("ScatterElements", totals, places, shares, reduction="add")


def _most_probable(graph: Graph, shares: str, tree: Tree) -> str:
    """`Tree.most_probable`, in ONNX."""
    first, *others = tree.class_order.tolist()
    best = graph.add("Gather", shares, first, axis=1)
    winner = graph.add("Expand", first, graph.add("Shape", best))
    for label in others:
        share = graph.add("Gather", shares, label, axis=1)
        wins = graph.add("Greater", share, graph.add("Add", best, BLENDED_TIE_SLACK))
        best, winner = (
            graph.add("Where", wins, share, best),
            graph.add("Where", wins, label, winner),
        )
    return winner
