"""What comes between two batches. One team does it, and its lanes share out the nodes."""

from typing import NamedTuple

import numpy as np

from .. import counters as at
from ..arithmetic import LARGEST, SMALLEST
from ..compiling import Int64s, compiled, int64
from ..primitives import Team, add_atomically, dealt, lane, stretch, synchronize, team_max, team_sum
from ..records import LEAF, NO_NODE, NO_SPLIT, Node
from ..rules.nodes import open_children, settle
from ..rules.scoring import Rules
from ..statistics import scale_of
from ..workspace import NodeTable, Queue, Routing, Search, Weighing
from .counting import claim_as_team
from .partitioning import other_half
from .tiling import WHOLE_NODES, Segment, Tiling, add_tiles, tile_length


class Plan(NamedTuple):
    """What steering goes by. None of it changes the tree."""

    most_branches: int
    most_levels: int
    small_rows: Int64s  # [whether bins serve badly, levels left]: the most that are small
    refined_share: float  # of the cells; with more, bins serve badly
    recoded_entries: int  # then a larger batch has the table coded into finer bins...
    recoded_rows: int  # ...if its nodes are larger than this
    most_children: int = LARGEST  # with more in a generation, bins serve badly too
    tiling: Tiling = WHOLE_NODES
    counting: Tiling = WHOLE_NODES
    half: int = 0  # see `other_half`; 0 if children get new room for their entries


class Results(NamedTuple):
    """What a batch leaves for its children."""

    listed: Int64s  # [slot]
    routing: Routing
    weighing: Weighing


@compiled
def open_families(
    task: int,
    team: Team,
    rules: Rules,
    plan: Plan,
    table: NodeTable,
    queue: Queue,
    search: Search,
    results: Results,
) -> None:
    """Create the children of the batch's splits."""
    counters, needs_entries = table.counters, int64(0)
    for slot in dealt(0, 0 if counters[at.IS_UNFINISHED] else counters[at.N_SLOTS]):
        number = search.slots[slot].node
        node = table.nodes[number]
        if node.kind != LEAF:
            n_entries = _open_family(rules, plan, table, number, slot, results)
            length = tile_length(plan.tiling, counters[at.N_ENTRIES])
            length *= (n_entries + node.n_rows - 1) // node.n_rows
            needs_entries |= rules.is_scaled | int64(node.depth + 1 < rules.max_depth)
            for branch in range(node.n_children if rules.is_scaled else 0):
                _start_weighing(table, queue, node.first_child + branch, length, results.weighing)
    if team_max(team, needs_entries) and lane() == 0:
        counters[at.TILES_TO_MOVE] = counters[at.N_TILES]
    synchronize(team)


@compiled
def _open_family(
    rules: Rules, plan: Plan, table: NodeTable, number: int, slot: int, results: Results
) -> int:
    """Returns how many entries the children have."""
    node, counters, nearest = table.nodes[number], table.counters, results.routing.nearest
    first_listed = add_atomically(counters, at.N_LISTED, node.n_listed)
    for place in range(node.n_listed):
        table.listed[first_listed + place] = results.listed[node.first_listed + place]
    node.first_listed, node.below, node.above = first_listed, nearest[slot, 0], -nearest[slot, 1]
    node.first_child = add_atomically(counters, at.N_NODES, node.n_children)
    add_atomically(counters, at.N_SPLITS, 1)
    n_entries = open_children(rules, table, node, results.routing.tallies[slot])
    start = other_half(node.start, plan.half)
    if plan.half == 0:
        start = add_atomically(counters, at.ENTRIES_USED, n_entries)
    for branch in range(node.n_children):
        child = table.nodes[node.first_child + branch]
        child.parent, child.start = number, start
        start += child.n_rows
    return n_entries


@compiled
def _start_weighing(
    table: NodeTable, queue: Queue, number: int, length: int, weighing: Weighing
) -> None:
    node, slot = table.nodes[number], number - table.counters[at.N_SETTLED]
    _fill(weighing.extents[slot], SMALLEST)
    _fill(weighing.sums[slot], 0)
    _fill(weighing.deviations[slot], 0)
    whole = Segment(number, number, slot, node.start, node.n_rows, int64(1))
    add_tiles(queue.tiles_to_weigh, table.counters, at.TILES_TO_WEIGH, whole, length)


@compiled
def _fill(numbers: Int64s, value: int) -> None:
    for place in range(len(numbers)):
        numbers[place] = value


