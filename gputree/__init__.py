"""Exact ID3, C4.5 and CART decision trees, on CPU and NVIDIA GPUs."""

from gputree.estimators import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)
from gputree.table import UnseenCategoryWarning

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "UnseenCategoryWarning",
]
