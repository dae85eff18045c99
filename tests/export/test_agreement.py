"""Every export gives `predict`'s answer on every row, in the program that it is written for."""

import os
from functools import cache, partial

import databases
import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gputree
from gputree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.table.schema import Feature, FeatureKind
from gputree.tree import NodeKind
from reference import handmade

pytestmark = pytest.mark.filterwarnings("ignore::gputree.UnseenCategoryWarning")

# All of the real tables' rows give huge trees, which keep the databases busy for a long time.
ALL_ROWS = bool(os.environ.get("GPUTREE_ALL_ROWS"))
SAMPLED_ROWS = 1200
ESTIMATORS = {
    "cart": DecisionTreeClassifier,
    "regression": DecisionTreeRegressor,
    "id3": ID3Classifier,
    "c45": partial(C45Classifier, pruning=None),
    "c45-pruned": C45Classifier,
}
FITTED = [
    *(f"mixed {name}" for name in ESTIMATORS),
    *(f"{t} {name}" for t in ("adult", "flights", "soybean") for name in ("cart", "id3", "c45")),
    "soybean c45-pruned",
    "diamonds regression",
]


def mixed_table(n_rows=500):
    """A column of every kind, with gaps, and a target that depends on all of them."""
    rng = np.random.default_rng(0)
    extremes = np.array([-np.inf, -1e308, -1e-310, 0, 0.1, 0.2, 1, 1 + 2**-52, 1e300, np.inf])
    words, sizes = np.array([*handmade.HOSTILE, *"abcdefghijklmnopqrstuvwxyz0123456789"]), "SML"
    makers = {
        "float64": lambda k: k / 7,
        "float32": lambda k: np.float32(k / 10),
        "extremes": lambda k: extremes[k],
        "integer": lambda k: 3 * k - 10,
        "large": lambda k: 2**60 + k,
        "date": lambda k: (18_000 + 3 * k).astype("M8[D]"),
        "moment": lambda k: (1_700_000_000_000_000 + 250_001 * k).astype("M8[us]"),
        "zoned": lambda k: (1_711_846_797_999_999 + 500_000 * k).astype("M8[us]"),
        "duration": lambda k: (1000 * k - 4000).astype("m8[s]"),
        "clock": lambda k: 3_600_000_001 * k,
        "label": lambda k: words[(k * 5 + rng.integers(0, 3, n_rows)) % len(words)],
        "flag": lambda k: k > 4,
        "size": lambda k: np.int8(k // 4),
    }
    hidden, columns = rng.integers(0, 10, (len(makers), n_rows)), {}
    for (name, make), k in zip(makers.items(), hidden, strict=True):
        columns[name] = pa.array(make(k), mask=rng.random(n_rows) < 0.08)
    columns["zoned"] = columns["zoned"].cast(pa.timestamp("us", "Europe/Oslo"))
    columns["clock"] = columns["clock"].cast(pa.time64("us"))
    columns["size"] = pa.DictionaryArray.from_arrays(columns["size"], list(sizes), ordered=True)
    # Each part of the rows follows one column, so that every column is tested.
    chosen = np.arange(n_rows) % len(makers)
    followed = hidden[chosen, np.arange(n_rows)]
    return pa.table({**columns, "group": chosen, "target": followed // 4 + 3 * (chosen % 2)})


def around(model, node, dtype):
    """The values of a type at and next to a node's threshold."""
    tree = model.tree_
    if pa.types.is_floating(dtype):
        with np.errstate(over="ignore"):
            cut = dtype.to_pandas_dtype()(tree.threshold[node])
            return np.array([np.nextafter(cut, -np.inf), cut, np.nextafter(cut, np.inf)])
    per_tick = 1000 if pa.types.is_time(dtype) else 1  # Arrow's times are read in nanoseconds
    ticks = tree.integer_threshold[node] // per_tick + np.arange(-1, 2)
    return ticks.astype(np.int32) if pa.types.is_date32(dtype) else ticks


def with_edge_cases(model, X):
    """More rows: some that reach each test, with values around its cut, absent, NaN or unseen."""
    tree, parts = model.tree_, [databases.plain(X).drop("position")]
    visits = model.decision_path(X).tocsc()
    reached = (np.diff(visits.indptr) > 0) & ~tree.is_leaf
    for index, column in enumerate(parts[0]):
        nodes = np.flatnonzero(reached & (tree.feature == index))
        rows, dtype = visits.indices[visits.indptr[nodes]], column.type
        variants = [(rows, pa.nulls(len(rows), dtype))]
        if pa.types.is_floating(dtype) or pa.types.is_string(dtype):
            odd = "never seen" if pa.types.is_string(dtype) else np.nan
            variants.append((rows, pa.array([odd] * len(rows), dtype)))
        cuts = tree.kind[nodes] == NodeKind.THRESHOLD
        if cuts.any() and not model.schema_.features[index].is_categorical:
            values = np.concatenate([around(model, node, dtype) for node in nodes[cuts]])
            variants.append((np.repeat(rows[cuts], 3), pa.array(values).cast(dtype)))
        name = X.column_names[index]
        parts += [parts[0].take(r).set_column(index, name, values) for r, values in variants]
    return pa.concat_tables(parts)


@cache
def fitted_case(name, shared_data):
    table_name, estimator = name.split()
    table = mixed_table() if table_name == "mixed" else pq.read_table(shared_data(table_name))
    if not ALL_ROWS:
        table = table.take(np.random.default_rng(0).permutation(len(table))[:SAMPLED_ROWS])
    X = table.drop("target")
    model = ESTIMATORS[estimator]().fit(X, table["target"])
    return model, with_edge_cases(model, X)


def tied():
    """Leaves whose classes tie, and a blend that does, with the second class first in order."""
    root = handmade.Split(0, [[1, 1], handmade.Split(0, [[0, 3], [3, 0]], 2.5)], 1.5)
    feature = Feature("x", FeatureKind.FLOAT)
    model = handmade.build(root, [feature], ["a", "b"], blends=True, class_order=[1, 0])
    return model, pa.table({"x": [1.0, 2.0, 3.0, None]})


def hostile(blends):
    rng, names = np.random.default_rng(0), handmade.HOSTILE
    values = [*names, None, *[names[0]] * 12]
    columns = [[values[i] for i in rng.integers(0, len(values), 300)] for _ in names]
    return handmade.hostile(blends), pa.table(columns, names)


def deep(blends):
    depth = 300 if blends else 1499
    return handmade.chain(depth, blends), pa.table({"x": [*np.arange(depth + 1.0), None]})


def one_leaf():
    model = handmade.build([1, 2], [Feature("x", FeatureKind.FLOAT)], ["a", "b"], blends=True)
    return model, pa.table({"x": [1.0, None]})


HANDMADE = {
    "ties": tied,
    "one leaf": one_leaf,
    "hostile": partial(hostile, False),
    "hostile blended": partial(hostile, True),
    "deep": partial(deep, False),
    "deep blended": partial(deep, True),
}


@pytest.fixture(params=[*HANDMADE, *FITTED])
def case(request, shared_data):
    name = request.param
    return HANDMADE[name]() if name in HANDMADE else fitted_case(name, shared_data)


@pytest.fixture(scope="module")
def postgresql_folder():
    with databases.postgresql_server() as folder:
        yield folder


@pytest.fixture(params=["duckdb", "sqlite", "postgresql"])
def dialect(request):
    return request.param


@pytest.fixture
def database(dialect, request):
    if dialect == "postgresql":
        return partial(databases.in_postgresql, folder=request.getfixturevalue("postgresql_folder"))
    return databases.in_duckdb if dialect == "duckdb" else databases.in_sqlite


def test_the_mixed_table_has_every_column_tested(shared_data):
    for name in ESTIMATORS.keys() - {"c45-pruned"}:
        model, X = fitted_case(f"mixed {name}", shared_data)
        assert set(model.tree_.feature) == {-1, *range(X.num_columns)}


def test_the_pruned_tree_has_lost_nodes_but_not_all(shared_data):
    pruned, grown = (fitted_case(f"mixed {n}", shared_data)[0] for n in ("c45-pruned", "c45"))
    assert 10 < pruned.get_n_leaves() < grown.get_n_leaves()


def test_sql(case, dialect, database):
    model, X = case
    sql = partial(gputree.export_sql, model, dialect)
    with database(X) as evaluate:
        assert_array_equal(evaluate(sql("leaf")), model.apply(X))
        if isinstance(model, DecisionTreeRegressor):
            assert_allclose(evaluate(sql()), model.predict(X), rtol=1e-15)
        else:
            assert_array_equal(evaluate(sql()), model.predict(X))
            found = evaluate(sql("probability", label=model.classes_[1]))
            assert_allclose(found, model.predict_proba(X)[:, 1], atol=1e-12)


def feed(column, declared):
    if declared.type == "tensor(string)":
        return np.array(column.fill_null("").to_pylist(), object)
    if declared.type != "tensor(int64)":
        return np.array(column.to_pylist(), "f4" if declared.type == "tensor(float)" else "f8")
    if pa.types.is_date32(column.type):
        column = column.cast(pa.int32())
    if pa.types.is_time(column.type):
        column = column.cast(pa.time64("ns"))
    return column.cast(pa.int64()).fill_null(-(2**63)).to_numpy()


def test_onnx(case):
    model, X = case
    converted = gputree.to_onnx(model)
    onnx.checker.check_model(converted, full_check=True)
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(converted.SerializeToString())
    for start in range(0, len(X), 10_000):
        batch = X.slice(start, 10_000)
        inputs = {i.name: feed(batch[i.name], i) for i in session.get_inputs()}
        prediction, *probabilities, leaf = session.run(None, inputs)
        assert_array_equal(prediction, model.predict(batch))
        assert_array_equal(leaf, model.apply(batch))
        if probabilities:
            assert_allclose(probabilities[0], model.predict_proba(batch), atol=1e-12)


def test_sklearn(case):
    model, X = case
    converted = gputree.to_sklearn(model, complete_rows=True)
    if model.tree_.blends_missing:
        for feature in (model.schema_.features[i] for i in set(model.tree_.feature) - {-1}):
            values = X[feature.name].to_pylist()
            known = feature.categories or None
            X = X.filter([v is not None and v == v and (not known or v in known) for v in values])
    for start in range(0, len(X), 10_000):
        batch = X.slice(start, 10_000)
        assert_array_equal(converted.predict(batch), model.predict(batch))
        leaves = converted.tree_.apply(converted.encode(batch))
        assert_array_equal(converted.source_nodes_[leaves], model.apply(batch))
        if hasattr(model, "classes_"):
            assert_allclose(converted.predict_proba(batch), model.predict_proba(batch), atol=1e-6)


def test_model_file(case, tmp_path):
    model, X = case
    gputree.save(model, tmp_path / "model.json")
    loaded = gputree.load(tmp_path / "model.json")
    assert loaded.tree_ == model.tree_
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


def test_rules_and_explanations(case):
    model, X = case
    leaves, predictions = model.apply(X), model.predict(X)
    counted = {rule.leaf: rule.n_rows for rule in gputree.export_rules(model, X) if rule.n_rows}
    assert counted == dict(zip(*np.unique(leaves, return_counts=True), strict=True))
    explanations, paths = gputree.explain(model, X), model.decision_path(X)
    for row in range(0, len(X), 1 + len(X) // 8):
        found = explanations[row]
        assert (found.leaf, found.prediction) == (leaves[row], predictions[row])
        assert [*(step.node for step in found.steps), found.leaf] == list(paths[row].indices)
