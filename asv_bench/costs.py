"""What the cost reports share: a stopwatch, Linux's memory figures, and the command line."""

import argparse
import ctypes
import re
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .datasets import MissingData


def least_seconds(call: Callable[[], Any], runs: int = 3) -> float:
    return min(timeit.repeat(call, number=1, repeat=runs))


def seconds_in_turn(*calls: Callable[[], Any], runs: int = 3, pause: float = 0.2) -> list[float]:
    """The least time of each call. They take turns, so that a busy spell of the machine meets them all."""

    def seconds(call: Callable[[], Any]) -> float:
        time.sleep(pause)  # until the last call's threads stop spinning
        return least_seconds(call, 1)

    return np.min([[seconds(call) for call in calls] for _ in range(runs)], axis=0).tolist()


def read_all(source: Any) -> None:
    """Parse a source's file, and keep nothing."""
    for _ in source.reader(None, True):
        pass


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def forget_peak() -> float:
    """Start the peak afresh, and return the megabytes in use."""
    ctypes.CDLL(None).malloc_trim(0)  # or the next call would reuse what the last one freed
    Path("/proc/self/clear_refs").write_text("5")
    return _megabytes("VmRSS")


def peak_megabytes() -> float:
    return _megabytes("VmHWM")


def report(parser: argparse.ArgumentParser, *functions: Callable[..., None]) -> None:
    """Run the sections named on the command line. Each gets the parser's other options as keywords."""
    sections = {function.__name__: function for function in functions}
    parser.add_argument("section", nargs="*", help=f"any of {', '.join(sections)}; by default all")
    options = vars(parser.parse_args())
    chosen = options.pop("section") or list(sections)
    if unknown := set(chosen) - set(sections):
        parser.error(f"unknown sections: {', '.join(sorted(unknown))}")
    for name in chosen:
        print(f"\n{sections[name].__doc__}")
        try:
            sections[name](**options)
        except MissingData as missing:
            print(f"skipped: {missing}")
