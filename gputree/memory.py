"""The `memory_limit` parameter, and running out of memory."""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

DEFAULT_LIMIT = 4 * 10**9  # for data in files
SHELF_SHARE = 1 / 3  # of the limit holds rows between passes; the rest is for the pass at hand
_SIZE = re.compile(r"\s*([0-9]*\.?[0-9]+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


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


@contextmanager
def naming_exhausted_memory() -> Iterator[None]:
    """Say so if a GPU fills up, and free the arrays that the traceback would keep there."""
    try:
        yield
    except MemoryError as error:
        if type(error).__name__ != "OutOfMemoryError":  # CuPy's
            raise
        traceback.clear_frames(error.__traceback__)
        raise MemoryError(
            f"The GPU ran out of memory ({error}). Free some of it, pass the table from the host "
            "so that it can be streamed, or use device='cpu'."
        ) from None
