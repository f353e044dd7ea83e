"""Running independent Python loops over kernels side by side. Kernels release the GIL."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context

from kernels_jit.runtime.threads import cancellation, thread_limit


def run_jobs(jobs: Sequence[Callable[[], None]], workers: int, on_finish: Callable[[int], None]) -> None:
    """Run each job on one thread, and call `on_finish` here with the number done so far.

    An error in a job, or Ctrl-C, ends the others at their next kernel.
    """
    cancelled = threading.Event()

    def run(job: Callable[[], None]) -> None:
        cancellation.set(cancelled)
        with thread_limit(1):
            job()

    pool = ThreadPoolExecutor(workers)
    try:
        futures = [pool.submit(copy_context().run, run, job) for job in jobs]
        for finished, future in enumerate(as_completed(futures), 1):
            future.result()
            on_finish(finished)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
