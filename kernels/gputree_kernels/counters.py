"""The places in `NodeTable.counters`: all that steers the level loop.

Kernels take their numbers of tasks from here, so a step that has nothing to do ends at once, and
the host can enqueue levels without looking.
"""

# The table.
N_NODES = 0
N_LISTED = 1
N_SPLITS = 2
N_EXPORTED = 3  # splits
ARE_LISTS_FULL = 4  # while subtrees are grown
ENTRIES_USED = 5  # where children get new room for theirs
# The queue.
N_SETTLED = 6  # nodes; later ones have yet to be queued
N_QUEUED = 7  # with the batch, which is the last of them
N_SMALL = 8
SMALL_ENTRIES = 9
# The batch.
N_SLOTS = 10
N_TILES = 11
N_ENTRIES = 12
LARGEST_NODE = 13
COUNTED_ENTRIES = 14
REFINED_CELLS = 15  # that its first round asked for
MOST_REFINED = 16  # with more, the table is coded into finer bins
# The round. Only a batch's first counts and scans, and only its last chooses and partitions.
ROUND = 17
IS_UNFINISHED = 18
TILES_TO_COUNT = 19
SLOTS_TO_SCAN = 20
N_RUNS = 21
N_CELLS = 22
TILES_TO_ROUTE = 23
TILES_TO_MOVE = 24
TILES_TO_WEIGH = 25
# What the loop stands still for, until the host has looked.
NEEDED_NODES = 26
NEEDED_LISTED = 27
NEEDED_CELLS = 28
NEEDS_FINER_BINS = 29
# Since the root.
SPLIT_ENTRIES = 30
SORTED_CELLS = 31
FIRST_GAP = 32  # from here, for each feature: whether a row lacks it
