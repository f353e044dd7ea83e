"""What `n_jobs` means."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from numbers import Integral

from joblib import cpu_count
from sklearn.utils._param_validation import Interval
from threadpoolctl import ThreadpoolController

from kernels_jit.runtime import thread_limit

N_JOBS = [None, Interval(Integral, 1, None, closed="left"), Interval(Integral, None, -1, closed="right")]

_usable_cores = cache(cpu_count)  # it honours CPU affinity and a container's quota
_native_pools = cache(ThreadpoolController)


def threads_for(n_jobs: int | None) -> AbstractContextManager[None]:
    """Limit our kernels to `n_jobs` threads: None or −1 is every usable core, −2 all but one."""
    jobs = -1 if n_jobs is None else int(n_jobs)
    return thread_limit(min(jobs, _usable_cores()) if jobs > 0 else _usable_cores() + 1 + jobs)


class _SerialBlas:
    """BLAS has one setting for the process, so the first caller to come limits it and the last to go restores it."""

    def __init__(self) -> None:
        self._lock, self._limit = threading.Lock(), ExitStack()
        self._callers: set[object] = set()
        if hasattr(os, "register_at_fork"):
            release = self._lock.release
            os.register_at_fork(before=self._lock.acquire, after_in_parent=release, after_in_child=release)

    @contextmanager
    def __call__(self) -> Iterator[None]:
        caller = object()
        try:
            with self._lock:
                self._callers.add(caller)
                if len(self._callers) == 1:
                    self._limit.enter_context(_native_pools().limit(limits=1, user_api="blas"))
            yield
        finally:
            with self._lock:
                self._callers.discard(caller)
                if not self._callers:
                    self._limit.close()


# A context with BLAS on one thread: idle BLAS threads spin against ours, and their number changes its sums.
serial_blas = _SerialBlas()
