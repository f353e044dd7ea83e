"""Many small dual problems at once, one to a thread, in float64.

A problem's rows fit in the cache, so a kernel row is computed only when SMO first asks for it.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from kernels_jit.kernel_functions import Kernel, apply_curve
from kernels_jit.packing import Frame, Panels, aligned_empty, pack_range
from kernels_jit.rows import Array, Matrix
from kernels_jit.runtime import claimed, jit, thread_limit, usable_threads
from kernels_jit.simd.memory import accumulate, load
from kernels_jit.simd.vector import panel_lanes, wide_zero
from kernels_jit.smo.steps import NO_ROW, STEP_OVERHEAD, Block, pair_steps, prepare
from kernels_jit.target import ROW_PANELS, lanes_of
from kernels_jit.tile import DOT, measure_row

_DUAL_VECTORS = 5  # a block's slopes, diagonal and two marks, and the panels' norms
_STEP_COST = 10  # for each variable, in multiply-adds


class Batch(NamedTuple):
    """Problem t owns entries starts[t]..starts[t + 1] of the first five arrays, and entry t of the rest.

    `rows` point into X. `beta` is a feasible start and becomes the solution, with its `gap` and `intercept`.
    """

    rows: Array
    target: Array
    low: Array
    high: Array
    beta: Array
    starts: Array
    steps: Array
    gap: Array
    intercept: Array


class _Room(NamedTuple):
    """Scratch space, with one entry for each worker along the first axis."""

    vectors: Array
    panels: Array
    row: Array
    kernel_rows: Array
    slots: Array


@jit("block")
def _kernel_row(kernel: Kernel, panels: Panels, i: int, row: Array, out: Array) -> None:
    lanes = panel_lanes(out)
    lane = panels.values[i // lanes, i % lanes :]
    for k in range(len(row)):
        row[k] = lane[np.uint64(k * lanes)]
    measure_row(kernel.measure, row, panels.norms[i:], panels, out)
    apply_curve(kernel, out)


@jit("inline")
def _gap_and_intercept(block: Block) -> tuple[float, float]:
    top, bottom, free_sum, free = -math.inf, math.inf, 0.0, 0
    for i, slope in enumerate(block.slope):
        top, bottom = max(top, slope - block.no_rise[i]), min(bottom, slope + block.no_fall[i])
        if block.no_rise[i] + block.no_fall[i] == 0:
            free_sum, free = free_sum + slope, free + 1
    return top - bottom, free_sum / free if free else (top + bottom) / 2


@jit("block")
def _solve_one(
    t: int,
    worker: int,
    X: Matrix,
    frame: Frame,
    kernel: Kernel,
    batch: Batch,
    goal: float,
    most: int,
    room: _Room,
) -> None:
    own, lanes = slice(batch.starts[t], batch.starts[t + 1]), panel_lanes(room.vectors)
    size, slots, K = len(batch.rows[own]), room.slots[worker], room.kernel_rows[worker]
    padded, vectors = -(-size // (ROW_PANELS * lanes)) * ROW_PANELS * lanes, room.vectors[worker]
    beta, slope, diagonal = batch.beta[own], vectors[0, :padded], vectors[1, :padded]
    block = Block(beta, batch.low[own], batch.high[own], slope, diagonal, vectors[2, :padded], vectors[3, :padded])
    panels = Panels(room.panels[worker], vectors[4])
    row = room.row[worker, : len(frame.centre)]

    pack_range(X, batch.rows[own], frame, panels, 0, padded // lanes)
    for i in range(padded):
        diagonal[i], slots[i] = panels.norms[i] if kernel.measure == DOT else 0, NO_ROW
    apply_curve(kernel, diagonal)
    for i, target in enumerate(batch.target[own]):
        slope[i] = target
    prepare(block)

    used = steps = 0
    for i in range(size):
        if beta[i]:
            _kernel_row(kernel, panels, i, row, K[used, :padded])
            for at in range(0, padded, lanes):
                accumulate(slope, at, load(wide_zero(K), K[used], at) * -beta[i])
            if used < len(K) - 1:
                slots[i], used = used, used + 1
    while True:
        made, wanted = pair_steps(block, K, slots, goal, most - steps)
        steps += made
        if wanted == NO_ROW or used == len(K):
            break
        _kernel_row(kernel, panels, wanted, row, K[used, :padded])
        slots[wanted], used = used, used + 1
    batch.steps[t] += steps
    batch.gap[t], batch.intercept[t] = _gap_and_intercept(block)


@jit("parallel")
def _solve(
    queue: Array,
    workers: int,
    chosen: Array,
    X: Matrix,
    frame: Frame,
    kernel: Kernel,
    batch: Batch,
    goal: float,
    most: int,
    room: _Room,
) -> None:
    for worker in prange(workers):
        for task in claimed(queue):
            _solve_one(chosen[task], np.int64(worker), X, frame, kernel, batch, goal, most, room)


def solve_side_by_side(
    X: Matrix,
    frame: Frame,
    kernel: Kernel,
    batch: Batch,
    chosen: Array,
    goal: float,
    most: int,
    cache_bytes: float,
) -> None:
    """Take each chosen problem toward a gap of `goal`, for `most` steps or until its rows fill the cache."""
    sizes, lanes, width = np.diff(batch.starts)[chosen], lanes_of(np.float64), len(frame.centre)
    count = -(-int(sizes.max()) // (ROW_PANELS * lanes)) * ROW_PANELS
    padded = count * lanes
    capacity = max(2, min(padded + 1, int(cache_bytes / (8 * padded))))
    # Fewer workers rather than fewer rows for each, so that the result does not depend on the threads.
    workers = max(1, min(usable_threads(), len(chosen), int(cache_bytes / (8 * padded * capacity))))
    room = _Room(
        aligned_empty((workers, _DUAL_VECTORS, padded), np.float64),
        aligned_empty((workers, count, width * lanes), np.float64),
        np.empty((workers, width + lanes)),
        aligned_empty((workers, capacity, padded), np.float64),
        np.empty((workers, padded), np.int64),
    )
    # Priced as if every row and step were needed, since the batches must stay short for Ctrl-C.
    cost = float(np.square(sizes).sum()) * (width + 30) + float((sizes + STEP_OVERHEAD).sum()) * most * _STEP_COST
    with thread_limit(workers):
        _solve.run(len(chosen), cost, chosen, X, frame, kernel, batch, goal, most, room)
