"""Finds out which devices work, and picks one."""

import functools
import os
import platform

from gputree import tuning
from gputree.backends.cpu import CpuDevice
from gputree.backends.device import Device
from gputree.table.columns import Table

_INSTALL = (
    "In gputree's source folder, run `pip install '.[cuda12]'` or `pip install '.[cuda13]'`, "
    "to match the CUDA version that `nvidia-smi` shows."
)
_OLDEST_CAPABILITY = (7, 5)


def choose_device(requested: str, table: Table) -> str:
    """The name, "cpu" or "cuda:N", of the device for a request such as "auto" or "cuda"."""
    if requested == "auto":
        is_large = table.n_rows * table.n_features >= tuning.GPU_CELLS
        requested = "cuda" if table.on_gpu or (is_large and not _gpu_problem()) else "cpu"
    if requested == "cpu":
        return requested
    if problem := _gpu_problem():
        raise RuntimeError(f"Cannot use device={requested!r}: {problem}")
    import cupy

    default = _gpu_holding(table) if table.on_gpu else cupy.cuda.runtime.getDevice()
    number, count = int(requested.partition(":")[2] or default), cupy.cuda.runtime.getDeviceCount()
    if number >= count:
        raise ValueError(f"Cannot use device={requested!r}: the last GPU is cuda:{count - 1}.")
    return f"cuda:{number}"


def open_device(name: str, n_threads: int) -> Device:
    if name == "cpu":
        return CpuDevice(n_threads)
    from gputree.backends.cuda import CudaDevice

    return CudaDevice(int(name.partition(":")[2]), n_threads)


def device_for(table: Table, n_threads: int) -> Device:
    """The device that already holds a table."""
    return open_device(choose_device("cuda", table) if table.on_gpu else "cpu", n_threads)


def describe_devices() -> list[tuple[str, str]]:
    """Each device's name, with a description or with what it lacks."""
    devices = [("cpu", f"{platform.machine()}, {os.cpu_count()} logical cores")]
    if problem := _gpu_problem():
        return [*devices, ("cuda", f"not available: {problem}")]
    import cupy

    for number in range(cupy.cuda.runtime.getDeviceCount()):
        gpu = cupy.cuda.runtime.getDeviceProperties(number)
        details = (
            f"{gpu['totalGlobalMem'] / 2**30:.0f} GiB, capability {gpu['major']}.{gpu['minor']}"
        )
        devices.append((f"cuda:{number}", f"{gpu['name'].decode()}, {details}"))
    return devices


def _gpu_holding(table: Table) -> int:
    array = table.data if hasattr(table.data, "ndim") else table.data[0].values
    return array.device.id  # type: ignore[union-attr]


@functools.cache
def _gpu_problem() -> str | None:
    try:
        import cupy
    except ImportError as error:
        return f"CuPy cannot be imported ({error}). {_INSTALL}"
    try:
        gpu = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    except cupy.cuda.runtime.CUDARuntimeError as error:
        return f"no NVIDIA GPU answers ({error}). Check the driver with `nvidia-smi`."
    if (gpu["major"], gpu["minor"]) < _OLDEST_CAPABILITY:
        return f"the {gpu['name'].decode()} is older than compute capability 7.5."
    try:
        from gputree.backends.cuda import CudaDevice

        CudaDevice(cupy.cuda.runtime.getDevice()).check()
    except Exception as error:  # a missing library surfaces as one of many types
        return f"the kernel compiler, numba-cuda-mlir, does not work ({error}). {_INSTALL}"
    return None
