"""The devices that hold rows and run kernels."""

from gputree.backends.selection import choose_device, describe_devices, device_for, open_device
from gputree.backends.shard import Shard
from gputree.table.columns import Table, Target
from gputree.table.schema import Schema

__all__ = ["Shard", "choose_device", "describe_devices", "device_for", "open_shard"]


def open_shard(table: Table, schema: Schema, target: Target, device: str, n_threads: int) -> Shard:
    """Put training data on a device, as `choose_device` names it."""
    return Shard(table, schema, target, open_device(device, n_threads))
