"""What a model remembers about the columns that it was fitted on."""

import enum
import unicodedata
from dataclasses import dataclass
from functools import cached_property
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
    # The type of values kept as another: "time" as a DURATION, or any as a category's text.
    original_type: str | None = None
    # Unless None, text is tidied before it is matched, and these are the untidy cells of training.
    spellings: tuple[str, ...] | None = None
    missing_numbers: tuple[float, ...] = ()  # that mark a missing value, such as -999

    @property
    def is_number(self) -> bool:
        return self.kind in (FeatureKind.FLOAT, FeatureKind.INTEGER)

    @property
    def is_categorical(self) -> bool:
        return self.kind in (FeatureKind.ORDERED, FeatureKind.NOMINAL)

    @property
    def is_time_of_day(self) -> bool:
        return self.kind is FeatureKind.DURATION and self.original_type == "time"

    @cached_property
    def codes(self) -> dict[Any, int]:
        """Each category's code."""
        return {category: code for code, category in enumerate(self.categories)}

    @cached_property
    def spellings_of(self) -> dict[str, list[str]]:
        """The untidy spellings, by their category."""
        found: dict[str, list[str]] = {}
        for text in self.spellings or ():
            found.setdefault(tidied(text), []).append(text)
        return found


def tidied(text: str) -> str:
    """One spelling for text that looks the same: trimmed, with composed accents, plain spaces."""
    return unicodedata.normalize("NFC", text.strip()).replace("\N{NO-BREAK SPACE}", " ")


@dataclass(frozen=True)
class Schema:
    """The columns in training order. Without `named`, they are x0, x1, ... and go by position."""

    features: tuple[Feature, ...]
    named: bool
    complete: tuple[int, ...] = ()  # the columns that the tree tests and that had no gaps

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def n_levels(self) -> list[int]:
        """Each nominal feature's number of categories, and 0 for the others."""
        return [len(f.categories) * (f.kind is FeatureKind.NOMINAL) for f in self.features]

    @cached_property
    def is_float(self) -> list[bool]:
        """Whether each feature is cut as floats; all others are cut as integers."""
        return [feature.kind is FeatureKind.FLOAT for feature in self.features]

    @cached_property
    def takes_matrix(self) -> bool:
        """Whether a matrix of numbers can be read as it is."""
        return all(f.is_number and not (f.offset or f.missing_numbers) for f in self.features)
