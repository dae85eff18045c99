"""Decorators that make one plain Python function compile for both the CPU and CUDA.

They only take notes. `cpu.compiler` and `cuda.compiler` hand the notes to their compilers, and
nothing is compiled until a kernel is first launched.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import UnionType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# On either processor. Numba ignores these, and compiles for the types that it is given.
type Array = NDArray[Any]
type Int32s = NDArray[np.int32]
type Int64s = NDArray[np.int64]
type Floats = NDArray[np.float64]
# Widens what a kernel has loaded. The GPU compiler misreads unsigned indices that are not.
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
type Processor = Literal["cpu", "cuda"]


@dataclass
class Variants:
    """The bodies that a function has, and which processor and leading arguments each is for."""

    default: Callable[..., Any]
    inline: bool
    special: list[tuple[Processor | None, tuple[Any, ...], Callable[..., Any]]] = field(
        default_factory=list
    )

    def select(self, processor: Processor, argument_types: tuple[Any, ...]) -> Callable[..., Any]:
        classes = tuple(map(_python_class, argument_types))
        for only_on, leading, body in self.special:
            if only_on in (None, processor) and all(map(issubclass, classes, leading)):
                return body
        return self.default


functions: list[Variants] = []
records: list[type] = []


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function, which is inlined there. It must not allocate."""
    functions.append(Variants(function, inline=True))
    return function


def compiled_once[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compiled`, for a long function that is not worth a copy at each call."""
    functions.append(Variants(function, inline=False))
    return function


def variant[Function: Callable[..., Any]](
    of: Callable[..., Any], *leading: type | UnionType, on: Processor | None = None
) -> Callable[[Function], Function]:
    """Replace a compiled function where its first arguments have these classes, or on a processor.

    A class is a named tuple's, a union of those, or `np.ndarray`. It is chosen while compiling.
    """

    def note(body: Function) -> Function:
        next(f for f in functions if f.default is of).special.append((on, leading, body))
        return body

    return note


def record[Function: Callable[..., Any]](named_tuple: Function) -> Function:
    """Let kernels construct a named tuple, from positional arguments."""
    records.append(named_tuple)  # type: ignore[arg-type]
    return named_tuple


def _python_class(numba_type: Any) -> type:
    if hasattr(numba_type, "layout"):
        return np.ndarray
    return getattr(numba_type, "instance_class", tuple if hasattr(numba_type, "types") else object)
