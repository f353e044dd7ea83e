"""Running a kernel on a team of Numba's threads.

One `prange`, the launcher, serves every kernel: it is given the address of a worker's code and of its arguments. A
`prange` in each kernel would need a serial twin for calls without threads, and so twice the compiling.
"""

import time
from functools import cache
from typing import Any

from llvmlite import ir
from numba import config, prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from kernels_jit.runtime.pipelines import DISABLED, entry_point
from kernels_jit.runtime.queue import FAILURES, LAUNCHER, SAVED_NANOSECONDS, WORKERS

_WORD, _INT = ir.IntType(64), ir.IntType(32)
# Addresses travel as integers.
_WORK = types.none(types.int64, types.int64)  # (arguments, worker)
_LAUNCH = types.none(*[types.int64] * 4)  # (work, arguments, queue, workers)

# Windows has neither, so there a team never seems to lose time.
_CPU_CLOCK, _WALL_CLOCK = (getattr(time, name, None) for name in ("CLOCK_THREAD_CPUTIME_ID", "CLOCK_MONOTONIC"))


def _field(builder: Any, queue: Any, place: int) -> Any:
    return builder.gep(queue, [_WORD(place)])


def _call_at(context: Any, builder: Any, address: Any, signature: Any, *arguments: Any) -> Any:
    """Call compiled code by its address, and return its status."""
    kind = context.call_conv.get_function_type(signature.return_type, signature.args)
    function = builder.inttoptr(address, kind.as_pointer())
    return context.call_conv.call_function(builder, function, signature.return_type, signature.args, arguments)[0]


def _nanoseconds(builder: Any, clock: int | None) -> Any:
    if clock is None:
        return _WORD(0)
    kind = ir.FunctionType(_INT, [_INT, _WORD.as_pointer()])
    timespec = cgutils.alloca_once(builder, _WORD, size=2)
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "clock_gettime"), [_INT(clock), timespec])
    seconds, nanoseconds = (builder.load(_field(builder, timespec, place)) for place in range(2))
    return builder.add(builder.mul(seconds, _WORD(10**9)), nanoseconds)


def _report(builder: Any, queue: Any, place: int, amount: Any) -> None:
    builder.atomic_rmw("add", _field(builder, builder.inttoptr(queue, _WORD.as_pointer()), place), amount, "monotonic")


@intrinsic
def _work_and_report(_: Any, work: Any, arguments: Any, queue: Any, worker: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        started = _nanoseconds(builder, _CPU_CLOCK)
        status = _call_at(context, builder, args[0], _WORK, args[1], args[3])
        _report(builder, args[2], SAVED_NANOSECONDS, builder.sub(_nanoseconds(builder, _CPU_CLOCK), started))
        _report(builder, args[2], FAILURES, builder.zext(status.is_error, _WORD))

    return _LAUNCH, emit


@intrinsic
def _report_wall_clock(_: Any, queue: Any, sign: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _report(builder, args[0], SAVED_NANOSECONDS, builder.mul(args[1], _nanoseconds(builder, _WALL_CLOCK)))

    return types.none(types.int64, types.int64), emit


def _launch(work: int, arguments: int, queue: int, workers: int) -> None:
    """The time saved is the workers' CPU time less the time that passed."""
    _report_wall_clock(queue, 1)
    for worker in prange(workers):
        _work_and_report(work, arguments, queue, worker)
    _report_wall_clock(queue, -1)


_launcher: Any = DISABLED if config.DISABLE_JIT else entry_point(_launch, parallel=True)


@cache
def compile_launcher() -> int:
    """The launcher's address. This starts Numba's threads."""
    _launcher.compile(_LAUNCH.args)
    compiled = _launcher.overloads[_LAUNCH.args]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@intrinsic
def run_on_team(typing: Any, work: Any, queue: Any, arguments: Any) -> Any:
    """Call `work(queue, worker, *arguments)` for each of the queue's workers. A lone worker needs no launcher."""
    call = typing.resolve_function_type(work, (queue, types.int64, *arguments), {})

    def define_worker(context: Any, module: Any, frame_kind: Any) -> Any:
        kind = context.call_conv.get_function_type(_WORK.return_type, _WORK.args)
        function = ir.Function(module, kind, module.get_unique_name("worker"))
        function.linkage = "internal"
        function.attributes.add("noinline")
        builder = ir.IRBuilder(function.append_basic_block())
        address, worker = context.call_conv.get_arguments(function)
        queue_value, values = cgutils.unpack_tuple(builder, builder.load(builder.inttoptr(address, frame_kind)), 2)
        context.get_function(work, call)(builder, [queue_value, worker, *cgutils.unpack_tuple(builder, values)])
        context.call_conv.return_native_none(builder)
        return function

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        frame = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, args[1:]))
        fields = context.make_array(queue)(context, builder, args[1]).data
        worker = define_worker(context, builder.module, frame.type)
        code, values, shared = (builder.ptrtoint(pointer, _WORD) for pointer in (worker, frame, fields))
        workers, launcher = (builder.load(_field(builder, fields, place)) for place in (WORKERS, LAUNCHER))
        calls = (code, _WORK, values, _WORD(0)), (launcher, _LAUNCH, code, values, shared, workers)
        with builder.if_else(builder.icmp_signed("==", workers, _WORD(1))) as branches:
            for branch, how in zip(branches, calls, strict=True):
                with branch, cgutils.if_unlikely(builder, (status := _call_at(context, builder, *how)).is_error):
                    context.call_conv.return_status_propagate(builder, status)

    return types.none(work, queue, arguments), emit
