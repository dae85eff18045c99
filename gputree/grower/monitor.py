"""Reports a tree's progress, its time by phase, and how much was sorted."""

import time
from collections import defaultdict
from collections.abc import Callable


class Monitor:
    """Times are the host's: a GPU's work counts in the phase that waits for it."""

    def __init__(self, progress: Callable[[float], None] | None = None) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.sorted_cells = self.presorted_cells = 0  # in runs, and in small nodes
        self._progress, self._last, self._reported = progress, time.perf_counter(), 0.0
        self.work_in_levels = self.work_in_subtrees = 0.0

    @property
    def is_watched(self) -> bool:
        return self._progress is not None

    def lap(self, phase: str) -> None:
        """Charge a phase with the time since the last lap."""
        now = time.perf_counter()
        self.seconds[phase] += now - self._last
        self._last = now

    def report(self, work_left: float) -> None:
        done = self.work_in_levels + self.work_in_subtrees
        if self._progress is not None and done:
            self._reported = max(self._reported, done / (done + work_left))
            self._progress(self._reported)
