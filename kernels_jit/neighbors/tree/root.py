"""Splitting a large root on all threads: a sample is split as any node is, and every row then follows its cuts."""

import numpy as np

from kernels_jit.neighbors.tree.layout import COUNT, FIRST, INNER, KIND, LEAF, LEAF_ROWS, MIN_ROW
from kernels_jit.neighbors.tree.splits import find_children
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import store
from kernels_jit.simd.vector import OCTET, if_equal, lane_numbers, octet_zero

_TASK_ROWS = 1024
_ROW_COST = 150


@jit("parallel")
def _count(
    queue: Array, worker: int, X: Array, rows: Array, cuts: Array, room: Array, lanes: Array, counts: Array
) -> None:
    """Find each row's child, and count each task's rows by child."""
    zero, found = octet_zero(), room[worker, 1]
    for task in claimed(queue):
        part, sums = slice(task * _TASK_ROWS, (task + 1) * _TASK_ROWS), zero
        find_children(X, rows[part], cuts, room[worker, 0], found)
        own = lanes[part]
        for r in range(np.uint64(len(own))):
            own[r], sums = found[r], sums + if_equal(lane_numbers(zero), found[r], 1, 0)
        store(counts[task], 0, sums)


@jit("parallel")
def _place(queue: Array, worker: int, rows: Array, lanes: Array, cursors: Array, out: Array) -> None:
    for task in claimed(queue):
        own = cursors[task]
        for r in range(np.uint64(task * _TASK_ROWS), np.uint64(min((task + 1) * _TASK_ROWS, len(rows)))):
            out[np.uint64(own[lanes[r]])] = rows[r]
            own[lanes[r]] += 1


def follow_cuts(X: Array, rows: Array, cuts: Array, children: Array) -> Array:
    """The rows in the order of their children. These were the sample's, and become theirs."""
    used, tasks = np.count_nonzero(children[:, COUNT]), -(-len(rows) // _TASK_ROWS)
    lanes, order = np.empty(len(rows), np.uint8), np.empty_like(rows)
    room = np.zeros((usable_threads(), 2, _TASK_ROWS))
    found = np.zeros((tasks, 2 * OCTET))  # padded, so that threads do not write to one cache line
    _count.run(tasks, len(rows) * _ROW_COST, X, rows, cuts[:used], room, lanes, found)
    counts = found.astype(np.int64)
    sizes = counts.sum(axis=0)
    firsts = sizes.cumsum() - sizes
    _place.run(tasks, len(rows) * _ROW_COST / 3, rows, lanes, firsts + counts.cumsum(axis=0) - counts, order)
    children[:used, KIND] = np.where(sizes[:used] > LEAF_ROWS, INNER, LEAF)
    children[:used, FIRST], children[:used, COUNT] = firsts[:used], sizes[:used]
    children[:used, MIN_ROW] = order[firsts[:used]]
    return order
