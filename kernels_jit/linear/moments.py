"""Weighted second moments of the columns, on the register tile: the blocks of a linear model's Hessian."""

from typing import NamedTuple

import numpy as np
from numba import prange

from kernels_jit.linear.slabs import slab_rows
from kernels_jit.packing import COPY_COST, Panels, Rows, aligned_empty
from kernels_jit.rows import Array, Matrix, copy_row
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import accumulate, load, stack_vectors, store
from kernels_jit.simd.vector import panel_lanes, wide_zero
from kernels_jit.target import STRIP_ROWS, TILE_ROWS, lanes_of
from kernels_jit.tile import DOT, measure_strip

_DEPTH = 72  # the rows of X in one use of the tile; no power of two, whose strides collide in the cache


class _Room(NamedTuple):
    """For each worker: one extended row, and `_DEPTH` of them with the columns as the tile's rows and lanes."""

    row: Array
    left: Array
    right: Array
    no_columns: Array
    no_starts: Array


@jit("block")
def _add_slab(
    X: Matrix, centre: Array, weights: Array, first: int, stop: int, room: _Room, worker: int, out: Array
) -> None:
    zero, lanes = wide_zero(out), panel_lanes(out)
    strip, row = stack_vectors(zero, STRIP_ROWS), room.row[worker]
    # DOT reads no norms, so any array of the right length stands in.
    left = Rows(room.left[worker], room.no_columns, room.no_starts, row)
    right = Panels(room.right[worker], row)
    for top in range(first, stop, _DEPTH):
        for r in range(_DEPTH):
            i = min(top + r, stop - 1)
            weight = weights[i] if top + r < stop else 0
            copy_row(X, i, centre, 1.0, row, 0, 1)
            row[len(centre)] = 1
            for k in range(len(centre) + 1):
                left.values[np.uint64(k * _DEPTH + r)] = row[k]
            for p in range(len(right.values)):
                store(right.values[p], r * lanes, load(zero, row, p * lanes) * weight)
        for p in range(len(right.values)):
            needed = min(-(-(p + 1) * lanes // TILE_ROWS) * TILE_ROWS, len(out))
            for column in range(0, needed, STRIP_ROWS):
                count = min(STRIP_ROWS, needed - column)
                measure_strip(DOT, left, column, column + count, right, p, p + 1, strip, lanes)
                for r in range(count):
                    accumulate(out, (column + r) * out.shape[1] + p * lanes, load(zero, strip, r * lanes))


@jit("parallel")
def _moments(
    queue: Array, workers: int, each: int, X: Matrix, centre: Array, weights: Array, room: _Room, sums: Array
) -> None:
    for worker in prange(workers):
        for task in claimed(queue):
            slab, which = divmod(task, len(weights))
            stop = min((slab + 1) * each, weights.shape[1])
            _add_slab(X, centre, weights[which], slab * each, stop, room, np.int64(worker), sums[slab, which])


def weighted_moments(X: Matrix, centre: Array, weights: Array) -> Array:
    """Σᵢ weights[w, i] zᵢzᵢᵀ for each w, where zᵢ is row i less the centre, followed by a 1."""
    (count, rows), size, lanes = weights.shape, len(centre) + 1, lanes_of(np.float64)
    height, padded = -(-size // TILE_ROWS) * TILE_ROWS, -(-size // lanes) * lanes
    row_cost, workers = count * size * (size + 40), usable_threads()
    each = slab_rows(rows, size, row_cost / count, count * height * padded, _DEPTH)
    sums = np.zeros((-(-rows // each), count, height, padded))
    room = _Room(
        np.zeros((workers, padded + 8)),
        np.zeros((workers, height * _DEPTH)),
        aligned_empty((workers, padded // lanes, _DEPTH * lanes), np.float64),
        np.empty(0, np.uint32),
        np.empty(0, np.int64),
    )
    _moments.run(len(sums) * count, rows * row_cost, each, X, centre, weights, room, sums)
    upper = sums.sum(axis=0)[:, :size, :size]
    return np.where(np.tri(size, dtype=bool), upper.transpose(0, 2, 1), upper)


@jit("block")
def _add_squares(X: Matrix, centre: Array, weights: Array, first: int, stop: int, row: Array, out: Array) -> None:
    for i in range(first, stop):
        copy_row(X, i, centre, 1.0, row, 0, 1)
        for which in range(len(weights)):
            weight, sums = weights[which, i], out[which]
            for k in range(len(sums)):
                sums[k] += weight * row[k] * row[k]


@jit("parallel")
def _squares(
    queue: Array, workers: int, each: int, X: Matrix, centre: Array, weights: Array, rows: Array, sums: Array
) -> None:
    for worker in prange(workers):
        for slab in claimed(queue):
            stop = min((slab + 1) * each, weights.shape[1])
            _add_squares(X, centre, weights, slab * each, stop, rows[worker], sums[slab])


def weighted_squares(X: Matrix, centre: Array, weights: Array) -> Array:
    """The diagonals of `weighted_moments`."""
    (count, rows), size = weights.shape, len(centre) + 1
    each = slab_rows(rows, size, count * size * COPY_COST, count * size, 1)
    sums, room = np.zeros((-(-rows // each), count, size)), np.ones((usable_threads(), size + 8))
    _squares.run(len(sums), rows * count * size * COPY_COST, each, X, centre, weights, room, sums)
    return sums.sum(axis=0)
