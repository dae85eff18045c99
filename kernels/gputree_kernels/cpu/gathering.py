"""Gathers without a jump to guess at each entry, and claims room once for each run."""

from ..arithmetic import LARGEST
from ..compiling import Int32s, compiled, int64, variant
from ..primitives import add_atomically, unsigned
from ..rows import Codes, Entries, code_at, coming_row, prefetch_code, row_of
from ..steps.gathering import gather_feature
from ..workspace import NO_RUN, Marks

_AT_ONCE = 4096  # entries


def spare_size(n_runs: int) -> int:
    """Room for the entries that are found, their runs, and a count for each of a feature's runs."""
    return 2 * _AT_ONCE + n_runs


@variant(gather_feature, on="cpu")
def _gather_feature(
    entries: Entries,
    codes: Codes,
    feature: int,
    own: tuple[int, int, int],
    run_of: Int32s,
    marks: Marks,
    spare: Int32s,
) -> None:
    found, runs = spare[:_AT_ONCE], spare[_AT_ONCE : 2 * _AT_ONCE]
    for first in range(own[0], own[1], _AT_ONCE):
        n_found, stop = 0, min(first + _AT_ONCE, own[1])
        for entry in range(first, stop):
            prefetch_code(codes, coming_row(entries, entry, stop), feature)
            run = run_of[unsigned(code_at(codes, row_of(entries, entry), feature))]
            found[unsigned(n_found)], runs[unsigned(n_found)] = entry, run
            n_found += int64(run != NO_RUN)
        if n_found:
            _hand_out(found[:n_found], runs, spare[2 * _AT_ONCE :], marks)


@compiled
def _hand_out(found: Int32s, runs: Int32s, cursors: Int32s, marks: Marks) -> None:
    lowest, highest = int64(LARGEST), int64(0)
    for place in range(len(found)):
        lowest, highest = min(lowest, runs[place]), max(highest, runs[place])
    for run in range(highest + 1 - lowest):
        cursors[run] = 0
    for place in range(len(found)):
        cursors[unsigned(runs[place] - lowest)] += 1
    for run in range(highest + 1 - lowest):
        if cursors[run]:
            cursors[run] = add_atomically(marks.cursors, lowest + run, int64(cursors[run]))
    for place in range(len(found)):
        own = unsigned(runs[place] - lowest)
        marks.members[unsigned(cursors[own])] = found[place]
        cursors[own] += 1
