"""Reads one part of a table, in its own terms."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.executors.partitions import Part
from gputree.table import conform, read_table, read_target
from gputree.table.columns import Table, Target
from gputree.table.placement import as_array, to_host
from gputree.table.reading import take_columns, without_weightless_levels
from gputree.table.remainders import remainders_of
from gputree.table.schema import Schema
from gputree.table.target import check_length


class Piece(NamedTuple):
    """One part, once it is read."""

    number: int
    table: Table
    schema: Schema
    target: Target
    groups: NDArray[Any] | None
    remainders: tuple[tuple[int, NDArray[np.float64]], ...] = ()  # by column, if it was rounded


@dataclass(frozen=True)
class Reader:
    regression: bool
    categorical_features: Any = "from_dtype"
    schema: Schema | None = None  # to read the rows in a model's terms

    def read(self, number: int, part: Part) -> Piece:
        X, (y, weights, groups) = take_columns(part[0], part[1:])
        if self.schema is None:
            table, schema = read_table(X, self.categorical_features)
        else:
            table, schema = conform(X, self.schema), self.schema
        target = read_target(y, weights, table.n_rows, regression=self.regression)
        if self.schema is None and target.weights is not None:
            table, schema = without_weightless_levels(table, schema, target.weights)
        if groups is not None:
            groups = to_host(as_array(groups))
            check_length("groups", len(groups), table.n_rows)
        return Piece(number, table, schema, target, groups)

    def read_part(self, number: int, part: Part) -> Piece | None:
        """None for a part that is empty."""
        try:
            piece = self.read(number, part) if part[0].shape[0] else None
        except ValueError as error:
            raise ValueError(f"In one part of the table: {error}") from error
        return piece and self._with_remainders(piece)

    def _with_remainders(self, piece: Piece) -> Piece:
        """They replace the unrounded numbers, which could be neither spilled nor cheaply sent."""
        if not isinstance(columns := piece.table.data, list):
            return piece
        remainders = tuple(
            (index, remainders_of(own.unrounded, own.values))
            for index, own in enumerate(columns)
            if own.unrounded is not None and self.schema is None  # a model's types are settled
        )
        table = replace(piece.table, data=[replace(own, unrounded=None) for own in columns])
        return piece._replace(table=table, remainders=remainders)
