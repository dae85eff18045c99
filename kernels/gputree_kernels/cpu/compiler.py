"""Compiles kernels with Numba. A thread that calls one takes tasks until none are left."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NopythonTypeInference
from numba.extending import overload

from .. import compiling
from ..caching import cache_on_disk
from ..primitives import Team, add_atomically, is_interrupted
from . import gathering, predicting, primitives, sorting  # noqa: F401 (they hold variants)

# Nothing allocates, so arrays need no reference counts, which would cost more than most loops.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_lock = threading.Lock()
_n_registered = 0
_entry_points: dict[Any, Callable[..., None]] = {}


@register_pass(mutates_CFG=False, analysis_only=False)
class _DropReferenceCounts(FunctionPass):
    """Runs after typing, which would otherwise refuse functions that return a view."""

    _name = "gputree_drop_reference_counts"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.targetctx.enable_nrt = False
        return False


class _LinkOnlyCompiler(Compiler):
    """For a function that only kernels call: it is optimised as part of them, not also alone."""

    def define_pipelines(self) -> Any:
        state = self.state
        library = state.targetctx.codegen().create_library(state.func_id.func_qualname)
        library._optimize_final_module = lambda: None
        # This would hand it to LLVM's engine, which makes machine code of all that it is given.
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        # Numba files a function under its entry point, which must be a distinct built-in.
        state.targetctx.get_executable = lambda *_: object().__dir__
        state.library, state.targetctx.enable_nrt = library, True
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(_DropReferenceCounts, NopythonTypeInference)
        pipeline.finalize()
        return [pipeline]


def _register(variants: compiling.Variants) -> None:
    options = _OPTIONS | {"forceinline": variants.inline, "pipeline_class": _LinkOnlyCompiler}

    @overload(variants.default, jit_options=options, strict=False)
    def select(*argument_types: Any) -> Callable[..., Any]:
        return variants.select("cpu", argument_types)


@functools.cache
def cpu_kernel(body: Callable[..., None]) -> Any:
    """Returns `run(queue, n_tasks, chunk, team, arguments)`; `queue[0]` is the next free task."""
    global _n_registered
    with _lock:
        for variants in compiling.functions[_n_registered:]:
            _register(variants)
            _n_registered += 1

    def run(queue: Any, n_tasks: int, chunk: int, number: int, arguments: Any) -> None:
        team, first = Team(number, queue, 0, 0), add_atomically(queue, 0, chunk)
        while first < n_tasks:
            for task in range(first, min(first + chunk, n_tasks)):
                if is_interrupted(team):
                    return
                body(task, team, *arguments)
            first = add_atomically(queue, 0, chunk)

    run.__qualname__ = body.__name__
    return cache_on_disk(numba.njit(run, nogil=True, **_OPTIONS), body.__name__)


def entry_point(body: Callable[..., None], arguments: tuple[Any, ...]) -> Callable[..., None]:
    """`cpu_kernel`, compiled for these arguments. Numba takes far longer to type nested tuples."""
    key = body, _signature(arguments)
    if key not in _entry_points:
        types = map(numba.typeof, (np.zeros(1, np.int64), 0, 0, 0, arguments))
        _entry_points[key] = cpu_kernel(body).compile(tuple(types))
    return _entry_points[key]


def _signature(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    kinds: list[Any] = [type(arguments)]
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            kinds += argument.dtype, argument.ndim, argument.flags.num
        else:
            kinds.append(_signature(argument) if isinstance(argument, tuple) else type(argument))
    return tuple(kinds)
