"""The progress bar of a fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(description: str, shown: bool) -> Iterator[Callable[[float], None] | None]:
    """Give a function to call with the fraction done, which draws on standard error; or None."""
    if not shown:
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    # Redirecting the process's streams would entangle fits that run in several threads.
    with Progress(
        console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task(description, total=1.0)
        yield lambda fraction: bar.update(task, completed=fraction)
        bar.update(task, completed=1.0)
