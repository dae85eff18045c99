"""Compiles kernels with numba-cuda-mlir. A block is a team, and takes every so-many-th task."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np
from numba_cuda_mlir import cuda as cuda
from numba_cuda_mlir import extending
from numba_cuda_mlir._mlir import ir
from numba_cuda_mlir._mlir.dialects.func import FuncOp
from numba_cuda_mlir.cuda import libdevice as libdevice
from numba_cuda_mlir.numba_cuda import types
from numba_cuda_mlir.numba_cuda.core import config
from numba_cuda_mlir.numba_cuda.typing.templates import AbstractTemplate

from .. import compiling
from ..caching import cache_on_disk
from ..primitives import Team

MOST_WARPS = 32
_OPTIONS = {"annotations_as_signatures": False}
_lock = threading.RLock()
_n_functions = _n_records = 0


@compiling.compiled
def _length(items: Any) -> int:
    return len(items)


@compiling.variant(_length, np.ndarray)
def _array_length(items: Any) -> int:
    return items.shape[0]


@functools.cache
def _device_function(body: Any) -> Any:
    if body is not _length:
        # The compiler's own `len` counts all the elements of a 2-D array, not its rows.
        names = tuple("true_len" if name == "len" else name for name in body.__code__.co_names)
        code = body.__code__.replace(co_names=names)
        body = FunctionType(code, body.__globals__ | {"true_len": _length})
    return cuda.jit(body, device=True, inline="never", **_OPTIONS)


def _register(variants: compiling.Variants) -> None:
    """Make calls go to a device function.

    `extending.overload` would do, but it compiles a callee anew at each call, and each of that
    one's callees again, which takes many minutes for the larger kernels.
    """

    @extending.typing_registry.register_global(variants.default)
    class Typing(AbstractTemplate):
        def generic(self, argument_types: Any, keywords: Any) -> Any:
            callee = _device_function(variants.select("cuda", argument_types))
            return types.Dispatcher(callee).get_call_type(self.context, argument_types, keywords)

    @extending.lowering_registry.lower(variants.default, types.VarArg(types.Any))
    def call(builder: Any, target: Any, arguments: Any, keywords: Any) -> None:
        argument_types = tuple(builder.get_numba_type(each.name) for each in arguments)
        callee = _device_function(variants.select("cuda", argument_types))
        result = builder.build_user_defined_function_call(target, callee, arguments, keywords)
        builder.store_var(target, result)
        _hide_callees(builder)


def _hide_callees(builder: Any) -> None:
    """Make linked functions internal, or each would be compiled on its own as well as inlined."""
    for linked in builder.mlir_gpu_module.regions[0].blocks[0]:
        is_finished = isinstance(linked, FuncOp) and linked != builder.mlir_funcOp
        if is_finished and "sym_visibility" not in linked.attributes:
            linked.attributes["sym_visibility"] = ir.StringAttr.get("private")
            linked.attributes["llvm.linkage"] = ir.Attribute.parse("#llvm.linkage<internal>")


def _construct(builder: Any, target: Any, arguments: Any, keywords: Any) -> None:
    """The compiler types a named tuple's constructor, but can build only a plain tuple."""
    builder.lower_build_tuple_expr_assign(target, arguments)


@functools.cache
def cuda_kernel(body: Callable[..., None], most_lanes: int, shared_type: Any = np.int64) -> Any:
    """Returns a kernel `run(n_tasks, arguments)`, for blocks of up to `most_lanes` threads."""
    global _n_functions, _n_records
    with _lock:
        for variants in compiling.functions[_n_functions:]:
            _register(variants)
            _n_functions += 1
        for named_tuple in compiling.records[_n_records:]:
            extending.lowering_registry.lower(named_tuple, types.VarArg(types.Any))(_construct)
            _n_records += 1
        extending.refresh_registries()

    def run(n_tasks: int, arguments: Any) -> None:
        exchange = cuda.shared.array(MOST_WARPS, np.int64)
        team = Team(compiling.int64(cuda.blockIdx.x), exchange, cuda.shared.array(0, shared_type))
        task = team.number
        while task < n_tasks:
            body(task, team, *arguments)
            cuda.syncthreads()
            task += cuda.gridDim.x

    run.__name__ = run.__qualname__ = body.__name__
    return cache_on_disk(cuda.jit(run, launch_bounds=most_lanes, **_OPTIONS), body.__name__)


@contextlib.contextmanager
def quiet_launches() -> Iterator[None]:
    """Launch without waiting for each array's stream, which is ours, or warning of small grids.

    These switches are process-wide, so they are put back for the user's own kernels.
    """
    with _lock:
        before = config.CUDA_ARRAY_INTERFACE_SYNC, config.CUDA_LOW_OCCUPANCY_WARNINGS
        config.CUDA_ARRAY_INTERFACE_SYNC = config.CUDA_LOW_OCCUPANCY_WARNINGS = 0
        try:
            yield
        finally:
            config.CUDA_ARRAY_INTERFACE_SYNC, config.CUDA_LOW_OCCUPANCY_WARNINGS = before
