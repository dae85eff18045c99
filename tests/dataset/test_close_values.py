"""Values that are close, but in different shards, get what they get in one table."""

from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gputree import DecisionTreeClassifier
from reference.sharded import assert_same_model

N_ROWS = 2000  # enough for a shard
LARGEST = 2**63 - 1
LONG_DECIMAL = pa.decimal128(38, 18)
TENTH, ABOVE_TENTH = Decimal("0.1"), Decimal("0.100000000000000001")
ODD = 2**53 + 1  # which rounds down


def batches_of(type_, shards):
    """Each shard repeats its values, and each value has a class of its own."""
    for values in shards:
        repeated = values * (N_ROWS // len(values))
        labels = [str(value) for value in repeated]
        yield pa.record_batch({"x": pa.array(repeated, type_), "label": labels})


def in_shards(type_, shards):
    batches = list(batches_of(type_, shards))
    stream = pa.RecordBatchReader.from_batches(batches[0].schema, batches)
    return DecisionTreeClassifier(memory_limit="100kB").fit(stream, "label")


def whole(type_, shards):
    table = pa.Table.from_batches(batches_of(type_, shards))
    return DecisionTreeClassifier().fit(table, "label")


def in_partitions(*columns):
    frames = [pd.DataFrame({"x": own, "label": number}) for number, own in enumerate(columns)]
    with dask.config.set({"dataframe.convert-string": False}):
        X = dd.from_delayed(list(map(dask.delayed, frames)), frames[0], verify_meta=False)
        return DecisionTreeClassifier().fit(X, "label")


@pytest.mark.parametrize(
    ("type_", "shards"),
    [
        (pa.int64(), [[LARGEST, None], [LARGEST, 5], [LARGEST - 2]]),
        (pa.int64(), [[LARGEST], [LARGEST - 1]]),
        (pa.uint64(), [[LARGEST, None], [LARGEST - 1], [LARGEST + 1]]),
        (LONG_DECIMAL, [[ABOVE_TENTH, None], [ABOVE_TENTH, Decimal("0.2")], [None]]),
        (LONG_DECIMAL, [[Decimal(ODD), None], [Decimal(ODD - 1), Decimal(-3)]]),
        (LONG_DECIMAL, [[Decimal(ODD), Decimal(ODD - 1)], [Decimal(7)]]),
        (LONG_DECIMAL, [[Decimal(2**63 + 1)], [Decimal(2**63)], [Decimal(7)]]),
    ],
    ids=["largest", "no gaps", "unsigned", "equal", "whole", "whole in one", "whole, unsigned"],
)
@pytest.mark.parametrize("step", [1, -1])
def test_values_that_one_table_keeps_apart(type_, shards, step):
    model = in_shards(type_, shards[::step])
    assert_same_model(model, whole(type_, shards))
    assert model.get_n_leaves() == len(set().union(*shards))


@pytest.mark.parametrize(
    ("type_", "shards", "message"),
    [
        (pa.int64(), [[LARGEST, None], [LARGEST - 1]], "two largest"),
        (pa.int64(), [[LARGEST], [LARGEST - 1], [0, None]], "two largest"),
        (pa.uint64(), [[2**64 - 1], [2**64 - 2, None]], "two largest"),
        (LONG_DECIMAL, [[TENTH], [ABOVE_TENTH, None]], "less than float64"),
        (LONG_DECIMAL, [[Decimal(ODD), Decimal(ODD - 1)], [TENTH]], "less than float64"),
        (LONG_DECIMAL, [[Decimal(2**64 + 1)], [Decimal(2**64)]], "less than float64"),
        (pa.decimal128(30, 0), [[ODD, ODD - 1], [10**25]], "less than float64"),
    ],
)
@pytest.mark.parametrize("fit", [whole, in_shards])
def test_values_that_one_table_refuses(fit, type_, shards, message):
    with pytest.raises(ValueError, match=f"'x' has .*{message}"):
        fit(type_, shards)


def test_one_close_pair_among_many_values_is_found():
    numbers = np.random.default_rng(0).choice(10**8, 70_000, replace=False).tolist()
    values = [Decimal(number).scaleb(-8) for number in numbers]
    table = pa.table({"x": pa.array([*values, values[0] + Decimal("1e-18")], LONG_DECIMAL)})
    stream = table.to_reader(10_000)
    with pytest.raises(ValueError, match="less than float64"):
        DecisionTreeClassifier(memory_limit="1MB").fit(stream, np.arange(len(table)) % 2)


def test_python_numbers_in_partitions():
    with pytest.raises(ValueError, match="less than float64"):
        in_partitions([TENTH], [ABOVE_TENTH])
    assert in_partitions([TENTH], [Decimal("0.10")], [Decimal("0.2")]).get_n_leaves() == 2


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 60, reason="long doubles are doubles here")
def test_long_doubles_in_partitions():
    one = np.ones(1, np.longdouble)
    with pytest.raises(ValueError, match="less than float64"):
        in_partitions(one, one + 2.0**-60)


def test_dates_beyond_the_range_of_another_partitions_unit():
    far, fine = np.array(["3000-01-01", "4000-01-01"], "M8[s]"), np.array([1], "M8[ns]")
    with pytest.raises(ValueError, match="beyond that unit's range"):
        in_partitions(far, fine)


def test_validation_rows_are_only_compared_with_thresholds():
    shards = [[TENTH], [ABOVE_TENTH], [Decimal(1)]]
    batches = list(batches_of(LONG_DECIMAL, shards))
    model = DecisionTreeClassifier(pruning="reduced_error", memory_limit="100kB")
    stream = pa.RecordBatchReader.from_batches(batches[0].schema, batches)
    model.fit(pa.Table.from_batches(batches[::2]), "label", validation_data=(stream, "label"))
    assert model.get_n_leaves() == 2
