"""The time on all threads over that with `n_jobs=1`, beside busy processes: `python -m asv_bench.busy`."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from joblib import cpu_count

from .scaling import NAMES, call_of

_LEAST_ROUNDS, _TURN_SECONDS = 3, 0.3


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def time_ratio(first: Callable[[], Any], second: Callable[[], Any], seconds: float) -> float:
    """That of the means, taken in turn: the least time would hide the calls that wait for a core."""
    spent, calls, rounds = [0.0, 0.0], [0, 0], 0
    while rounds < _LEAST_ROUNDS or sum(spent) < seconds:
        for which, call in enumerate((first, second)):
            start = perf_counter()
            while perf_counter() - start < _TURN_SECONDS:
                call()
                calls[which] += 1
            spent[which] += perf_counter() - start
        rounds += 1
    return spent[0] / calls[0] / (spent[1] / calls[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="WORKLOAD")
    parser.add_argument("--loads", nargs="+", type=int, default=[0, 1, 2], help="busy processes for each core")
    parser.add_argument("--seconds", type=float, default=5, help="for each figure")
    given = parser.parse_args()
    for name in given.names:
        calls, ratios = (call_of(name), call_of(name, n_jobs=1)), []
        calls[0]()  # loads the kernels
        for load in given.loads:
            with busy_processes(load * cpu_count()):
                ratios.append(f"{time_ratio(*calls, given.seconds):.2f} beside {load}")
        print(f"{name}: {', '.join(ratios)}", flush=True)


if __name__ == "__main__":
    main()
