"""Seeded tables on which a histogram alone would miss the best split."""

import numpy as np
import pandas as pd

N_ROWS = 1200


def heavy_tails(rng, n):
    return {
        "cauchy": rng.standard_cauchy(n),
        "lognormal": rng.lognormal(0, 30, n),
        "tiny": rng.normal(size=n) * 1e-300,
        "single": rng.standard_t(1, n).astype(np.float32),
    }


def ties(rng, n):
    return {
        "rounded": rng.normal(size=n).round(2),
        "mostly_zero": rng.exponential(size=n) * (rng.random(n) < 0.4),
        "signed_zeros": rng.choice([-1.0, -0.0, 0.0, 1.0], n),
        "large_integers": 2**60 + rng.integers(0, 700, n),
        "bytes": rng.integers(0, 256, n, dtype=np.uint8),
        "constant": np.ones(n),
    }


def near_duplicates(rng, n):
    x = rng.normal(size=n)
    return {"x": x, "jittered": x + rng.normal(0, 0.003, n), "copy": x, "mirrored": -x}


def missing(rng, n):
    return {
        "few_gaps": with_gaps(rng, rng.normal(size=n), 0.05),
        "many_gaps": with_gaps(rng, rng.normal(size=n), 0.6),
        "one_value": with_gaps(rng, np.zeros(n), 0.5),
        "nullable": with_gaps(rng, pd.array(rng.integers(-400, 400, n), "Int32"), 0.2),
        "only_gaps": np.full(n, np.nan),
    }


def infinities(rng, n):
    extremes = [-np.inf, -1.7e308, 1.7e308, np.inf, np.nan]
    return {
        name: np.where(rng.random(n) < share, rng.choice(extremes, n), rng.normal(size=n))
        for name, share in {"some": 0.02, "many": 0.5, "all": 1}.items()
    }


def categories(rng, n):
    return {
        "two": nominal(rng, n, 2),
        "six": with_gaps(rng, nominal(rng, n, 6), 0.1),
        "nine": nominal(rng, n, 9),
        "ordered": with_gaps(rng, nominal(rng, n, 7).as_ordered(), 0.1),
        "number": with_gaps(rng, rng.normal(size=n), 0.1),
    }


def many_categories(rng, n):
    """Codes that overflow a signed byte, and codes that overflow an unsigned one."""
    return {
        "byte": with_gaps(rng, nominal(rng, n, 200), 0.05),
        "wide": nominal(rng, n, 300),
        "number": rng.normal(size=n),
    }


def mixed(rng, n):
    return heavy_tails(rng, n) | ties(rng, n) | missing(rng, n) | categories(rng, n)


NUMERIC = [heavy_tails, ties, near_duplicates, missing, infinities]


def nominal(rng, n, n_levels):
    return pd.Categorical.from_codes(
        rng.integers(0, n_levels, n), [f"level {i:03}" for i in range(n_levels)]
    )


def with_gaps(rng, values, share):
    return pd.Series(values).mask(rng.random(len(values)) < share)


def make_table(columns, n_classes=None, *, noise=1.0, n_rows=N_ROWS, seed=0):
    """A DataFrame and its labels, or without `n_classes` its positive targets near 1."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(columns(rng, n_rows))
    waves = [np.sin(7 * X[name].rank(pct=True).fillna(0.3).to_numpy(float)) for name in ranked(X)]
    effects = [rng.normal(size=301)[X[name].cat.codes] for name in X.columns.drop(ranked(X))]
    signal = np.sum(waves + effects, axis=0)
    X = with_nominal(X)
    score = signal / signal.std() + rng.normal(0, noise, n_rows)
    if n_classes is None:
        return X, np.exp(score / score.std())
    return X, np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score)


def with_nominal(X):
    """Add a useless nominal column: kernels are compiled anew for a table that has none."""
    return pd.DataFrame(X).rename(columns=str).assign(one_level=pd.Categorical(["only"] * len(X)))


def ranked(X):
    return [name for name in X if X[name].dtype != "category" or X[name].cat.ordered]


def make_weights(kind, n_rows=N_ROWS):
    rng = np.random.default_rng(1)
    return {
        "fractions": rng.exponential(size=n_rows),
        "integers": rng.integers(0, 4, n_rows),
        "wide": 10 ** rng.uniform(-7.5, 7.5, n_rows),
        "vast": 10 ** rng.uniform(-15, 15, n_rows),
    }[kind]


def make_array(n_classes=None, *, n_rows=N_ROWS, n_features=6):
    """Whole numbers that every dtype from int16 up holds exactly, a third of them zero."""

    def columns(rng, n):
        return {j: rng.integers(-900, 900, n) * (rng.random(n) < 0.67) for j in range(n_features)}

    X, y = make_table(columns, n_classes, n_rows=n_rows)
    return np.array(X.iloc[:, :-1], np.float32, order="C"), y
