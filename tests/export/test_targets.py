"""What is particular to each export: its inputs, and what it refuses."""

import datetime as dt
import sqlite3

import databases
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gputree import DecisionTreeClassifier, export_sql, to_onnx, to_sklearn
from gputree.export.sql_dialects import DIALECTS
from gputree.table.schema import Feature, FeatureKind
from reference.handmade import build, bushy, hostile, loans, nominal, stump

FLOAT = Feature("x", FeatureKind.FLOAT)


def run_onnx(model, **inputs):
    onnxruntime = pytest.importorskip("onnxruntime")
    return onnxruntime.InferenceSession(to_onnx(model).SerializeToString()).run(None, inputs)


def test_sql_reads_as_the_tree_does():
    assert export_sql(loans(), "sqlite", "leaf").splitlines()[:7] == [
        "CASE",
        "  WHEN `age` <= 30.5 THEN 1",
        "  WHEN `age` <= 45.5 THEN CASE",
        "    WHEN `city` IN ('Bergen', 'Oslo') THEN 5",
        "    ELSE 6",
        "  END",
        "  WHEN `income` IS NULL THEN 8",
    ]


def test_sqlite_reads_every_threshold_exactly():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(-(2**63), 2**63, 2000).view(np.float64)
    decimals = rng.integers(-(10**9), 10**9, 6000) / 10.0 ** rng.integers(0, 16, 6000)
    numbers = [*any_bits[np.isfinite(any_bits)].tolist(), *decimals.tolist(), 5e-324, -np.inf]
    with databases.in_sqlite(pa.table({"x": [0]})) as evaluate:
        assert [evaluate(DIALECTS["sqlite"].exact(number))[0] for number in numbers] == numbers


def test_sqlite_reports_an_absent_column():
    absent = pytest.raises(sqlite3.OperationalError, match="no such column: x")
    with databases.in_sqlite(pa.table({"y": [0]})) as evaluate, absent:
        evaluate(export_sql(stump(FLOAT, 0.5), "sqlite"))


def test_sqlite_takes_times_however_they_are_spelt():
    noon = 12 * 3600
    model = stump(Feature("x", FeatureKind.DATETIME, unit="s", time_zone="UTC"), noon)
    times = ["T12:00:00Z", " 12:00:00.000", "T14:00:00+02:00", "", "T11:00:00.0001-01:00"]
    with databases.in_sqlite(pa.table({"x": [f"1970-01-01{t}" for t in times]})) as evaluate:
        assert evaluate(export_sql(model, "sqlite")) == [*"aaaab"]


def test_nanoseconds_are_kept():
    cut = 1_700_000_000_000_000_001
    model = stump(Feature("x", FeatureKind.DATETIME, unit="ns"), cut)
    ticks = cut + np.arange(-1, 2)
    X = pa.table({"x": ticks.astype("M8[ns]")})
    with databases.in_duckdb(X) as evaluate:
        assert evaluate(export_sql(model)) == [*"aab"]
    assert to_sklearn(model).predict(X).tolist() == [*"aab"]


def test_times_of_day_keep_their_nanoseconds_in_duckdb():
    X = pa.table({"x": pa.array([1, 2, 3, None], pa.time64("ns"))})
    model = DecisionTreeClassifier().fit(X, [*"abab"])
    with databases.in_duckdb(X) as evaluate:
        assert evaluate(export_sql(model)) == [*"abab"]


@pytest.mark.parametrize("zone", ["", "Z", "+02:00", "-11:00"])
def test_times_of_day_from_python_objects(zone):
    texts = [clock + zone for clock in ("00:00:00", "09:30:00", "09:30:00.000001", "23:59:59")]
    model = DecisionTreeClassifier().fit([[dt.time.fromisoformat(t)] for t in texts], [*"abab"])
    X = pa.table({"x0": texts})
    with databases.in_sqlite(X) as evaluate:
        assert evaluate(export_sql(model, "sqlite")) == [*"abab"]
    column = f'CAST("x0" AS {"TIMETZ" if zone else "TIME"})'
    with databases.in_duckdb(X) as evaluate:
        assert evaluate(export_sql(model).replace('"x0"', column)) == [*"abab"]


@pytest.mark.parametrize("values", [[b"a", b"b"], [dt.time(1), dt.time(2)]], ids=str)
def test_sql_refuses_categories_that_the_model_has_only_as_text(values):
    model = DecisionTreeClassifier().fit(pd.DataFrame({"x": pd.Categorical(values)}), [0, 1])
    with pytest.raises(ValueError, match=f"'x' are of type {type(values[0]).__name__}"):
        export_sql(model)


def test_onnx_keeps_nanoseconds():
    cut = 1_700_000_000_000_000_001
    model = stump(Feature("x", FeatureKind.DATETIME, unit="ns"), cut)
    assert run_onnx(model, x=cut + np.arange(-1, 2))[0].tolist() == [*"aab"]


def test_integers_beyond_int64():
    model = stump(Feature("x", FeatureKind.INTEGER, offset=2**63), 2**64 - 3)
    X = pa.table({"x": np.array([0, 2**64 - 3, 2**64 - 2], np.uint64)})
    with databases.in_duckdb(X) as evaluate:
        assert evaluate(export_sql(model)) == [*"aab"]
    assert to_sklearn(model).predict(X).tolist() == [*"aab"]
    with pytest.raises(ValueError, match="beyond int64"):
        to_onnx(model)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (loans(), ["oracle"], "dialect must be one of"),
        (loans(), ["duckdb", "proba"], "output must be one of"),
        (hostile(), ["duckdb", "probability"], "label must say whose probability"),
        (build((1, 0.5), [FLOAT]), ["duckdb", "probability"], "no probabilities"),
        (stump(nominal("x", ["\0", "b"]), None, missing=1), [], "NUL"),
        (bushy(4, ["Age", "age"]), ["sqlite"], r"cannot tell the columns \['Age', 'age'\] apart"),
    ],
)
def test_sql_refusals(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        export_sql(model, *arguments)


@pytest.fixture(params=[np.float32, np.float64])
def model_of_an_array(request):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)).astype(request.param), rng.integers(0, 2, 300)
    return DecisionTreeClassifier().fit(X, y), X, y


def test_onnx_takes_an_array_for_a_model_of_one(model_of_an_array):
    model, X, y = model_of_an_array
    assert_array_equal(run_onnx(model, X=X)[0], y)


def test_scikit_learn_takes_an_array_for_a_model_of_one(model_of_an_array):
    model, X, y = model_of_an_array
    converted = to_sklearn(model)
    assert_array_equal(converted.predict(sparse.csr_array(X)), y)
    assert_array_equal(converted.apply(X), model.apply(X))
    assert (converted.decision_path(X) != model.decision_path(X)).nnz == 0
    assert converted.feature_importances_ == pytest.approx(model.feature_importances_)
    assert converted.get_depth() == model.get_depth()


def test_onnx_outputs_give_way_to_columns_of_the_same_name():
    converted = to_onnx(stump(Feature("label", FeatureKind.FLOAT), 0.5))
    assert [output.name for output in converted.graph.output] == ["label_", "probabilities", "leaf"]
