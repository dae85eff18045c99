"""What the CUDA compiler takes and gives. Code that finds it in the cache needs no compiler."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..compiling import Array, compiled
from ..primitives import Team


class CudaKernel(NamedTuple):
    body: Callable[..., None]
    most_lanes: int
    shared_type: Any = np.int64  # of `team.shared`
    least_blocks: int = 1  # that a multiprocessor must have registers for


class Binary(NamedTuple):
    entry: str
    cubin: bytes
    ptx: str  # which the cubin was assembled from


class Memory(NamedTuple):
    """One buffer, viewed as integers of each size."""

    bytes: Array
    shorts: Array
    words: Array
    longs: Array


@compiled
def do_nothing(task: int, team: Team, _: int) -> None:
    """A kernel with which to try the compiler and the driver."""
