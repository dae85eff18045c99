"""Libraries that are installed only on request."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports: say which extra installs the library that is absent."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {str(error.name).partition('.')[0]}, from gputree's {extra!r} extra. "
            f'In gputree\'s folder, run: pip install ".[{extra}]"'
        ) from error
