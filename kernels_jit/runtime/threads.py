"""Sharing a kernel's tasks among threads, and knowing when not to."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numba
import numpy as np

from kernels_jit.runtime.contention import Contention
from kernels_jit.runtime.forks import threads_are_lost
from kernels_jit.runtime.queue import FAILURES, LAUNCHER, NEXT, SAVED_NANOSECONDS, WORKERS, new_queue
from kernels_jit.runtime.team import compile_launcher

# Costs count the multiply-adds that a tile would do in the same time: some 30 a nanosecond.
TINY_COST = 1e6  # less than this does not repay waking the threads
BATCH_COST = 2e9  # a thread's work between two looks at Ctrl-C

_limit: ContextVar[int] = ContextVar("limit", default=numba.config.NUMBA_NUM_THREADS)
# Ctrl-C reaches only the main thread, which passes it on to its jobs through this.
cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)
# Held by whoever uses Numba's threads: its workqueue layer aborts on a second caller.
_pool = threading.Lock()
_working_alone: set[int] = set()  # threads that are computing outside the pool
_contention = Contention()


def _forget_other_threads() -> None:
    global _pool
    _pool = threading.Lock()
    _working_alone.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Run this thread's kernels on at most so many threads."""
    token = _limit.set(max(1, min(threads, numba.config.NUMBA_NUM_THREADS)))
    try:
        yield
    finally:
        _limit.reset(token)


def usable_threads() -> int:
    """The most workers that a kernel called now can have; scratch space is sized by it."""
    return 1 if threads_are_lost.is_set() else _limit.get()


def end_if_cancelled() -> None:
    """For a job that runs side by side with others, after Ctrl-C or an error in one of them."""
    if (cancelled := cancellation.get()) and cancelled.is_set():
        raise CancelledError


class ParallelKernel:
    """A function `(queue, worker, *arguments)` whose workers claim tasks until the queue is empty.

    What a task computes must not depend on its worker, so that results do not depend on the threads. Where
    costs cannot be foreseen, a worker may leave once it has spent BATCH_COST; the next batch goes on from there.
    """

    def __init__(self, entry: Any) -> None:
        self.entry = entry

    def run(self, tasks: int, cost: float, *arguments: Any) -> None:
        """Do every task, in batches short enough for Ctrl-C. `cost` is that of all tasks together."""
        workers = 1 if cost < TINY_COST else max(1, min(tasks, usable_threads()))
        batch = workers * max(1, int(tasks * BATCH_COST / max(cost, 1)))
        first = 0
        while first < tasks:
            end_if_cancelled()
            queue = new_queue(first, stop := min(first + batch, tasks))
            self._run_batch(queue, workers, arguments)
            unclaimed = queue.item(NEXT)
            # A worker leaves only after a task, so every batch moves on.
            first = unclaimed if first < unclaimed < stop else stop

    def _run_batch(self, queue: np.ndarray, workers: int, arguments: tuple[Any, ...]) -> None:
        # Cores that other callers are computing on are not free for the pool.
        workers = min(workers, numba.config.NUMBA_NUM_THREADS - len(_working_alone))
        if workers > 1 and _contention.allows_team() and _pool.acquire(blocking=False):
            try:
                self._run_on_team(queue, workers, arguments)
            finally:
                _pool.release()
            return
        try:
            _working_alone.add(threading.get_ident())
            self.entry(queue, arguments)
        finally:
            _working_alone.discard(threading.get_ident())

    def _run_on_team(self, queue: np.ndarray, workers: int, arguments: tuple[Any, ...]) -> None:
        queue[LAUNCHER], allowed = compile_launcher(), numba.get_num_threads()
        queue[WORKERS] = workers = min(workers, allowed)
        numba.set_num_threads(workers)
        try:
            self.entry(queue, arguments)
        finally:
            numba.set_num_threads(allowed)
        if queue.item(FAILURES):
            raise RuntimeError(f"{self.entry.__qualname__} failed on a worker. With one thread it names the error.")
        _contention.record(queue.item(SAVED_NANOSECONDS) / 1e9)