@compiled
def advance(
    task: int,
    team: Team,
    rules: Rules,
    plan: Plan,
    table: NodeTable,
    queue: Queue,
    search: Search,
    results: Results,
    opens_families: int,
) -> None:
    """Go on to the batch's next round, or queue its children and start the next batch.

    Where nothing need come between, it first does `open_families`, which saves a launch.
    """
    if opens_families:
        open_families(task, team, rules, plan, table, queue, search, results)
    counters = table.counters
    is_given_up = counters[at.NEEDS_FINER_BINS]
    goes_on = counters[at.IS_UNFINISHED] != 0 and is_given_up == 0
    next_round, first_new = counters[at.ROUND] + 1, counters[at.N_SETTLED]
    synchronize(team)
    for counter in dealt(at.ROUND, at.TILES_TO_WEIGH + 1):
        counters[counter] = next_round if goes_on and counter == at.ROUND else 0
    if not goes_on:
        _enqueue(team, rules, plan, table, queue)
        n_slots = 0 if is_given_up else _fitting_slots(team, plan, table, queue, search)
        _start_batch(
            team, rules, plan, table, queue, search, n_slots, 0 if plan.half else first_new
        )
    synchronize(team)
    if lane() == 0:
        counters[at.TILES_TO_ROUTE] = counters[at.N_TILES]


@compiled
def _enqueue(team: Team, rules: Rules, plan: Plan, table: NodeTable, queue: Queue) -> None:
    """Replace the finished batch by its open children, in order, and set the small ones aside."""
    counters, n_nodes = table.counters, table.counters[at.N_NODES]
    first, n_entries = counters[at.N_SETTLED], counters[at.N_ENTRIES]
    is_finished = int64(counters[at.NEEDS_FINER_BINS] == 0)
    floor = counters[at.N_QUEUED] - is_finished * counters[at.N_SLOTS]
    is_refined = counters[at.REFINED_CELLS] > plan.refined_share * len(rules.features) * n_entries
    small_rows = plan.small_rows[int64(is_refined or n_nodes - first > plan.most_children)]
    part, n_large = stretch(first, n_nodes), int64(0)
    for number in range(part[0], part[1]):
        node = table.nodes[number]
        settle(rules, node, table.totals[number])
        if node.is_open and _is_small(rules, small_rows, node):
            small = queue.small[add_atomically(counters, at.N_SMALL, 1)]
            small.node, small.n_rows, small.depth = number, node.n_rows, node.depth
            add_atomically(counters, at.SMALL_ENTRIES, node.n_rows)
        else:
            n_large += int64(node.is_open)
    synchronize(team)
    if lane() == 0:
        counters[at.N_QUEUED], counters[at.N_SETTLED] = floor, n_nodes
        counters[at.SPLIT_ENTRIES] += is_finished * n_entries
    place = claim_as_team(team, counters, at.N_QUEUED, n_large)
    for number in range(part[0], part[1]):
        node = table.nodes[number]
        if node.is_open and not _is_small(rules, small_rows, node):
            queue.large[place], node.queue_floor = number, floor
            place += 1
    synchronize(team)


@compiled
def _is_small(rules: Rules, small_rows: Int64s, node: Node) -> bool:
    """A tree's root has been found to be large, or the table would not have been coded."""
    levels_left = min(rules.max_depth - node.depth, len(small_rows) - 1)
    return node.depth > 0 and node.n_rows <= small_rows[levels_left]


@compiled
def _fitting_slots(team: Team, plan: Plan, table: NodeTable, queue: Queue, search: Search) -> int:
    """An even part of the last generation; 0 if the table might lack room for its children."""
    counters, top = table.counters, table.counters[at.N_QUEUED]
    if top == 0:
        return int64(0)
    n_waiting = top - table.nodes[int64(queue.large[top - 1])].queue_floor
    n_parts = (n_waiting + len(search.slots) - 1) // len(search.slots)
    n_slots, n_nodes, n_listed = n_waiting // n_parts, int64(0), int64(0)
    for place in dealt(top - n_slots, top):
        n_rows = table.nodes[int64(queue.large[place])].n_rows
        n_nodes += min(n_rows, plan.most_branches)
        n_listed += min(n_rows, plan.most_levels)
    n_nodes = counters[at.N_NODES] + team_sum(team, n_nodes)
    n_listed = counters[at.N_LISTED] + team_sum(team, n_listed)
    if lane() == 0:
        counters[at.NEEDED_NODES], counters[at.NEEDED_LISTED] = n_nodes, n_listed
    return n_slots * int64(n_nodes <= len(table.nodes) and n_listed <= len(table.listed))


