"""Finds out which devices work, and picks one."""

import functools
import os
import platform
import warnings
from contextlib import suppress

from numpy.lib import NumpyVersion

from gputree import tuning
from gputree.devices.cpu import CpuDevice
from gputree.devices.device import Device
from gputree.extras import cuda_driver_version, cuda_install_command
from gputree.memory import is_out_of_gpu_memory
from gputree.table.columns import Table
from gputree.table.placement import using_gpu

UNAVAILABLE = "not available"  # starts the description of a device that cannot be used
_OLDEST_CAPABILITY = (7, 5)
_OLDEST_CUPY = (14, 1)
_NO_DEVICE = 100  # the CUDA runtime's status


class _UnusableGpuError(Exception):
    """Its text gives the cause."""


class _NoGpuError(_UnusableGpuError):
    """The machine has none, or gputree was installed without the libraries for one."""


def choose_device(requested: str, table: Table) -> str:
    """The name, "cpu" or "cuda:N", of the device for a request such as "auto" or "cuda"."""
    is_optional = requested == "auto" and not table.on_gpu
    is_small = getattr(table.data, "nnz", table.n_rows * table.n_features) < tuning.GPU_CELLS
    if requested == "cpu" or (is_optional and is_small):
        return "cpu"
    try:
        count = _count_gpus()
        number = int(requested.partition(":")[2] or _default_gpu(table))
        if number >= count:
            raise ValueError(f"Cannot use device={requested!r}: the last GPU is cuda:{count - 1}.")
        _check_gpu(number)
    except _UnusableGpuError as problem:
        if not is_optional:
            raise RuntimeError(f"Cannot use device={requested!r}: {problem}") from problem.__cause__
        if not isinstance(problem, _NoGpuError):
            _warn_once(f"Using the CPU, not the GPU: {problem}")
        return "cpu"
    return f"cuda:{number}"


def open_device(name: str, n_threads: int) -> Device:
    if name == "cpu":
        return CpuDevice(n_threads)
    from gputree.devices.cuda import CudaDevice

    return CudaDevice(int(name.partition(":")[2]), n_threads)


def device_for(table: Table, n_threads: int) -> Device:
    """The device that already holds a table."""
    return open_device(choose_device("cuda", table) if table.on_gpu else "cpu", n_threads)


def describe_devices() -> list[tuple[str, str]]:
    """Each device's name, with a description or with what it lacks."""
    devices = [("cpu", f"{platform.machine()}, {os.cpu_count()} logical cores")]
    try:
        return devices + [(f"cuda:{number}", _describe(number)) for number in range(_count_gpus())]
    except _UnusableGpuError as problem:
        return [*devices, ("cuda", f"{UNAVAILABLE}: {problem}")]


def _describe(number: int) -> str:
    import cupy

    try:
        _check_gpu(number)
    except _UnusableGpuError as problem:
        return f"{UNAVAILABLE}: {problem}"
    gpu = cupy.cuda.runtime.getDeviceProperties(number)
    name, gibibytes = gpu["name"].decode(), gpu["totalGlobalMem"] / 2**30
    return f"{name}, {gibibytes:.0f} GiB, capability {gpu['major']}.{gpu['minor']}"


def _default_gpu(table: Table) -> int:
    import cupy

    if not table.on_gpu:
        return cupy.cuda.runtime.getDevice()
    array = table.data if hasattr(table.data, "ndim") else table.data[0].values
    return array.device.id  # type: ignore[union-attr]


@functools.cache
def _warn_once(message: str) -> None:
    """Python forgets what it has shown whenever a library changes the filters."""
    warnings.warn(message, RuntimeWarning, stacklevel=2)


def _count_gpus() -> int:
    """Without opening a context on any."""
    try:
        import cupy
    except ImportError as error:
        is_absent = error.name == "cupy" or not cuda_driver_version()
        problem = f"CuPy cannot be imported ({error}). Run: {cuda_install_command()}"
        raise (_NoGpuError if is_absent else _UnusableGpuError)(problem) from error
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        is_absent = error.status == _NO_DEVICE or not cuda_driver_version()
        problem = f"no NVIDIA GPU answers ({error}). Check the driver with `nvidia-smi`."
        raise (_NoGpuError if is_absent else _UnusableGpuError)(problem) from error
    version = NumpyVersion(cupy.__version__)
    if (version.major, version.minor) < _OLDEST_CUPY:
        raise _UnusableGpuError(
            f"CuPy {cupy.__version__} sorts wrongly when memory is short. "
            f"Run: {cuda_install_command()}"
        )
    return count


@functools.cache
def _check_gpu(number: int) -> None:
    """Only success is remembered: a GPU that is full or busy now may be free later."""
    import cupy

    gpu = cupy.cuda.runtime.getDeviceProperties(number)
    name = f"cuda:{number} ({gpu['name'].decode()})"
    if (gpu["major"], gpu["minor"]) < _OLDEST_CAPABILITY:
        raise _UnusableGpuError(f"{name} is older than compute capability 7.5.")
    compiler = "the kernel compiler, numba-cuda-mlir,"
    try:
        from gputree.devices.cuda import CudaDevice

        CudaDevice(number).check()
        compiler = "CuPy's compiler, NVRTC,"
        with using_gpu(number), suppress(MemoryError):  # which the work itself will report
            cupy.arange(1, dtype="int32")
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
        state = "has no free memory" if is_out_of_gpu_memory(error) else "cannot run a kernel"
        raise _UnusableGpuError(f"{name} {state} ({error}). See `nvidia-smi`.") from error
    except Exception as error:  # a missing library surfaces as one of many types
        raise _UnusableGpuError(
            f"{compiler} does not work ({error}). Run: {cuda_install_command()}"
        ) from error
