"""Finds the entries whose cells are in marked bins."""

from ..compiling import Int32s, Int64s, compiled, int64
from ..primitives import (
    Team,
    add_atomically,
    dealt,
    lane,
    lowest_bit,
    n_lanes,
    team_sum,
    unsigned,
)
from ..records import Records, Tile
from ..rows import Codes, Entries, code_at, row_of
from ..workspace import NO_RUN, Marks

_GROUP_FEATURES = 32  # whose codes are looked at in one visit to a row


@compiled
def gather_runs(
    task: int,
    team: Team,
    entries: Entries,
    codes: Codes,
    tiles: Records[Tile],
    first_bins: Int64s,
    marks: Marks,
    spares: Int32s,
) -> None:
    """A team adds the entries of one tile to the runs that their cells fall in.

    Neighbouring lanes take one row's features between them, and so read each sector of it once.
    """
    tile, n_features = tiles[task], len(first_bins) - 1
    for group in range(0, n_features, _GROUP_FEATURES):
        found = int64(0)  # a bit for each feature that has runs, and above those their number
        for feature in dealt(group, min(group + _GROUP_FEATURES, n_features)):
            if marks.n_runs[tile.slot, feature] > 0:
                found += (1 << (feature - group)) + (1 << _GROUP_FEATURES)
        found = team_sum(team, found)
        n_wanted = found >> _GROUP_FEATURES
        lanes_per_row = max(min(n_wanted, n_lanes()), 1)
        rows_at_once, offset = n_lanes() // lanes_per_row, lane() // lanes_per_row
        own = tile.start + offset, tile.stop, rows_at_once
        n_own = n_wanted if offset < rows_at_once else 0
        for which in range(lane() % lanes_per_row, n_own, lanes_per_row):
            feature = group + _nth_bit(found, which)
            run_of = marks.run_of[tile.slot][first_bins[feature] :]
            gather_feature(entries, codes, feature, own, run_of, marks, spares[team.number])


@compiled
def _nth_bit(bits: int, n: int) -> int:
    for _ in range(n):
        bits &= bits - 1
    return lowest_bit(bits)


@compiled
def gather_feature(
    entries: Entries,
    codes: Codes,
    feature: int,
    own: tuple[int, int, int],
    run_of: Int32s,
    marks: Marks,
    spare: Int32s,
) -> None:
    """`own` is the start, stop and step of this lane's entries."""
    entry, stop, step = own
    while entry < stop:
        run = int64(run_of[unsigned(code_at(codes, row_of(entries, entry), feature))])
        if run != NO_RUN:
            marks.members[unsigned(add_atomically(marks.cursors, run, 1))] = entry
        entry += step
