"""Replaces each value by the number of its bin, by a binary search in shared memory."""

from ..arithmetic import first_at_least, select
from ..cells import Source, layout_of, read_key
from ..compiling import Array, compiled, int64
from ..primitives import Team, dealt, lane, n_lanes, synchronize, unsigned
from ..steps.coding import Binning

_SEARCH_STEPS = 8
_SHARED_EDGES = 2**_SEARCH_STEPS


def shared_bytes(n_grouped: int) -> int:
    return 8 * _SHARED_EDGES * n_grouped


@compiled
def code_rows(
    task: int,
    team: Team,
    source: Source,
    binning: Binning,
    tile_rows: int,
    n_grouped: int,
    codes: Array,
) -> None:
    """A block codes a tile of rows for a group of features, and a thread keeps to one feature.

    `team.shared[edge, feature]` has the edges or, where they are too many, every so-many-th. A
    group of 16 or 32 fills the banks of shared memory evenly, so no two lanes conflict.
    """
    n_features, rows_at_once = len(source.layouts), n_lanes() // n_grouped
    n_groups = (n_features + n_grouped - 1) // n_grouped
    first_feature, first_row = task % n_groups * n_grouped, task // n_groups * tile_rows
    for place in dealt(0, min(n_grouped, n_features - first_feature) * _SHARED_EDGES):
        column, edge = place >> _SEARCH_STEPS, place & (_SHARED_EDGES - 1)
        edges, spacing = _edges_of(binning, first_feature + column)
        key = edges[min((edge + 1) * spacing, len(edges)) - 1]
        team.shared[edge * n_grouped + column] = key
    synchronize(team)
    column, stop = lane() % n_grouped, min(first_row + tile_rows, len(codes))
    feature = min(first_feature + column, n_features - 1)
    row = first_row + lane() // n_grouped if first_feature + column < n_features else stop
    layout, (edges, spacing) = layout_of(source, feature), _edges_of(binning, feature)
    while row < stop:
        key, edge = read_key(source, layout, row), int64(0)
        for step in range(_SEARCH_STEPS):
            half = int64(_SHARED_EDGES // 2) >> step
            is_above = team.shared[unsigned((edge + half - 1) * n_grouped + column)] < key
            edge = select(is_above, edge + half, edge)
        last = min((edge + 1) * spacing, len(edges)) - 1
        codes[unsigned(row), unsigned(feature)] = first_at_least(edges, key, edge * spacing, last)
        row += rows_at_once


@compiled
def _edges_of(binning: Binning, feature: int) -> tuple[Array, int]:
    """A feature's edges, and how far apart those in shared memory are."""
    edges = binning.edges[binning.first_bin[feature] : binning.first_bin[feature + 1]]
    return edges, (len(edges) + _SHARED_EDGES - 1) // _SHARED_EDGES
