"""`monotonic_cst`: holds each node's prediction within the limits that it inherited."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gputree.tree import Tree
from gputree_kernels.criteria import Objective

type Floats = NDArray[np.float64]


def clipped(tree: Tree, lower: Floats, upper: Floats, objective: Objective) -> Tree:
    """The limits are on the mean, or on the first class's share.

    A node's impurity becomes the loss of what it predicts, so a split gains nothing if the limits
    leave both sides with the same prediction.
    """
    value = tree.value.copy()
    value[:, 0] = value[:, 0].clip(lower, upper)
    value[:, 1:] = 1 - value[:, :1]
    moved = np.flatnonzero(value[:, 0] != tree.value[:, 0])
    observed, predicted, impurity = tree.value[moved], value[moved], tree.impurity.copy()
    chosen = tree.most_probable(predicted) if len(tree.class_order) else moved[:0]
    with np.errstate(over="ignore"):  # as the impurity itself may
        impurity[moved] += objective.excess_loss(observed, predicted, chosen)
    return replace(tree, value=value, impurity=impurity)
