"""The two loops of a fit that never forms its coefficients: a product with XXᵀ, and the loss along a line."""

import numpy as np

from kernels_jit.linear.losses import differentiate
from kernels_jit.linear.slabs import slab_rows
from kernels_jit.rows import Array, Csr
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import accumulate, clear, load, store
from kernels_jit.simd.vector import OCTET, absolute, fma, lane_sum, octet_zero
from kernels_jit.tile.packing import aligned_empty, aligned_zeros

_ENTRY_COST = 60
_SCORE_COST, _MOVE_COST = 100, 20
_TASK_ROWS = 256
_BLOCK_ROWS = 8 * OCTET


@jit("block")
def _add_columns(columns: Csr, first: int, stop: int, vectors: Array, out: Array) -> None:
    """out += Σ column × (column · vectors), for one vector or an octet of them."""
    zero, lanes = octet_zero(), np.uint64(OCTET)
    for j in range(first, stop):
        entries = range(np.uint64(columns.starts[j]), np.uint64(columns.starts[j + 1]))
        if vectors.shape[1] == 1:
            dot = 0.0
            for entry in entries:
                dot += columns.values[entry] * vectors[np.uint64(columns.columns[entry]), 0]
            for entry in entries:
                out[np.uint64(columns.columns[entry]), 0] += columns.values[entry] * dot
        else:
            dots = zero
            for entry in entries:
                dots = fma(load(zero, vectors, np.uint64(columns.columns[entry]) * lanes), columns.values[entry], dots)
            for entry in entries:
                accumulate(out, np.uint64(columns.columns[entry]) * lanes, dots * columns.values[entry])


@jit("parallel")
def _interleave(queue: Array, worker: int, vectors: Array, out: Array) -> None:
    """out[g, i, lane] = vectors[g × lanes + lane, i], for the vectors that there are."""
    lanes = out.shape[2]
    for task in claimed(queue):
        rows = range(np.uint64(task * _TASK_ROWS), np.uint64(min((task + 1) * _TASK_ROWS, vectors.shape[1])))
        for k in range(len(vectors)):
            vector, group, lane = vectors[k], out[k // lanes], np.uint64(k % lanes)
            for i in rows:
                group[i, lane] = vector[i]


@jit("parallel")
def _products(queue: Array, worker: int, columns: Csr, edges: Array, vectors: Array, sums: Array) -> None:
    for task in claimed(queue):
        group, slab = divmod(task, sums.shape[1])
        clear(sums[group, slab])
        _add_columns(columns, edges[slab], edges[slab + 1], vectors[group], sums[group, slab])


@jit("parallel")
def _collect(queue: Array, worker: int, sums: Array, out: Array) -> None:
    """Add up each group's slabs, in order, and undo `_interleave`."""
    lanes = sums.shape[3]
    for task in claimed(queue):
        first, stop = task * _TASK_ROWS, min((task + 1) * _TASK_ROWS, out.shape[1])
        for group in range(len(sums)):
            total = sums[group, 0]
            for slab in range(1, sums.shape[1]):
                for at in range(first * lanes, stop * lanes, OCTET):
                    accumulate(total, at, load(octet_zero(), sums[group, slab], at))
            for k in range(group * lanes, min((group + 1) * lanes, len(out))):
                vector, lane = out[k], np.uint64(k % lanes)
                for i in range(np.uint64(first), np.uint64(stop)):
                    vector[i] = total[i, lane]


class RowProducts:
    """Multiplies by XXᵀ, given X's columns. An octet of vectors at a time stays in the second-level cache."""

    def __init__(self, columns: Csr, outputs: int, length: int) -> None:
        entries, groups, lanes = len(columns.values), -(-outputs // OCTET), 1 if outputs == 1 else OCTET
        # An octet's sums are cleared and added as one vector, so they count as fewer elements.
        each = slab_rows(max(entries, 1), 1, _ENTRY_COST, min(lanes, 3) * length, 1)
        self._edges = np.searchsorted(columns.starts, np.append(np.arange(0, max(entries, 1), each), entries))
        self._columns, self._cost = columns, entries * groups * _ENTRY_COST
        self._sums = aligned_empty((groups, len(self._edges) - 1, length, lanes), np.float64)
        self._interleaved = aligned_zeros((groups, length, lanes))

    def times(self, vectors: Array) -> Array:
        """The product with each row of `vectors`. Elements beyond X's rows give zero."""
        (groups, slabs, length, _), out = self._sums.shape, np.empty(vectors.shape)
        pieces = -(-length // _TASK_ROWS)
        _interleave.run(pieces, vectors.size * _MOVE_COST, vectors, self._interleaved)
        _products.run(groups * slabs, self._cost, self._columns, self._edges, self._interleaved, self._sums)
        _collect.run(pieces, (out.size + self._sums.size / 2) * _MOVE_COST, self._sums, out)
        return out


@jit("block")
def _line_slab(
    first: int, stop: int, loss: int, line: tuple[Array, ...], length: float, room: Array, out: Array, totals: Array
) -> None:
    scores, moves, labels, weights = line
    zero = slope = octet_zero()
    for top in range(first, stop, _BLOCK_ROWS):
        for k in range(len(room)):
            for r in range(0, _BLOCK_ROWS, OCTET):
                store(room[k], r, fma(load(zero, moves[k], top + r), length, load(zero, scores[k], top + r)))
        totals[0] += differentiate(loss, room, labels[0, top:], weights[0, top:], room[:0])
        for k in range(len(room)):
            sizes = zero
            for r in range(0, _BLOCK_ROWS, OCTET):
                derivative = load(zero, room[k], r)
                sizes = sizes + absolute(derivative)
                store(out[k], top + r, derivative)
                slope = fma(derivative, load(zero, moves[k], top + r), slope)
            totals[2 + k] += lane_sum(sizes)
    totals[1] = lane_sum(slope)


@jit("parallel")
def _line(
    queue: Array,
    worker: int,
    each: int,
    loss: int,
    line: tuple[Array, ...],
    length: float,
    room: Array,
    out: Array,
    totals: Array,
) -> None:
    for slab in claimed(queue):
        stop = min((slab + 1) * each, out.shape[1])
        _line_slab(slab * each, stop, loss, line, length, room[worker], out, totals[slab])


def padded_rows(rows: int) -> int:
    """The length that `loss_along` needs of its arrays."""
    return -(-rows // _BLOCK_ROWS) * _BLOCK_ROWS


def loss_along(
    loss: int, scores: Array, moves: Array, length: float, labels: Array, weights: Array, out: Array
) -> Array:
    """The summed loss at scores + length × moves, its slope, and each output's Σ|gradient|.

    `out` gets the gradient. Padding has no weight.
    """
    outputs, rows = scores.shape
    each = slab_rows(rows, outputs, outputs * _SCORE_COST, 0, _BLOCK_ROWS)
    totals, room = (
        np.zeros((-(-rows // each), 2 + outputs + OCTET)),
        aligned_zeros((usable_threads(), outputs, _BLOCK_ROWS)),
    )
    line = scores, moves, labels[None], weights[None]
    _line.run(len(totals), scores.size * _SCORE_COST, each, loss, line, length, room, out, totals)
    return totals.sum(axis=0)[:-OCTET]  # the spare octet keeps slabs off each other's cache lines
