"""The primitives that Numba has no words for, as LLVM instructions."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from .. import primitives
from ..compiling import Array, compiled, int64, variant

INTERRUPTED = 2**62  # as the next free task of a queue


def _atomic(operation: str) -> Any:
    def apply(_: Any, address: Any, value: Any, like: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            pointer = builder.inttoptr(arguments[0], arguments[1].type.as_pointer())
            return builder.atomic_rmw(operation, pointer, arguments[1], "monotonic")

        return like.dtype(types.int64, like.dtype, like), emit

    return intrinsic(apply)


def _bit_cast(source: Any, result: Any) -> Any:
    def apply(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(result))

        return result(source), emit

    return intrinsic(apply)


@intrinsic
def _load(_: Any, address: Any, number_class: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = context.get_value_type(signature.return_type)
        return builder.load(builder.inttoptr(arguments[0], loaded.as_pointer()), align=1)

    return number_class.instance_type(types.int64, number_class), emit


@intrinsic
def _load_atomically(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], arguments[0].type.as_pointer())
        return builder.load_atomic(pointer, "monotonic", 8)

    return types.int64(types.int64), emit


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        read, keep, data = word(0), word(3), word(1)
        builder.call(
            function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), read, keep, data]
        )

    return types.void(types.int64), emit


@intrinsic
def _add_vector(_: Any, address: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        vector = ir.Constant(ir.VectorType(ir.IntType(64), len(values)), None)
        for place, value in enumerate(cgutils.unpack_tuple(builder, arguments[1])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(place))
        pointer = builder.inttoptr(arguments[0], vector.type.as_pointer())
        builder.store(builder.add(builder.load(pointer, align=8), vector), pointer, align=8)

    return types.void(types.int64, types.UniTuple(types.int64, len(values))), emit


_add, _max = _atomic("add"), _atomic("max")
_to_bits, _to_float = _bit_cast(types.float64, types.int64), _bit_cast(types.int64, types.float64)
_to_single_bits = _bit_cast(types.float32, types.uint32)


@variant(primitives.address_of, on="cpu")
def _address_of(array: Array, index: int) -> int:
    return int64(array.ctypes.data) + index * array.strides[0]


@compiled
def _element(array: Array, index: int) -> int:
    array[primitives.unsigned(index)]  # costs nothing, unless Numba's bounds checks are on
    return primitives.address_of(array, index)


@variant(primitives.add_atomically, on="cpu")
def _add_atomically(array: Array, index: int, value: int) -> int:
    return _add(_element(array, index), value, array)


@variant(primitives.add_four_in_team, on="cpu")
def _add_four(array: Array, index: int, values: tuple[int, int, int, int]) -> None:
    _element(array, index + 3)
    _add_vector(int64(array.ctypes.data) + 8 * index, values)


@variant(primitives.raise_atomically, on="cpu")
def _raise_atomically(array: Array, index: int, value: int) -> None:
    _max(_element(array, index), value, array)


@variant(primitives.lowest_bit, on="cpu")
def _lowest_bit(bits: int) -> int:
    return trailing_zeros(bits)


@variant(primitives.is_interrupted, on="cpu")
def _is_interrupted(team: primitives.Team) -> bool:
    return _load_atomically(primitives.address_of(team.exchange, 0)) >= INTERRUPTED


@variant(primitives.bits_of, on="cpu")
def _bits_of(value: float) -> int:
    return _to_bits(value)


@variant(primitives.single_bits_of, on="cpu")
def _single_bits_of(value: float) -> int:
    return int64(_to_single_bits(np.float32(value)))


@variant(primitives.float_from, on="cpu")
def _float_from(bits: int) -> float:
    return _to_float(bits)


@variant(primitives.load_float, on="cpu")
def _load_float(memory: Any, address: int, n_bytes: int) -> float:
    return np.float64(_load(address, np.float32)) if n_bytes == 4 else _load(address, np.float64)


@variant(primitives.load_integer, on="cpu")
def _load_integer(memory: Any, address: int, n_bytes: int) -> int:
    if n_bytes == 8:
        return _load(address, np.int64)
    if n_bytes == 4:
        return int64(_load(address, np.int32))
    return int64(_load(address, np.int16) if n_bytes == 2 else _load(address, np.int8))


@variant(primitives.prefetch, on="cpu")
def _prefetch_address(address: int) -> None:
    _prefetch(address)
