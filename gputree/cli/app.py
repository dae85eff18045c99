"""The commands, and how their failures reach the user."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

import typer

from gputree.cli.fit import fit
from gputree.cli.machine import bench, info
from gputree.cli.predict import predict
from gputree.cli.rank import rank
from gputree.cli.show import show
from gputree.cli.terminal import complain, warn

app = typer.Typer(
    help="Exact ID3, C4.5 and CART decision trees, on CPU and NVIDIA GPUs.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for command in (fit, predict, show, rank, info, bench):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status: 1 if it failed, 2 if it was mistyped."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # an export must not depend on the locale
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            return app(list(arguments or ["--help"]), "gputree", standalone_mode=False) or 0
    except Exception as error:
        if os.environ.get("GPUTREE_TRACEBACK"):
            raise
        complain(_describe(error))
        return getattr(error, "exit_code", 1)


def _describe(error: Exception) -> str:
    if hasattr(error, "format_message"):  # Typer's usage errors
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}"
    if isinstance(error, ValueError | OSError | ImportError | RuntimeError):
        return str(error)
    return f"{type(error).__name__}: {error} (set GPUTREE_TRACEBACK=1 to see where)"
