"""The products of a few vectors with every column of X: a gradient, where the loss's derivatives are already known."""

import numpy as np

from kernels_jit.linear.column_descent import dot_column
from kernels_jit.linear.slabs import add_slabs, slab_rows
from kernels_jit.rows import Array, Csr, Matrix, add_block
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.vector import OCTET
from kernels_jit.tile.packing import aligned_zeros

_BLOCK_ROWS = 16
_ELEMENT_COST = 10
_COLUMN_COST = 150
_TASK_ENTRIES = 1 << 13


@jit("parallel")
def _transposed(queue: Array, worker: int, each: int, X: Matrix, centre: Array, blocks: Array, sums: Array) -> None:
    for slab in claimed(queue):
        for top in range(slab * each, min((slab + 1) * each, len(X)), _BLOCK_ROWS):
            add_block(X, top, min(_BLOCK_ROWS, len(X) - top), centre, blocks[top // _BLOCK_ROWS], sums[slab])


def dense_products(X: Array, centre: Array, factors: Array) -> Array:
    """factors @ (X − centre) in float64, for dense X."""
    (rows, width), outputs = X.shape, len(factors)
    row_cost = outputs * width * _ELEMENT_COST
    each = slab_rows(rows, width, row_cost, outputs * width, _BLOCK_ROWS)
    padded = np.zeros((outputs, rows + -rows % _BLOCK_ROWS))
    padded[:, :rows] = factors
    blocks = np.ascontiguousarray(padded.reshape(outputs, -1, _BLOCK_ROWS).swapaxes(0, 1))
    # A spare octet keeps slabs off each other's cache lines.
    sums = aligned_zeros((-(-rows // each), outputs, width + -width % OCTET + OCTET))
    _transposed.run(len(sums), rows * row_cost, each, X, centre, blocks, sums)
    return add_slabs(sums)[:, :width]


@jit("parallel")
def _by_columns(queue: Array, worker: int, edges: Array, X: Csr, factors: Array, to: Array, out: Array) -> None:
    for task in claimed(queue):
        _dot_columns(X, edges[task], edges[task + 1], factors, to, out)


@jit("block")
def _dot_columns(X: Csr, first: int, stop: int, factors: Array, to: Array, out: Array) -> None:
    for k in range(len(factors)):
        some, products = factors[k], out[k]
        for j in range(first, stop):
            begin, end = X.starts[j], X.starts[j + 1]
            products[np.uint64(to[j])] = dot_column(X.values[begin:end], X.columns[begin:end], some)


def sparse_products(transposed: Csr, order: Array, factors: Array, out: Array) -> None:
    """out[:, order] = factors @ X in float64, from the rows of Xᵀ."""
    width, entries = len(transposed.starts) - 1, len(transposed.values)
    marks = np.arange(_TASK_ENTRIES, entries, _TASK_ENTRIES, dtype=transposed.starts.dtype)
    edges = np.hstack([0, transposed.starts.searchsorted(marks), width])
    cost = len(factors) * (entries * 2 * _ELEMENT_COST + width * _COLUMN_COST)
    _by_columns.run(len(edges) - 1, cost, edges, transposed, factors, order, out)


@jit("serial")
def sparse_moments(columns: Csr, first: Array, second: Array, weights: Array) -> Array:
    """X[:, first]ᵀ diag(weights) X[:, second]. Each of the first columns is scattered, and read by all the second."""
    moments, scattered = np.empty((len(first), len(second))), np.zeros(len(weights))
    for a, j in enumerate(first):
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            scattered[columns.columns[entry]] = columns.values[entry] * weights[columns.columns[entry]]
        for b, k in enumerate(second):
            total = 0.0
            for entry in range(np.uint64(columns.starts[k]), np.uint64(columns.starts[k + 1])):
                total += columns.values[entry] * scattered[np.uint64(columns.columns[entry])]
            moments[a, b] = total
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            scattered[columns.columns[entry]] = 0
    return moments
