"""A few rows are read cell by cell, and must get the answers that they get among many."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gputree import BlankColumnWarning, DecisionTreeRegressor, UnseenCategoryWarning

N_ROWS = 200


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    gaps = rng.random(N_ROWS) < 0.3
    X = pd.DataFrame(
        {
            "single": rng.random(N_ROWS, np.float32),
            "gappy": np.where(gaps, np.nan, rng.random(N_ROWS)),
            "count": pd.array(np.where(gaps[::-1], None, rng.integers(9, size=N_ROWS)), "Int64"),
            "huge": 2**60 + rng.integers(9, size=N_ROWS),
            "word": pd.Series(rng.choice(["a", "b", "c"], N_ROWS)).mask(np.roll(gaps, 1)),
            "code": pd.Categorical(rng.choice([7, 1, 4], N_ROWS)),
            "flag": rng.random(N_ROWS) < 0.5,
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(9, size=N_ROWS), "D"),
        }
    )
    model = DecisionTreeRegressor().fit(X, rng.random(N_ROWS))
    assert len(model.tree_.tested_features) == X.shape[1]
    return model, X


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("size", [1, 5])
def test_the_answers_are_those_among_many_rows(fitted, convert, size):
    model, X = fitted
    some = [model.apply(convert(X[i : i + size].iloc[:, ::-1])) for i in range(0, N_ROWS, size)]
    np.testing.assert_array_equal(np.concatenate(some), model.apply(X))


def test_warnings_and_errors(fitted):
    model, X = fitted
    with pytest.warns(UnseenCategoryWarning, match="'new'"):
        model.predict(X[:1].assign(word="new"))
    with pytest.warns(BlankColumnWarning, match="'single'"):
        model.predict(X[:1].assign(single=np.nan))
    with pytest.raises(ValueError, match="'single' holds text"):
        model.predict(X[:1].assign(single="0.5"))
