"""Input validation where NumPy's and SciPy's would show: for a few rows, and for very many."""

import numpy as np

from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.memory import load
from kernels_jit.simd.vector import absolute, fma, lane_max, lane_sum, maximum, panel_lanes, wide_zero

_TASK_VALUES, _VALUE_COST = 1 << 14, 10


@jit("quick")
def all_within(X: Array, limit: float) -> bool:
    """Whether no magnitude in the matrix is NaN or above the limit."""
    within = True
    for r in range(len(X)):
        for k in range(X.shape[1]):
            within &= abs(X[r, k]) <= limit
    return within


@jit("quick")
def is_sound_csr(columns: Array, starts: Array, width: int) -> bool:
    """Whether `starts` (indptr) rises from zero to at most len(columns), and every column is below the width."""
    valid = starts[0] == 0 and starts[len(starts) - 1] <= len(columns)
    for r in range(1, len(starts)):
        valid &= starts[r - 1] <= starts[r]
    for entry in range(len(columns)):
        valid &= np.uint64(np.int64(columns[entry])) < np.uint64(width)
    return valid


@jit("parallel")
def _largest(queue: Array, worker: int, runs: Array, out: Array) -> None:
    zero = wide_zero(runs)
    for task in claimed(queue):
        largest = poison = zero
        for at in range(0, _TASK_VALUES, panel_lanes(runs)):
            values = load(zero, runs[task], at)
            largest, poison = maximum(largest, absolute(values)), fma(values, 0, poison)
        out[task] = lane_max(largest) + lane_sum(poison)


def largest_magnitude(values: Array) -> float:
    """That of a flat array. It is not finite if any value is not."""
    tasks, rest = divmod(len(values), _TASK_VALUES)
    found, body = np.empty(tasks), len(values) - rest
    _largest.run(tasks, body * _VALUE_COST, values[:body].reshape(tasks, _TASK_VALUES), found)
    return float(np.abs(values[body:]).max(initial=found.max(initial=0)))
