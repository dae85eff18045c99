"""Sorts each column's stored cells, once for all trees."""

from typing import NamedTuple

from ..arithmetic import first_at_least
from ..cells import FLOAT, MISSING_KEY, Source, layout_of, stored_key, stored_row
from ..compiling import Int32s, Int64s, compiled, int64
from ..primitives import Team, sort_by_key
from ..steps.coding import Binning

# The columns of `SortedCells.features`. The first three are the numbers of cells.
FIRST_FROM_ZERO, FIRST_MISSING, STOP, ZERO_KEY = range(4)


class SortedCells(NamedTuple):
    """A cell's number is its place among all the stored ones, by feature and then by key."""

    keys: Int64s  # with `max_bins`, each key is its bin's edge
    rows: Int32s
    feature_of: Int32s
    features: Int64s


@compiled
def sort_column(
    feature: int,
    team: Team,
    source: Source,
    binning: Binning,
    cells: SortedCells,
    orders: Int32s,
    spares: Int32s,
) -> None:
    """One lane fills in a column, whose STOP is known. `binning` is empty for an exact tree."""
    layout, bounds = layout_of(source, feature), cells.features[feature]
    first, stop = bounds[STOP] - layout.n_stored, bounds[STOP]
    keys, order, n_known = cells.keys[first:stop], orders[team.number][: layout.n_stored], 0
    for place in range(len(keys)):
        keys[place] = stored_key(source, layout, place)
        if keys[place] == MISSING_KEY and layout.is_nullable:
            order[len(keys) - 1 - (place - n_known)] = place
        else:
            order[n_known] = place
            n_known += 1
    sort_by_key(keys, order[:n_known], layout.number_type == FLOAT, spares[team.number])
    for place in range(len(keys)):
        stored = int64(order[place])
        keys[place] = _binned(binning, feature, stored_key(source, layout, stored))
        cells.rows[first + place] = stored_row(source, layout, stored)
        cells.feature_of[first + place] = feature
    bounds[ZERO_KEY], bounds[FIRST_MISSING] = _binned(binning, feature, 0), first + n_known
    bounds[FIRST_FROM_ZERO] = first + first_at_least(keys, bounds[ZERO_KEY], 0, n_known)


@compiled
def _binned(binning: Binning, feature: int, key: int) -> int:
    if len(binning.edges) == 0:
        return key
    first, last = binning.first_bin[feature], binning.first_bin[feature + 1] - 1
    return binning.edges[first_at_least(binning.edges, key, first, last)]
