"""Doing without threads while other programs have the cores.

A team waits for its last worker, and one that has no core keeps it waiting for milliseconds. So a team is used only
while it gets more than one core's work done. After a loss, calls run alone for long enough to make that loss small.
"""

from time import perf_counter

_MOST_CREDIT = 0.02  # seconds of earlier gains that may cover a hiccup
_PAUSE_PER_LOSS = 50
_LONGEST_PAUSE = 1.0


class Contention:
    def __init__(self) -> None:
        self._credit, self._paused_until = _MOST_CREDIT, 0.0

    def allows_team(self) -> bool:
        return perf_counter() >= self._paused_until

    def record(self, saved_seconds: float) -> None:
        self._credit = min(self._credit + saved_seconds, _MOST_CREDIT)
        if self._credit < 0:
            self._paused_until = perf_counter() + min(-self._credit * _PAUSE_PER_LOSS, _LONGEST_PAUSE)
            self._credit = 0.0
