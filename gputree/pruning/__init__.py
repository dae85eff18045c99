"""Ways to make a grown tree smaller. Each takes a `Tree` and returns a new one."""

from gputree.pruning.cross_validation import PruningTable

__all__ = ["PruningTable"]
