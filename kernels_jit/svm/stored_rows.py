"""A working set's kernel matrix and the gradient's update, from cached kernel rows."""

import numpy as np

from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.target import padded_length
from kernels_jit.simd.vector import fma, panel_lanes, wide_zero

_MOST_COLUMNS = 2048  # of a task: their share of the gradient stays in the first-level cache
_READ_COST, _GATHER_COST = 12, 100


@jit("block")
def _take_row(row: Array, places: Array, out: Array) -> None:
    for c in range(len(places)):
        out[c] = row[np.uint64(places[c])]
    out[len(places) :] = 0


@jit("parallel")
def _take(queue: Array, worker: int, stored: Array, slots: Array, places: Array, out: Array) -> None:
    for r in claimed(queue):
        _take_row(stored[slots[r]], places, out[r])


def take_submatrix(stored: Array, slots: Array, places: Array, out: Array) -> None:
    """out[r, c] = stored[slots[r], places[c]], and zero in any further columns."""
    _take.run(len(slots), out.size * _GATHER_COST, stored, slots, places, out)


@jit("block")
def _subtract_task(first: int, stop: int, stored: Array, slots: Array, change: Array, gradient: Array) -> None:
    zero = wide_zero(gradient)
    for r in range(len(slots)):
        row, weight = stored[slots[r]], -change[r]
        for at in range(first, stop, panel_lanes(gradient)):
            store(gradient, at, fma(load(zero, row, at), weight, load(zero, gradient, at)))


@jit("parallel")
def _subtract(
    queue: Array, worker: int, each: int, stored: Array, slots: Array, change: Array, gradient: Array
) -> None:
    for task in claimed(queue):
        _subtract_task(task * each, min((task + 1) * each, len(gradient)), stored, slots, change, gradient)


def subtract_stored(stored: Array, slots: Array, change: Array, gradient: Array) -> None:
    """gradient −= change @ stored[slots]. Both are padded to a whole number of vectors."""
    each = min(padded_length(-(-len(gradient) // usable_threads())), _MOST_COLUMNS)
    _subtract.run(
        -(-len(gradient) // each), len(slots) * len(gradient) * _READ_COST, each, stored, slots, change, gradient
    )
