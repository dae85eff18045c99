"""How large a node's histogram is, and how to take it in parts where it is too large."""

from typing import Any

import numpy as np

from gputree.dataset.binning import Bins
from gputree.devices.device import Device, sum_type
from gputree.tuning import Tuning
from gputree_kernels.rules.scoring import Rules
from gputree_kernels.statistics import FIRST_CLASS
from gputree_kernels.steps.coding import Binning


def bin_shape(rules: Rules) -> tuple[int, np.dtype[Any]]:
    """How many numbers a bin holds, and their type: all statistics, or only plain counts."""
    return rules.fmt.width - (0 if rules.is_scaled else FIRST_CLASS), sum_type(rules)


def bin_bytes(rules: Rules) -> int:
    width, dtype = bin_shape(rules)
    return width * dtype.itemsize


def feature_groups(bins: Bins, rules: Rules, tuning: Tuning) -> list[range]:
    """All the features, or consecutive ones whose histogram fits in a batch, or single ones."""
    first_bin, groups, first = bins.on_host.first_bin, [], 0
    if first_bin[-1] * bin_bytes(rules) <= tuning.histogram_bytes:
        return [range(len(first_bin) - 1)]
    most_bins = min(tuning.batch_bytes // 3, tuning.histogram_bytes) // bin_bytes(rules)
    while first < len(first_bin) - 1:
        fitting = int(first_bin.searchsorted(first_bin[first] + most_bins, "right")) - 1
        groups.append(range(first, max(fitting, first + 1)))
        first = groups[-1].stop
    return groups


def only_of(features: range, bins: Bins, device: Device) -> Bins:
    """The same bins for some features, numbered from 0, and none for the others."""
    if len(features) == len(bins.on_host.first_bin) - 1:
        return bins
    first, stop = bins.on_host.first_bin[[features.start, features.stop]]
    first_bin = bins.on_host.first_bin.clip(first, stop) - first
    binning = Binning(first_bin, bins.on_host.edges[first:stop], bins.on_host.is_single[first:stop])
    return bins._replace(on_device=device.upload_all(binning), on_host=binning)
