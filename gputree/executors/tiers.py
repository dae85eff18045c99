"""Keeps shards' arrays between passes: on the GPU, in memory or in files, as there is room."""

import dataclasses
import errno
import mmap
import tempfile
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputree.devices.device import Device
from gputree.table.columns import Array
from gputree.table.placement import is_on_gpu, to_host
from gputree.table.schema import Schema

_ALIGNMENT = 64
_LEAST_FILE_BYTES = 2**24


class Offloaded:
    """A GPU's array that waits on the host."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array


def with_arrays(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested tuples, lists and dataclasses, with each array changed."""
    if isinstance(value, np.ndarray | Offloaded) or is_on_gpu(value):
        return change(value)
    if isinstance(value, tuple | list):
        items = [with_arrays(change, item) for item in value]
        return getattr(value, "_make", type(value))(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, Schema | type):
        fields = dataclasses.fields(value)
        return type(value)(*(with_arrays(change, getattr(value, f.name)) for f in fields))
    return value


def mapping_of(array: Any) -> mmap.mmap | None:
    """The mapped file behind an array, unless the array may hold changes that the file lacks."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return None if array.mode == "c" else array.base
        array = array.base
    return None


class MemoryBudget:
    """Counts the bytes of the arrays that it has admitted, for as long as they live."""

    def __init__(self, n_bytes: float) -> None:
        self.free = n_bytes

    def admits(self, array: Array) -> bool:
        if array.nbytes > self.free:
            return False
        self.free -= array.nbytes
        weakref.finalize(array, self._vacate, array.nbytes)
        return True

    def _vacate(self, n_bytes: int) -> None:
        self.free += n_bytes


class Spill:
    """Temporary files without names: the system frees each with its last array, or the process."""

    def __init__(self) -> None:
        self._file: Any = None
        self._mapped, self._used = np.empty(0, np.uint8), 0

    def add(self, array: NDArray[Any]) -> NDArray[Any]:
        """An equal array that takes memory only while it is read."""
        try:
            if self._used + array.nbytes > len(self._mapped):
                self._open(max(array.nbytes, 2 * len(self._mapped), _LEAST_FILE_BYTES))
            # Writing through the mapping would answer a full disk with a signal, not an error.
            self._file.seek(self._used)
            self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
            self._file.flush()
        except OSError as error:
            self.close()
            remedy = (
                "Allow more with ulimit -n, use fewer folds"
                if error.errno == errno.EMFILE
                else "Free some space, point TMPDIR at a larger disk"
            )
            raise OSError(
                error.errno,
                f"Cannot spill rows to {tempfile.gettempdir()}: {error.strerror}. "
                f"{remedy}, or raise memory_limit.",
            ) from None
        start, self._used = self._used, self._used + -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
        return self._mapped[start : start + array.nbytes].view(array.dtype).reshape(array.shape)

    def close(self) -> None:
        if self._file is not None:
            self._file.raw.close()  # what a failed write left in the buffer is not wanted
        self._file, self._mapped = None, np.empty(0, np.uint8)

    def _open(self, n_bytes: int) -> None:
        self.close()
        self._file = tempfile.TemporaryFile(prefix="gputree-")  # noqa: SIM115
        self._mapped = np.asarray(np.memmap(self._file, np.uint8, "w+", shape=n_bytes))
        self._used = 0


class Tiers:
    """First come, first served: since every pass reads every shard, evicting would gain nothing."""

    def __init__(self, host_bytes: float) -> None:
        self.host, self.gpu = MemoryBudget(host_bytes), MemoryBudget(float("inf"))

    def lend(self, device: Device, value: Any, lent: dict[int, tuple[Any, Any]]) -> Any:
        """A value ready for use. `lent` gets each of its arrays, and the form that was kept."""

        def ready(kept: Any) -> Array:
            array = device.upload(kept.array) if isinstance(kept, Offloaded) else kept
            lent[id(array)] = array, kept
            return array

        return with_arrays(ready, value)

    def keep(self, value: Any, spill: Spill, lent: dict[int, tuple[Any, Any]]) -> Any:
        """The form in which a value waits. Arrays that were lent have one already."""
        return with_arrays(partial(self._kept, spill, lent), value)

    def _kept(self, spill: Spill, lent: dict[int, tuple[Any, Any]], array: Array) -> Any:
        if id(array) in lent:
            return lent[id(array)][1]
        if is_on_gpu(array):
            return (
                array
                if self.gpu.admits(array)
                else Offloaded(self._kept(spill, {}, to_host(array)))
            )
        stays = not array.size or array.dtype.hasobject or mapping_of(array) is not None
        return array if stays or self.host.admits(array) else spill.add(array)


def forget_pages(values: Any) -> None:
    """Take what has been read of mapped files out of the process; the system may still cache it."""
    mappings = set()
    with_arrays(lambda kept: mappings.add(mapping_of(getattr(kept, "array", kept))), values)
    for mapping in mappings:
        if mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)
