"""Python loops over kernels, side by side."""

import time
from concurrent.futures import CancelledError

import numpy as np
import pytest

from kernels_jit.packing import Frame, pack_panels
from kernels_jit.runtime import run_jobs


def test_every_job_runs_and_is_counted():
    done, counts = [], []
    run_jobs([lambda job=job: done.append(job) for job in range(7)], 3, counts.append)
    assert sorted(done) == list(range(7))
    assert counts == list(range(1, 8))


def test_an_interrupt_in_the_caller_ends_a_job_at_its_next_kernel():
    endings = []

    def long_job():
        try:
            for _ in range(2000):
                pack_panels(np.ones((1, 1)), np.arange(1), Frame(np.zeros(1)), np.float64)
                time.sleep(0.005)
        except CancelledError:
            endings.append("cancelled")

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_jobs([long_job, lambda: time.sleep(0.05)], 2, interrupt)
    assert endings == ["cancelled"]
