"""The `gputree` command."""

from gputree.cli.app import main

__all__ = ["main"]
