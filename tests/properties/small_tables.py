"""Hypothesis strategies for small tables of mixed types."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from reference.tables import with_nominal

LEVELS = ["small", "medium", "large", "huge", "unused"]
LARGEST = 2**63 - 1
# A kind of column: its values, and its dtype. The largest int64 may not stand beside a gap.
KINDS = [
    (st.floats(), "float64"),
    (st.floats(width=32), "float32"),
    (st.integers(-LARGEST - 1, LARGEST), "int64"),
    (st.integers(0, 255), "uint8"),
    (st.integers(-LARGEST - 1, LARGEST - 1) | st.none(), "Int64"),
    (st.integers(-LARGEST, LARGEST - 1) | st.none(), "datetime64[ns]"),
    (st.booleans(), "bool"),
    (st.sampled_from(["", "a", "A", "é", "1.5", "nan", None]), "object"),
    (st.sampled_from([*LEVELS[:-1], None]), pd.CategoricalDtype(LEVELS)),
    (st.sampled_from([*LEVELS[:-1], None]), pd.CategoricalDtype(LEVELS, ordered=True)),
]
NUMBERS = st.integers(-3, 3).map(float) | st.floats(1e-100, 1e100) | st.floats(-1e9, -1e-9)


class Problem(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    counts: np.ndarray  # whole weights, of which at least one is positive

    def take(self, rows):
        return Problem(self.X.iloc[rows], self.y[rows], self.counts[rows])


@st.composite
def picks(draw, values, n_rows):
    """Some values, each used any number of times. NumPy picks them, as Hypothesis is slow."""
    pool = draw(st.lists(values, min_size=2, max_size=12))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    return [pool[place] for place in rng.integers(0, len(pool), n_rows)]


@st.composite
def columns(draw, n_rows):
    values, dtype = draw(st.sampled_from(KINDS))
    picked = draw(picks(values, n_rows))
    if dtype == "datetime64[ns]":
        return np.array(picked, dtype)
    return pd.Series(picked, dtype=dtype)


@st.composite
def problems(draw, *, regression):
    """Labels are the numbers from 0, all of which occur."""
    n_rows = draw(st.integers(1, 60))
    drawn = draw(st.lists(columns(n_rows), min_size=1, max_size=4))
    X = with_nominal(pd.DataFrame(dict(enumerate(drawn))))
    y = np.array(draw(picks(NUMBERS if regression else st.integers(0, 3), n_rows)))
    if not regression:
        # Labels that follow a column give C4.5 something to find.
        codes = pd.factorize(X.iloc[:, 0])[0]
        y = np.unique(np.where(y < draw(st.integers(0, 3)), codes % 3, y), return_inverse=True)[1]
    counts = np.array(draw(picks(st.integers(0, 4), n_rows)))
    counts[0] += not counts.any()
    return Problem(X, y, counts)


@st.composite
def matrices(draw):
    """Floats that float16 holds exactly, and two classes."""
    shape = draw(st.integers(2, 60)), draw(st.integers(1, 4))
    X = np.reshape(draw(picks(st.floats(width=16), shape[0] * shape[1])), shape)
    return X, np.array([0, 1, *draw(picks(st.integers(0, 1), shape[0] - 2))])
