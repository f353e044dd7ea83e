"""The stopwatch: one rule of repetition and one time limit for everybody."""

import signal
import sys
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

MOST_RUNS = 7
BUDGET = 10.0  # seconds of runs after which none is started
LONG_RUN = 20.0  # a shorter first run is always repeated
LIMIT = 90.0  # on one run


def wants_another(times: Sequence[float], compiles: bool = False) -> bool:
    """If the contender `compiles` as it goes, even a long first run is repeated: it may have been mostly compiling."""
    if len(times) == 1:
        return compiles or times[0] < LONG_RUN
    return len(times) < MOST_RUNS and sum(times) < BUDGET


def repeat(call: Callable[[], Any], limit: float) -> tuple[list[float], Any]:
    """Return the time of each run and the last result. SIGALRM ends the process at the limit."""
    # Compiled code never reaches a Python handler; the default action needs no co-operation.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    times: list[float] = []
    while wants_another(times, compiles="numba" in sys.modules):
        result = None  # freeing the previous result is not part of the call
        signal.setitimer(signal.ITIMER_REAL, limit)
        try:
            start = perf_counter()
            result = call()
            times.append(perf_counter() - start)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    return times, result
