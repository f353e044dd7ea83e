"""Whether a forked child may use Numba's threads."""

import ctypes
import os
import threading
from contextlib import suppress

import numba
from numba.core.compiler_lock import global_compiler_lock

threads_are_lost = threading.Event()
_would_lose_threads = False


def _threads_survive_fork() -> bool:
    with suppress(ValueError):  # which says that they have not started
        # GNU OpenMP kills a child that touches them. The other layers start anew, unless another thread is using them.
        return numba.threading_layer() != "omp" and threading.active_count() == 1
    # Another library may have started the OpenMP that Numba would get, and the child would wait for its lost threads.
    with suppress(OSError):
        ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD)
        return False
    return not hasattr(ctypes.CDLL(None), "GOMP_parallel")


def _before_fork() -> None:
    global _would_lose_threads
    # A fork in the middle of another thread's compile would leave the child's lock held for ever.
    global_compiler_lock.acquire()
    _would_lose_threads = not _threads_survive_fork()


def _enter_child() -> None:
    global_compiler_lock.release()
    if _would_lose_threads:
        threads_are_lost.set()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=global_compiler_lock.release, after_in_child=_enter_child)
