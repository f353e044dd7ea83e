"""Compiling kernels side by side. Numba compiles one function at a time, so helper processes fill the cache."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue

from numba import njit

from kernels_jit.runtime.cache import NotCached, announce, can_save, may_compile, refusing_to_compile
from kernels_jit.runtime.pipelines import ENTRY_POINTS
from kernels_jit.runtime.threads import usable_threads

_MOST_HELPERS = 4  # each takes some 300 MB
_SERVE = f"import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import {__name__}; {__name__}.serve()"

_tried: set[tuple] = set()


def serve() -> None:
    """A helper's life: it compiles each kernel that it is sent, and answers with a line."""
    njit(lambda: 0)()  # the compiler starts up before the first kernel comes
    with suppress(EOFError):
        while True:
            module, name, arguments = pickle.load(sys.stdin.buffer)
            import_module(module)
            ENTRY_POINTS[module, name].compile(arguments)
            print(flush=True)


@contextmanager
def helpers(count: int, **variables: str) -> Iterator[Callable[[tuple], Future[bool]]]:
    """A function that has an idle helper compile a (module, name, argument types), and tells whether that worked."""
    idle, processes, pool = SimpleQueue[subprocess.Popen](), list[subprocess.Popen](), ThreadPoolExecutor(count)

    def send(process: subprocess.Popen, message: object) -> None:
        assert process.stdin
        with suppress(OSError):  # a helper that has died gives no answer
            process.stdin.write(pickle.dumps(message))
            process.stdin.flush()

    def compile_kernel(kernel: tuple) -> bool:
        send(process := idle.get(), kernel)
        assert process.stdout
        answer = process.stdout.readline()
        idle.put(process)
        return bool(answer)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    try:
        for _ in range(count):
            process = subprocess.Popen([sys.executable, "-P", "-c", _SERVE], env=os.environ | variables, **pipes)  # type: ignore[call-overload]
            processes.append(process)
            send(process, sys.path)
            idle.put(process)
        yield lambda kernel: pool.submit(compile_kernel, kernel)
    finally:
        for process in processes:
            process.kill()
        pool.shutdown(cancel_futures=True)
        for process in processes:
            with suppress(OSError), process:  # this closes its pipes
                pass


def _missing_kernel(job: Callable[[], object]) -> tuple | None:
    """Run the job up to the first kernel that is not in the cache."""
    try:
        with refusing_to_compile():
            job()
    except NotCached as missing:
        return missing.args
    return None


def compile_ahead(key: tuple, jobs: Callable[[], Sequence[Callable[[], object]]]) -> None:
    """Once for each key, compile what some small jobs need, on a core each. The first job tells whether to.

    A job is started again after each of its kernels, so it must change nothing. Whatever goes wrong, the kernels are
    compiled in turn when they are needed.
    """
    if key in _tried or usable_threads() < 2 or not may_compile.get():
        return
    _tried.add(key)
    # In a frozen or embedding program, the executable is not an interpreter.
    if not Path(sys.executable or "").name.startswith("python") or not _missing_kernel((all_jobs := jobs())[0]):
        return
    if not can_save():
        return
    announce()
    with suppress(OSError), helpers(min(usable_threads(), len(all_jobs), _MOST_HELPERS)) as compile_kernel:
        sent: dict[tuple, Future[bool]] = {}
        waiting: dict[Callable[[], object], Future[bool]] = {}
        ready = list(all_jobs)
        while True:
            for job in ready:
                kernel = _missing_kernel(job)
                # A kernel that stays missing was not saved, or is refused with an error that the caller will meet.
                if kernel and not (kernel in sent and sent[kernel].done()):
                    waiting[job] = sent[kernel] = sent.get(kernel) or compile_kernel(kernel)
            if not waiting:
                return
            done = wait(waiting.values(), return_when=FIRST_COMPLETED).done
            ready = [job for job in waiting if waiting[job] in done]
            waiting = {job: future for job, future in waiting.items() if future not in done}
