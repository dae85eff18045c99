import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from decoding import conformed
from scipy import sparse

from gputree.table import UnseenCategoryWarning

pytestmark = pytest.mark.filterwarnings("error")
PEOPLE = pd.DataFrame({"age": [30.0, 40.0], "income": [1.0, 2.0]})


def frame(values, dtype=None):
    return pd.DataFrame({"c": pd.Series(values, dtype=dtype)})


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("extra", [[0.5], [[1, 2]]])
def test_columns_are_matched_by_name(library, extra):
    X = library({"income": [5.0], "extra": extra, "age": [20.0]})
    assert conformed(X, like=PEOPLE) == [[20], [5]]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("n", [3, 2**24 + 1, 2**53 + 1])
def test_integers_beside_floats_keep_their_digits(library, n):
    X = library({"n": [n], "x": np.float32([0.5])})
    assert conformed(X, like=X) == [[n], [0.5]]


def test_without_names_columns_go_by_position():
    assert conformed([[1, 2]], like=PEOPLE) == [[1], [2]]
    assert conformed(PEOPLE, like=np.eye(2)) == [[30, 40], [1, 2]]


@pytest.mark.parametrize(
    "X",
    [
        frame(["m", None, "z"], object),
        frame(pd.Categorical(["m", None, "z"], ["unused", "z", "m"])),
        pl.DataFrame({"c": ["m", None, "z"]}),
        [["m"], [np.nan], ["z"]],
    ],
)
def test_categories_are_matched_by_value(X):
    assert conformed(X, like=frame(["a", "z", "m"])) == [["m", None, "z"]]


def test_numbers_match_categories_across_dtypes():
    codes = frame([10, 20])
    assert conformed([[20.0], [np.nan]], like=codes, categorical_features=[0]) == [[20, None]]
    assert conformed(frame([20, None], "category"), like=codes) == [[20, None]]
    assert conformed(sparse.csr_array([[1], [0]]), like=frame([False])) == [[True, False]]
    assert conformed(frame([True, False]), like=codes) == [[1, 0]]


def test_one_warning_counts_unseen_categories_by_column():
    fitted = pd.DataFrame({"a": ["x"], "b": ["x"], "c": ["x"]})
    X = pd.DataFrame({"a": ["p", "q", "p", None], "b": ["x"] * 4, "c": ["x", "x", "r", None]})
    with pytest.warns(UnseenCategoryWarning) as caught:
        columns = conformed(X, like=fitted)
    assert columns == [[None] * 4, ["x"] * 4, ["x", "x", None, None]]
    (warning,) = caught
    assert "3 rows of 'a' ('p', 'q'); 1 row of 'c' ('r')" in str(warning.message)


@pytest.mark.parametrize("fitted", [[1.5], [1], ["a"], [True], [pd.Timestamp(0, tz="UTC")]])
@pytest.mark.parametrize("gap", [None, np.nan, pd.NaT])
def test_an_empty_column_suits_any_feature(fitted, gap):
    assert conformed(frame([gap]), like=frame(fitted)) == [[None]]


@pytest.mark.parametrize("fitted_unit", ["D", "s", "ns"])
@pytest.mark.parametrize("unit", ["D", "ms", "ns"])
def test_times_in_another_unit_compare_alike(fitted_unit, unit):
    nanoseconds = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "ns": 1}
    ticks = [-(10**15), -1001, -1000, -1, 0, 1, 1000, 1001, 10**15]
    X = np.array([*ticks, "NaT"], f"M8[{unit}]")[:, None]
    ((*converted, gap),) = conformed(X, like=np.zeros((1, 1), f"M8[{fitted_unit}]"))
    assert gap is None
    for threshold in (-(2**62), -2, -1, 0, 1, 2**62):
        exact = [t * nanoseconds[unit] <= threshold * nanoseconds[fitted_unit] for t in ticks]
        assert [value <= threshold for value in converted] == exact


def test_time_zones_name_the_same_instants():
    tokyo = frame([pd.Timestamp(5, tz="Asia/Tokyo")])
    assert conformed(tokyo, like=frame([pd.Timestamp(1, tz="UTC")])) == [[5]]


def test_integers_with_another_offset_keep_their_order():
    huge, small = frame([5, 2**64 - 4096], "u8"), frame([-1, 7])
    assert conformed(small, like=huge) == [[0, 7]]
    assert conformed(huge, like=small) == [[5, 2**63 - 1]]
    assert conformed(huge, like=frame([0.5])) == [[5, 2**64 - 4096]]


@pytest.mark.parametrize(
    ("X", "fitted", "message"),
    [
        (PEOPLE.rename(columns={"income": "Income"}), PEOPLE, r"'income' \(X has 'Income'\)"),
        (np.ones((2, 1)), PEOPLE, "X has 1 features, but .* 2 features"),
        (PEOPLE[["age", "income", "age"]], PEOPLE, "2 columns named 'age'"),
        (frame(["1"]), frame([1]), "'c' holds text, but the model was fitted on numbers"),
        (frame([1]), frame(["1"]), "'c' holds numbers, but the model was fitted on text"),
        (frame(["2020-01-01"]), frame([pd.Timestamp(0)]), "holds text, but .* dates"),
        (frame([pd.Timestamp(0)]), frame([pd.Timestamp(0, tz="UTC")]), "without a time zone"),
        (pl.DataFrame({"age": [dt.date.min], "income": [1.0]}), PEOPLE, "'age' holds dates"),
        (frame([pd.Timedelta(0)]), frame([pd.Timestamp(0)]), "holds durations"),
    ],
)
def test_mismatches_are_refused(X, fitted, message):
    with pytest.raises(ValueError, match=message):
        conformed(X, like=fitted)
