"""Many small dual problems at once, one to a thread, in float64.

A problem's rows fit in the cache, so a kernel row is computed only when SMO first asks for it.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from kernels_jit.kernel_functions import Kernel, apply_curve
from kernels_jit.packing import Frame, Panels, Rows, aligned_empty, pack_range
from kernels_jit.rows import Array, Matrix
from kernels_jit.runtime import claimed, jit, thread_limit, usable_threads
from kernels_jit.simd.vector import panel_lanes
from kernels_jit.smo.steps import NO_ROW, Duals, pair_steps
from kernels_jit.target import lanes_of
from kernels_jit.tile import DOT, measure_strip

_DUAL_VECTORS = 6  # β, slope, low, high, the diagonal and the panels' norms
_STEP_COST = 10  # for each variable, in multiply-adds
STEP_OVERHEAD = 200  # a step's fixed cost, in variables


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
    no_columns: Array


@jit("block")
def _kernel_row(kernel: Kernel, panels: Panels, i: int, row: Rows, out: Array) -> None:
    lanes = panel_lanes(out)
    lane = panels.values[i // lanes, i % lanes :]
    for k in range(len(row.values) - 1):
        row.values[k] = lane[k * lanes]
    row.norms[0] = panels.norms[i]
    measure_strip(kernel.measure, row, 0, 1, panels, 0, len(out) // lanes, out, 0)
    apply_curve(kernel, out[: len(out) // lanes * lanes])


@jit("inline")
def _gap_and_intercept(duals: Duals) -> tuple[float, float]:
    top, bottom, free_sum, free = -math.inf, math.inf, 0.0, 0
    for i, slope in enumerate(duals.slope):
        rises, falls = duals.beta[i] < duals.high[i], duals.beta[i] > duals.low[i]
        top, bottom = max(top, slope if rises else top), min(bottom, slope if falls else bottom)
        free_sum, free = free_sum + slope * (rises & falls), free + (rises & falls)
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
    start, size, lanes = batch.starts[t], batch.starts[t + 1] - batch.starts[t], panel_lanes(room.vectors)
    padded, vectors, slots = -(-size // lanes) * lanes, room.vectors[worker], room.slots[worker]
    duals = Duals(vectors[0, :padded], vectors[1, :padded], vectors[2, :padded], vectors[3, :padded])
    diagonal, panels, K = (
        vectors[4, :padded],
        Panels(room.panels[worker], vectors[5]),
        room.kernel_rows[worker],
    )
    row = Rows(room.row[worker], room.no_columns, slots[:0], room.row[worker, -1:])

    pack_range(X, batch.rows[start : start + size], frame, panels, 0, padded // lanes)
    for i in range(padded):
        diagonal[i], slots[i] = panels.norms[i] if kernel.measure == DOT else 0, NO_ROW
        duals.beta[i] = duals.slope[i] = duals.low[i] = duals.high[i] = 0
    apply_curve(kernel, diagonal)
    for i in range(size):
        duals.beta[i], duals.slope[i] = batch.beta[start + i], batch.target[start + i]
        duals.low[i], duals.high[i] = batch.low[start + i], batch.high[start + i]

    used = steps = 0
    for i in range(size):
        if duals.beta[i]:
            slot = min(used, len(K) - 1)
            _kernel_row(kernel, panels, i, row, K[slot, :padded])
            weight, values, slope = duals.beta[i], K[slot], duals.slope
            for j in range(padded):
                slope[j] -= weight * values[j]
            if slot < len(K) - 1:
                slots[i], used = slot, used + 1
    while True:
        made, wanted = pair_steps(duals, K, slots, diagonal, goal, most - steps)
        steps += made
        if wanted == NO_ROW or used == len(K):
            break
        _kernel_row(kernel, panels, wanted, row, K[used, :padded])
        slots[wanted], used = used, used + 1

    for i in range(size):
        batch.beta[start + i] = duals.beta[i]
    batch.steps[t] += steps
    batch.gap[t], batch.intercept[t] = _gap_and_intercept(duals)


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
    count = -(-int(sizes.max()) // lanes)
    padded = count * lanes
    capacity = max(2, min(padded, int(cache_bytes / (8 * padded))))
    # Fewer workers rather than fewer rows for each, so that the result does not depend on the threads.
    workers = max(1, min(usable_threads(), len(chosen), int(cache_bytes / (8 * padded * capacity))))
    room = _Room(
        aligned_empty((workers, _DUAL_VECTORS, padded), np.float64),
        aligned_empty((workers, count, width * lanes), np.float64),
        np.empty((workers, width + 1)),
        aligned_empty((workers, capacity, padded), np.float64),
        np.empty((workers, padded), np.int64),
        np.empty(0, np.uint32),
    )
    # Priced as if every row and step were needed, since the batches must stay short for Ctrl-C.
    cost = float(np.square(sizes).sum()) * (width + 30) + float((sizes + STEP_OVERHEAD).sum()) * most * _STEP_COST
    with thread_limit(workers):
        _solve.run(len(chosen), cost, chosen, X, frame, kernel, batch, goal, most, room)
