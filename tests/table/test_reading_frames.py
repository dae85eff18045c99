import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from decoding import decode, read

from gputree.table import read_table
from gputree.table.schema import FeatureKind

NULLABLE = {
    pa.int8(): pd.Int8Dtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.float32(): pd.Float32Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.string(): pd.StringDtype("python"),
}
LIBRARIES = {
    "arrow": lambda table: table,
    "arrow in chunks": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "arrow batch": lambda table: table.to_batches()[0],
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(types_mapper=NULLABLE.get),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}
LATE = 1_700_000_000 * 10**9
COLUMNS = [
    ([-128, None, 127], pa.int8(), FeatureKind.INTEGER),
    ([2**53, None, 2**53 + 1], pa.int64(), FeatureKind.INTEGER),
    ([2**63 + 1, None, 2**63], pa.uint64(), FeatureKind.INTEGER),
    ([0.5, None, -np.inf], pa.float32(), FeatureKind.FLOAT),
    ([True, None, False], pa.bool_(), FeatureKind.NOMINAL),
    ([True, True], pa.bool_(), FeatureKind.NOMINAL),
    (["é", None, "a", "é"], pa.string(), FeatureKind.NOMINAL),
    (["b", None, "a"], pa.large_string(), FeatureKind.NOMINAL),
    ([None, None], pa.string(), FeatureKind.NOMINAL),
    ([19_000, None, -3], pa.date32(), FeatureKind.DATETIME),
    ([LATE, None, LATE + 1], pa.timestamp("ns"), FeatureKind.DATETIME),
    ([LATE, None, LATE + 1], pa.timestamp("ns", "Asia/Tokyo"), FeatureKind.DATETIME),
    ([5, None, -5], pa.duration("ms"), FeatureKind.DURATION),
]


@pytest.fixture(params=LIBRARIES)
def frame_of(request):
    return lambda array: LIBRARIES[request.param](pa.table({"c": array}))


@pytest.mark.parametrize(("values", "dtype", "kind"), COLUMNS, ids=[str(c[1]) for c in COLUMNS])
def test_every_library_gives_the_same_column(frame_of, values, dtype, kind):
    table, schema = read_table(frame_of(pa.array(values, dtype)))
    (feature,) = schema.features
    assert (feature.name, feature.kind, schema.named) == ("c", kind, True)
    assert feature.time_zone == getattr(dtype, "tz", None)
    assert decode(table, schema) == [values]


def test_decimals_become_the_nearest_floats_or_exact_integers(frame_of):
    cents = [Decimal(i).scaleb(-2) for i in range(1, 300)]
    assert read(frame_of(pa.array([*cents, None]))) == [[*map(float, cents), None]]
    large = [Decimal(2**60), Decimal(2**60 + 1)]
    assert read(frame_of(pa.array(large))) == [large]


def test_times_of_day_keep_their_order(frame_of):
    (ticks,) = read(frame_of(pa.array([dt.time(0, 0, 1), None, dt.time(1)])))
    assert ticks[1] is None
    assert ticks[2] == 3600 * ticks[0]


@pytest.mark.parametrize("library", ["arrow", "polars", "pandas"])
def test_numeric_columns_are_not_copied(library):
    frame = LIBRARIES[library](pa.table({"a": np.arange(9.0), "b": np.arange(9, dtype="i4")}))
    for name, column in zip("ab", read_table(frame)[0].data, strict=True):
        assert np.shares_memory(column.values, frame[name].to_numpy())


@pytest.mark.parametrize(
    ("frame", "kind"),
    [
        (pd.DataFrame({"c": pd.Categorical(["a", None, "z"], list("zma"))}), "nominal"),
        (pd.DataFrame({"c": pd.Categorical(["a", None, "z"], list("zma"), True)}), "ordered"),
        (pl.DataFrame({"c": ["a", None, "z"]}, {"c": pl.Enum(list("zma"))}), "ordered"),
        (pa.table({"c": pa.DictionaryArray.from_arrays([2, None, 0], list("zma"))}), "nominal"),
    ],
)
def test_declared_levels_keep_their_order_even_if_unused(frame, kind):
    table, schema = read_table(frame)
    assert (schema.features[0].kind, schema.features[0].categories) == (kind, ("z", "m", "a"))
    assert decode(table, schema) == [["a", None, "z"]]


def test_polars_categoricals_do_not_borrow_other_columns_levels():
    frame = pl.DataFrame({"a": ["y", "x"], "b": ["q", "p"]}).cast(pl.Categorical)
    assert [f.categories for f in read_table(frame)[1].features] == [("x", "y"), ("p", "q")]


def test_chunks_may_have_different_dictionaries():
    chunks = [pa.array(part).dictionary_encode() for part in (["b", "a"], ["c", None, "b"])]
    assert read(pa.table({"c": pa.chunked_array(chunks)})) == [["b", "a", "c", None, "b"]]


def test_pandas_intervals_periods_and_sparse_columns():
    frame = pd.DataFrame(
        {
            "bin": pd.cut([1, 7], [0, 5, 10]),
            "day": pd.period_range("1970-01-01", periods=2),
            "rare": pd.arrays.SparseArray([0, 3]),
        }
    )
    bins, days, rare = read(frame)
    assert (bins, rare) == (["(0, 5]", "(5, 10]"], [0, 3])
    assert days[0] == 0 < days[1]


def test_the_latest_timestamp_can_stand_beside_a_gap():
    (ticks,) = read(pd.DataFrame({"until": [pd.Timestamp(5), pd.NaT, pd.Timestamp.max]}))
    assert ticks[:2] == [5, None]
    assert ticks[2] >= 2**63 - 2


def test_default_pandas_labels_are_not_names():
    assert not read_table(pd.DataFrame(np.eye(2)))[1].named
    assert read_table(pd.DataFrame(np.eye(2), columns=[2020, 2021]))[1].names == ["2020", "2021"]


def test_lazy_frames_are_refused():
    with pytest.raises(TypeError, match="Collect"):
        read_table(pl.LazyFrame({"a": [1]}))
