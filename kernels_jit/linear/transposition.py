"""A CSR matrix by columns: a counting sort, in which each slab of rows counts and then places its own entries."""

import numpy as np

from kernels_jit.rows import Array, Csr
from kernels_jit.runtime import claimed, jit, usable_threads

_COUNT_COST, _PLACE_COST = 30, 250  # of an entry
_TASK_COLUMNS = 4096
_LONGEST = 2**16 - 1  # NumPy sorts lengths up to this by radix


@jit("parallel")
def _visit(queue: Array, worker: int, edges: Array, X: Csr, cursors: Array, out: Csr) -> None:
    """Advance a slab's cursor for each of its entries. If `out` has room, the entry goes where the cursor was."""
    for slab in claimed(queue):
        own = cursors[slab]
        for i in range(edges[slab], edges[slab + 1]):
            for entry in range(np.uint64(X.starts[i]), np.uint64(X.starts[i + 1])):
                column = np.uint64(X.columns[entry])
                place = np.uint64(own[column])
                own[column] += 1
                if len(out.values):
                    out.values[place], out.columns[place] = X.values[entry], i


@jit("parallel")
def _scan(queue: Array, worker: int, counts: Array, totals: Array) -> None:
    """Add each slab's counts to the totals, and replace them by the totals before that slab."""
    for task in claimed(queue):
        columns = range(np.uint64(task * _TASK_COLUMNS), np.uint64(min((task + 1) * _TASK_COLUMNS, len(totals))))
        for slab in range(len(counts)):
            for j in columns:
                counts[slab, j], totals[j] = totals[j], totals[j] + counts[slab, j]


def transposed(X: Csr, width: int, by_length: bool = False) -> tuple[Csr, Array]:
    """Xᵀ with float64 values, and the column of X that each of its rows is: in order, or the shortest first."""
    entries, index = len(X.values), X.starts.dtype
    # The slabs' counts take no more room than the result.
    each = max(width // 2, -(-entries // usable_threads()), 1)
    edges = np.append(X.starts[:-1].searchsorted(np.arange(0, entries, each, dtype=index)), len(X.starts) - 1)
    slabs, order = len(edges) - 1, np.arange(width)
    cursors, out = np.zeros((slabs, width), index), Csr(np.empty(entries), np.empty(entries, index), X.starts)
    _visit.run(slabs, entries * _COUNT_COST, edges, X, cursors, Csr(out.values[:0], *out[1:]))
    lengths = cursors.sum(axis=0, dtype=index)
    if by_length:
        order = np.argsort(lengths.clip(0, _LONGEST).astype(np.uint16), kind="stable")
    starts, firsts = np.zeros(width + 1, index), np.empty(width, index)
    np.cumsum(lengths[order], out=starts[1:])
    firsts[order] = starts[:-1]
    _scan.run(-(-width // _TASK_COLUMNS), cursors.size * _COUNT_COST, cursors, firsts)
    _visit.run(slabs, entries * _PLACE_COST, edges, X, cursors, out)
    for array in (result := Csr(out.values, out.columns, starts)):
        array.setflags(write=False)
    return result, order
