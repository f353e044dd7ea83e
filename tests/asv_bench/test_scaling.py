"""The arithmetic of the bound on many cores, on a clock that only the work moves."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from asv_bench import scaling
from kernels_jit.runtime import map_jobs
from kernels_jit.runtime.threads import ParallelKernel


def test_calls_jobs_and_the_rest_count_as_documented(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def spend(seconds):
        clock.now += seconds

    def entry(queue, _):
        queue[0] += 1
        spend(1)

    def work():
        spend(2)
        ParallelKernel(entry).run(20, 1e9)
        list(map_jobs(spend, [3, 1, 1, 2], workers=2))

    monkeypatch.setattr(scaling, "thread_time", lambda: clock.now)
    for module in ("threads", "jobs"):
        monkeypatch.setattr(f"kernels_jit.runtime.{module}.usable_threads", lambda: 16)
    monkeypatch.setattr(scaling, "signal", Mock())
    bound = scaling.bound_of(work, 16)
    assert bound.seconds == 29
    assert bound.gain == pytest.approx(29 / (2 + 2 + 4 + 2 * scaling.CALL_SECONDS), rel=1e-9)
