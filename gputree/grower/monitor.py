"""Reports a fit's progress, and its time by phase."""

import time
from collections.abc import Callable


class Monitor:
    """Times are the host's: a GPU's work counts in the phase that waits for it."""

    def __init__(
        self, progress: Callable[[float], None] | None, seconds: dict[str, float] | None
    ) -> None:
        self._progress, self._seconds = progress, {} if seconds is None else seconds
        self._last, self._work_done, self._reported = time.perf_counter(), 0.0, 0.0

    @property
    def is_watched(self) -> bool:
        return self._progress is not None

    def lap(self, phase: str) -> None:
        """Charge a phase with the time since the last lap."""
        now = time.perf_counter()
        self._seconds[phase] = self._seconds.get(phase, 0.0) + now - self._last
        self._last = now

    def advance(self, work: float, remaining: float) -> None:
        self._work_done += work
        if self._progress is not None:
            self._reported = max(self._reported, self._work_done / (self._work_done + remaining))
            self._progress(self._reported)
