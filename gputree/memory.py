"""The `memory_limit` parameter, and running out of memory."""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

DEFAULT_LIMIT = 4 * 10**9  # for data in files
RESIDENT_SHARE = 1 / 3  # of the limit holds rows between passes; the rest is for the pass at hand
_SIZE = re.compile(r"\s*([0-9]*\.?[0-9]+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_GPU_LIBRARIES = frozenset({"cupy", "cupy_backends", "rmm", "cudf", "pylibcudf"})
_CUDA_OUT_OF_MEMORY = 2  # the driver's status, and the runtime's
_IDLE_POOL_SHARE = 0.5  # a guess, for an RMM pool that nothing keeps count of


def parse_bytes(size: float | str) -> int:
    """A number of bytes, from a number or from text such as "500MB" or "2 GiB"."""
    n_bytes = 0 if isinstance(size, str) else size
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        number, prefix, is_binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        n_bytes = float(number) * (1024 if is_binary else 1000) ** power
    if not 1000 <= n_bytes < float("inf"):
        raise ValueError(
            f"memory_limit must be a size such as '500MB', '2 GiB' or 10**9 bytes, not {size!r}."
        )
    return int(n_bytes)


def return_freed_memory() -> None:
    """Arrow keeps what it frees, where NumPy cannot use it."""
    if pa := sys.modules.get("pyarrow"):
        pa.default_memory_pool().release_unused()


def free_gpu_bytes() -> int:
    """What CuPy's allocator can still give on the current GPU, with what it holds in reserve."""
    import cupy

    free, allocate = cupy.cuda.runtime.memGetInfo()[0], cupy.cuda.get_allocator()
    pool: Any = getattr(allocate, "__self__", None)
    if isinstance(pool, cupy.cuda.MemoryPool | cupy.cuda.MemoryAsyncPool):
        free += pool.total_bytes()
        return min(free, pool.get_limit() or free) - pool.used_bytes()
    if getattr(allocate, "__name__", None) == "rmm_cupy_allocator":  # as after `import cudf`
        return free + _rmm_reserve(sys.modules["rmm"].mr.get_current_device_resource())
    return free


def _rmm_reserve(resource: Any) -> int:
    """The unused bytes of RMM's pool. Only an adaptor around a pool knows how many are in use."""
    used = None
    while not hasattr(resource, "pool_size"):
        if hasattr(resource, "allocation_counts"):
            used = resource.allocation_counts.current_bytes
        elif hasattr(resource, "get_allocated_bytes"):
            used = resource.get_allocated_bytes()
        if not hasattr(resource, "get_upstream"):
            return 0
        resource = resource.get_upstream()
    size = resource.pool_size()
    return int(_IDLE_POOL_SHARE * size) if used is None else size - used


def is_out_of_gpu_memory(error: Exception) -> bool:
    """CuPy's pool, the driver, and C++ code such as Thrust and RMM each say so in their own way."""
    if _library(type(error).__module__) in _GPU_LIBRARIES:
        return isinstance(error, MemoryError) or getattr(error, "status", 0) == _CUDA_OUT_OF_MEMORY
    # C++ code on the host gives the same error.
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    is_from_cpp = isinstance(error, MemoryError) and "bad_alloc" in str(error)
    return is_from_cpp and not _GPU_LIBRARIES.isdisjoint(map(_library, modules))


def _library(module: str) -> str:
    return module.partition(".")[0]


@contextmanager
def naming_exhausted_memory() -> Iterator[None]:
    """Say so if a GPU fills up, and free the arrays that the traceback would keep there."""
    try:
        yield
    except Exception as error:
        if not is_out_of_gpu_memory(error):
            raise
        traceback.clear_frames(error.__traceback__)
        raise MemoryError(
            f"The GPU ran out of memory ({error}). Free some of it, pass the table from the host "
            "so that it can be streamed, or use device='cpu'."
        ) from None
