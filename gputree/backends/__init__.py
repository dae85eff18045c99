"""The devices that run kernels, and the shards of rows that they hold."""

from gputree.backends.selection import choose_device, describe_devices, device_for, open_device
from gputree.backends.shards import Shards

__all__ = ["Shards", "choose_device", "describe_devices", "device_for", "open_device"]
