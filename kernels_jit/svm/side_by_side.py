"""SMO on many small dual problems at once, one to a thread, in float64. smo.py has the problem and stopping rule.

A problem's rows fit in the CPU's cache, and a kernel row is computed only when SMO first asks for it. Or else
it is gathered from a stored kernel matrix, which all problems share.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from kernels_jit.rows import Array, Matrix
from kernels_jit.runtime import claimed, jit, thread_limit, usable_threads
from kernels_jit.runtime.threads import BATCH_COST
from kernels_jit.simd.memory import accumulate, load
from kernels_jit.simd.target import ROW_PANELS, lanes_of
from kernels_jit.simd.vector import lane_max, maximum, panel_lanes, spread, wide_zero
from kernels_jit.svm.smo import NO_ROW, STEP_OVERHEAD, Subproblem, prepare, smo_steps
from kernels_jit.svm.warm_start import carry_over
from kernels_jit.tile.kernel_functions import Kernel, apply_curve
from kernels_jit.tile.packing import Frame, Panels, aligned_empty, pack_range
from kernels_jit.tile.register import DOT, measure_row

_DUAL_VECTORS = 5  # a subproblem's gradient, diagonal and two barriers, and the panels' norms
_STEP_COST = 25  # for each variable, in multiply-adds
# A checkpoint costs about one step. The next is due after a share of the variables or of the steps so far.
_VARIABLES_A_STEP, _STEPS_A_STEP = 24, 8
CHECKPOINTS = 56  # enough for 40 steps for each variable


class DualBatch(NamedTuple):
    """Problem t maximises target·β − ε Σ|β| − ½ βᵀKβ over the entries starts[t]..starts[t + 1], with Σβ = 0.

    Each entry is a row of X, with low ≤ β ≤ high. A problem is solved for one or more stages, which share kernel
    rows: a stage is one set of bounds, such as a fold's at one C. It starts from its own `beta`, unless its `growth`
    is not zero: then its bounds are that many times those of the stage before, whose solution is the start.
    """

    rows: Array
    target: Array
    starts: Array
    growth: Array
    # By [stage, entry]. β is solved in place.
    low: Array
    high: Array
    beta: Array
    # The results, by [stage, problem].
    steps: Array
    violation: Array  # where `solve_side_by_side` left it; infinite before
    intercept: Array
    epsilon: float = 0.0

    @classmethod
    def unsolved(
        cls, rows: Array, target: Array, starts: Array, growth: Array, low: Array, high: Array, beta: Array
    ) -> Self:
        shape = len(growth), len(starts) - 1
        results = np.zeros(shape, np.int64), np.full(shape, np.inf), np.zeros(shape)
        return cls(rows, target, starts, growth, low, high, beta, *results)


class SmoLimits(NamedTuple):
    goal: float  # for the KKT violation
    task_steps: int  # for all of a task's stages in this call
    stage_steps: int  # for a stage in all calls


class _SmoScratch(NamedTuple):
    """Scratch space, with one entry for each worker along the first axis."""

    vectors: Array
    panels: Array
    row: Array
    kernel_rows: Array
    slots: Array
    held: Array  # the problem whose rows these are, and how many kernel rows it has
    trace: Array  # this one is by problem
    stored: Array  # and this is shared: the kernel matrix, or empty


@jit("block")
def _row_slot(origin: tuple[Any, ...], i: int, row: Array, K: Array, padded: int, slots: Array, held: Array) -> int:
    """Where K has variable i's kernel row, which is computed if it is new."""
    kernel, panels, stored, rows = origin
    if slots[i] == NO_ROW and len(stored):
        slots[i], held[1] = held[1], held[1] + 1
        given, out = stored[rows[i]], K[slots[i]]
        for j in range(padded):
            out[j] = given[np.uint64(rows[j])] if j < len(rows) else 0.0
    elif slots[i] == NO_ROW:
        slots[i], held[1], lanes = held[1], held[1] + 1, panel_lanes(K)
        lane, out = panels.values[i // lanes, i % lanes :], K[slots[i], :padded]
        for k in range(len(row)):
            row[k] = lane[np.uint64(k * lanes)]
        measure_row(kernel.measure, row, panels.norms[i:], panels, out)
        apply_curve(kernel, out)
    return slots[i]


@jit("inline")
def _violation(sub: Subproblem) -> float:
    zero, lanes = wide_zero(sub.gradient), panel_lanes(sub.gradient)
    up = down = spread(zero, -math.inf)
    for at in range(0, len(sub.gradient), lanes):
        gradient = load(zero, sub.gradient, at)
        up = maximum(up, gradient - load(zero, sub.up_barrier, at))
        down = maximum(down, zero - gradient - load(zero, sub.down_barrier, at))
    return lane_max(up) + lane_max(down)


@jit("inline")
def _violation_and_intercept(sub: Subproblem) -> tuple[float, float]:
    max_up, min_down, free_sum, free = -math.inf, math.inf, 0.0, 0
    for i, gradient in enumerate(sub.gradient):
        max_up, min_down = max(max_up, gradient - sub.up_barrier[i]), min(min_down, gradient + sub.down_barrier[i])
        if sub.up_barrier[i] + sub.down_barrier[i] == 0:
            free_sum, free = free_sum + gradient, free + 1
    return max_up - min_down, free_sum / free if free else (max_up + min_down) / 2


@jit("block")
def _solve_task(
    task: Array,
    worker: int,
    X: Matrix,
    frame: Frame,
    kernel: Kernel,
    batch: DualBatch,
    limits: SmoLimits,
    scratch: _SmoScratch,
) -> int:
    """Returns what its steps cost."""
    t, first_stage, stop_stage = task[0], task[1], task[2]
    own, lanes = slice(batch.starts[t], batch.starts[t + 1]), panel_lanes(scratch.vectors)
    target, slots, K, held = batch.target[own], scratch.slots[worker], scratch.kernel_rows[worker], scratch.held[worker]
    padded, vectors = -(-len(target) // (ROW_PANELS * lanes)) * ROW_PANELS * lanes, scratch.vectors[worker]
    gradient, diagonal = vectors[0, :padded], vectors[1, :padded]
    panels, row = Panels(scratch.panels[worker], vectors[4]), scratch.row[worker, : len(frame.centre)]
    rows, stored = batch.rows[own], scratch.stored
    origin = kernel, panels, stored, rows
    if held[0] != t and len(stored):
        held[0], held[1] = t, 0
        for i in range(padded):
            diagonal[i], slots[i] = stored[rows[i], rows[i]] if i < len(rows) else 1.0, NO_ROW
    elif held[0] != t:
        held[0], held[1] = t, 0
        pack_range(X, rows, frame, panels, 0, padded // lanes)
        for i in range(padded):
            diagonal[i], slots[i] = panels.norms[i] if kernel.measure == DOT else 0, NO_ROW
        apply_curve(kernel, diagonal)

    allowance = limits.task_steps
    for stage in range(first_stage, stop_stage):
        beta, low, high = batch.beta[stage, own], batch.low[stage, own], batch.high[stage, own]
        if stage > first_stage:
            for i, value in enumerate(batch.beta[stage - 1, own]):
                beta[i] = value
            carry_over(beta, gradient, target, low, high, batch.growth[stage])
        else:
            for i, value in enumerate(target):
                gradient[i] = value
            for i, value in enumerate(beta):
                if value:
                    values = K[_row_slot(origin, i, row, K, padded, slots, held)]
                    for at in range(0, padded, lanes):
                        accumulate(gradient, at, load(wide_zero(K), values, at) * -value)
        sub = Subproblem(beta, low, high, gradient, diagonal, vectors[2, :padded], vectors[3, :padded])
        prepare(sub)
        steps, traced, noted = batch.steps[stage, t], t < len(scratch.trace), 0
        last = min(steps + allowance, limits.stage_steps)
        pause = steps if traced else last
        while True:
            if steps == pause < last:
                scratch.trace[t, noted, 0], scratch.trace[t, noted, 1] = steps, max(_violation(sub), 0.0)
                noted += 1
                stride = 1 + max(len(target) // _VARIABLES_A_STEP, steps // _STEPS_A_STEP)
                pause = min(steps + stride, last) if noted < CHECKPOINTS - 1 else last
            made, wanted = smo_steps(sub, K, slots, limits.goal, pause - steps, False)
            steps, allowance = steps + made, allowance - made
            if wanted != NO_ROW:
                _row_slot(origin, wanted, row, K, padded, slots, held)
            elif not steps == pause < last:
                break
        violation, batch.intercept[stage, t] = _violation_and_intercept(sub)
        batch.steps[stage, t], batch.violation[stage, t] = steps, violation
        if traced:
            scratch.trace[t, noted, 0], scratch.trace[t, noted, 1] = steps, max(violation, 0.0)
    return (limits.task_steps - allowance) * (padded + STEP_OVERHEAD) * _STEP_COST


@jit("parallel")
def _solve(
    queue: Array,
    worker: int,
    tasks: Array,
    X: Matrix,
    frame: Frame,
    kernel: Kernel,
    batch: DualBatch,
    limits: SmoLimits,
    scratch: _SmoScratch,
) -> None:
    spent = 0
    for task in claimed(queue):
        spent += _solve_task(tasks[task], worker, X, frame, kernel, batch, limits, scratch)
        if spent > BATCH_COST:
            break


def solve_side_by_side(
    X: Matrix,
    frame: Frame,
    kernel: Kernel,
    stored: Array,
    batch: DualBatch,
    tasks: Array,
    limits: SmoLimits,
    cache_bytes: float,
    trace: Array,
) -> None:
    """Do each task, a row of (problem, first stage, stop stage). β must be feasible, and ε zero.

    Unless `stored` is empty, it is the kernel matrix, and the first three arguments are not read.
    A worker keeps its last problem's kernel rows. If there is one stage, each of the first problems may have
    CHECKPOINTS rows in `trace`, of which as many as needed get the steps made and the KKT violation there.
    """
    sizes, lanes, width = np.diff(batch.starts)[tasks[:, 0]], lanes_of(np.float64), len(frame.centre)
    largest = int(sizes.max())
    count = -(-largest // (ROW_PANELS * lanes)) * ROW_PANELS
    padded = count * lanes
    workers = max(1, min(usable_threads(), len(tasks), int(cache_bytes / (8 * padded * largest))))
    scratch = _SmoScratch(
        aligned_empty((workers, _DUAL_VECTORS, padded), np.float64),
        aligned_empty((workers, count, width * lanes), np.float64),
        np.empty((workers, width + lanes)),
        aligned_empty((workers, largest, padded), np.float64),
        np.empty((workers, padded), np.int64),
        np.full((workers, lanes), -1),
        trace,
        stored,
    )
    # A guess: every kernel row, and a step for each variable. The workers count their true steps.
    cost = float((sizes * (sizes + STEP_OVERHEAD)).sum()) * (width + _STEP_COST)
    with thread_limit(workers):
        _solve.run(len(tasks), cost, tasks, X, frame, kernel, batch, limits, scratch)
