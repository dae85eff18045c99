"""Rows in the form that the kernels read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A NumPy array, or a CuPy one, which has the same interface.
type Array = NDArray[Any]


@dataclass(frozen=True)
class Column:
    """One column of native-endian float32, float64, int8 to int64 or uint8 to uint32.

    NaN is missing among floats, and `missing_marker` among integers. A column that has a marker
    does not hold the largest int64. Categories are integer codes from 0.
    """

    values: Array
    missing_marker: int | None = None
    has_found_levels: bool = False  # as read: its categories came from its rows, not its type
    has_lowered_largest: bool = False  # as read: the largest int64 was moved down by one
    unrounded: Any = None  # as read: the NumPy or Arrow array of which these floats are rounded

    def missing(self) -> Array:
        """Which rows have no value."""
        if self.missing_marker is None:
            return self.values != self.values
        return self.values == self.missing_marker


@dataclass(frozen=True)
class Table:
    """The features, uncopied where possible, all on the host or all on one GPU.

    `data` is a list of columns or, when every feature is a plain number of one of `Column`'s
    dtypes, one 2-D array or one SciPy CSC matrix with sorted indices and no duplicates.
    Arrays may be strided or read-only. At prediction, FLOAT and INTEGER features may each be given
    as floats (in the user's units) or as integers (less the feature's offset).
    """

    data: Sequence[Column] | Array
    n_rows: int
    n_features: int
    on_gpu: bool = False


@dataclass(frozen=True)
class Target:
    """What is learnt, as contiguous arrays on the host or on the GPU."""

    values: Array  # int32 positions in `classes`, or finite float64 for regression
    weights: Array | None = None  # finite float64, at least 0, class weights included
    classes: NDArray[Any] | None = None  # sorted labels that occur; None for regression
    class_order: NDArray[np.int32] | None = None  # who wins ties first; None is sorted order
    levels: tuple[Any, ...] = ()  # that the target's type declares, whether or not they occur
    n_weightless_classes: int = 0  # whose rows all weigh 0; counted only for C4.5
    weight_unit: float = 1.0  # what the given weights have been divided by

    @property
    def is_regression(self) -> bool:
        return self.classes is None

    @property
    def n_declared_classes(self) -> int:
        if self.classes is None:
            return 0
        return len(self.levels) or len(self.classes) - self.n_weightless_classes

    def without_rows(self) -> "Target":
        weights = None if self.weights is None else np.empty(0)
        return replace(self, values=np.empty(0, self.values.dtype), weights=weights)
