"""The processors that run kernels: their arrays, their scratch memory and their launches."""

from gputree.devices.selection import choose_device, describe_devices, device_for, open_device

__all__ = ["choose_device", "describe_devices", "device_for", "open_device"]
