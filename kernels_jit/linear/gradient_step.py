"""The fused pass of a linear model: scores, loss and gradient from one read of X.

Coefficients θ have a row for each output: a weight for each centred column, then the intercept.
"""

from typing import NamedTuple

import numpy as np

from kernels_jit.linear.losses import differentiate
from kernels_jit.linear.slabs import add_slabs, slab_rows
from kernels_jit.rows import Array, Csr, Matrix, add_block, by_output, dot_block, row_count, row_elements, weights_shape
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import clear
from kernels_jit.simd.vector import OCTET
from kernels_jit.tile.packing import aligned_empty, aligned_zeros

_BLOCK_ROWS = 2 * OCTET  # still in the first-level cache when the gradient reads them again
LOSS_COST = 100


class Examples(NamedTuple):
    """The rows of X less `centre`. `weights` is empty where all are 1."""

    X: Matrix
    centre: Array
    labels: Array
    weights: Array


class _Pass(NamedTuple):
    """Coefficients are as `_laid_out` gives them."""

    loss: int
    centre: Array
    labels: Array
    weights: Array
    coefficients: Array
    intercepts: Array
    direction: Array
    direction_intercepts: Array


def _laid_out(X: Matrix, centre: Array, theta: Array) -> tuple[Array, Array]:
    """The coefficients as the products take them, and the intercepts, which take up a sparse matrix's centre."""
    outputs, width = len(theta), len(centre)
    coefficients = aligned_zeros(weights_shape(X, outputs, width))
    by_output(X, coefficients, outputs, width)[:] = theta[:, :-1]
    return coefficients, theta[:, -1] - (theta[:, :-1] @ centre if isinstance(X, Csr) and centre.any() else 0.0)


def _row_cost(X: Matrix, outputs: int) -> float:
    """That of one product."""
    return row_elements(X) * (30 + 4 * outputs if isinstance(X, Csr) else 5 + outputs) + 20 * outputs


@jit("block")
def _score_block(
    X: Matrix, centre: Array, first: int, count: int, coefficients: Array, intercepts: Array, out: Array, at: int
) -> None:
    dot_block(X, first, count, centre, coefficients, out, at)
    for k in range(len(out)):
        scores, intercept = out[k, at : at + count], intercepts[k]
        for r in range(count):
            scores[r] += intercept


@jit("block")
def _step_slab(first: int, stop: int, X: Matrix, step: _Pass, room: Array, sums: Array, totals: Array) -> None:
    """`totals` gets each intercept's gradient, then the loss."""
    outputs = len(step.intercepts)
    clear(sums)
    labels, weights = room[0], room[1]
    scores, moves = room[2 : 2 + outputs], room[2 + outputs : 2 + outputs + len(step.direction_intercepts)]
    for top in range(first, stop, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, stop - top)
        if count < _BLOCK_ROWS:
            clear(room)
        for r in range(count):
            labels[r] = step.labels[top + r]
            weights[r] = step.weights[top + r] if len(step.weights) else 1
        _score_block(X, step.centre, top, count, step.coefficients, step.intercepts, scores, 0)
        if len(moves):
            _score_block(X, step.centre, top, count, step.direction, step.direction_intercepts, moves, 0)
        totals[outputs] += differentiate(step.loss, scores, labels, weights, moves)
        add_block(X, top, count, step.centre, scores, sums)
        for k in range(outputs):
            intercept = 0.0
            for r in range(count):
                intercept += scores[k, r]
            totals[k] += intercept


@jit("parallel")
def _step(
    queue: Array, worker: int, each: int, X: Matrix, step: _Pass, room: Array, sums: Array, totals: Array
) -> None:
    for slab in claimed(queue):
        stop = min((slab + 1) * each, len(step.labels))
        _step_slab(slab * each, stop, X, step, room[worker], sums[slab], totals[slab])


def gradient_step(loss: int, examples: Examples, theta: Array, direction: Array | None = None) -> tuple[float, Array]:
    """The summed loss at θ and its gradient; with a `direction`, zero and the Hessian times it.

    NaN or infinity anywhere in X makes the gradient not finite.
    """
    X, centre, labels, _ = examples
    rows, outputs, width = len(labels), len(theta), len(centre)
    row_cost, (height, length) = 2 * _row_cost(X, outputs) + outputs * LOSS_COST, weights_shape(X, outputs, width)
    each = slab_rows(rows, row_elements(X), row_cost, height * length, _BLOCK_ROWS)
    slabs = -(-rows // each)
    # Spare elements keep neighbouring workers, and slabs, off each other's cache lines.
    room = aligned_zeros((usable_threads(), 2 * outputs + 3, _BLOCK_ROWS))
    sums = aligned_empty((slabs, height - (-2 * OCTET // length), length), np.float64)
    totals, gradient = np.zeros((slabs, outputs + 1 + 2 * OCTET)), np.empty(theta.shape)
    with np.errstate(invalid="ignore", over="ignore"):
        along = (sums[0, :0], np.empty(0)) if direction is None else _laid_out(X, centre, direction)
        step = _Pass(loss, *examples[1:], *_laid_out(X, centre, theta), *along)
        _step.run(slabs, rows * row_cost, each, X, step, room, sums, totals)
        total = totals.sum(axis=0)
        gradient[:, :-1], gradient[:, -1] = by_output(X, add_slabs(sums), outputs, width), total[:outputs]
        if isinstance(X, Csr) and centre.any():
            gradient[:, :-1] -= gradient[:, -1:] * centre
    return float(total[outputs]), gradient


@jit("parallel")
def _scores(
    queue: Array, worker: int, each: int, X: Matrix, centre: Array, coefficients: Array, intercepts: Array, out: Array
) -> None:
    for slab in claimed(queue):
        stop = min((slab + 1) * each, out.shape[1])
        for top in range(slab * each, stop, _BLOCK_ROWS):
            _score_block(X, centre, top, min(_BLOCK_ROWS, stop - top), coefficients, intercepts, out, top)


def linear_scores(X: Matrix, centre: Array, theta: Array) -> Array:
    """The scores in float64, with a row for each output and a column for each row of X."""
    rows, row_cost = row_count(X), _row_cost(X, len(theta))
    each, out = slab_rows(rows, row_elements(X), row_cost, 0, _BLOCK_ROWS), np.empty((len(theta), rows))
    _scores.run(-(-rows // each), rows * row_cost, each, X, centre, *_laid_out(X, centre, theta), out)
    return out
