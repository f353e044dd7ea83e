"""Calls that can abort or hang a process, so that each threading layer runs them in one of its own."""

import faulthandler
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from kernels_jit.runtime import claimed, jit
from kernels_jit.runtime.contention import Contention
from kernels_jit.runtime.queue import WORKERS

TASKS = 20_000
_HUNG_SECONDS = 300


@jit("parallel")
def _count(queue, worker, visits, teams):
    for task in claimed(queue):
        visits[worker, task] += 1
        teams[task] = queue[WORKERS]


def workers_used(cost=1e9, tasks=TASKS):
    """Run the kernel, check that it did each task once, and give the most workers that it had."""
    visits, teams = np.zeros((numba.config.NUMBA_NUM_THREADS, tasks + 1), np.int64), np.zeros(tasks + 1, np.int64)
    _count.run(tasks, cost, visits, teams)
    assert visits.sum(axis=0).tolist() == [1] * tasks + [0]
    return teams.max()


def holds_in_a_child(check):
    if (child := os.fork()) == 0:
        status = 1
        try:
            faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True)
            status = 0 if check() else 2
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def concurrent_calls():
    with ThreadPoolExecutor(4) as callers:
        assert max(callers.map(workers_used, [1e9] * 200)) == 2


def forked_call():
    expected = 1 if numba.threading_layer() == "omp" else 2
    assert holds_in_a_child(lambda: workers_used() == expected)
    assert workers_used() == 2


def fork_during_a_compile():
    compiling, forking = threading.Event(), threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            compiling.set()
            forking.wait()
            numba.njit(lambda: 1)()

    compiler = threading.Thread(target=compile_slowly)
    compiler.start()
    compiling.wait()
    os.register_at_fork(before=forking.set)
    assert holds_in_a_child(lambda: numba.njit(lambda: 7)() == 7)
    compiler.join()
    with ThreadPoolExecutor(1) as other:
        assert other.submit(numba.njit(lambda: 8)).result(_HUNG_SECONDS) == 8


def ignore_contention():
    """Tests count workers, and share the machine with other tests."""
    Contention.allows_team = lambda _: True


def run_all():
    ignore_contention()
    try:
        numba.get_num_threads()
    except ValueError:
        print("unavailable")
        return False
    assert workers_used() == 2
    concurrent_calls()
    if hasattr(os, "fork"):
        forked_call()
        fork_during_a_compile()
    print(numba.threading_layer())
    return True
