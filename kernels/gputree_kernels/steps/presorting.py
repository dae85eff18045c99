"""A team's copy of a small node: its cells, sorted once by each feature and kept in order.

A node's lists are a range of one of two buffers, and its children's go to the other. Nodes are
visited depth first and last child first, so each buffer is a stack.
"""

from typing import NamedTuple

from ..arithmetic import first_at_least, select
from ..cells import FLOAT, MISSING_KEY, Source, is_missing, layout_of, read_key
from ..compiling import Array, Floats, Int32s, Int64s, compiled, compiled_once, int64, record
from ..primitives import dealt, sort_by_key, unsigned
from ..records import Node, Records
from ..rows import Entries, fraction_of
from .coding import Binning


@record
class Presorted(NamedTuple):
    """A cell is an index among the entries of the subtree's root."""

    rows: Int32s  # of each cell
    keys: Int64s  # [feature, cell]
    groups: Int64s  # the keys between which cuts may fall: bin edges, or `keys` itself if exact
    lists: Int32s  # [buffer, feature, place]: cells in order; a further "feature" is unordered
    fractions: Floats  # [buffer, place] of the unordered list
    # The rest describe the node at hand.
    cell_fractions: Floats
    samples: Int64s
    branches: Int32s
    classes: Int64s  # each class's number among those that are present
    totals: Int64s  # over those classes
    tally: Int64s


@compiled
def presorted_of(all_: Presorted, team: int) -> Presorted:
    return Presorted(
        all_.rows[team],
        all_.keys[team],
        all_.groups[team],
        all_.lists[team],
        all_.fractions[team],
        all_.cell_fractions[team],
        all_.samples[team],
        all_.branches[team],
        all_.classes[team],
        all_.totals[team],
        all_.tally[team],
    )


@compiled
def list_of(presorted: Presorted, node: Node, feature: int) -> Array:
    cells = presorted.lists[unsigned(node.depth & 1), unsigned(feature)]
    return cells[node.start : node.start + node.n_rows]


@compiled
def members_of(presorted: Presorted, node: Node) -> Array:
    return list_of(presorted, node, len(presorted.keys))


@compiled
def fractions_of(presorted: Presorted, node: Node) -> Array:
    return presorted.fractions[node.depth & 1][node.start :]


@compiled
def load_members(presorted: Presorted, entries: Entries, first: int, root: Node) -> None:
    members, fractions = members_of(presorted, root), fractions_of(presorted, root)
    for cell in dealt(0, len(members)):
        presorted.rows[cell], members[cell] = entries.rows[first + cell], cell
        fractions[cell] = fraction_of(entries, first + cell)


@compiled
def load_feature(
    presorted: Presorted, source: Source, binning: Binning, root: Node, feature: int, spare: Array
) -> None:
    """Read one feature's keys and sort its list, with the missing cells last."""
    layout, keys = layout_of(source, feature), presorted.keys[feature]
    order = list_of(presorted, root, feature)
    n_known, first_missing = 0, len(order)
    for cell in range(len(order)):
        keys[cell] = read_key(source, layout, int64(presorted.rows[cell]))
    for cell in range(len(order)):
        if is_missing(layout, keys[cell]):
            first_missing -= 1
            order[first_missing] = cell
        else:
            order[n_known] = cell
            n_known += 1
    sort_by_key(keys, order[:n_known], layout.number_type == FLOAT, spare)
    if len(binning.edges):
        code, missing_bin = binning.first_bin[feature], binning.first_bin[feature + 1] - 1
        for place in range(len(order)):
            key = keys[order[place]]
            if key > binning.edges[code]:
                code = first_at_least(binning.edges, key, code, missing_bin)
            presorted.groups[feature, order[place]] = binning.edges[code]


@compiled
def n_known_in(source: Source, feature: int, order: Array, keys: Array) -> int:
    n_known = len(order)
    while n_known and keys[unsigned(order[unsigned(n_known - 1)])] == MISSING_KEY:
        n_known -= 1
    if n_known < len(order) and not layout_of(source, feature).is_nullable:
        return len(order)
    return n_known


@compiled
def deal_list(
    presorted: Presorted, node: Node, children: Records[Node], feature: int, cursors: Array
) -> None:
    """Copy one of a node's lists to its children, keeping its order."""
    cells, branches = list_of(presorted, node, feature), presorted.branches
    dealt_to = presorted.lists[unsigned(1 - (node.depth & 1)), unsigned(feature)]
    if children[0].n_rows + children[1].n_rows != len(cells) or len(children) > 2:
        _deal_widely(cells, branches, children, cursors, dealt_to)
        return
    left, right = children[0].start, children[1].start
    for place in range(len(cells)):
        cell = cells[place]
        branch = int64(branches[unsigned(cell)])
        dealt_to[unsigned(select(branch != 0, right, left))] = cell
        left, right = left + 1 - branch, right + branch


@compiled_once
def _deal_widely(
    cells: Array, branches: Array, children: Records[Node], cursors: Array, dealt_to: Array
) -> None:
    n_children = len(children)
    for child in range(n_children):
        cursors[child] = children[child].start
    for place in range(len(cells)):
        branch = int64(branches[unsigned(cells[place])])
        for child in range(0 if branch == n_children else branch, min(branch + 1, n_children)):
            dealt_to[unsigned(cursors[unsigned(child)])] = cells[place]
            cursors[unsigned(child)] += 1
