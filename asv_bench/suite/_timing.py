"""What the timed benchmarks share."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ._library import skipping_refusals

Call = Callable[[], Any]


class Timed:
    """asv's settings for calls of some milliseconds."""

    rounds = 1
    repeat = (5, 50, 0.15)  # the least and most samples, and seconds
    warmup_time = 0


# asv runs `setup` before every sample.
@cache
def warmed(prepare: Callable[..., Call], *arguments: Any) -> Call:
    """The call that `prepare` returns, made once so that no sample compiles or loads a kernel."""
    with skipping_refusals():
        call = prepare(*arguments)
        call()
    return call
