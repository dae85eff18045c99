"""Arrays on the host or on a GPU. NumPy's functions accept both; these helpers move them."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from narwhals.dependencies import is_cudf_series
from numpy.typing import NDArray

from gputree.extras import cuda_install_command
from gputree.memory import naming_exhausted_memory
from gputree.table.columns import Array

_CUDA_DEVICES = (2, 13)  # DLPack's numbers for device memory and managed memory
_EXACT_FLOAT_LIMIT = np.float64(2**53)


def as_array(data: Any) -> Array:
    """A NumPy or CuPy view of an array of any library, or a lossless array of a list."""
    if isinstance(data, np.ndarray):
        return data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    if isinstance(data, list | tuple):
        return _from_list(data)
    if getattr(data, "requires_grad", False):
        data = data.detach()
    gpu = _gpu_holding(data)
    if gpu is None:
        return np.asarray(data)
    cupy = _cupy()
    if isinstance(data, cupy.ndarray):
        return data
    # With either protocol, CuPy orders its current stream after the producer's work.
    with using_gpu(gpu):
        return cupy.from_dlpack(data) if _dlpack_gpu(data) is not None else cupy.asarray(data)


def as_float64(array: Array) -> Array:
    """Contiguous, and exact on a GPU too, where CuPy takes a subnormal float32 for 0."""
    if is_on_gpu(array) and array.dtype == np.float32:
        array = _widening_kernel()(array)
    return array.astype(np.float64, order="C", copy=False)


def comparable(array: Array) -> Array:
    """The same numbers, in a dtype that their device compares exactly."""
    return as_float64(array) if is_on_gpu(array) and array.dtype == np.float32 else array


def may_be_rounded(array: NDArray[Any]) -> bool:
    """Whether an array has floats so large that integers would have lost digits to become them."""
    return array.dtype.kind == "f" and bool((np.abs(array) >= _EXACT_FLOAT_LIMIT).any())


def is_on_gpu(array: Array) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def device_of(array: Any) -> AbstractContextManager[Any]:
    """The context in which to compute with an array, which may not be on the current GPU."""
    return using_gpu(array.device.id) if is_on_gpu(array) else nullcontext()


@contextmanager
def using_gpu(number: int) -> Iterator[None]:
    """Make a GPU current, and go back to the previous one only if this process has used that.

    Going back opens a context there, which takes hundreds of megabytes and fails if it is full.
    """
    runtime = _cupy().cuda.runtime
    previous = runtime.getDevice()
    runtime.setDevice(number)
    try:
        yield
    finally:
        if previous != number and _has_context(previous):
            runtime.setDevice(previous)


def to_host(array: Any) -> NDArray[Any]:
    return array.get() if is_on_gpu(array) else array


@naming_exhausted_memory()
def host_copy(data: Any) -> Any:
    """A GPU array or cuDF series of any library on the host, and anything else as it is."""
    if is_cudf_series(data):
        return data.to_pandas()
    return data if _gpu_holding(data) is None else to_host(as_array(data))


def beside(other: Array, array: Array) -> Array:
    """The array on the GPU of `other`, if that is on one."""
    if not is_on_gpu(other):
        return array
    with device_of(other):
        return _cupy().asarray(array)


def _gpu_holding(data: Any) -> int | None:
    """None if no one GPU does. An array that is spread over several can be gathered on the host."""
    try:
        if (gpu := _dlpack_gpu(data)) is not None or not is_on_gpu(data):
            return gpu
    except BufferError:
        return None
    runtime, (address, _) = _cupy().cuda.runtime, data.__cuda_array_interface__["data"]
    return runtime.pointerGetAttributes(address).device if address else runtime.getDevice()


def _dlpack_gpu(data: Any) -> int | None:
    kind, number = data.__dlpack_device__() if hasattr(data, "__dlpack_device__") else (None, None)
    return number if kind in _CUDA_DEVICES else None


def _has_context(gpu: int) -> bool:
    from cuda.bindings import driver  # CuPy does not offer this function

    _status, _flags, is_active = driver.cuDevicePrimaryCtxGetState(gpu)
    return bool(is_active)


@functools.cache
def _widening_kernel() -> Any:
    code = 'asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(narrow))'
    return _cupy().ElementwiseKernel("float32 narrow", "float64 wide", code, "gputree_widen")


def _from_list(rows: list[Any] | tuple[Any, ...]) -> NDArray[Any]:
    array = np.asarray(rows)
    # To find one dtype NumPy turns numbers into text, and rounds large integers to floats.
    if array.dtype.kind in "SU" or may_be_rounded(array):
        return np.array(rows, dtype=object)
    return array


def _cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise ImportError(
            f"The data is on a GPU, but CuPy cannot be imported ({error}). Copy the data to the "
            f"host, or run: {cuda_install_command()}"
        ) from error
    return cupy
