"""Fitting and predicting, for every kind of tree."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metadata_routing import UNUSED

from gputree.dataset.placing import place
from gputree.dataset.reading import Data, Reader, open_data
from gputree.dataset.reading.inputs import is_lazy
from gputree.estimators.answering import by_parts, truth_and_predictions
from gputree.estimators.complete_columns import noting_complete_columns
from gputree.estimators.observing import Weighting
from gputree.estimators.parameters import TreeParameters
from gputree.estimators.progress import progress_bar
from gputree.estimators.pruning import FitInput, PruningMixin
from gputree.estimators.validation import open_validation
from gputree.explanation.page import export_html
from gputree.grower import TreeBuilder
from gputree.memory import naming_exhausted_memory, return_freed_memory
from gputree.prediction import Predictor
from gputree.pruning.sample import Question, Sample
from gputree.table import conform, read_target
from gputree.table.columns import Array
from gputree.table.placement import beside, device_of, to_host
from gputree.table.schema import Schema
from gputree.tree import Tree

# Kept outside the models, so that predicting does not change one and pickles hold no GPU memory.
_PREDICTORS: "WeakKeyDictionary[BaseTree, tuple[Tree, Schema, Predictor]]" = WeakKeyDictionary()
_DISPLAYED_LEAVES = 256
_NOT_ROUTED = {"check_input": UNUSED}


class BaseTree(PruningMixin, TreeParameters):
    """What the four estimators share. Methods accept scikit-learn's `check_input` and ignore it."""

    tree_: Tree
    schema_: Schema
    device_: str

    _regression: ClassVar[bool]
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = (
        TreeParameters._parameter_constraints | PruningMixin._pruning_constraints
    )
    # With metadata routing, `groups` is for the caller's splitter unless the tree asks for it.
    __metadata_request__fit = _NOT_ROUTED | {"groups": False}
    __metadata_request__predict = _NOT_ROUTED

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        validation_data: Any = None,
        groups: Any = None,
    ) -> Self:
        """Grow the tree, and prune it as the parameters ask.

        `X` is an array, a sparse matrix or a data frame, on the host or on a GPU; an Arrow dataset;
        or a Dask collection. `y`, `sample_weight` and `groups` may name its columns. Rows of weight
        0 are left out. `validation_data`, a pair `(X, y)`, is for `pruning="reduced_error"`, and
        `groups` for the splitter of `pruning="cross_validation"`.
        """
        with naming_exhausted_memory():
            self._fit(self._opened(X, y, sample_weight, validation_data, groups))
        return self

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """The number of the leaf that each row reaches."""
        if self._is_lazy(X):
            return by_parts(type(self).apply, self, X, np.empty(0, np.int64))
        return self._answer(Predictor.leaves, X)

    def decision_path(self, X: Any, check_input: bool = True) -> sparse.csr_matrix:
        """A SciPy matrix of rows by nodes, with a 1 where the row passes through the node."""
        indptr, indices = map(to_host, self._answer(Predictor.paths, X))
        shape = (len(indptr) - 1, self.tree_.n_nodes)
        return sparse.csr_matrix((np.ones(len(indices), np.intp), indices, indptr), shape)

    def get_depth(self) -> int:
        """The number of tests on the longest path from the root to a leaf."""
        return self._fitted_tree().max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves, including those that no training row reached."""
        return self._fitted_tree().n_leaves

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of the weighted impurity that the tree's splits remove."""
        tree = self._fitted_tree()
        share = tree.weight / tree.weight[0]
        if tree.has_usable_impurity:
            total = share * tree.impurity
            removed = total - np.bincount(tree.parent[1:], total[1:], tree.n_nodes)
        else:  # the same squared error, in a unit that floats can hold
            means = tree.value[:, 0] / abs(tree.value).max()
            moved = share * (means - means[tree.parent]) ** 2
            removed = np.bincount(tree.parent[1:], moved[1:], tree.n_nodes)
        splits = ~tree.is_leaf
        gains = np.bincount(tree.feature[splits], removed[splits].clip(0), self.n_features_in_)
        return gains / (gains.sum() or 1.0)

    def _fit(self, opened: AbstractContextManager[FitInput]) -> None:
        with opened as given:
            dataset, devices = given.dataset, given.dataset.device_names()
            settings = self._settings(dataset.targets.count_weighty_rows(), len(dataset.n_levels))
            builder = TreeBuilder(dataset)
            with progress_bar(
                f"{type(self).__name__} on {devices}", bool(self.verbose)
            ) as progress:
                tree = self._grow_pruned(builder, given, settings, progress)
            schema = noting_complete_columns(dataset, tree, builder.features_with_gaps)
        self._adopt(tree, schema, dataset.targets.classes)
        self.device_ = devices

    @contextmanager
    def _opened(
        self, X: Any, y: Any, weights: Any, validation_data: Any = None, groups: Any = None
    ) -> Iterator[FitInput]:
        """Check the parameters and the data, and hand the data to devices."""
        self._validate_params()
        self._check_pruning(validation_data, groups)
        resources = self._resources(weights is not None)
        reader = Reader(self._regression, self.categorical_features)
        with ExitStack() as stack:
            data = stack.enter_context(
                open_data(X, y, weights, groups, reader, resources.memory_limit)
            )
            by_class = data.class_weights(getattr(self, "class_weight", None))
            dataset, groups = place(self._prepare(data.weighted(by_class)), resources), data.groups
            del data  # which the shards may have copied
            if is_lazy(X):
                return_freed_memory()
            validation = None
            if validation_data is not None:
                opened = open_validation(validation_data, dataset, by_class, resources)
                validation = stack.enter_context(opened)
            weighting = Weighting(weights is not None, by_class)
            yield FitInput(dataset, validation, groups, None if is_lazy(X) else X, weighting)

    def _prepare(self, data: Data) -> Data:
        """Adapt the data to the algorithm, or refuse it."""
        return data

    def _adopt(self, tree: Tree, schema: Schema, classes: NDArray[Any] | None) -> None:
        """Become the fitted model of a tree."""
        self.tree_, self.schema_ = tree, schema
        self.n_features_in_ = n_features = len(schema.features)
        self.max_features_ = self._max_features(n_features) or n_features
        self.n_outputs_ = 1
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if classes is not None:
            self.classes_, self.n_classes_ = classes, len(classes)

    def _fitted_tree(self) -> Tree:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.tree_

    def _predictor(self) -> Predictor:
        tree, kept = self._fitted_tree(), _PREDICTORS.get(self)
        if kept is None or kept[0] is not tree or kept[1] is not self.schema_:
            kept = _PREDICTORS[self] = tree, self.schema_, Predictor(tree, self.schema_)
        return kept[2]

    def _is_lazy(self, X: Any) -> bool:
        self._fitted_tree()
        return is_lazy(X)

    def _answer(self, question: Question, X: Any) -> Any:
        if isinstance(X, Sample):
            return X.answer(question, self.tree_)
        with naming_exhausted_memory():
            predictor, table = self._predictor(), conform(X, self.schema_, by_rows=True)
            return question(predictor, table, self._n_threads())

    def _values(self, X: Any) -> Array:
        if self._is_lazy(X):
            return by_parts(type(self)._values, self, X, self.tree_.value[:0])
        return self._answer(Predictor.values, X)

    def _repr_html_inner(self) -> str:
        """What a notebook shows: the tree itself, unless its page would weigh the notebook down."""
        if self.__sklearn_is_fitted__() and self.tree_.n_leaves <= _DISPLAYED_LEAVES:
            return export_html(self)._repr_html_()
        return estimator_html_repr(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self)} | html

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class TreeClassifier(ClassifierMixin, BaseTree):
    """A tree that predicts classes."""

    class_weight: Any = None

    _regression = False
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = BaseTree._parameter_constraints | {
        "class_weight": [dict, StrOptions({"balanced"}), None]
    }
    __metadata_request__predict_proba = _NOT_ROUTED

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Each row's most probable class. For rows on a GPU, labels other than text stay there."""
        if self._is_lazy(X):
            return by_parts(type(self).predict, self, X, self.classes_[:0])
        positions = self._answer(Predictor.classes, X)
        if isinstance(positions, np.ndarray) or self.classes_.dtype.kind not in "biuf":
            return self.classes_.take(to_host(positions))
        with naming_exhausted_memory(), device_of(positions):
            return beside(positions, self.classes_).take(positions)

    def predict_proba(self, X: Any, check_input: bool = True) -> Array:
        """Each row's class probabilities, in the order of `classes_`."""
        return self._values(X)

    def predict_log_proba(self, X: Any) -> Array:
        """The natural logarithm of `predict_proba`."""
        if self._is_lazy(X):
            return by_parts(type(self).predict_log_proba, self, X, self.tree_.value[:0])
        probabilities = self._values(X)
        with naming_exhausted_memory(), device_of(probabilities), np.errstate(divide="ignore"):
            return np.log(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions."""
        from sklearn.metrics import accuracy_score

        y, predicted, weights = truth_and_predictions(self, X, y, sample_weight)
        if predicted.dtype == object:  # which scikit-learn would sort, to find the labels
            truth = read_target(y, None, len(predicted), regression=False)
            assert truth.classes is not None
            if isinstance(truth.classes[0], str) and isinstance(predicted[0], str):
                y = predicted == truth.classes.astype(object)[truth.values]
                predicted = np.ones_like(y)
        return accuracy_score(y, predicted, sample_weight=weights)


class TreeRegressor(RegressorMixin, BaseTree):
    """A tree that predicts numbers."""

    _regression = True

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The weighted mean of y in each row's leaf."""
        return self._values(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R², of the predictions."""
        from sklearn.metrics import r2_score

        y, predicted, weights = truth_and_predictions(self, X, y, sample_weight)
        return r2_score(y, predicted, sample_weight=weights)
