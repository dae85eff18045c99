"""The rows that kernels work through, their targets and weights, and how they are fetched."""

from typing import NamedTuple

from .cells import Layout, Source, layout_within
from .compiling import Array, Floats, Int32s, compiled, int64
from .primitives import address_of, dealt, multiply, prefetch, unsigned

ROWS_PER_TASK = 256
LOOKAHEAD = 32  # entries between a prefetch and its use


class Outcomes(NamedTuple):
    """Each row's target and weight. An array that does not apply is empty."""

    labels: Int32s
    values: Floats
    weights: Floats


class Entries(NamedTuple):
    """The rows of some nodes. `fractions` is empty unless rows can go down several branches."""

    rows: Int32s
    fractions: Floats


@compiled
def row_of(entries: Entries, entry: int) -> int:
    return int64(entries.rows[unsigned(entry)])


@compiled
def fraction_of(entries: Entries, entry: int) -> float:
    return entries.fractions[unsigned(entry)] if len(entries.fractions) else 1.0


@compiled
def weight_of(outcomes: Outcomes, row: int, fraction: float) -> float:
    if len(outcomes.weights):
        return multiply(outcomes.weights[unsigned(row)], fraction)
    return fraction


@compiled
def prefetch_outcome(outcomes: Outcomes, row: int) -> None:
    if len(outcomes.labels):
        prefetch(address_of(outcomes.labels, row))
    else:
        prefetch(address_of(outcomes.values, row))
    if len(outcomes.weights):
        prefetch(address_of(outcomes.weights, row))


class Rows(NamedTuple):
    """One shard's data, and the entries of the nodes at hand."""

    source: Source
    outcomes: Outcomes
    entries: Entries


@compiled
def coming_row(entries: Entries, entry: int, stop: int) -> int:
    return row_of(entries, min(entry + LOOKAHEAD, stop - 1))


class Codes(NamedTuple):
    """A table's codes, by rows or by columns, for kernels that read few of each row's."""

    flat: Array
    row_step: int
    feature_step: int


@compiled
def code_at(codes: Codes, row: int, feature: int) -> int:
    return int64(codes.flat[unsigned(row * codes.row_step + feature * codes.feature_step)])


@compiled
def prefetch_code(codes: Codes, row: int, feature: int) -> None:
    prefetch(address_of(codes.flat, row * codes.row_step + feature * codes.feature_step))


@compiled
def rows_of_task(task: int, n_rows: int) -> range:
    return dealt(task * ROWS_PER_TASK, min((task + 1) * ROWS_PER_TASK, n_rows))


@compiled
def layout_for_task(source: Source, feature: int, task: int, rows: Int32s) -> Layout:
    """For reading a task's block of some rows, which ascend."""
    last = min((task + 1) * ROWS_PER_TASK, len(rows)) - 1
    return layout_within(source, feature, int64(rows[task * ROWS_PER_TASK]), int64(rows[last]))
