"""The parameters that all the estimators take, and what they mean to the grower."""

import math
import re
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar

import joblib
import numba
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import (
    Interval,
    RealNotInt,
    StrOptions,
    validate_parameter_constraints,
)

from gputree.dataset.placing import Resources
from gputree.memory import parse_bytes
from gputree.settings import Algorithm, Settings

_INT32_LIMIT = 2**31


def _count(least: int) -> Interval:
    return Interval(Integral, least, None, closed="left")


@dataclass(kw_only=True, eq=False, repr=False)
class TreeParameters(BaseEstimator):
    """A dataclass, so that each parameter is declared once and appears in every signature."""

    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    max_leaf_nodes: int | None = None
    max_features: int | float | str | None = None
    max_bins: int | None = None
    categorical_features: Any = "from_dtype"
    pruning: str | None = None
    ccp_alpha: float = 0.0
    confidence: float = 0.25
    subtree_raising: bool = True
    validation_fraction: float = 0.25
    cv: Any = 5
    scoring: Any = None
    cv_rule: str = "minimum"
    device: str = "auto"
    n_jobs: int | None = None
    memory_limit: int | str | None = None
    random_state: Any = None
    verbose: bool | int = False

    _algorithm: ClassVar[Algorithm]
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "max_depth": [_count(1), None],
        "min_samples_split": [_count(2), Interval(RealNotInt, 0, 1, closed="right")],
        "min_samples_leaf": [_count(1), Interval(RealNotInt, 0, 1, closed="neither")],
        "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
        "min_impurity_decrease": [Interval(Real, 0, None, closed="left")],
        "max_leaf_nodes": [_count(2), None],
        "max_features": [
            _count(1),
            Interval(RealNotInt, 0, 1, closed="right"),
            StrOptions({"sqrt", "log2"}),
            None,
        ],
        "max_bins": [_count(2), None],
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
        "device": [str],
        "n_jobs": [_count(1), Interval(Integral, None, -1, closed="right"), None],
        "memory_limit": [Real, str, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        # Reading the signature again would be a large part of a small fit.
        return super()._get_param_names()

    def _validate_params(self) -> None:
        # Checking the defaults too would be a fifth of a small fit.
        given = {
            name: value
            for name in self._get_param_names()
            if (value := getattr(self, name)) is not getattr(TreeParameters, name, ...)
        }
        validate_parameter_constraints(self._parameter_constraints, given, type(self).__name__)
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", self.device):
            raise ValueError(
                f"device must be 'auto', 'cpu', 'cuda' or such as 'cuda:1', not {self.device!r}."
            )

    def _settings(self, n_rows: int, n_features: int) -> Settings:
        return Settings(
            algorithm=self._algorithm,
            criterion=self._criterion(),
            max_depth=_limit(self.max_depth),
            min_samples_split=max(2, _rows(self.min_samples_split, n_rows)),
            min_samples_leaf=_rows(self.min_samples_leaf, n_rows),
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease),
            max_leaf_nodes=_limit(self.max_leaf_nodes),
            max_features=self._max_features(n_features),
            max_bins=_limit(self.max_bins),
            monotonic=self._monotonic(n_features),
            seed=self._seed(),
        )

    def _criterion(self) -> str:
        raise NotImplementedError

    def _monotonic(self, n_features: int) -> tuple[int, ...] | None:
        return None

    def _max_features(self, n_features: int) -> int | None:
        """How many features a node tries; None for all."""
        wanted = self.max_features
        if wanted is None:
            return None
        if isinstance(wanted, str):
            wanted = math.sqrt(n_features) if wanted == "sqrt" else math.log2(n_features)
        elif not isinstance(wanted, Integral):
            wanted *= n_features
        count = max(1, int(wanted))
        return count if count < n_features else None

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state) % _INT32_LIMIT
        # Without a seed, only a tree that is meant to be random differs from fit to fit.
        if self.random_state is None and self.max_features is None:
            return 0
        return int(check_random_state(self.random_state).randint(_INT32_LIMIT - 1))

    def _resources(self, has_sample_weight: bool) -> Resources:
        limit = None if self.memory_limit is None else parse_bytes(self.memory_limit)
        worker_threads = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        observes = has_sample_weight or getattr(self, "monotonic_cst", None) is not None
        recounts_rows = observes or self.pruning not in (None, "pessimistic")
        threads = self._n_threads(), worker_threads
        divides_rows = self._algorithm is Algorithm.C45
        return Resources(self.device, *threads, limit, recounts_rows, divides_rows)

    def _n_threads(self) -> int:
        n_jobs = self.n_jobs or -1
        return int(n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs))


def _rows(count_or_fraction: float, n_rows: int) -> int:
    is_count = isinstance(count_or_fraction, Integral)
    return int(count_or_fraction) if is_count else math.ceil(count_or_fraction * n_rows)


def _limit(count: int | None) -> int | None:
    """A limit that the kernels' integers can hold; one that no tree reaches is none."""
    return None if count is None or count >= _INT32_LIMIT else int(count)


@cache
def _usable_cores() -> int:
    # joblib knows a container's quota, and gives its workers their share through Numba's setting.
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)
