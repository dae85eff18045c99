"""Finds the entries whose cells are in marked bins."""

from ..compiling import Array, Int64s, compiled, int64
from ..primitives import Team, add_atomically, dealt, lowest_bit, team_sum, unsigned
from ..records import Records, Tile
from ..rows import Entries, coming_row, prefetch_code, row_of
from ..workspace import NO_RUN, Marks

_GROUP_FEATURES = 32  # whose codes are looked at in one visit to a row


@compiled
def gather_runs(
    task: int,
    team: Team,
    entries: Entries,
    codes: Array,
    tiles: Records[Tile],
    first_bins: Int64s,
    marks: Marks,
) -> None:
    """A team adds the entries of one tile to the runs that their cells fall in."""
    tile, n_features = tiles[task], len(first_bins) - 1
    run_of, stop = marks.run_of[tile.slot], tile.stop
    for group in range(0, n_features, _GROUP_FEATURES):
        wanted = int64(0)
        for feature in dealt(group, min(group + _GROUP_FEATURES, n_features)):
            wanted |= int64(marks.n_runs[tile.slot, feature] > 0) << (feature - group)
        wanted = team_sum(team, wanted)
        for entry in dealt(tile.start, stop if wanted else 0):
            prefetch_code(codes, coming_row(entries, entry, stop), group + lowest_bit(wanted))
            row, left = unsigned(row_of(entries, entry)), wanted
            while left:
                column, left = unsigned(group + lowest_bit(left)), left & (left - 1)
                run = int64(run_of[unsigned(first_bins[column] + int64(codes[row, column]))])
                if run != NO_RUN:
                    marks.members[unsigned(add_atomically(marks.cursors, run, 1))] = entry
