"""What a model remembers about the columns that it was fitted on."""

import enum
from dataclasses import dataclass
from typing import Any


class FeatureKind(enum.StrEnum):
    """How a column's values are compared."""

    FLOAT = "float"
    INTEGER = "integer"
    DATETIME = "datetime"  # dates too, with unit "D"
    DURATION = "duration"
    ORDERED = "ordered"  # categories that split by their order
    NOMINAL = "nominal"


@dataclass(frozen=True)
class Feature:
    """One column. Every kind but FLOAT is stored, and cut, as integers."""

    name: str
    kind: FeatureKind
    categories: tuple[Any, ...] = ()  # plain Python values; a value's position is its code
    unit: str | None = None  # NumPy's name for one tick of a DATETIME or DURATION
    time_zone: str | None = None  # ticks are in UTC when there is one
    offset: int = 0  # value = stored integer + offset; 2**63 for uint64 beyond int64
    single_precision: bool = False  # a FLOAT column was float32, so its thresholds print shorter


@dataclass(frozen=True)
class Schema:
    """The columns in training order. Without `named`, they are x0, x1, ... and go by position."""

    features: tuple[Feature, ...]
    named: bool
