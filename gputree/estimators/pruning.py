"""The pruning parameters and methods that all the estimators share."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints

from gputree.dataset import Dataset
from gputree.estimators.observing import Weighting, observe
from gputree.estimators.parameters import TreeParameters
from gputree.estimators.scoring import read_scoring
from gputree.executors.sharded import Sharded
from gputree.grower import Monitor, TreeBuilder
from gputree.pruning.cost_complexity import CostComplexityPath
from gputree.pruning.cross_validation import PruningTable, cross_validate
from gputree.pruning.error_based import collapse, prune_error_based
from gputree.pruning.folds import FoldMaker
from gputree.pruning.merging import merge_same_class
from gputree.pruning.pessimistic import prune_pessimistic
from gputree.pruning.raising import prune_with_raising
from gputree.pruning.reduced_error import prune_reduced_error
from gputree.pruning.sample import Rows, Sample
from gputree.pruning.subtrees import Floats, rows_per_weight, training_errors
from gputree.pruning.totals import class_totals
from gputree.settings import Algorithm, Settings
from gputree.table.schema import Schema
from gputree.tree import Tree

type Progress = Callable[[float], None] | None

_NEEDS_CLASSES = ("pessimistic", "error_based")
_HOLDS_OUT_ROWS = ("reduced_error", "cross_validation")
_ALPHA = Interval(Real, 0, None, closed="left")


class FitInput(NamedTuple):
    """What `fit` was given, once it is read."""

    dataset: Dataset
    validation: Dataset | None
    groups: NDArray[Any] | None
    X: Any  # for scorers and splitters, if it is in memory
    weighting: Weighting


class PruningMixin(TreeParameters):
    """Grows a tree and prunes it as the estimator's parameters ask."""

    tree_: Tree
    schema_: Schema
    pruning_table_: PruningTable
    ccp_alpha_: float

    _regression: ClassVar[bool]
    _pruning_constraints: ClassVar[dict[str, list[Any]]] = {
        "pruning": [StrOptions({*_NEEDS_CLASSES, *_HOLDS_OUT_ROWS}), None],
        "ccp_alpha": [_ALPHA],
        "confidence": [Interval(Real, 0, 0.5, closed="right")],
        "subtree_raising": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "cv": ["cv_object"],
        "scoring": [str, callable, None],
        "cv_rule": [StrOptions({"one_standard_error", "minimum"})],
    }

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any
    ) -> Bunch:
        """The values of `ccp_alpha` at which the tree shrinks. This model is left as it is.

        Gives `ccp_alphas`, strictly rising from 0, and each subtree's `impurities` and `n_leaves`.
        """
        pruning = None if self.pruning == "cross_validation" else self.pruning
        model = clone(self).set_params(ccp_alpha=0.0, pruning=pruning)
        path = CostComplexityPath(model.fit(X, y, sample_weight, **fit_params).tree_)
        alphas = path.alphas()
        impurities = path.spans(alphas).total(path.cost)
        return Bunch(ccp_alphas=alphas, impurities=impurities, n_leaves=path.n_leaves(alphas))

    def prune(
        self,
        *,
        ccp_alpha: float | None = None,
        n_leaves: int | None = None,
        merge_leaves: bool = False,
    ) -> Self:
        """A copy of this fitted model with a smaller tree. It needs no data.

        `ccp_alpha` cuts the links that are no stronger, and `n_leaves` cuts the weakest until at
        most so many leaves remain. `merge_leaves` then joins siblings that predict the same class.
        """
        tree = self._fitted_tree()
        self._check_prune(ccp_alpha=ccp_alpha, n_leaves=n_leaves, merge_leaves=merge_leaves)
        path = CostComplexityPath(tree)
        alpha = max(ccp_alpha or 0.0, path.alpha_for(n_leaves) if n_leaves else 0.0)
        pruned, tree = copy(self), path.subtree(alpha)
        pruned.tree_ = merge_same_class(tree) if merge_leaves else tree
        complete = sorted(set(self.schema_.complete) & set(pruned.tree_.tested_features))
        pruned.schema_ = replace(self.schema_, complete=tuple(complete))
        pruned.ccp_alpha = max(alpha, self.ccp_alpha)
        pruned._record(None)
        return pruned

    def _check_prune(self, **given: Any) -> None:
        constraints = {
            "ccp_alpha": [_ALPHA, None],
            "n_leaves": [Interval(Integral, 1, None, closed="left"), None],
            "merge_leaves": ["boolean"],
        }
        validate_parameter_constraints(constraints, given, "prune")
        if given == {"ccp_alpha": None, "n_leaves": None, "merge_leaves": False}:
            raise ValueError("prune needs ccp_alpha, n_leaves or merge_leaves=True.")
        if given["merge_leaves"] and self._regression:
            raise ValueError("merge_leaves joins leaves of the same class, so needs a classifier.")

    def _grow_pruned(
        self, builder: TreeBuilder, given: FitInput, settings: Settings, progress: Progress
    ) -> Tree:
        fit, table = _Fit(self, builder, given, settings, progress), None
        with given.dataset.device.selected():
            if self.pruning == "cross_validation":
                tree, table = fit.cross_validated()
            elif self.pruning == "reduced_error":
                tree = fit.reduced_error()
            elif self.pruning == "error_based":
                tree = fit.error_based()
            else:
                tree = fit.pessimistic() if self.pruning else fit.grow()
            if table is None and self.ccp_alpha:
                tree = CostComplexityPath(tree).subtree(self.ccp_alpha)
            is_clipped = settings.monotonic is not None
            observed = observe(tree, fit.sample(fit.grown_on), given.weighting, is_clipped)
        self._record(table)
        return tree if observed is None else replace(tree, observed=observed)

    def _check_pruning(self, validation_data: Any, groups: Any) -> None:
        if self._regression and self.pruning in _NEEDS_CLASSES:
            raise ValueError(
                f"pruning={self.pruning!r} counts misclassified rows, so needs a classifier. "
                "For regression, use 'reduced_error', 'cross_validation' or ccp_alpha."
            )
        if validation_data is not None and self.pruning != "reduced_error":
            raise ValueError(
                f"validation_data is for pruning='reduced_error', but pruning={self.pruning!r}."
            )
        holds_out = self.pruning in _HOLDS_OUT_ROWS and validation_data is None
        if groups is not None and not holds_out:
            raise ValueError(
                "groups decides which rows are held out, but none are. It is for "
                "pruning='cross_validation', or 'reduced_error' without validation_data."
            )

    def _record(self, table: PruningTable | None) -> None:
        if table is not None:
            self.pruning_table_, self.ccp_alpha_ = table, float(table.alpha[table.chosen])
            return
        for name in ("pruning_table_", "ccp_alpha_"):
            self.__dict__.pop(name, None)


