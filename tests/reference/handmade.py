"""Models written out by hand, so that a test knows exactly what they should say."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from gputree.table.schema import Feature, FeatureKind, Schema
from gputree.tree import NodeKind, Tree

HOSTILE = [
    'say "hi"',
    "it's -- not",
    "</table><script>document.title='ran'</script>",
    "$x^2$ costs $5",
    "two\nlines",
    "back\\slash\\",
    "Ελλάδα `Москва` &amp; {a}",
]

# Rows for `loans`.
APPLICANTS = pd.DataFrame(
    {
        "joined": pd.to_datetime(["2020-01-01", "2020-01-01", None, "2022-01-08"]),
        "age": [20, 40, 40, 50],
        "city": ["Oslo", "Oslo", "Rome", None],
        "income": [1.0, np.nan, 2.0, 3.5],
    }
)


@dataclass
class Split:
    """A test. Each child is another, or a leaf: class counts, or a number of rows and a mean."""

    feature: int
    children: list
    cut: float | None = None
    listed: dict = field(default_factory=dict)
    missing: int = 0
    kind: NodeKind | None = None

    def __post_init__(self):
        usual = NodeKind.SUBSET if self.listed else NodeKind.MULTIWAY
        self.kind = self.kind or (usual if self.cut is None else NodeKind.THRESHOLD)


def build(root, features, classes=None, *, blends=False, class_order=None):
    nodes = [root]
    for node in nodes:
        nodes += getattr(node, "children", [])

    def each(read, dtype, at_leaf=0):
        return np.array([read(n) if isinstance(n, Split) else at_leaf for n in nodes], dtype)

    def integer_cut(node):
        feature = features[node.feature]
        is_integer = node.cut is not None and feature.kind != FeatureKind.FLOAT
        return int(node.cut // 1) - feature.offset if is_integer else 0

    n_children = each(lambda n: len(n.children), np.int32)
    parent = np.repeat(np.arange(len(nodes)), n_children)
    sums = np.zeros((len(nodes), len(classes) if classes else 2))
    for i, node in reversed(list(enumerate(nodes))):
        if not isinstance(node, Split):
            sums[i] = node if classes else (node[0], node[0] * node[1])
        if i:
            sums[parent[i - 1]] += sums[i]
    weight = sums.sum(axis=1) if classes else sums[:, 0].copy()
    for empty in np.flatnonzero(weight == 0):
        sums[empty] = sums[parent[empty - 1]]
    value = sums / sums.sum(axis=1, keepdims=True) if classes else sums[:, 1:] / sums[:, :1]
    listed = [pair for n in nodes for pair in sorted(getattr(n, "listed", {}).items())]
    tree = Tree(
        kind=each(lambda n: n.kind, np.uint8),
        n_children=n_children,
        feature=each(lambda n: n.feature, np.int32, -1),
        threshold=each(lambda n: n.cut or 0, np.float64),
        integer_threshold=each(integer_cut, np.int64),
        missing_branch=each(lambda n: n.missing, np.int32),
        n_listed=each(lambda n: len(n.listed), np.int32),
        n_rows=np.ceil(weight).astype(np.int64),
        weight=weight,
        impurity=1 - (value**2).sum(axis=1) if classes else np.ones(len(nodes)),
        value=value,
        listed_category=np.array([code for code, _ in listed], np.int32),
        listed_branch=np.array([branch for _, branch in listed], np.int32),
        class_order=np.array(class_order or range(len(classes or ())), np.int32),
        blends_missing=blends,
    )
    kind = C45Classifier if blends else DecisionTreeClassifier if classes else DecisionTreeRegressor
    model = kind()
    labels = np.array(classes, object) if classes else None
    model._adopt(tree, Schema(tuple(features), named=True), labels)
    return model


def nominal(name, categories):
    return Feature(name, FeatureKind.NOMINAL, tuple(categories))


def stump(feature, cut, **options):
    return build(Split(0, [[2, 0], [0, 1]], cut, **options), [feature], ["a", "b"])


def loans():
    """Every kind of test that CART makes."""
    features = [
        Feature("age", FeatureKind.INTEGER),
        nominal("city", ["Bergen", "Oslo", "Paris", "Rome", "Turin"]),
        Feature("income", FeatureKind.FLOAT),
        Feature("joined", FeatureKind.DATETIME, unit="D"),
    ]
    by_date = Split(3, [[1, 9], [6, 4]], 19_000)
    by_income = Split(2, [by_date, [5, 0]], kind=NodeKind.IS_MISSING, missing=1)
    by_city = Split(1, [[2, 18], [12, 3]], listed={0: 0, 1: 0, 3: 1}, missing=1)
    older = Split(0, [by_city, by_income], 45.5, missing=1)
    return build(Split(0, [[36, 4], older], 30.5, missing=1), features, ["no", "yes"])


def weather():
    """A C4.5 tree with a fractional row and an empty leaf."""
    features = [nominal("sky", ["sun", "rain", "snow"]), Feature("wind", FeatureKind.FLOAT)]
    root = Split(0, [Split(1, [[0, 4], [2, 0]], 12.0), [3, 0.5], [0, 0]])
    return build(root, features, ["stay", "play"], blends=True)


def hostile(blends=False):
    """Column names, categories and classes that would be code if they were not escaped."""
    features = [nominal(name, HOSTILE) for name in HOSTILE]
    counts = np.eye(len(HOSTILE)).tolist()
    root = counts[0]
    for index in range(len(features)):
        root = Split(index, [root, *counts[1:]])
    return build(root, features, sorted(HOSTILE), blends=blends)


def chain(depth, blends=False):
    """`x % 2`, one value at a time."""
    root = [1 - depth % 2, depth % 2]
    for x in reversed(range(depth)):
        root = Split(0, [[1 - x % 2, x % 2], root], x + 0.5, missing=1)
    return build(root, [Feature("x", FeatureKind.FLOAT)], ["even", "odd"], blends=blends)


def bushy(n_leaves, names=tuple("abcdefgh"), classes=("no", "yes")):
    """A balanced tree whose levels test columns in turn, every fourth one by its categories."""
    rng = np.random.default_rng(0)
    levels = [f"{word} region" for word in ("northern", "southern", "eastern", "western")]
    features = [
        nominal(name, levels) if i % 4 == 3 else Feature(name, FeatureKind.FLOAT)
        for i, name in enumerate(names)
    ]
    nodes, level = rng.integers(1, 99, (n_leaves, len(classes))).tolist(), 0
    while len(nodes) > 1:
        index, pairs = level % len(names), [nodes[i : i + 2] for i in range(0, len(nodes), 2)]
        cuts = rng.normal(size=len(pairs)).round(4).tolist()
        listed = {0: 0, 1: 1, 2: 0, 3: 1} if index % 4 == 3 else {}
        nodes = [
            Split(index, pair, None if listed else cut, listed) if len(pair) == 2 else pair[0]
            for pair, cut in zip(pairs, cuts, strict=True)
        ]
        level += 1
    return build(nodes[0], features, list(classes))
