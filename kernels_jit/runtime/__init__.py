"""How kernels are compiled, cached and given threads."""

from kernels_jit.runtime.cache import before_compiling, unsaved_kernels
from kernels_jit.runtime.decorator import jit, with_fixed_types
from kernels_jit.runtime.helpers import compile_ahead
from kernels_jit.runtime.jobs import map_jobs
from kernels_jit.runtime.queue import claimed
from kernels_jit.runtime.team import compile_launcher
from kernels_jit.runtime.threads import end_if_cancelled, thread_limit, usable_threads

__all__ = [
    "before_compiling",
    "claimed",
    "compile_ahead",
    "compile_launcher",
    "end_if_cancelled",
    "jit",
    "map_jobs",
    "thread_limit",
    "unsaved_kernels",
    "usable_threads",
    "with_fixed_types",
]
