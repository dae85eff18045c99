"""The training rows on their devices: their features, their bins and their targets."""

from gputree.dataset.dataset import Dataset

__all__ = ["Dataset"]
