"""The fused pass of a linear model: scores, loss and gradient from one read of X.

Coefficients θ have a row for each output: a weight for each centred column, then the intercept.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from kernels_jit.linear.losses import differentiate
from kernels_jit.linear.slabs import slab_rows
from kernels_jit.rows import Array, Csr, Matrix, add_rows, dot_rows
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.vector import OCTET

_BLOCK_ROWS = 2 * OCTET  # still in the first-level cache when the gradient reads them again
_ELEMENT_COST = 10  # one element's share of a pass, for each output
_LOSS_COST = 200


class Examples(NamedTuple):
    """The rows of X less `centre`. `weights` is empty where all are 1."""

    X: Matrix
    centre: Array
    labels: Array
    weights: Array


@jit("block")
def _score_block(X: Matrix, centre: Array, first: int, count: int, theta: Array, out: Array, at: int) -> None:
    for k in range(len(theta)):
        scores = out[k, at : at + count]
        dot_rows(X, first, centre, theta[k], scores)
        for r in range(count):
            scores[r] += theta[k, -1]


@jit("block")
def _step_slab(
    first: int,
    stop: int,
    loss: int,
    examples: Examples,
    theta: Array,
    direction: Array,
    room: Array,
    sums: Array,
) -> float:
    outputs, total = len(theta), 0.0
    labels, weights = room[0], room[1]
    scores, turned = room[2 : 2 + outputs], room[2 + outputs : 2 + outputs + len(direction)]
    for top in range(first, stop, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, stop - top)
        if count < _BLOCK_ROWS:
            room[:] = 0
        for r in range(count):
            labels[r] = examples.labels[top + r]
            weights[r] = examples.weights[top + r] if len(examples.weights) else 1
        _score_block(examples.X, examples.centre, top, count, theta, scores, 0)
        _score_block(examples.X, examples.centre, top, count, direction, turned, 0)
        total += differentiate(loss, scores, labels, weights, turned)
        for k in range(outputs):
            add_rows(examples.X, top, examples.centre, scores[k, :count], sums[k])
            intercept = 0.0
            for r in range(count):
                intercept += scores[k, r]
            sums[k, -1] += intercept
    return total


@jit("parallel")
def _step(
    queue: Array,
    workers: int,
    each: int,
    loss: int,
    X: Matrix,
    columns: tuple[Array, Array, Array],
    theta: Array,
    direction: Array,
    room: Array,
    sums: Array,
    losses: Array,
) -> None:
    for worker in prange(workers):
        for slab in claimed(queue):
            examples = Examples(X, columns[0], columns[1], columns[2])
            stop = min((slab + 1) * each, len(examples.labels))
            losses[slab] = _step_slab(slab * each, stop, loss, examples, theta, direction, room[worker], sums[slab])


def _row_elements(X: Matrix) -> float:
    return len(X.values) / (len(X.starts) - 1) if isinstance(X, Csr) else X.shape[1]


def gradient_step(loss: int, examples: Examples, theta: Array, direction: Array | None = None) -> tuple[float, Array]:
    """The summed loss at θ and its gradient; with a `direction`, zero and the Hessian times it.

    NaN or infinity anywhere in X makes the gradient not finite.
    """
    rows, elements = len(examples.labels), _row_elements(examples.X)
    row_cost = len(theta) * (elements * _ELEMENT_COST + _LOSS_COST)
    each = slab_rows(rows, elements, row_cost, theta.size, _BLOCK_ROWS)
    slabs = -(-rows // each)
    # A spare row keeps neighbouring workers, and slabs, off each other's cache lines.
    room = np.zeros((usable_threads(), 2 * len(theta) + 3, _BLOCK_ROWS))
    sums, losses = np.zeros((slabs, len(theta) + 1, theta.shape[1])), np.zeros(slabs)
    direction = theta[:0] if direction is None else direction
    X, centre = examples[:2]
    theta, direction = _folded(X, centre, theta), _folded(X, centre, direction)
    _step.run(slabs, rows * row_cost, each, loss, X, examples[1:], theta, direction, room, sums, losses)
    with np.errstate(invalid="ignore", over="ignore"):
        gradient = sums[:, :-1].sum(axis=0)
        if isinstance(X, Csr):
            gradient[:, :-1] -= gradient[:, -1:] * centre
        return float(losses.sum()), gradient


def _folded(X: Matrix, centre: Array, theta: Array) -> Array:
    """Sparse products leave out the centre, so the intercept takes it up."""
    if not (isinstance(X, Csr) and centre.any()):
        return theta
    return np.column_stack([theta[:, :-1], theta[:, -1] - theta[:, :-1] @ centre])


@jit("parallel")
def _scores(queue: Array, workers: int, each: int, X: Matrix, centre: Array, theta: Array, out: Array) -> None:
    for _ in prange(workers):
        for slab in claimed(queue):
            stop = min((slab + 1) * each, out.shape[1])
            for top in range(slab * each, stop, _BLOCK_ROWS):
                _score_block(X, centre, top, min(_BLOCK_ROWS, stop - top), theta, out, top)


def linear_scores(X: Matrix, centre: Array, theta: Array) -> Array:
    """The scores in float64, with a row for each output and a column for each row of X."""
    rows, elements = len(X.starts) - 1 if isinstance(X, Csr) else len(X), _row_elements(X)
    row_cost = len(theta) * (elements + 1) * _ELEMENT_COST / 2
    each, out = slab_rows(rows, elements, row_cost, 0, _BLOCK_ROWS), np.empty((len(theta), rows))
    _scores.run(-(-rows // each), rows * row_cost, each, X, centre, _folded(X, centre, theta), out)
    return out
