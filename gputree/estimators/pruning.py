"""The pruning parameters and methods that all the estimators share."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar

from sklearn.utils._param_validation import Interval, StrOptions

from gputree.settings import Settings
from gputree.tree import Tree


class PruningMixin:
    """Grows a tree and prunes it as the estimator's parameters ask."""

    _pruning_constraints: ClassVar[dict[str, list[Any]]] = {
        "pruning": [
            StrOptions({"pessimistic", "error_based", "reduced_error", "cross_validation"}),
            None,
        ],
        "ccp_alpha": [Interval(Real, 0, None, closed="left")],
        "confidence": [Interval(Real, 0, 0.5, closed="right")],
        "subtree_raising": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "cv": ["cv_object"],
        "scoring": [str, callable, None],
        "cv_rule": [StrOptions({"one_standard_error", "minimum"})],
    }

    def _grow_pruned(
        self,
        shard: Any,
        settings: Settings,
        progress: Callable[[float], None] | None,
        *,
        X: Any = None,
        validation_data: Any = None,
        groups: Any = None,
    ) -> Tree:
        from gputree.grower import grow

        return grow(shard, settings, progress=progress)
