"""One tree from each library, grown from the raw input: binning and copies are part of the fit.

Each function takes the data and gputree's parameters, and returns a fitted model's `predict`.
"""

from collections.abc import Callable
from typing import Any

import sklearn.tree

import gputree
from benchmarks.data import Data

type Predict = Callable[[Any], Any]


def estimator(library: Any, data: Data, **parameters: Any) -> Any:
    kind = library.DecisionTreeClassifier if data.n_classes else library.DecisionTreeRegressor
    return kind(**parameters)


def fit_gputree(data: Data, **parameters: Any) -> Predict:
    return estimator(gputree, data, **parameters).fit(data.X, data.y, data.weights).predict


def fit_scikit_learn(data: Data, device: str, **parameters: Any) -> Predict:
    model = estimator(sklearn.tree, data, random_state=0, **parameters)
    return model.fit(data.X, data.y, data.weights).predict


def _objective(parameters: dict[str, Any], poisson: str) -> dict[str, Any]:
    """A booster's words for gputree's criterion and constraints."""
    words = {"objective": poisson} if parameters.get("criterion") == "poisson" else {}
    signs = parameters.get("monotonic_cst")
    return words | ({"monotone_constraints": tuple(signs)} if signs else {})


# The boosters fit squared error, which on labels 0 and 1 chooses the splits that Gini does.
def fit_lightgbm(data: Data, max_depth: int, **others: Any) -> Predict:
    import lightgbm

    parameters = {"max_depth": max_depth, "num_leaves": 2**max_depth, "min_data_in_leaf": 1}
    # Without a cap in MB, a wide table makes it clear gigabytes of histograms before it starts.
    parameters |= {"histogram_pool_size": 512, "learning_rate": 1, "verbose": -1}
    parameters |= _objective(others, "poisson")
    return lightgbm.train(
        parameters, lightgbm.Dataset(data.X, data.y, weight=data.weights), 1
    ).predict


def fit_xgboost(data: Data, device: str, max_depth: int = 0, **others: Any) -> Predict:
    import xgboost

    parameters = {"max_depth": max_depth, "eta": 1, "lambda": 0, "device": device}
    parameters |= _objective(others, "count:poisson")
    matrix = xgboost.QuantileDMatrix(data.X, data.y, weight=data.weights)
    return xgboost.train(parameters, matrix, 1).inplace_predict


def fit_cuml(data: Data, max_depth: int, **_: Any) -> Predict:
    from cuml.ensemble import RandomForestClassifier, RandomForestRegressor

    one_whole_tree = {"n_estimators": 1, "bootstrap": False, "max_features": 1.0, "n_streams": 1}
    kind = RandomForestClassifier if data.n_classes else RandomForestRegressor
    model = kind(max_depth=max_depth, n_bins=256, **one_whole_tree)
    return model.fit(data.X, data.y.astype("int32" if data.n_classes else "float32")).predict


CONTENDERS: dict[str, Callable[..., Predict]] = {
    "gputree": fit_gputree,
    "scikit-learn": fit_scikit_learn,
    "LightGBM": fit_lightgbm,
    "XGBoost": fit_xgboost,
    "cuML": fit_cuml,
}
