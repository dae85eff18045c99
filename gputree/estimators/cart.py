"""CART: binary trees for classification and regression."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Hidden, Interval, StrOptions

from gputree.dataset.reading import Data
from gputree.estimators.base import BaseTree, TreeClassifier, TreeRegressor
from gputree.settings import Algorithm, Settings
from gputree.table.columns import Target
from gputree.table.schema import Feature, FeatureKind
from gputree_kernels.criteria import Task, names_for

_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}
_NOT_OFFERED = {
    ("splitter", "random"): "every split is the best one. For random trees set max_features",
    ("criterion", "absolute_error"): "use 'squared_error' or 'poisson'",
}


@dataclass(kw_only=True, eq=False, repr=False)
class Cart(BaseTree):
    """The parameters that only binary trees have."""

    criterion: str = "gini"
    splitter: str = "best"
    monotonic_cst: Any = None
    category_penalty: float = 1.0

    _algorithm = Algorithm.CART
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = BaseTree._parameter_constraints | {
        "splitter": [StrOptions({"best"})],
        "monotonic_cst": ["array-like", None],
        "category_penalty": [Interval(Real, 0, None, closed="left")],
    }

    def _validate_params(self) -> None:
        for (name, value), remedy in _NOT_OFFERED.items():
            if getattr(self, name) == value:
                raise ValueError(f"{name}={value!r} is not supported: {remedy}.")
        super()._validate_params()

    def _settings(self, n_rows: int, n_features: int) -> Settings:
        settings = super()._settings(n_rows, n_features)
        return replace(settings, category_penalty=float(self.category_penalty))

    def _criterion(self) -> str:
        return _SYNONYMS.get(self.criterion, self.criterion)

    def _monotonic(self, n_features: int) -> tuple[int, ...] | None:
        if self.monotonic_cst is None:
            return None
        signs = np.asarray(self.monotonic_cst)
        if signs.shape != (n_features,):
            raise ValueError(
                f"monotonic_cst has shape {signs.shape}, but X has {n_features} features."
            )
        if not np.isin(signs, (-1, 0, 1)).all():
            raise ValueError(f"monotonic_cst may hold only -1, 0 and 1, not {np.unique(signs)}.")
        return tuple(map(int, signs)) if signs.any() else None

    def _prepare(self, data: Data) -> Data:
        schema, target = data.schema, data.target
        if self.criterion == "poisson" and not any(data.of_targets(_has_counts)):
            raise ValueError("y is all zero, but criterion='poisson' needs a positive sum.")
        signs = self._monotonic(len(schema.features))
        if signs is None:
            return data
        if target.classes is not None and len(target.classes) > 2:
            raise ValueError(
                "monotonic_cst is not supported with multiclass classification, "
                f"and y has {len(target.classes)} classes."
            )
        pairs = zip(schema.features, signs, strict=True)
        features = tuple(_ordered(feature) if sign else feature for feature, sign in pairs)
        return replace(data, schema=replace(schema, features=features))


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeClassifier(Cart, TreeClassifier):
    """An exact CART classification tree, grown on the CPU or a GPU.

    Takes the parameters of scikit-learn's class of this name, with their meanings and defaults,
    and these:

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "error", "gain_ratio"}, default="gini"
    categorical_features : "from_dtype", or names, positions or a mask, default="from_dtype"
        Text, category and boolean columns are always categorical; this adds numeric ones.
    category_penalty : float, default=1.0
        When splits are compared, a column is charged this many rows' impurity for each of its
        categories in the node beyond 32: about what it gains by chance. 0 is textbook CART.
    max_bins : int, default=None
        Try only about this many thresholds a feature. None tries them all.
    pruning : {"pessimistic", "error_based", "reduced_error", "cross_validation"}, default=None
        `confidence` and `subtree_raising` steer "error_based"; `validation_fraction` steers
        "reduced_error"; `cv`, `scoring` and `cv_rule` steer "cross_validation".
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        Where to fit; `device_` tells which was used. The tree is the same everywhere.
    n_jobs : int, default=None
        CPU threads. None uses all usable cores.
    memory_limit : int or str, default=None
        What a fit may add to the process, such as "2GB"; the rest is spilled to temporary files.
        None is 4 GB for a dataset or a memory-mapped array, and no limit for a table in memory.
    verbose : bool, default=False
        Show a progress bar.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Cart._parameter_constraints,
        **TreeClassifier._parameter_constraints,
        "criterion": [StrOptions({*names_for(Task.CLASSIFICATION), "log_loss"})],
    }


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeRegressor(Cart, TreeRegressor):
    """An exact CART regression tree, grown on the CPU or a GPU.

    Takes the parameters of `DecisionTreeClassifier`, without `class_weight` and with these values:

    Parameters
    ----------
    criterion : {"squared_error", "poisson"}, default="squared_error"
    pruning : {"reduced_error", "cross_validation"}, default=None
    """

    criterion: str = "squared_error"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = Cart._parameter_constraints | {
        "criterion": [
            StrOptions(names_for(Task.REGRESSION)),
            Hidden(StrOptions({"friedman_mse"})),
        ],
    }


def _has_counts(target: Target) -> bool:
    counts = target.values if target.weights is None else target.values[target.weights > 0]
    if (counts < 0).any():
        raise ValueError("y has negative values, which criterion='poisson' does not allow.")
    return bool(counts.any())


def _ordered(feature: Feature) -> Feature:
    """A feature that a monotonic constraint can apply to."""
    if feature.kind != FeatureKind.NOMINAL:
        return feature
    if feature.categories == (False, True):
        return replace(feature, kind=FeatureKind.ORDERED)
    raise ValueError(
        f"monotonic_cst constrains {feature.name!r}, whose categories have no order. "
        "Make it an ordered category, or set its constraint to 0."
    )
