"""What the grower is asked to grow."""

import enum
from dataclasses import dataclass

from gputree_kernels.criteria import OBJECTIVES, Objective


class Algorithm(enum.StrEnum):
    CART = "cart"
    ID3 = "id3"
    C45 = "c45"


@dataclass(frozen=True)
class Settings:
    """An estimator's parameters, checked, with fractions of the rows or columns resolved."""

    algorithm: Algorithm = Algorithm.CART
    criterion: str = "gini"  # C4.5 takes "entropy"
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1  # for C4.5 this is M: a weight, which two branches must reach
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    max_leaf_nodes: int | None = None
    max_features: int | None = None
    max_bins: int | None = None
    monotonic: tuple[int, ...] | None = None  # -1, 0 or 1 a feature, for the mean or for class 1
    category_penalty: float = 0.0  # only CART has one
    seed: int = 0  # below 2**31
    is_stump: bool = False  # whether the root's split is grown only to be described

    @property
    def objective(self) -> Objective:
        return OBJECTIVES[self.criterion]
