"""Grows trees level by level, on whichever device holds the rows."""

from gputree.grower.builder import Stump, TreeBuilder
from gputree.grower.monitor import Monitor

__all__ = ["Monitor", "Stump", "TreeBuilder"]
