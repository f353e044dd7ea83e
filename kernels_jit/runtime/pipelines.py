"""The compiler's flags, and Numba's pipeline with the pass of lowering.py, or unchanged if that fails."""

import gc
from typing import Any, NoReturn

from numba import njit
from numba.core.compiler import Compiler

from kernels_jit.runtime.cache import cache_on_disk
from kernels_jit.runtime.fallback import attempt, fall_back, fallbacks, require

# No fastmath: the loops state their own vectors and fused multiply-adds, so LLVM may reorder nothing,
# and NaN checks survive.
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}

# No reference counts: threads would fight over the counter of every array that they share.
BLOCK_FLAGS = {**_FLAGS, "_nrt": False, "no_cpython_wrapper": True}

ENTRY_POINTS: dict[tuple[str, str], Any] = {}  # by module and name

# Blocks have no `with`, closures, array expressions or functions that Numba inlines.
_NEEDLESS_PASSES = {"WithLifting", "InlineClosureLikes", "NopythonRewrites", "InlineInlinables", "InlineOverloads"}
_LEAN = "lean blocks"
with attempt(_LEAN):
    from kernels_jit.runtime.lowering import BlockLowering, NativeLowering  # it imports Numba's internals


class SerialCompiler(Compiler):
    """Numba's own, with the garbage collector paused."""

    def compile_extra(self, function: Any) -> Any:
        # Each full collection walks all that the user has imported, and a compile would set off dozens.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class BlockCompiler(SerialCompiler):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._stock = lambda: SerialCompiler(*arguments, **keywords)

    def define_pipelines(self) -> Any:
        if _LEAN not in fallbacks:
            with attempt(_LEAN):
                (pipeline,) = super().define_pipelines()
                require(any(step is NativeLowering for step, _ in pipeline.passes), "it has no NativeLowering")
                kept = [(step, name) for step, name in pipeline.passes if step.__name__ not in _NEEDLESS_PASSES]
                pipeline.passes = [(BlockLowering if step is NativeLowering else step, name) for step, name in kept]
                pipeline.finalize()
                return [pipeline]
        return super().define_pipelines()

    def compile_extra(self, function: Any) -> Any:
        try:
            return super().compile_extra(function)
        except Exception as error:
            if "lean_lowering" not in self.state:  # it failed before our pass, as in typing
                raise
            compiled = self._stock().compile_extra(function)  # this raises if the fault is the kernel's own
            fall_back(_LEAN, error)
            return compiled


class _Disabled:
    """A kernel under NUMBA_DISABLE_JIT. Its vectors exist only as machine code, so Python cannot run it."""

    def __call__(self, *_: Any) -> NoReturn:
        raise RuntimeError("fastclf cannot run without Numba's compiler. Unset NUMBA_DISABLE_JIT.")

    compile = __call__


DISABLED = _Disabled()


def entry_point(function: Any, **flags: bool) -> Any:
    """A function that Python calls, and whose machine code is cached."""
    dispatcher = njit(pipeline_class=SerialCompiler, **_FLAGS, **flags)(function)
    cache_on_disk(dispatcher)
    ENTRY_POINTS[function.__module__, function.__qualname__] = dispatcher
    return dispatcher
