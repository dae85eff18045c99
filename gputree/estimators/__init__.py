"""The four scikit-learn estimators."""

from gputree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from gputree.estimators.multiway import C45Classifier, ID3Classifier

__all__ = ["C45Classifier", "DecisionTreeClassifier", "DecisionTreeRegressor", "ID3Classifier"]
