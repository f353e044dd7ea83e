"""Level-1 BLAS on each row of matrices with the same length of row, a whole number of octets."""

import numpy as np

from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.loops import dot
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.vector import OCTET, fma, octet_zero

_TASK_ELEMENTS = 4096
_ELEMENT_COST = 10


@jit("parallel")
def _mix(queue: Array, worker: int, a: float, x: Array, b: Array, y: Array, out: Array) -> None:
    zero = octet_zero()
    for task in claimed(queue):
        piece, k = divmod(task, len(out))
        first, second, target, factor = x[k], y[k % len(y)], out[k], b[k % len(b)]
        for at in range(piece * _TASK_ELEMENTS, min((piece + 1) * _TASK_ELEMENTS, len(target)), OCTET):
            store(target, at, fma(load(zero, second, at), factor, load(zero, first, at) * a))


def mix(a: float, x: Array, b: Array | float, y: Array, out: Array) -> Array:
    """out[k] = a × x[k] + b[k] × y[k]. A single b, or row of y, serves every k. `out` may be x or y."""
    tasks = len(out) * -(-out.shape[1] // _TASK_ELEMENTS)
    _mix.run(tasks, 2 * out.size * _ELEMENT_COST, float(a), x, np.array(b, np.float64, ndmin=1), y, out)
    return out


@jit("parallel")
def _dots(queue: Array, worker: int, x: Array, y: Array, out: Array) -> None:
    for task in claimed(queue):
        piece, k = divmod(task, len(x))
        part = slice(piece * _TASK_ELEMENTS, (piece + 1) * _TASK_ELEMENTS)
        out[piece, k] = dot(x[k][part], y[k % len(y)][part])


def row_dots(x: Array, y: Array) -> Array:
    """x[k] · y[k] for each k. A single row of y serves every k."""
    out = np.empty((-(-x.shape[1] // _TASK_ELEMENTS), len(x)))
    _dots.run(out.size, x.size * _ELEMENT_COST, x, y, out)
    return out.sum(axis=0)
