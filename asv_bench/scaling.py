"""The most that each workload could gain on many cores, measured on one: `python -m asv_bench.scaling`.

The job is planned for 16 workers, but one thread runs it. A parallel call of t tasks on w workers counts ⌈t / w⌉ / t of
its CPU time, plus 10 µs. Side-by-side jobs go to the least loaded worker. All other time counts whole. The bound is the
true time over the counted time; it ignores memory bandwidth.
"""

import argparse
import json
import math
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from statistics import geometric_mean
from time import perf_counter, thread_time
from types import FrameType
from typing import Any, NamedTuple
from unittest import mock

from .workloads import WORKLOADS

NAMES = [
    *("svc-a9a", "svc-codrna", "svc-letter", "svr-housing", "svc-w8a-sparse", "svc-fashion"),
    *("logit-white", "logit-a9a-sparse", "logit-l1-news", "logit-news", "logit-fashion", "lasso-tall"),
    *("knn-skin", "knn-codrna", "knn-fashion", "knn-normal32"),
]
WORKERS = 16
CALL_SECONDS = 10e-6
_RUNS = 3
_SAMPLE_SECONDS = 2e-4
_SHOWN_SECTIONS = 6
_SOLVER_MODULE = re.compile(r"fastclf|kernels_jit(?!\.runtime)")


def _place(frame: FrameType) -> str:
    return f"{frame.f_globals['__name__'].rpartition('.')[2]}.{frame.f_code.co_name}"


class Ledger:
    """One run's CPU time inside shared work, and what that would count on many workers."""

    def __init__(self) -> None:
        self.spent = self.job_seconds = 0.0
        self.calls: list[tuple[Any, int, int, float]] = []
        self.is_sharing = False
        self.serial_samples: Counter[str] = Counter()
        self._sampled = perf_counter()

    def share(self, call: Callable[[], Any]) -> tuple[Any, float]:
        """The call's result and its CPU time, which is then no longer serial."""
        self.is_sharing, start = True, thread_time()
        try:
            result = call()
        finally:
            seconds = thread_time() - start
            self.spent += seconds
            self.is_sharing, self._sampled = False, perf_counter()
        return result, seconds

    def count_call(self, kernel: Any, queue: Any, workers: int, arguments: tuple[Any, ...]) -> None:
        def whole_batch() -> None:
            while queue[0] < stop:  # a worker may leave early, and the others would go on
                kernel.entry(queue, arguments)

        first, stop = queue.item(0), queue.item(1)
        self.calls.append((kernel, stop - first, workers, self.share(whole_batch)[1]))

    def counted(self) -> Counter[str]:
        """Seconds, by kernel."""
        seconds = Counter(jobs=self.job_seconds) if self.job_seconds else Counter()
        for kernel, tasks, workers, spent in self.calls:
            name = f"{kernel.entry.__module__.rpartition('.')[2]}.{kernel.entry.__qualname__.removesuffix('_entry')}"
            seconds[name] += spent * math.ceil(tasks / workers) / tasks + CALL_SECONDS
        return seconds

    def sample(self, _: int, frame: FrameType | None) -> None:
        """Charge the time since the last sample to the innermost function of ours."""
        if self.is_sharing:
            return
        while frame and not _SOLVER_MODULE.match(frame.f_globals["__name__"]):
            frame = frame.f_back
        if frame:
            # A compiled call delays the signal, and so stands for several samples.
            self.serial_samples[_place(frame)] += max(perf_counter() - self._sampled, _SAMPLE_SECONDS)
        self._sampled = perf_counter()


class JobsInTurn:
    """Stands in for a pool of threads."""

    def __init__(self, ledger: Ledger, workers: int) -> None:
        self._ledger, self._loads = ledger, [0.0] * workers

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        result, seconds = self._ledger.share(partial(function, *arguments))
        self._loads[self._loads.index(min(self._loads))] += seconds
        (future := Future()).set_result(result)
        return future

    def shutdown(self, **_: Any) -> None:
        self._ledger.job_seconds += max(self._loads) + CALL_SECONDS