@dataclass
class _Fit:
    """One call of `fit`, which may grow several trees on the same coded table."""

    model: PruningMixin
    builder: TreeBuilder
    given: FitInput
    settings: Settings
    progress: Progress
    grown_on: Sharded[Rows] | None = None  # the rows of the final tree, if not all

    def sample(self, rows: Sharded[Rows] | None = None) -> Sample:
        return Sample(self.given.dataset, rows)

    def grow(self, rows: Sharded[Rows] | None = None, number: int = 0, out_of: int = 1) -> Tree:
        report = self.progress
        progress = report and (lambda done: report((number + done) / out_of))
        tree = self.builder.grow(self.given.dataset.targets, self.settings, rows, Monitor(progress))
        return collapse(tree) if self.settings.algorithm == Algorithm.C45 else tree

    def pessimistic(self) -> Tree:
        return prune_pessimistic(self.grow(), self._errors)

    def error_based(self) -> Tree:
        tree = self.grow()
        if self.settings.algorithm != Algorithm.C45:
            tree = collapse(tree, self._errors)
        confidence = float(self.model.confidence)
        # A raised subtree gets other rows, whose class shares might break a monotonic constraint.
        if self.model.subtree_raising and not any(self.settings.monotonic or ()):
            return prune_with_raising(tree, self.sample(), confidence, self.settings.objective)
        return prune_error_based(tree, confidence, self._errors)

    def reduced_error(self) -> Tree:
        if self.given.validation is not None:
            return prune_reduced_error(self.grow(), Sample(self.given.validation))
        self.grown_on, held_out = self._fold_maker().hold_out(self.model.validation_fraction)
        return prune_reduced_error(self.grow(self.grown_on), self.sample(held_out))

    def cross_validated(self) -> tuple[Tree, PruningTable]:
        scoring = read_scoring(self.model, self.given.X, self.given.dataset.targets.summary)
        folds = self._fold_maker().folds(self.model.cv, self.given.X)
        path, *fold_paths = (
            CostComplexityPath(self.grow(rows, number, len(folds) + 1))
            for number, rows in enumerate([None, *(fold.training for fold in folds)])
        )
        table = cross_validate(
            path,
            self.sample(),
            [
                (own, self.sample(fold.held_out))
                for own, fold in zip(fold_paths, folds, strict=True)
            ],
            scoring,
            lowest_alpha=float(self.model.ccp_alpha),
            one_standard_error=self.model.cv_rule == "one_standard_error",
        )
        return path.subtree(table.alpha[table.chosen]), table

    def _errors(self, tree: Tree) -> tuple[Floats, Floats]:
        """Under a monotonic constraint, a node's values are not the shares of its rows."""
        rows, errors = training_errors(tree)
        if self.settings.monotonic is not None:
            totals = class_totals(tree, self.sample())
            errors = (totals.class_weights.sum(axis=1) - totals.correct) * rows_per_weight(tree)
        return rows, errors

    def _fold_maker(self) -> FoldMaker:
        seed = 0 if self.model.random_state is None else self.settings.seed
        return FoldMaker(self.given.dataset, self.given.groups, seed)
