"""Cuts nodes' entries into tiles."""

from typing import NamedTuple

from ..compiling import Int64s, compiled, int64, record
from ..primitives import Team, add_atomically
from ..records import Records, Tile


class Tiling(NamedTuple):
    """Tiles are as long as it takes to make `n_shares` of them, but no shorter than this."""

    least_rows: int
    n_shares: int


WHOLE_NODES = Tiling(least_rows=2**31, n_shares=1)


@record
class Segment(NamedTuple):
    """A `Tile` that is a whole node."""

    owner: int
    node: int
    slot: int
    start: int
    n_rows: int
    is_alone: int


@compiled
def tile_length(tiling: Tiling, n_entries: int) -> int:
    return max(n_entries // tiling.n_shares, tiling.least_rows)


@compiled
def add_tiles(
    tiles: Records[Tile], counters: Int64s, counter: int, whole: Segment, length: int
) -> int:
    """Returns the number of the first."""
    n_tiles = (whole.n_rows + length - 1) // length
    first = add_atomically(counters, counter, n_tiles)
    step = (whole.n_rows + n_tiles - 1) // max(n_tiles, 1)
    for part in range(n_tiles):
        tile = tiles[first + part]
        tile.owner, tile.node, tile.slot = whole.owner, whole.node, whole.slot
        tile.start = whole.start + min(part * step, whole.n_rows)
        tile.stop = whole.start + min((part + 1) * step, whole.n_rows)
        tile.is_alone = whole.is_alone * int64(n_tiles == 1)
    return first


@compiled
def cut_tiles(
    task: int, team: Team, long: Records[Tile], tiling: Tiling, tiles: Records[Tile], counts: Int64s
) -> None:
    """Cut one of a shard's nodes. `counts` is the tiles so far, and the entries in all."""
    own = long[task]
    whole = Segment(own.owner, own.node, own.slot, own.start, own.stop - own.start, own.is_alone)
    add_tiles(tiles, counts, 0, whole, tile_length(tiling, counts[1]))
