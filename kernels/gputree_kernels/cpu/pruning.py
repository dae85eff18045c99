"""Sequential passes over nodes, each a single task.

A parent comes before its children, and a root's parent is NONE.
"""

from ..compiling import Array, compiled
from ..primitives import Team

NONE = -1


@compiled
def add_to_ancestors(task: int, team: Team, parent: Array, values: Array) -> None:
    """Turn each node's row of values into the sum over its subtree."""
    for node in range(len(parent) - 1, -1, -1):
        if parent[node] != NONE:
            for column in range(values.shape[1]):
                values[parent[node], column] += values[node, column]


@compiled
def inherit_minimum(task: int, team: Team, parent: Array, values: Array) -> None:
    """Lower each node's value to the least on its path from the root."""
    for node in range(len(parent)):
        if parent[node] != NONE and values[parent[node]] < values[node]:
            values[node] = values[parent[node]]


@compiled
def measure_subtrees(
    task: int, team: Team, parent: Array, height: Array, size: Array, place: Array
) -> None:
    """Find each subtree's height and size, and each node's place in a depth-first order.

    `height` and `place` start as 0, and `size` as 1.
    """
    n_placed = 0
    for node in range(len(parent) - 1, -1, -1):
        above = parent[node]
        if above == NONE:
            place[node], n_placed = n_placed, n_placed + size[node]
        else:
            place[node], size[above] = size[above], size[above] + size[node]
            height[above] = max(height[above], height[node] + 1)
    for node in range(len(parent)):
        if parent[node] != NONE:
            place[node] += place[parent[node]]


@compiled
def mark_cheaper_leaves(
    task: int,
    team: Team,
    parent: Array,
    leaf_cost: Array,
    slack: Array,
    subtree_cost: Array,
    cut: Array,
) -> None:
    """Children first, mark the nodes that cost at most `slack` more than their pruned subtree.

    `subtree_cost` starts as 0, and `cut` as the leaves.
    """
    for node in range(len(parent) - 1, -1, -1):
        if cut[node] or leaf_cost[node] <= subtree_cost[node] + slack[node]:
            cut[node] = True
            subtree_cost[node] = leaf_cost[node]
        if parent[node] != NONE:
            subtree_cost[parent[node]] += subtree_cost[node]


@compiled
def list_descendants(
    task: int, team: Team, first_child: Array, n_children: Array, nodes: Array, size: Array
) -> None:
    """Extend the first `size[0]` of `nodes` by their descendants, breadth first."""
    position, count = 0, size[0]
    while position < count:
        node = nodes[position]
        for branch in range(n_children[node]):
            nodes[count] = first_child[node] + branch
            count += 1
        position += 1
    size[0] = count


@compiled
def weigh_links(
    task: int, team: Team, parent: Array, gain: Array, added: Array, alpha: Array, heaps: Array
) -> None:
    """Set `alpha` to the price of a leaf at which each split stops paying for its subtree.

    A split has a `gain` and has `added` some leaves. It absorbs, strongest first, the links below
    that would outlast it. Those that it leaves wait in a skew heap: the rows of `heaps`, all NONE
    at first, are each subtree's top link and each link's two branches.
    """
    top, left, right = heaps[0], heaps[1], heaps[2]
    for node in range(len(parent) - 1, -1, -1):
        if added[node] == 0:
            continue
        link = top[node]
        while link != NONE and alpha[link] >= gain[node] / added[node]:
            gain[node] += gain[link]
            added[node] += added[link]
            link = _meld(left[link], right[link], alpha, left, right)
        alpha[node] = gain[node] / added[node]
        left[node] = link
        if parent[node] != NONE:
            top[parent[node]] = _meld(top[parent[node]], node, alpha, left, right)


@compiled
def _meld(one: int, other: int, key: Array, left: Array, right: Array) -> int:
    """Join two skew heaps that have their largest key on top."""
    top = last = NONE
    while one != NONE or other != NONE:
        if one == NONE or (other != NONE and key[other] > key[one]):
            one, other = other, one
        if last == NONE:
            top = one
        else:
            left[last] = one
        if other == NONE:
            break
        last, one = one, right[one]
        right[last] = left[last]
    return top


@compiled
def sum_earlier_and_lower(
    task: int, team: Team, rank: Array, weight: Array, fenwick: Array, sums: Array
) -> None:
    """Sum, for each item, the weights of earlier items of lower rank and half those of equal rank.

    `sums` starts as 0, and so does `fenwick`, which has two more places than the highest rank.
    """
    for item in range(len(rank)):
        for end in range(rank[item], rank[item] + 2):
            place = end
            while place > 0:
                sums[item] += fenwick[place] / 2
                place -= place & -place
        place = rank[item] + 1
        while place < len(fenwick):
            fenwick[place] += weight[item]
            place += place & -place
