"""Compiles kernels with numba-cuda-mlir. A block is a team, and takes every so-many-th task."""

import functools
import threading
from types import FunctionType
from typing import Any
from unittest import mock

import numpy as np
from numba_cuda_mlir import cuda, extending
from numba_cuda_mlir._mlir import ir
from numba_cuda_mlir._mlir.dialects import llvm, memref
from numba_cuda_mlir._mlir.dialects.func import FuncOp
from numba_cuda_mlir.lowering import record
from numba_cuda_mlir.lowering_utilities import index_of
from numba_cuda_mlir.mlir_lowering import generate_mangled_name
from numba_cuda_mlir.numba_cuda import types
from numba_cuda_mlir.numba_cuda.np.numpy_support import from_dtype
from numba_cuda_mlir.numba_cuda.typing.templates import AbstractTemplate

from .. import compiling
from ..primitives import Team
from ..statistics import USED_ROWS
from . import primitives, sorting  # noqa: F401 (they hold variants)
from .kernel import Binary, CudaKernel

MOST_WARPS = 32
_LOCAL_SHAPE = USED_ROWS, 15  # within the 1 KB that the driver sets aside for each thread anyway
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
            # Under the name that the call will ask for, or it would be compiled a second time.
            stem = f"{callee.py_func.__qualname__}_{id(callee)}"
            name = generate_mangled_name(stem, argument_types)
            callee._compile_as_device_callee(tuple(argument_types), abi_name=name)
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


class _AlignedAccess:
    """The compiler takes every record for a packed one, and would load its fields byte by byte."""

    def __getattr__(self, name: str) -> Any:
        return getattr(llvm, name)

    def load(self, *operands: Any, alignment: int) -> Any:
        return llvm.load(*operands)

    def store(self, *operands: Any, alignment: int) -> Any:
        return llvm.store(*operands)


def _contiguous(arguments: Any) -> Any:
    """Tell the compiler that arrays have no offset and a last stride of 1.

    It would fetch both at run time, and multiply every index by them.
    """


@extending.typing_registry.register_global(_contiguous)
class _SameType(AbstractTemplate):
    def generic(self, argument_types: Any, keywords: Any) -> Any:
        return argument_types[0](*argument_types)


@extending.lowering_registry.lower(_contiguous, types.Any)
def _lower_contiguous(builder: Any, target: Any, arguments: Any, keywords: Any) -> None:
    builder.store_var(target, _with_unit_strides(builder.load_var(arguments[0])))


def _with_unit_strides(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_with_unit_strides, value))
    if not isinstance(value.type, ir.MemRefType):
        return value
    rank, layout = value.type.rank, memref.extract_strided_metadata(value)
    sizes, strides = layout[2 : 2 + rank], [*layout[2 + rank : -1], index_of(1)]
    dynamic = [ir.ShapedType.get_dynamic_size()] * rank
    return memref.reinterpret_cast(
        value.type, value, [index_of(0)], sizes, strides, dynamic[:1], dynamic, dynamic
    )


def _numba_type(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return types.BaseTuple.from_types(list(map(_numba_type, argument)), type(argument))
    if getattr(argument, "ndim", 0):
        return types.Array(from_dtype(argument.dtype), argument.ndim, "C")
    return types.float64 if isinstance(argument, float) else types.int64


def _register_new_functions() -> None:
    global _n_functions, _n_records
    for variants in compiling.functions[_n_functions:]:
        _register(variants)
        _n_functions += 1
    for named_tuple in compiling.records[_n_records:]:
        extending.lowering_registry.lower(named_tuple, types.VarArg(types.Any))(_construct)
        _n_records += 1
    extending.refresh_registries()


def compile_kernel(kernel: CudaKernel, arguments: tuple[Any, ...], capability: str) -> Binary:
    """Machine code for GPUs of a compute capability such as "90".

    It is `run(counter, tasks_each, arguments)`, and has `tasks_each` tasks, times `counter[0]`
    unless the counter is empty.
    """
    body, most_lanes, shared_type, least_blocks = kernel

    def run(counter: Any, tasks_each: int, arguments: Any) -> None:
        n_tasks = tasks_each * (counter[0] if counter.shape[0] > 0 else 1)
        exchange = cuda.shared.array(MOST_WARPS, np.int64)
        shared, local = cuda.shared.array(0, shared_type), cuda.local.array(_LOCAL_SHAPE, np.int64)
        team = Team(compiling.int64(cuda.blockIdx.x), exchange, shared, local)
        task, contiguous = team.number, _contiguous(arguments)
        while task < n_tasks:
            body(task, team, *contiguous)
            cuda.syncthreads()
            task += cuda.gridDim.x

    run.__name__ = run.__qualname__ = body.__name__
    with _lock, mock.patch.object(record, "llvm", _AlignedAccess()):
        _register_new_functions()
        bounds = most_lanes, least_blocks
        dispatcher = cuda.jit(run, chip=f"sm_{capability}", launch_bounds=bounds, **_OPTIONS)
        signature = types.void(types.int64[::1], types.int64, _numba_type(arguments))
        compiled = dispatcher.compile(signature).metadata
    return Binary(compiled["func_name"], compiled["cubin"], compiled["ptx"])
