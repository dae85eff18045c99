"""Arrays on the host or on a GPU. NumPy's functions accept both; these helpers move them."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from narwhals.dependencies import is_cudf_series
from numpy.typing import NDArray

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
    # With either protocol, CuPy orders its current stream after the producer's work.
    if _is_cuda_dlpack(data):
        return data if isinstance(data, _cupy().ndarray) else _cupy().from_dlpack(data)
    if hasattr(data, "__cuda_array_interface__"):
        return _cupy().asarray(data)
    return np.asarray(data)


def may_be_rounded(array: NDArray[Any]) -> bool:
    """Whether an array has floats so large that integers would have lost digits to become them."""
    return array.dtype.kind == "f" and bool((np.abs(array) >= _EXACT_FLOAT_LIMIT).any())


def is_on_gpu(array: Array) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def device_of(array: Array) -> AbstractContextManager[Any]:
    """The context in which to compute with an array, which may not be on the current GPU."""
    return array.device if is_on_gpu(array) else nullcontext()


def to_host(array: Array) -> NDArray[Any]:
    return array.get() if is_on_gpu(array) else array


def host_copy(data: Any) -> Any:
    """A GPU array or cuDF series of any library on the host, and anything else as it is."""
    if is_cudf_series(data):
        return data.to_pandas()
    return as_array(data).get() if _is_cuda_dlpack(data) or is_on_gpu(data) else data


def beside(other: Array, array: Array) -> Array:
    """The array on the GPU of `other`, if that is on one."""
    if not is_on_gpu(other):
        return array
    with other.device:
        return _cupy().asarray(array)


def _is_cuda_dlpack(data: Any) -> bool:
    return hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] in _CUDA_DEVICES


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
            "The data is on a GPU, but CuPy is not installed. Run `pip install 'gputree[cuda12]'` "
            "(or cuda13), or copy the data to the host."
        ) from error
    return cupy
