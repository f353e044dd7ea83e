"""Solving with several Cholesky factors at once."""

from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.loops import add_multiple, dot

_ENTRY_COST = 10


@jit("parallel")
def _substitute(queue: Array, worker: int, uppers: Array, vectors: Array) -> None:
    for k in claimed(queue):
        upper, x = uppers[k % len(uppers)], vectors[k]
        for i in range(len(x)):
            x[i] /= upper[i, i]
            add_multiple(upper[i][i + 1 :], -x[i], x[i + 1 :])
        for i in range(len(x) - 1, -1, -1):
            x[i] = (x[i] - dot(upper[i][i + 1 :], x[i + 1 :])) / upper[i, i]


def substitute(uppers: Array, vectors: Array) -> None:
    """Replace vectors[k] by the solution x of UᵀU x = vectors[k], where U is uppers[k], or the only one."""
    _substitute.run(len(vectors), vectors.size * vectors.shape[1] * _ENTRY_COST, uppers, vectors)