@contextmanager
def _on_one_thread(ledger: Ledger, workers: int) -> Iterator[None]:
    def run_batch(kernel: Any, queue: Any, team: int, arguments: tuple[Any, ...]) -> None:
        if team > 1:
            ledger.count_call(kernel, queue, team, arguments)
        else:
            kernel.entry(queue, arguments)

    with (
        mock.patch("kernels_jit.runtime.threads.ParallelKernel._run_batch", run_batch),
        mock.patch("kernels_jit.runtime.jobs.ThreadPoolExecutor", partial(JobsInTurn, ledger)),
        mock.patch("fastclf._jobs._usable_cores", lambda: workers),
        mock.patch("fastclf._jobs.openmp_threads", lambda: None),
    ):
        yield


class Bound(NamedTuple):
    seconds: float  # on one thread
    serial: dict[str, float]  # seconds, by function
    shared: dict[str, float]  # counted seconds, by kernel

    @property
    def gain(self) -> float:
        return self.seconds / (sum(self.serial.values()) + sum(self.shared.values()))


def bound_of(call: Callable[[], Any], workers: int) -> Bound:
    """The best of a few runs, and a sampled one that shares its serial time out among the functions.

    Numba must have been imported with so many threads.
    """

    def run(interval: float) -> tuple[float, Ledger]:
        signal.signal(signal.SIGALRM, (ledger := Ledger()).sample)
        with _on_one_thread(ledger, workers):
            signal.setitimer(signal.ITIMER_REAL, interval, interval)
            start = thread_time()
            call()
            signal.setitimer(signal.ITIMER_REAL, 0)
            return thread_time() - start, ledger

    seconds, ledger = min((run(0) for _ in range(1 + _RUNS)), key=lambda timed: timed[0])
    samples = run(_SAMPLE_SECONDS)[1].serial_samples or Counter(unsampled=1)
    scale = (seconds - ledger.spent) / samples.total()
    return Bound(seconds, {name: scale * part for name, part in samples.items()}, dict(ledger.counted()))


def call_of(name: str, **arguments: Any) -> Callable[[], Any]:
    """Without the race's settings, so that an SVM has the default `cache_size`."""
    workload = WORKLOADS[name]
    entry = partial(resolve_name(workload.ours.entry), **workload.arguments, **arguments)
    return workload.task(entry, workload.load()).run


def print_bound(name: str, workers: int) -> None:
    print(json.dumps(bound_of(call_of(name), workers)))


def measure(name: str, workers: int = WORKERS) -> Bound:
    """In a new process, whose Numba believes in the workers and whose BLAS has one thread."""
    variables = {"NUMBA_NUM_THREADS": str(workers), "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    # -P: an installed fastclf comes before the working tree's, as asv needs.
    script = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); import asv_bench.scaling as scaling"
    command = [sys.executable, "-P", "-c", f"{script}; scaling.print_bound({name!r}, {workers})"]
    return Bound(*json.loads(subprocess.check_output(command, env=os.environ | variables)))


def _largest(sections: dict[str, float], count: int) -> str:
    return ", ".join(f"{name} {1e3 * seconds:.1f}" for name, seconds in Counter(sections).most_common(count))


def describe(name: str, bound: Bound, count: int = _SHOWN_SECTIONS) -> str:
    """The gain, and the largest serial and shared sections in milliseconds."""
    lines = [f"{name}: {bound.gain:.1f} times, from {1e3 * bound.seconds:.0f} ms"]
    for title, sections in ("serial", bound.serial), ("shared", bound.shared):
        lines.append(f"  {title} {1e3 * sum(sections.values()):.1f} ms: {_largest(sections, count)}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="WORKLOAD")
    parser.add_argument("--workers", type=int, default=WORKERS)
    parser.add_argument("--sections", type=int, default=_SHOWN_SECTIONS, help="how many to list")
    given, gains = parser.parse_args(), []
    for name in given.names:
        bound = measure(name, given.workers)
        gains.append(bound.gain)
        print(describe(name, bound, given.sections), flush=True)
    print(f"geometric mean {geometric_mean(gains):.1f}, least {min(gains):.1f}")


if __name__ == "__main__":
    main()