@compiled
def _start_batch(
    team: Team,
    rules: Rules,
    plan: Plan,
    table: NodeTable,
    queue: Queue,
    search: Search,
    n_slots: int,
    first_kept: int,
) -> None:
    """From `first_kept` on, a node that is not split still has its entries."""
    counters, n_entries, largest, n_counted = table.counters, int64(0), int64(0), int64(0)
    numbers = queue.large[counters[at.N_QUEUED] - n_slots :]
    if lane() == 0:
        counters[at.N_TILES] = 0
    synchronize(team)
    for slot in dealt(0, n_slots):
        number = int64(numbers[slot])
        node = _take_slot(table, search, number, slot)
        n_entries, largest = n_entries + node.n_rows, max(largest, node.n_rows)
    n_entries, largest = team_sum(team, n_entries), team_max(team, largest)
    for slot in dealt(0, n_slots):
        number = int64(numbers[slot])
        node = table.nodes[number]
        whole = Segment(number, number, slot, node.start, node.n_rows, int64(1))
        add_tiles(queue.tiles, counters, at.N_TILES, whole, tile_length(plan.tiling, n_entries))
        n_counted += _plan_subtraction(table, search, slot, n_slots, first_kept)
    n_counted = team_sum(team, n_counted)
    for slot in dealt(0, n_slots):
        _list_counted(table, queue, search, slot, tile_length(plan.counting, n_counted))
    if lane() == 0:
        counters[at.N_SLOTS], counters[at.SLOTS_TO_SCAN] = n_slots, n_slots
        counters[at.N_ENTRIES], counters[at.LARGEST_NODE] = n_entries, largest
        counters[at.COUNTED_ENTRIES], counters[at.REFINED_CELLS] = n_counted, 0
        may_recode = n_entries > max(plan.recoded_entries, n_slots * plan.recoded_rows)
        most = int64(plan.refined_share * np.float64(len(rules.features) * n_entries))
        counters[at.MOST_REFINED] = most if may_recode else LARGEST


@compiled
def _take_slot(table: NodeTable, search: Search, number: int, slot: int) -> Node:
    node, own, n_slots = table.nodes[number], search.slots[slot], len(search.slots)
    row = node.depth % (len(search.owners) // n_slots) * n_slots + slot
    own.node, own.histogram, own.is_counted, own.parent_histogram = number, row, 1, NO_NODE
    own.first_sibling, own.stop_sibling = slot, slot
    node.histogram, search.owners[row], search.best_scores[slot] = row, number, NO_SPLIT
    return node


@compiled
def _parent_in(table: NodeTable, search: Search, slot: int) -> int:
    return int64(table.nodes[search.slots[slot].node].parent)


@compiled
def _plan_subtraction(
    table: NodeTable, search: Search, first: int, n_slots: int, first_kept: int
) -> int:
    """If a family starts in this slot, see whether its largest is best had from its parent.

    Returns how many entries are to be counted for the family.
    """
    number, slots = _parent_in(table, search, first), search.slots
    if number == NO_NODE:
        return table.nodes[slots[first].node].n_rows
    if first > 0 and _parent_in(table, search, first - 1) == number:
        return int64(0)
    parent, stop, largest, in_batch, in_family = table.nodes[number], first, first, 0, 0
    can_subtract = parent.histogram < len(search.owners)
    can_subtract = can_subtract and search.owners[int64(parent.histogram)] == number
    while stop < n_slots and _parent_in(table, search, stop) == number:
        child = table.nodes[slots[stop].node]
        largest = stop if child.n_rows > table.nodes[slots[largest].node].n_rows else largest
        can_subtract = can_subtract and _has_scale_of(child, parent)
        in_batch, stop = in_batch + child.n_rows, stop + 1
    for branch in range(parent.n_children):
        child = table.nodes[parent.first_child + branch]
        in_family, can_subtract = in_family + child.n_rows, can_subtract and child.kind == LEAF
    if in_family > in_batch and parent.first_child < first_kept:
        return in_batch
    own, n_spared = slots[largest], table.nodes[slots[largest].node].n_rows
    # A family is larger than its parent if rows went down several branches.
    if not can_subtract or in_family != parent.n_rows or in_family - in_batch >= n_spared:
        return in_batch
    own.parent_histogram, own.is_counted = parent.histogram, int64(in_family > in_batch)
    own.first_sibling, own.stop_sibling = first, stop
    return in_family - n_spared


@compiled
def _has_scale_of(child: Node, parent: Node) -> bool:
    own, other = scale_of(child), scale_of(parent)
    return own.weight == other.weight and own.value == other.value and own.origin == other.origin


@compiled
def _list_counted(table: NodeTable, queue: Queue, search: Search, slot: int, length: int) -> None:
    """A slot counts its node or, if it is had by subtraction, the siblings that have no slot."""
    own, node = search.slots[slot], table.nodes[search.slots[slot].node]
    first, stop, sibling, stop_sibling = own.node, own.node + 1, own.first_sibling, own.stop_sibling
    if own.parent_histogram != NO_NODE:
        parent = table.nodes[int64(node.parent)]
        first, stop = parent.first_child, parent.first_child + parent.n_children
    is_alone = int64(stop - first - (stop_sibling - sibling) == 1)
    for number in range(first, stop):
        if sibling < stop_sibling and search.slots[sibling].node == number:
            sibling += 1
        else:
            owner = table.nodes[number]
            whole = Segment(number, own.node, slot, owner.start, owner.n_rows, is_alone)
            add_tiles(queue.tiles_to_count, table.counters, at.TILES_TO_COUNT, whole, length)
