"""How kernels are compiled, cached and given threads."""

from kernels_jit.runtime.cache import before_compiling
from kernels_jit.runtime.decorator import jit
from kernels_jit.runtime.jobs import run_jobs
from kernels_jit.runtime.queue import claimed
from kernels_jit.runtime.threads import thread_limit, usable_threads

__all__ = ["before_compiling", "claimed", "jit", "run_jobs", "thread_limit", "usable_threads"]
