"""The one compile decorator."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import numba
from numba import njit, typeof, types
from numba.core.compiler_lock import global_compiler_lock

from kernels_jit.runtime.fallback import attempt, fallbacks
from kernels_jit.runtime.pipelines import BLOCK_FLAGS, DISABLED, BlockCompiler, entry_point
from kernels_jit.runtime.team import run_on_team
from kernels_jit.runtime.threads import ParallelKernel

_entries: dict[tuple[Any, Any], Any] = {}


def _fingerprint(values: tuple[Any, ...]) -> Any:
    if "type fingerprints" not in fallbacks:
        with attempt("type fingerprints"):
            return numba._dispatcher.compute_fingerprint(values)  # `typeof` takes longer than a small fit
    return typeof(values)


def with_fixed_types(kernel: Any, *examples: Any) -> Callable[[], Any]:
    """A function that gives the kernel's machine code, for a caller whose arguments always have the examples' types.

    That skips Numba's look at the types, which takes longer than a small task. It compiles when first asked.
    """

    @cache
    def entry() -> Any:
        key = kernel, _fingerprint(examples)
        if key not in _entries:
            _entries[key] = kernel.compile(tuple(map(typeof, examples)))
        return _entries[key]

    return entry


def jit(role: Literal["block", "inline", "serial", "quick", "parallel"]) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function for one of five roles.

    block     called by compiled code only; it neither allocates nor returns arrays
    inline    a block small enough to be copied into its callers
    serial    called from Python, and cached on disk
    quick     the same for calls of a microsecond: it takes numbers and arrays, allocates nothing, and writes only
              to the arguments whose names start with "out" or "scratch"
    parallel  a block `(queue, worker, ...)` that each worker of a team runs, called through `ParallelKernel.run`
    """

    def decorate(function: Callable[..., Any]) -> Any:
        if numba.config.DISABLE_JIT:
            return ParallelKernel(DISABLED) if role == "parallel" else DISABLED
        if role == "parallel":
            return _parallel(function)
        if role == "serial":
            return entry_point(function)
        if role == "quick":
            return _quick(function)
        return _block(function, inline=role == "inline")

    return decorate


def _parallel(function: Any) -> ParallelKernel:
    work = _block(function, inline=False)

    def entry(queue: Any, arguments: tuple[Any, ...]) -> None:
        run_on_team(work, queue, arguments)

    # The cache and the linker know a kernel by its name.
    entry.__module__, entry.__qualname__ = function.__module__, f"{function.__qualname__}_entry"
    return ParallelKernel(entry_point(entry, _nrt=False))


def _quick(function: Any) -> Any:
    """One compile serves read-only and writable inputs, without the views that would cost as much as the call."""
    dispatcher = entry_point(function, _nrt=False)
    compile_for, code = dispatcher.compile, function.__code__
    inputs = [not name.startswith(("out", "scratch")) for name in code.co_varnames[: code.co_argcount]]

    def compile_once(given: tuple[Any, ...]) -> Any:
        kinds = zip(given, inputs, strict=True)
        wanted = tuple(
            kind.copy(readonly=True) if read and isinstance(kind, types.Array) else kind for kind, read in kinds
        )
        with global_compiler_lock:
            entry = compile_for(wanted)
            if given != wanted and given not in known:
                with attempt("shared code for read-only arrays"):
                    dispatcher._insert([kind._code for kind in given], entry, False)
                    known.add(given)
                    return entry
                return compile_for(given)
        return entry

    # Two threads may ask at once, and a signature that is entered twice is ambiguous to Numba.
    known: set[tuple[Any, ...]] = set()
    dispatcher.compile = compile_once
    return dispatcher


def _block(function: Callable[..., Any], inline: bool) -> Any:
    dispatcher = njit(forceinline=inline, pipeline_class=BlockCompiler, **BLOCK_FLAGS)(function)
    with attempt("shared code for constant arguments"):
        resolve = dispatcher.get_call_template
        # Numba would compile the block again for each constant that a caller passes.
        dispatcher.get_call_template = lambda args, *rest, **named: resolve(
            tuple(map(types.unliteral, args)), *rest, **named
        )
    return dispatcher
