"""Reads a table that may be in memory, in files or on a Dask cluster, part by part."""

from gputree.dataset.reading.data import Data, open_data
from gputree.dataset.reading.pieces import Reader

__all__ = ["Data", "Reader", "open_data"]
