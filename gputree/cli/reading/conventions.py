"""Which decimal mark and which order of dates a file follows."""

from collections.abc import Iterable, Mapping

from gputree.cli.reading import numbers
from gputree.cli.reading.cells import ANY, Readings, TextColumn, first_difference
from gputree.cli.reading.pieces import Column


class Conventions:
    """Decides whether 1.250 is over a thousand, and whether 01/02/2024 is in January.

    An option comes first, then what the file's other cells prove, then what is `usual` for
    the model. Failing those, `trust_points` takes 1.250 at face value. 1,250 has no face value.
    """

    def __init__(self, given: Iterable[str], usual: Iterable[str], trust_points: bool) -> None:
        self._trust_points = trust_points
        self._given, self._usual = set(given), set(usual)
        self._doubts: dict[str, dict[str, str]] = {}
        self.in_use: set[str] = set()

    def settle(self, columns: list[tuple[TextColumn, Readings]]) -> dict[str, Column]:
        """Each column's values. Call it for each batch: it also checks its earlier choices."""
        for column, readings in columns:
            if len(readings) == 1:
                self.in_use |= readings.keys() - {ANY}
            else:
                self._doubts[column.name] = _example(column, readings)
        chosen = {name: self._choose(name, doubt) for name, doubt in self._doubts.items()}
        chosen |= {column.name: next(iter(found)) for column, found in columns if len(found) == 1}
        return {text.name: numbers.simplify(found[chosen[text.name]]) for text, found in columns}

    def _choose(self, name: str, doubt: Mapping[str, str]) -> str:
        rules = doubt.keys() - {ANY}
        known = rules & self._given or rules & self.in_use or rules & self._usual
        if not known and self._trust_points and "." in doubt[ANY]:
            known = rules & {"."}
        if len(known) != 1:
            option = "--decimal" if "." in rules else "--date-order"
            meanings = " or ".join(f"{doubt[rule]} ({option} {rule})" for rule in sorted(rules))
            raise ValueError(f"in column {name!r}, {doubt[ANY]} could be {meanings}; say which")
        self.in_use |= known
        return known.pop()


def _example(column: TextColumn, readings: Readings) -> dict[str, str]:
    """A cell on which the readings differ (under ANY), and what each makes of it."""
    first, *others = readings.values()
    row = max(row for other in others for row in first_difference(first, other))
    meanings = {rule: str(values.cell(row)) for rule, values in readings.items()}
    return {ANY: column.point_to(row)} | meanings
