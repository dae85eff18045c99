"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        # A failed write names no file, or else the draft, which means nothing to the user.
        if error.errno and error.filename in (None, os.fspath(draft)):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
