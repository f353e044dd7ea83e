"""Minkowski distances of any power, Chebyshev's among them. Their terms are too long for the register tile."""

import math
from typing import Any

from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.elementary import exp, log
from kernels_jit.simd.memory import load, stack_vectors, store
from kernels_jit.simd.vector import absolute, if_above, maximum, panel_lanes, wide_zero
from kernels_jit.tile.packing import PackedRows, Panels

_TASK_ROWS = 16
_TASK_PANELS = 64


@jit("inline")
def minkowski_lanes(power: float, row: Array, panel: Array) -> Any:
    """The distances from a row to those of a panel, as a vector."""
    zero = largest = total = wide_zero(panel)
    lanes = panel_lanes(panel)
    for k in range(len(panel) // lanes):
        largest = maximum(absolute(load(zero, panel, k * lanes) - row[k]), largest)
    if power == math.inf:
        return largest
    # Divided by the largest difference, so that the powers neither overflow nor all underflow.
    for k in range(len(panel) // lanes):
        total = total + exp(log(absolute(load(zero, panel, k * lanes) - row[k]) / largest) * power)
    return if_above(largest, 0, largest * exp(log(total) / power), 0)


def minkowski_cost(power: float) -> int:
    """Of one column of one distance, in the tile's multiply-adds."""
    return 6 if math.isinf(power) else 100


@jit("block")
def _store_task(task: int, power: float, rows: PackedRows, panels: Panels, out: Array, to: Array) -> None:
    zero, lanes = wide_zero(out), panel_lanes(out)
    result, width = stack_vectors(zero, 1), panels.values.shape[1] // lanes
    block, group = divmod(task, -(-len(panels.values) // _TASK_PANELS))
    for p in range(group * _TASK_PANELS, min((group + 1) * _TASK_PANELS, len(panels.values))):
        for r in range(block * _TASK_ROWS, min((block + 1) * _TASK_ROWS, len(to))):
            store(result, 0, minkowski_lanes(power, rows.values[r * width :], panels.values[p]))
            for lane in range(min(lanes, out.shape[1] - p * lanes)):
                out[to[r], p * lanes + lane] = result[lane]


@jit("parallel")
def _store(queue: Array, worker: int, power: float, rows: PackedRows, panels: Panels, out: Array, to: Array) -> None:
    for task in claimed(queue):
        _store_task(task, power, rows, panels, out, to)


def store_minkowski(power: float, rows: PackedRows, panels: Panels, out: Array, to: Array) -> None:
    """out[to[r], j] = (Σ|row r − panel row j|^power)^(1 / power), for dense rows."""
    tasks = -(-len(to) // _TASK_ROWS) * -(-len(panels.values) // _TASK_PANELS)
    cost = len(to) * panels.values.size * minkowski_cost(power)
    _store.run(tasks, cost, power, rows, panels, out, to)
