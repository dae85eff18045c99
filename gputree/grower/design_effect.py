"""How much unequal weights raise what a split gains by chance."""

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.targets import ShardTargets, Targets
from gputree.executors.sharded import Sharded
from gputree.executors.sums import Sums, summed
from gputree.table.columns import Array
from gputree.table.placement import to_host

# Weights are capped at that of this rank: most nodes hold none of a few outliers.
_CAP_RANK = 10
_DECIMALS = 6  # so that the unit of the weights leaves no trace


def design_effect(targets: Targets, rows: Sharded[Array]) -> float:
    """Kish's: the number of rows over their effective number. It is 1 for equal weights."""
    cap = np.sort(np.concatenate(targets.parts.collect(_heaviest, rows)))[-_CAP_RANK:].item(0)
    total, squares = summed(targets.parts, _add_moments, 2, rows, cap).tolist()
    return round(sum(rows.collect(len)) * squares / total**2, _DECIMALS)


def _heaviest(targets: ShardTargets, rows: Array) -> NDArray[np.float64]:
    return to_host(np.sort(targets.outcomes.weights[rows])[-_CAP_RANK:])


def _add_moments(targets: ShardTargets, sums: Sums, rows: Array, cap: float) -> None:
    weights, groups = np.minimum(targets.outcomes.weights[rows], cap) / cap, np.zeros_like(rows)
    sums.add(groups, weights)
    sums.add(groups + 1, weights * weights)
