"""Copying some columns of dense X into rows of their own, where descent can read them in order."""

from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit

_TASK_ROWS = 32
_ELEMENT_COST = 200  # each is a cache line of its own


@jit("parallel")
def _copy(queue: Array, worker: int, X: Array, centre: Array, columns: Array, out: Array) -> None:
    for task in claimed(queue):
        _copy_rows(X, task * _TASK_ROWS, centre, columns, out)


@jit("block")
def _copy_rows(X: Array, first: int, centre: Array, columns: Array, out: Array) -> None:
    for place, j in enumerate(columns):
        for i in range(first, min(first + _TASK_ROWS, len(X))):
            out[place, i] = X[i, j] - centre[j]


def copy_columns(X: Array, centre: Array, columns: Array, out: Array) -> None:
    """out = (X − centre)[:, columns]ᵀ."""
    _copy.run(-(-len(X) // _TASK_ROWS), out.size * _ELEMENT_COST, X, centre, columns, out)
