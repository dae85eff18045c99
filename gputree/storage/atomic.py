"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a file to write, with the same suffixes, that becomes `path` if the block succeeds."""
    target = Path(path)
    if target.exists() and not target.is_file():
        yield target  # A pipe or a device must be written to, not replaced.
        return
    target = target.resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
