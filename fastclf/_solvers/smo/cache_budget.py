"""`cache_size`, shared by decompositions that run side by side.

Most problems use a small part of the kernel values that they could keep, so each takes memory as it needs it. One
that finds none drops its values and waits. That costs time, and changes no result.
"""

import threading

from kernels_jit.runtime import end_if_cancelled

_POLL_SECONDS = 0.1


class CacheBudget:
    """Each method acts for the calling thread."""

    def __init__(self, size: float) -> None:
        self._size, self._changed = size, threading.Condition()
        self._held: dict[int, float] = {}
        self.waiting = 0

    def hold(self, size: float) -> bool:
        """Hold at least so many bytes in all, if they are free or nobody else holds any."""
        with self._changed:
            own = self._held.get(thread := threading.get_ident(), 0)
            others = sum(self._held.values()) - own
            if size > own and others and size + others > self._size:
                return False
            self._held[thread] = max(size, own)
            return True

    def release(self) -> None:
        with self._changed:
            self._held.pop(threading.get_ident(), None)
            self._changed.notify_all()

    def wait_for(self, size: float) -> None:
        """Those who wait hold nothing, so they cannot block one another."""
        with self._changed:
            self.release()
            self.waiting += 1
            while not self.hold(size):
                self._changed.wait(_POLL_SECONDS)
                end_if_cancelled()
            self.waiting -= 1
