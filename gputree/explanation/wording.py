"""Values and conditions in words."""

import datetime
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gputree.explanation.conditions import Condition, Cut, Members, Range
from gputree.table.schema import Feature, FeatureKind

BLENDING_NOTE = "A missing value takes every branch, in proportion to the branch's weight."


@dataclass(frozen=True)
class Wording:
    """Spells conditions. By default a threshold has the fewest digits that split the same way."""

    features: tuple[Feature, ...]
    mention_missing: bool = True
    decimals: int | None = None  # rounds thresholds
    max_categories: int | None = None  # longer lists are cut short

    def condition(self, condition: Condition) -> str:
        feature = self.features[condition.feature]
        if isinstance(condition, Range):
            test = self._range(feature, condition)
        else:
            test = self._members(feature, condition)
        if test is None:
            return f"{printable(feature.name)} is missing"
        return f"{test} or missing" if condition.missing and self.mention_missing else test

    def _range(self, feature: Feature, condition: Range) -> str | None:
        name, low, high = printable(feature.name), condition.low, condition.high
        if not condition.present:
            return None
        if high is None:
            if low is None:
                return f"{name} is not missing"
            bound, goes_left = self._bound(feature, low)
            return f"{name} {'>' if goes_left else '>='} {bound}"
        bound, goes_left = self._bound(feature, high)
        test = f"{name} {'<=' if goes_left else '<'} {bound}"
        if low is None:
            return test
        bound, goes_left = self._bound(feature, low)
        return f"{bound} {'<' if goes_left else '<='} {test}"

    def _bound(self, feature: Feature, cut: Cut) -> tuple[str, bool]:
        """A value at the cut, and whether that value itself goes left."""
        if feature.kind is not FeatureKind.FLOAT:
            return spell_value(feature, math.floor(cut)), True
        if self.decimals is not None:
            return spell_number(round(cut, self.decimals)), True
        if not feature.single_precision:
            return spell_number(cut), True
        below, above = map(spell_number, float32_around(cut))
        return (below, True) if len(below) <= len(above) else (above, False)

    def _members(self, feature: Feature, condition: Members) -> str | None:
        name, codes, negated = printable(feature.name), condition.codes, condition.missing
        n_others = len(feature.categories) - len(codes)
        if n_others == 0:
            return None if negated else f"{name} is not missing"
        if negated and n_others <= len(codes):
            codes, negated = frozenset(range(len(feature.categories))) - codes, False
        shown = [spell_value(feature, code) for code in sorted(codes)[: self.max_categories]]
        if len(codes) == 1:
            return f"{name} {'!=' if negated else '='} {shown[0]}"
        if len(shown) < len(codes):
            shown.append(f"... {len(codes) - len(shown):,} more")
        return f"{name} {'not in' if negated else 'in'} {{{', '.join(shown)}}}"


def float32_around(cut: Any) -> tuple[Any, Any]:
    """The largest float32 that is at most a number, and the next one. Takes arrays too."""
    with np.errstate(over="ignore"):
        nearest = np.float32(cut)
        too_high = nearest.astype(np.float64) > cut
        below = np.where(too_high, np.nextafter(nearest, np.float32(-np.inf)), nearest)[()]
        return below, np.nextafter(below, np.float32(np.inf))


def spell_value(feature: Feature, value: Any) -> str:
    """A number, a count of ticks or a category's code, as the user would write it."""
    if feature.is_categorical:
        text = str(feature.categories[value])
        ambiguous = text == "missing" or any(mark in text for mark in ",{}")
        return repr(text) if ambiguous else printable(text)
    if feature.kind is FeatureKind.DATETIME:
        text = str(np.datetime_as_string(instant(feature, value), unit="auto")).replace("T", " ")
        return f"{text} UTC" if feature.time_zone else text
    if feature.kind is FeatureKind.DURATION:
        whole = duration(feature, abs(value)).astype("m8[us]")
        if whole == duration(feature, abs(value)) and isinstance(whole.item(), datetime.timedelta):
            return f"{'-' if value < 0 else ''}{whole.item()}"
        return str(duration(feature, value))
    return spell_number(value)


def instant(feature: Feature, ticks: Cut) -> Any:
    return np.int64(ticks).astype(f"M8[{feature.unit}]")


def duration(feature: Feature, ticks: Cut) -> Any:
    return np.int64(ticks).astype(f"m8[{feature.unit}]")


def spell_number(number: Any) -> str:
    """The shortest text that reads back as the same number in its own type."""
    return str(number).removesuffix(".0")


def spell_amount(amount: float) -> str:
    """A mean or a weight, to six digits or to a whole number."""
    return f"{amount:,.0f}" if 1e5 <= abs(amount) < 1e15 else f"{amount:,.6g}"


def count_of(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def printable(value: Any) -> str:
    """Text on one line, quoted if it is empty or has characters that would not show."""
    text = str(value)
    return text if text and text.isprintable() and text == text.strip() else repr(text)
