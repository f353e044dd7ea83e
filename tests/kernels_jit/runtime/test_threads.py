"""How many workers a kernel gets, and that every task is done exactly once."""

import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library
from pathlib import Path

import numba
import numpy as np
import pytest

from kernels_jit.runtime import claimed, jit, thread_limit, threads, usable_threads
from kernels_jit.runtime.contention import Contention
from kernels_jit.runtime.queue import SAVED_NANOSECONDS, WORKERS
from kernels_jit.runtime.threads import TINY_COST, ParallelKernel
from tests.kernels_jit.runtime.thread_scenarios import workers_used

THREADS = numba.config.NUMBA_NUM_THREADS
needs_threads = pytest.mark.skipif(THREADS < 2, reason="Numba has one thread")


@pytest.fixture(autouse=True)
def _idle_machine(monkeypatch):
    monkeypatch.setattr(Contention, "allows_team", lambda _: True)


@jit("parallel")
def _fail(queue, worker, flags):
    for task in claimed(queue):
        if flags[task]:
            raise IndexError("out of bounds")


@pytest.mark.parametrize("cost", [0, 1e9, 1e11, 1e15])
@pytest.mark.parametrize("tasks", [1, 2, 3, 101])
def test_every_task_is_done_once_by_as_many_workers_as_pay(tasks, cost):
    assert workers_used(cost, tasks) == (min(tasks, THREADS) if cost else 1)


def test_no_tasks_are_no_work():
    assert workers_used(1e9, 0) == 0


@needs_threads
def test_a_tiny_call_has_one_worker():
    calls = []
    kernel = ParallelKernel(lambda queue, _: calls.append(queue[WORKERS]))
    kernel.run(10, TINY_COST / 2)
    kernel.run(10, TINY_COST * 2)
    assert calls == [1, min(10, THREADS)]


@needs_threads
def test_a_call_while_the_threads_are_busy_has_one_worker():
    seen = []
    with ThreadPoolExecutor(1) as other:
        ParallelKernel(lambda *_: seen.append(other.submit(workers_used).result())).run(2, 1e9)
    assert seen == [1]


@needs_threads
def test_the_pool_leaves_a_core_to_each_caller_that_works_on_its_own():
    seen = []
    with ThreadPoolExecutor(1) as other:
        ParallelKernel(lambda *_: seen.append(other.submit(workers_used).result())).run(1, 1e9)
    assert seen == [THREADS - 1]
    assert workers_used() == THREADS


@needs_threads
def test_an_interrupted_call_gives_the_threads_back():
    def interrupted(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ParallelKernel(interrupted).run(2, 1e9)
    assert workers_used() == THREADS


@needs_threads
def test_a_workers_error_is_not_lost():
    flags = np.arange(100) == 70
    with pytest.raises(IndexError, match="out of bounds"):
        _fail.run(100, 0, flags)
    with pytest.raises(RuntimeError, match="_fail"):
        _fail.run(100, 1e8, flags)
    _fail.run(70, 1e8, flags)


@needs_threads
def test_after_a_team_loses_time_calls_run_alone(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(threads, "_contention", Contention())
    monkeypatch.setattr("kernels_jit.runtime.contention.perf_counter", lambda: now)
    teams = []

    def entry(queue, arguments):
        teams.append(queue[WORKERS])
        queue[SAVED_NANOSECONDS] = 1e6 * arguments[0]

    # Earlier gains cover the first loss, but not the second.
    for now, saved_milliseconds in (0, 500), (0, -15), (0, -15), (0.1, 0), (0.6, 5), (0.6, -4), (0.6, 0):  # noqa: B007
        ParallelKernel(entry).run(2, 1e9, saved_milliseconds)
    assert teams == [2, 2, 2, 1, 2, 2, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="the scenario is GNU OpenMP's")
@pytest.mark.parametrize(("before", "workers"), [("", 2), ("workers_used(0)", 2), ("ctypes.CDLL('libgomp.so.1')", 1)])
def test_a_child_has_threads_if_its_parent_cannot_have_started_any(run_python, before, workers):
    if not find_library("gomp"):
        pytest.skip("GNU OpenMP is not installed")
    script = f"""
import ctypes
from tests.kernels_jit.runtime.thread_scenarios import holds_in_a_child, ignore_contention, workers_used
ignore_contention()
{before}
assert holds_in_a_child(lambda: workers_used() == {workers})
"""
    run_python("-c", script, NUMBA_NUM_THREADS=2)


def test_long_work_returns_to_python_between_batches():
    queues = []
    with thread_limit(1):
        ParallelKernel(lambda queue, _: queues.append(range(*queue[:2]))).run(100, 1e11)
    assert len(queues) > 10
    assert [task for queue in queues for task in queue] == list(range(100))


def test_a_limit_is_clamped_and_ends_with_its_context():
    with thread_limit(0):
        assert usable_threads() == workers_used() == 1
        with thread_limit(10**6):
            assert usable_threads() == THREADS
        assert usable_threads() == 1
    assert usable_threads() == THREADS


def test_the_callers_own_numba_setting_is_obeyed_and_kept():
    numba.set_num_threads(1)
    try:
        assert workers_used() == 1
        assert numba.get_num_threads() == 1
    finally:
        numba.set_num_threads(THREADS)


@pytest.mark.parametrize("layer", ["workqueue", "omp", "tbb"])
def test_concurrent_and_forked_calls_survive_on_each_layer(run_python, layer):
    script = """
from tests.fastclf import serving_scenarios
from tests.kernels_jit.runtime import thread_scenarios
if thread_scenarios.run_all():
    serving_scenarios.run_all()
"""
    # Where pip puts TBB.
    libraries = {"LD_LIBRARY_PATH": Path(sys.prefix, "lib")} if layer == "tbb" else {}
    lines = run_python("-c", script, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS=2, **libraries).splitlines()
    if lines == ["unavailable"]:
        pytest.skip(f"Numba cannot load its {layer} layer")
    assert layer in lines
