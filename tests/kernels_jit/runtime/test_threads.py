"""Which twin runs, on how many workers, and that every task is done exactly once."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest

from kernels_jit.runtime import thread_limit, usable_threads
from kernels_jit.runtime.threads import TINY_COST, ParallelKernel
from tests.kernels_jit.runtime.thread_scenarios import workers_used

THREADS = numba.config.NUMBA_NUM_THREADS
needs_threads = pytest.mark.skipif(THREADS < 2, reason="Numba has one thread")


@pytest.mark.parametrize("cost", [0, 1e9, 1e11, 1e15])
@pytest.mark.parametrize("tasks", [1, 2, 3, 101])
def test_every_task_is_done_once_by_as_many_workers_as_pay(tasks, cost):
    assert workers_used(cost, tasks) == (min(tasks, THREADS) if cost else 1)


def test_no_tasks_are_no_work():
    assert workers_used(1e9, 0) == 0


@needs_threads
def test_a_tiny_call_takes_the_serial_twin():
    calls = []
    kernel = ParallelKernel(lambda *_: calls.append("parallel"), lambda *_: calls.append("serial"))
    kernel.run(10, TINY_COST / 2)
    kernel.run(10, TINY_COST * 2)
    assert calls == ["serial", "parallel"]


@needs_threads
def test_a_call_while_the_threads_are_busy_takes_the_serial_twin():
    seen = []
    with ThreadPoolExecutor(1) as other:
        ParallelKernel(lambda *_: seen.append(other.submit(workers_used).result()), None).run(2, 1e9)
    assert seen == [1]


@needs_threads
def test_the_pool_leaves_a_core_to_each_caller_that_works_on_its_own():
    seen = []
    with ThreadPoolExecutor(1) as other:
        ParallelKernel(None, lambda *_: seen.append(other.submit(workers_used).result())).run(1, 1e9)
    assert seen == [THREADS - 1]
    assert workers_used() == THREADS


@needs_threads
def test_an_interrupted_call_gives_the_threads_back():
    def interrupted(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ParallelKernel(interrupted, None).run(2, 1e9)
    assert workers_used() == THREADS


def test_long_work_returns_to_python_between_batches():
    queues = []
    with thread_limit(1):
        ParallelKernel(None, lambda queue, _: queues.append(range(*queue))).run(100, 1e11)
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
