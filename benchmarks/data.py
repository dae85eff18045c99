"""The tables to time on: generated ones, and real ones from a folder of Parquet files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

N_HELD_OUT = 50_000
N_INFORMATIVE = 12
LAYOUTS = {"C": lambda X: X, "Fortran": np.asfortranarray, "DataFrame": pd.DataFrame}


@dataclass(frozen=True)
class Data:
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    weights: Any = None
    n_classes: int | None = 2  # None for regression

    @property
    def n_bytes(self) -> int:
        if sparse.issparse(self.X):
            return self.X.data.nbytes + self.X.indices.nbytes
        is_frame = isinstance(self.X, pd.DataFrame)
        return int(self.X.memory_usage(index=False).sum() if is_frame else self.X.nbytes)


@dataclass(frozen=True)
class Source:
    """Where real tables are, and what share of each case's rows to use."""

    folder: Path | None = None
    scale: float = 1.0

    def n_rows(self, n_rows: int) -> int:
        return min(n_rows, max(round(n_rows * self.scale), 500))


@dataclass(frozen=True)
class Generated:
    """Noisy labels whose signal lies in a dozen columns."""

    n_rows: int = 1_000_000
    n_features: int = 28
    n_classes: int | None = 2
    columns: str = "normal"  # or "skewed", "sparse", "correlated" or "missing"
    signal: float = 1.0  # 0 gives pure noise
    weighted: bool = False
    counts: bool = False  # whether a regression's targets are
    dtype: str = "float32"
    layout: str = "C"
    seed: int = 0

    def load(self, source: Source, xp: Any = np) -> Data:
        """With CuPy as `xp`, the rows are made on the GPU."""
        rng, n = xp.random.default_rng(self.seed), source.n_rows(self.n_rows)
        X = rng.standard_normal((n + N_HELD_OUT, self.n_features), self.dtype)
        if self.columns == "correlated":
            X = 0.4 * X + 0.9 * rng.standard_normal((len(X), 1), self.dtype)
        y = self._targets(X, rng)
        if self.columns == "skewed":
            X = np.exp(3 * X)
        elif self.columns == "sparse":
            X[X < 1] = 0
        elif self.columns == "missing":
            X[rng.random(X.shape, np.float32) < 0.1] = np.nan
        weights = rng.exponential(size=n) if self.weighted else None
        arrange = LAYOUTS[self.layout]
        return Data(arrange(X[:n]), y[:n], arrange(X[n:]), y[n:], weights, self.n_classes)

    def _targets(self, X: Any, rng: np.random.Generator) -> Any:
        a, b, c, d, *rest = X[:, :: max(self.n_features // N_INFORMATIVE, 1)].T[:N_INFORMATIVE]
        signal = a * b + np.sin(2 * c) + abs(d) + sum(x / (2 + j / 2) for j, x in enumerate(rest))
        score = self.signal * signal + rng.standard_normal(len(X))
        if self.n_classes is None:
            return rng.poisson(np.exp(score / 3)) if self.counts else score
        return np.searchsorted(
            np.quantile(score, np.arange(1, self.n_classes) / self.n_classes), score
        )


@dataclass(frozen=True)
class MostlyZeros:
    """A CSR matrix, every column of which bears on the label."""

    n_rows: int = 20_000
    n_features: int = 20_000
    density: float = 0.002

    def load(self, source: Source) -> Data:
        rng, n = np.random.default_rng(0), source.n_rows(self.n_rows)
        shape = 2 * n, self.n_features
        X = sparse.random_array(shape, density=self.density, format="csr", dtype="f4", rng=rng)
        y = (X @ rng.standard_normal(self.n_features) > 0).astype(int)
        return Data(X[:n], y[:n], X[n:], y[n:])


@dataclass(frozen=True)
class Categories:
    """A frame of six columns of categories, each with a random effect, and six of numbers."""

    n_rows: int = 500_000
    n_levels: tuple[int, ...] = (20, 50, 200, 2000, 5000, 20_000)

    def load(self, source: Source) -> Data:
        rng, n = np.random.default_rng(0), source.n_rows(self.n_rows)
        X = pd.DataFrame(rng.standard_normal((n + N_HELD_OUT, 6), "f4")).add_prefix("x")
        score = X["x0"] + X["x1"] * X["x2"] + rng.standard_normal(len(X))
        for n_levels in self.n_levels:
            codes = rng.integers(n_levels, size=len(X))
            X[f"of{n_levels}"] = pd.Categorical(codes)
            score += rng.normal(0, 0.5, n_levels)[codes]
        y = (score > 0).to_numpy(int)
        return Data(X[:n], y[:n], X[n:], y[n:])


@dataclass(frozen=True)
class Real:
    """A Parquet file whose class is the column `target`. A tenth of the rows are held out."""

    name: str
    numeric_only: bool = True  # scikit-learn takes no categories

    def load(self, source: Source) -> Data:
        if source.folder is None:
            raise FileNotFoundError(f"give the folder of {self.name}.parquet with --data")
        table = pd.read_parquet(source.folder / f"{self.name}.parquet")
        table = table.sample(source.n_rows(len(table)), random_state=0)
        y, classes = pd.factorize(table.pop("target"), sort=True)
        X, n = table.select_dtypes("number") if self.numeric_only else table, len(y) * 9 // 10
        return Data(X[:n], y[:n], X[n:], y[n:], n_classes=len(classes))
