"""Categories, labels and parameters as JSON. What JSON lacks is written as {"type": content}."""

import math
from collections.abc import Mapping
from typing import Any


def encode(value: Any) -> Any:
    """A value as JSON data. Raises TypeError for one that only code could rebuild."""
    if hasattr(value, "tolist"):  # NumPy's and pandas' containers and scalars
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        return {"dict": encode(list(value.items()))}
    raise TypeError(f"A model file cannot hold {value!r}, of type {type(value).__name__}.")


def decode(data: Any) -> Any:
    if isinstance(data, list):
        return [decode(item) for item in data]
    if isinstance(data, dict):
        return float(data["float"]) if "float" in data else dict(decode(data["dict"]))
    return data
