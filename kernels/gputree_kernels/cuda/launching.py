"""Launches compiled kernels through CuPy, on its current GPU and stream.

The compiler's own launcher types every array of a named tuple anew, at each launch.
"""

import functools
from typing import Any

import cupy
import numpy as np

from ..caching import kept_on_disk
from .kernel import Binary, CudaKernel

_STATIC_SHARED_BYTES = 1024
_functions: dict[tuple[Any, ...], Any] = {}


class Launch:
    """A kernel with its arguments packed, which can be launched any number of times.

    It has `tasks_each` tasks, times what the counter holds when it runs, unless that is empty.
    """

    def __init__(
        self,
        kernel: CudaKernel,
        counter: Any,
        tasks_each: int,
        shared_bytes: int,
        arguments: tuple[Any, ...],
    ) -> None:
        self.kernel, self.arguments, self._shared_bytes = kernel, arguments, shared_bytes
        words: list[int] = []
        signature = [cupy.cuda.runtime.getDevice(), kernel]
        _flatten((counter, tasks_each, arguments), words, signature)
        if (key := tuple(signature)) not in _functions:
            _functions[key] = _load(key, arguments)
        self._function, self._counter = _functions[key].ptr, counter
        self._words = np.array(words, np.int64)
        self._pointers = self._words.ctypes.data + 8 * np.arange(len(words))
        self._parameters = self._pointers.ctypes.data

    def __call__(self, n_blocks: int, n_lanes: int) -> None:
        grid, stream = (n_blocks, 1, 1, n_lanes, 1, 1), cupy.cuda.get_current_stream().ptr
        cupy.cuda.driver.launchKernel(
            self._function, *grid, self._shared_bytes, stream, self._parameters, 0
        )


@functools.cache
def most_shared_bytes(gpu: int) -> int:
    """That a launch can ask for."""
    return cupy.cuda.Device(gpu).attributes["MaxSharedMemoryPerBlockOptin"] - _STATIC_SHARED_BYTES


def _flatten(arguments: tuple[Any, ...], parameters: list[Any], signature: list[Any]) -> None:
    """List the words that the compiled code takes, and what its choice depends on.

    An array is an MLIR memref: its address twice, an offset, its shape, and strides in elements.
    """
    signature += type(arguments), len(arguments)
    for argument in arguments:
        if isinstance(argument, cupy.ndarray):
            address, shape = argument.data.ptr, argument.shape
            if not argument._c_contiguous:
                raise ValueError("A kernel's arrays must be contiguous.")
            parameters += address, address, 0, *shape
            if len(shape) > 1:
                parameters += [stride // argument.itemsize for stride in argument.strides[:-1]]
            parameters.append(1)
            signature += argument.dtype, len(shape)
        elif isinstance(argument, tuple):
            _flatten(argument, parameters, signature)
        elif isinstance(argument, float):
            parameters.append(np.float64(argument).view(np.int64))
            signature.append(float)
        elif isinstance(argument, int | np.integer | np.bool_):
            parameters.append(int(argument))
            signature.append(int)
        else:
            raise TypeError(f"A CUDA kernel cannot take a {type(argument)}.")


def _load(key: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
    (gpu, kernel, *signature), capability = key, cupy.cuda.Device().compute_capability

    def compile_() -> Binary:
        from .compiler import compile_kernel

        return compile_kernel(kernel, arguments, capability)

    # NVRTC's version stands for a CUDA toolkit that was not installed as a Python package.
    variant = capability, cupy.cuda.nvrtc.getVersion(), kernel[1:], signature
    binary, module = kept_on_disk(kernel.body, "cuda", repr(variant), compile_), cupy.cuda.Module()
    module.load(binary.cubin)
    function, driver = module.get_function(binary.entry), cupy.cuda.driver
    driver.funcSetAttribute(
        function.ptr, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most_shared_bytes(gpu)
    )
    return function
