"""Splitting a large root on all threads: a sample is split as any node is, and every row then follows its cuts."""

import numpy as np

from kernels_jit.neighbors.tree.layout import COUNT, FIRST, INNER, KIND, LEAF, LEAF_ROWS, MIN_ROW
from kernels_jit.neighbors.tree.splits import find_children
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.vector import OCTET

_TASK_ROWS = 1024
_ROW_COST = 150


@jit("parallel")
def _deal(
    queue: Array, worker: int, X: Array, rows: Array, cuts: Array, lanes: Array, cursors: Array, out: Array
) -> None:
    """Find each row's child; or, if `out` has room, put it at that child's cursor. Either way the cursor moves on."""
    for task in claimed(queue):
        own, part = cursors[task], slice(task * _TASK_ROWS, (task + 1) * _TASK_ROWS)
        some, their_lanes = rows[part], lanes[part]
        if not len(out):
            find_children(X, some, cuts, their_lanes)
        for r in range(np.uint64(len(some))):
            if len(out):
                out[np.uint64(own[their_lanes[r]])] = some[r]
            own[their_lanes[r]] += 1


def follow_cuts(X: Array, rows: Array, cuts: Array, children: Array) -> Array:
    """The rows in the order of their children. These were the sample's, and become theirs."""
    used, tasks = np.count_nonzero(children[:, COUNT]), -(-len(rows) // _TASK_ROWS)
    lanes, order = np.empty(len(rows), np.uint8), np.empty_like(rows)
    counts = np.zeros((tasks, 2 * OCTET), np.int64)  # padded, so that threads do not write to one cache line
    _deal.run(tasks, len(rows) * _ROW_COST, X, rows, cuts[:used], lanes, counts, order[:0])
    sizes = counts.sum(axis=0)
    firsts = sizes.cumsum() - sizes
    _deal.run(tasks, len(rows) * _ROW_COST / 3, X, rows, cuts, lanes, firsts + counts.cumsum(axis=0) - counts, order)
    children[:used, KIND] = np.where(sizes[:used] > LEAF_ROWS, INNER, LEAF)
    children[:used, FIRST], children[:used, COUNT] = firsts[:used], sizes[:used]
    children[:used, MIN_ROW] = order[firsts[:used]]
    return order
