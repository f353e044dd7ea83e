"""Splitting a node: near the midpoint of the column of greatest spread, both estimated from a sample.

Only row numbers move, and the partition is stable.
"""

import math
from typing import Any

import numpy as np

from kernels_jit.neighbors.tree.layout import COUNT, EQUAL_ROWS, FIRST, INNER, KIND, LEAF, LEAF_ROWS, MIN_ROW
from kernels_jit.neighbors.tree.order_statistics import order_statistic, sixteen_zeros
from kernels_jit.rows import Array
from kernels_jit.runtime import jit
from kernels_jit.simd.memory import clear, load, prefetch, stack_vectors, store
from kernels_jit.simd.vector import OCTET, if_above, if_equal, lane_max, lane_min, octet_zero, spread

_SAMPLE = 2 * OCTET
_ROWS_AHEAD, _CACHED_BYTES = 64, 1 << 23  # rows of a larger X are prefetched
# A cut: the child that it divides, its column, and its value; or −1, and the row that those who stay are equal to.
_SIBLING, _COLUMN, _CUT = range(CUT_FIELDS := 3)
_OUTER_RANK = 2  # a cut leaves more than so many of the sample on each side, if ties allow


@jit("inline")
def _draw_sample(rows: Array, sample: Array) -> None:
    """A stratified sample, with irregular offsets so that neither sorted nor periodic data misleads it."""
    for s in range(_SAMPLE):
        sample[s] = rows[np.uint64(len(rows) * (256 * s + 159 * s * s % 256)) // np.uint64(256 * _SAMPLE)]


@jit("inline")
def _widest_column(X: Array, sample: Array) -> int:
    """The column of the sample's greatest mean absolute deviation, or −1 if its rows are equal."""
    best, widest = -1, 0.0
    for column in range(X.shape[1]):
        origin, total, extent = np.float64(X[np.uint64(sample[0]), column]), 0.0, 0.0
        for s in range(_SAMPLE):
            total += X[np.uint64(sample[s]), column] - origin
        for s in range(_SAMPLE):
            extent += abs(X[np.uint64(sample[s]), column] - origin - total / _SAMPLE)
        best, widest = (column, extent) if extent > widest else (best, widest)
    return best


@jit("inline")
def _cut(X: Array, sample: Array, column: int) -> float:
    """The middle of the sample's range, moved towards its median. Some of it is above the cut, and some is not."""
    zero = sixteen_zeros()
    lanes = stack_vectors(zero, 1)
    for s in range(_SAMPLE):
        lanes[s] = X[np.uint64(sample[s]), np.uint64(column)]
    values = load(zero, lanes, 0)
    low, high = lane_min(values), lane_max(values)
    lower, upper = order_statistic(values, _OUTER_RANK), order_statistic(values, _SAMPLE - 1 - _OUTER_RANK)
    cut = min(max((low + high) / 2, lower), upper)
    return cut if cut < high else lane_max(if_above(spread(zero, high), values, values, -math.inf))


@jit("inline")
def _differ(X: Array, row: int, other: int) -> bool:
    differ = False
    for column in range(np.uint64(X.shape[1])):
        differ |= X[np.uint64(row), column] != X[np.uint64(other), column]
    return differ


@jit("inline")
def _partition(X: Array, rows: Array, buffer: Array, column: int, cut: float, pivot: int) -> Any:
    """Move the rows above the cut to the end; if `column` is −1, those unlike row `pivot`. Returns how many stay."""
    kept = moved = np.uint64(0)
    prefetch_stop = np.uint64(max(len(rows) - _ROWS_AHEAD, 0) if X.nbytes > _CACHED_BYTES else 0)
    for i in range(np.uint64(len(rows))):
        if i < prefetch_stop:
            prefetch(X, rows[i + np.uint64(_ROWS_AHEAD)] * X.shape[1] + column)
        # Written to both sides and counted on one: a branch here would be mispredicted.
        row = rows[kept] = buffer[moved] = rows[i]
        moves = X[np.uint64(row), np.uint64(column)] > cut if column >= 0 else _differ(X, row, pivot)
        kept, moved = kept + np.uint64(not moves), moved + np.uint64(moves)
    for i in range(moved):
        rows[kept + i] = buffer[i]
    return np.int64(kept)


@jit("block")
def _split(X: Array, rows: Array, buffer: Array, record: Array) -> tuple[int, bool]:
    """Partition the rows in two. Returns the size of the first part, and whether its rows are all equal."""
    _draw_sample(rows, buffer)
    column = _widest_column(X, buffer)
    cut = buffer[0] if column < 0 else _cut(X, buffer, column)
    record[_COLUMN], record[_CUT] = column, cut
    if column < 0:
        return _partition(X, rows, buffer, -1, 0.0, buffer[0]), True
    # The `max` proves to the compiler that column ≥ 0, which removes a branch from the loop.
    return _partition(X, rows, buffer, max(column, 0), cut, 0), False


@jit("block")
def find_children(X: Array, rows: Array, cuts: Array, values: Array, lanes: Array) -> None:
    """The child that each row falls in. `cuts` are those of `split_node`, up to the last child's.

    `values` is scratch. It and `lanes` are float64, and a whole number of octets.
    """
    zero = octet_zero()
    clear(lanes)
    for lane in range(1, len(cuts)):
        column, cut = int(cuts[lane, _COLUMN]), cuts[lane, _CUT]
        if column >= 0:
            for r in range(np.uint64(len(rows))):
                values[r] = X[np.uint64(rows[r]), np.uint64(column)]
        else:
            for r in range(np.uint64(len(rows))):
                values[r] = cut + _differ(X, rows[r], int(cut))
        for at in range(0, len(rows), OCTET):
            old = load(zero, lanes, at)
            store(lanes, at, if_equal(old, cuts[lane, _SIBLING], if_above(load(zero, values, at), cut, lane, old), old))


@jit("block")
def _set_child(child: Array, order: Array, first: int, count: int, equal: bool) -> None:
    child[KIND] = EQUAL_ROWS if equal else INNER if count > LEAF_ROWS else LEAF
    child[FIRST], child[COUNT], child[MIN_ROW] = first, count, order[first]


@jit("block")
def split_node(
    X: Array, order: Array, buffer: Array, first: int, count: int, by_value: bool, children: Array, cuts: Array
) -> None:
    """Share order[first:first + count] among up to eight children, always splitting the largest that is no leaf.

    cuts[c] records how child c was split off.
    """
    _set_child(children[0], order, first, count, False)
    buffer, used = buffer[first:], 1
    while used < OCTET:
        largest = count = 0
        for lane in range(used):
            size = children[lane, COUNT] * (children[lane, KIND] == INNER)
            largest, count = (lane, size) if size > count else (largest, count)
        if count == 0:
            break
        first = children[largest, FIRST]
        cuts[used, _SIBLING] = largest
        kept, equal = _split(X, order[first : first + count], buffer, cuts[used]) if by_value else (count // 2, False)
        _set_child(children[largest], order, first, kept, equal)
        if kept < count:
            _set_child(children[used], order, first + kept, count - kept, False)
            used += 1
