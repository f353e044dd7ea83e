"""The fused pass of least squares for one target: residuals, their squares and the gradient from one read of X."""

from typing import NamedTuple

import numpy as np
from numba import prange

from kernels_jit.linear.slabs import slab_rows
from kernels_jit.rows import Array, Csr, Matrix, add_rows, dot_rows
from kernels_jit.runtime import claimed, jit, usable_threads

_BLOCK_ROWS = 16
_ELEMENT_COST = 40


class _Fit(NamedTuple):
    """Without X: a parallel loop cannot take a `Csr` inside another tuple."""

    origin: Array
    labels: Array
    weights: Array
    theta: Array


@jit("block")
def _step_slab(first: int, stop: int, X: Matrix, fit: _Fit, room: Array, sums: Array) -> None:
    centre, labels, weights, theta = fit
    total, squares = 0.0, 0.0
    for top in range(first, stop, _BLOCK_ROWS):
        pulls = room[: min(_BLOCK_ROWS, stop - top)]
        dot_rows(X, top, centre, theta, pulls)
        for r in range(len(pulls)):
            residual = pulls[r] + theta[-1] - (labels[top + r] if len(labels) else 0.0)
            pulls[r] = residual * (weights[top + r] if len(weights) else 1.0)
            total += pulls[r]
            squares += pulls[r] * residual
        add_rows(X, top, centre, pulls, sums)
    sums[len(centre)], sums[len(centre) + 1] = total, squares


@jit("parallel")
def _step(queue: Array, workers: int, rows: int, each: int, X: Matrix, fit: _Fit, room: Array, sums: Array) -> None:
    for worker in prange(workers):
        for slab in claimed(queue):
            _step_slab(slab * each, min((slab + 1) * each, rows), X, fit, room[worker], sums[slab])


def residual_step(X: Matrix, labels: Array, weights: Array, theta: Array) -> Array:
    """Σ weight × r × (x, 1, r), where r = θ · (x, 1) − label. Empty `labels` are all 0, and empty `weights` all 1."""
    width = len(theta) - 1
    rows, elements = (len(X.starts) - 1, len(X.values)) if isinstance(X, Csr) else (len(X), X.size)
    cost = (elements + rows) * _ELEMENT_COST
    # With millions of columns, a slab's own sums would cost more than its rows.
    least = -(-rows // max(1, elements // (2 * width)))
    each = max(least, slab_rows(rows, elements / rows, cost / rows, width, _BLOCK_ROWS))
    # Spare elements keep neighbours off each other's cache lines.
    sums, room = np.zeros((-(-rows // each), width + 10)), np.zeros((usable_threads(), 2 * _BLOCK_ROWS))
    _step.run(len(sums), cost, rows, each, X, _Fit(np.zeros(width), labels, weights, theta), room, sums)
    return sums[:, : width + 2].sum(axis=0)
