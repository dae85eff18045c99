"""One level of a batch of large nodes: their splits, and their entries' branches."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputree.dataset.binning import Bins, BinSpec
from gputree.dataset.dataset import Dataset
from gputree.executors.sharded import Sharded
from gputree.grower import members as steps
from gputree.grower.histograms import bin_bytes, feature_groups, only_of
from gputree.grower.members import SCALE, SUMS, Indices, Members, Nodes
from gputree.grower.partitioning import Routed, Tallied, merge_tallies, move, route
from gputree.grower.searching import Counting, Marked, Searcher, Subject
from gputree.grower.subtrees import most_branches
from gputree.table.columns import Array
from gputree.table.placement import to_host
from gputree_kernels import fields as at
from gputree_kernels.arithmetic import LARGEST, SMALLEST
from gputree_kernels.formats import WideMoments
from gputree_kernels.rules.scoring import Rules


class Found(NamedTuple):
    """A batch's splits on the host, and what is kept for its children."""

    nodes: Nodes
    tallies: NDArray[np.int64]
    listed: NDArray[np.int64]
    histograms: Array  # None if they were too large to hold
    routed: Sharded[Routed]
    n_refined: int  # cells


def weigh(dataset: Dataset, rules: Rules, members: Sharded[Members], nodes: Nodes) -> None:
    """Fill in a generation's scales and totals."""
    nodes[:, SUMS], nodes[:, SCALE] = 0, SMALLEST
    nodes[:, at.LOWEST], nodes[:, at.HIGHEST] = LARGEST, SMALLEST
    on_device = dataset.device.upload(nodes)
    if rules.is_scaled:
        dataset.shards.reduce(steps.measure, on_device, steps.merge_extents, members)
    dataset.shards.reduce(steps.total, on_device, steps.merge_totals, members, rules)
    nodes[:] = to_host(on_device)
    if isinstance(rules.fmt, WideMoments):
        sums = dataset.device.xp.zeros((len(nodes), rules.fmt.n_limbs), np.int64)
        dataset.shards.reduce(steps.deviations, sums, steps.merge_counts, members, rules, nodes)
        nodes[:, -rules.fmt.n_limbs :] = to_host(sums)


class Splitter:
    """Finds and applies the splits of large nodes: histogram, scan, refine, choose, partition."""

    def __init__(self, dataset: Dataset, rules: Rules, spec: BinSpec) -> None:
        self._bins, self._is_exact = dataset.bins(spec), spec.max_bins is None
        self._dataset, self._device, self._codes = (
            dataset,
            dataset.device,
            dataset.codes(self._bins),
        )
        self._most_levels, n_bins = int(dataset.n_levels.max()), len(self._bins.on_host.edges)
        self._tally_shape = most_branches(rules, self._most_levels) + 1, rules.fmt.width
        self.histogram_bytes, tuning = n_bins * bin_bytes(rules), self._device.tuning
        n_numbers = np.prod(self._tally_shape) + len(dataset.n_levels) * at.CANDIDATE_WIDTH
        node_bytes = self.histogram_bytes + 4 * n_bins + 8 * int(n_numbers)
        self.batch_size, self._groups = max(tuning.batch_bytes // node_bytes, 1), []
        if self.histogram_bytes > tuning.histogram_bytes:
            most_bins = min(tuning.batch_bytes, tuning.histogram_bytes) // bin_bytes(rules)
            self.batch_size, self._groups = 1, feature_groups(self._bins, most_bins)

    def split(
        self,
        rules: tuple[Rules, Rules],
        subject: Subject,
        counting: Counting,
        most_refined: float,
        lap: Callable[[str], None],
    ) -> Found | None:
        """Find the nodes' splits, and each entry's branch. `rules` are the host's and device's.

        Gives up, with None, if more than `most_refined` cells would have to be refined.
        """
        device, nodes, binning = self._device, subject.nodes, self._bins.on_device
        n_nodes, nodes[:, at.SCORE] = len(nodes), at.NO_SPLIT
        # One buffer, so that the results cost one transfer.
        sizes = np.cumsum([nodes.size, n_nodes * np.prod(self._tally_shape)]).tolist()
        results = np.zeros(sizes[1] + n_nodes * self._most_levels, np.int64)
        results[: nodes.size] = nodes.ravel()
        results = device.upload(results)
        searched, listed = results[: nodes.size].reshape(nodes.shape), results[sizes[1] :]
        searcher = Searcher(self._dataset, self._codes, rules, subject, searched)
        if self._groups:
            n_refined = self._search_in_groups(searcher, searched, counting, listed, lap)
        else:
            marked = self._scan(searcher, self._bins, counting, lap)
            if (n_refined := marked.n_cells) > most_refined:
                return None
            searcher.choose(searcher.refine(marked), listed)
            lap("refine")
        tallied = Tallied(searched, results[sizes[0] : sizes[1]].reshape(n_nodes, -1))
        arguments = subject.members, self._codes, subject.which, rules[0], binning, listed
        routed = self._dataset.shards.reduce(route, tallied, merge_tallies, *arguments)
        found, tallies, listed = np.split(to_host(results), sizes)
        tallies = tallies.reshape(n_nodes, *self._tally_shape)
        histograms = None if self._groups else searcher.histograms
        return Found(found.reshape(nodes.shape), tallies, listed, histograms, routed, n_refined)

    def move(
        self, subject: Subject, found: Found, children: Nodes, order: Indices
    ) -> Sharded[Members]:
        """The children's entries, with the children in the given order."""
        return self._dataset.shards.map(
            move, subject.members, found.routed, subject.which, found.nodes, children, order
        )

    def _scan(
        self, searcher: Searcher, bins: Bins, counting: Counting, lap: Callable[[str], None]
    ) -> Marked:
        searcher.count(bins, counting)
        lap("histogram")
        searcher.scan()
        lap("scan")
        return searcher.mark() if self._is_exact else Marked()

    def _search_in_groups(
        self,
        searcher: Searcher,
        nodes: Array,
        counting: Counting,
        listed: Array,
        lap: Callable[[str], None],
    ) -> int:
        """Split one node, a few features at a time. Returns how many cells were refined."""
        unsplit, n_refined = nodes.copy(), 0
        for features in self._groups:
            marked = self._scan(
                searcher, only_of(features, self._bins, self._device), counting, lap
            )
            searcher.choose(searcher.refine(marked), listed)
            n_refined += marked.n_cells
            lap("refine")
        # Those choices were provisional. The last one's feature is counted again, to complete it.
        winner, nodes[:] = int(nodes[0, at.FEATURE]), unsplit
        searcher.count(only_of(range(winner, winner + 1), self._bins, self._device), counting)
        searcher.choose(searcher.refine(Marked()), listed)
        nodes[0, at.FIRST_NEAR : at.STOP_NEAR + 1] += int(self._bins.on_host.first_bin[winner])
        return n_refined
