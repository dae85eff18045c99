"""The training rows on their devices: their features, their bins and their targets."""

from gputree.dataset.dataset import BinnedTable, Dataset
from gputree.dataset.targets import Targets

__all__ = ["BinnedTable", "Dataset", "Targets"]
