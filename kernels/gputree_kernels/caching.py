"""Makes a compiler's disk cache safe for kernels that span several files and processes."""

import contextlib
import functools
import hashlib
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile


@functools.cache
def _hash_of_sources() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _FilePerSignature:
    """Numba numbers a function's files, so two processes can swap each other's machine code."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = folder, name

    def save(self, key: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only the next process's time
            self._file(key).save(key, (_hash_of_sources(), data))

    def load(self, key: Any) -> Any:
        # Numba writes the index first, so for a while it can lead to code from older sources.
        saved = self._file(key).load(key)
        return saved[1] if saved and saved[0] == _hash_of_sources() else None

    def _file(self, key: Any) -> Any:
        # Numba's own key leaves out the switches that change the code.
        whole_key = key, numba.__version__, numba.config.BOUNDSCHECK, numba.config.OPT
        digest = hashlib.sha256(repr(whole_key).encode()).hexdigest()[:16]
        return IndexDataCacheFile(self._folder, f"{self._name}-{digest}", _hash_of_sources())


def cache_on_disk(dispatcher: Any, name: str) -> Any:
    """Keep a dispatcher's code until any kernel source changes; Numba watches only one file."""
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        return dispatcher
    cache = dispatcher._cache
    cache._cache_file = _FilePerSignature(cache.cache_path, name)
    return dispatcher
