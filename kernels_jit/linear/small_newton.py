"""Newton's method in one call, for a problem so small that Python would take longer than the arithmetic.

It minimises Σ weight × loss + ½ Σ ridge × θ² over rows z, for the sigmoid, the softmax or the squared hinge. It has
none of the safeguards against outliers and collinear columns: it ends where the answer is beyond doubt, or declines.
"""

import math
from typing import NamedTuple

import numpy as np

from kernels_jit.linear.losses import SOFTMAX, SQUARED_HINGE, differentiate
from kernels_jit.linear.moments import tile_block
from kernels_jit.rows import Array, add_block, dot_block
from kernels_jit.runtime import jit
from kernels_jit.simd.loops import add_multiple, dot
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.target import TILE_ROWS
from kernels_jit.simd.vector import OCTET, octet_zero

DECLINED = -1
_ARMIJO, _LEAST_LENGTH = 1e-4, 1e-3
_LEAST_PIVOT = 1e-9  # of the diagonal
_MOST_MOVE = 0.15  # of a score in the last step, over which a row's curvature changes little
_MOST_SHRINKAGE = 10  # of the gap, that the last step is trusted to achieve
_BLOCK_ROWS = 48


class SmallProblem(NamedTuple):
    """Z's rows, and its columns from `size` on, are padded with zeros to whole octets. So are the rows of θ."""

    loss: int
    Z: Array
    size: int
    labels: Array
    weights: Array
    ridges: Array


class _Room(NamedTuple):
    zeros: Array
    rows: Array
    products: Array


@jit("block")
def _value(problem: SmallProblem, theta: Array, scores: Array, derivatives: Array) -> float:
    """The objective. `derivatives` gets the loss's gradient with respect to the scores."""
    penalty = 0.0
    for k in range(len(theta)):
        for i in range(scores.shape[1]):
            derivatives[k, i] = scores[k, i]
        for j in range(problem.size):
            penalty += problem.ridges[j] * theta[k, j] ** 2
    return differentiate(problem.loss, derivatives, problem.labels, problem.weights, scores[:0]) + penalty / 2


@jit("inline")
def _root(problem: SmallProblem, derivative: float, k: int, i: int) -> float:
    """The root of row i's curvature, from its derivative. For a softmax, √weight × class k's probability."""
    weight, size = problem.weights[i], abs(derivative)
    if problem.loss == SOFTMAX:
        return (weight - size if problem.labels[i] == k else size) / math.sqrt(weight)
    return math.sqrt(weight if problem.loss == SQUARED_HINGE else max(size * (1 - size / weight), 0.0))


@jit("block")
def _add_products(problem: SmallProblem, derivatives: Array, room: _Room) -> None:
    """The upper triangle of Σ vvᵀ, where v is a row's roots ⊗ z."""
    zero, Z, size, count = octet_zero(), problem.Z, problem.size, 0
    for i in range(len(Z)):
        if derivatives[0, i] != 0 or (problem.loss == SOFTMAX and problem.weights[i] != 0):
            for k in range(len(derivatives)):
                root = _root(problem, derivatives[k, i], k, i)
                for j in range(0, size, OCTET):
                    store(room.rows[count], k * size + j, load(zero, Z[i], j) * root)
            count += 1
        if count == _BLOCK_ROWS or i == len(Z) - 1:
            tile_block(room.rows, room.rows, count, len(derivatives) * size, room.products, (0, 1))
            count = 0


@jit("block")
def _fill_hessian(problem: SmallProblem, derivatives: Array, room: _Room, upper: Array) -> None:
    outputs, size = len(derivatives), problem.size
    room.products[:], upper[:] = 0, 0
    _add_products(problem, derivatives, room)
    for k in range(0, len(upper), size):
        for a in range(size):
            for b in range(a, size if outputs == 1 else 0):
                upper[a, b] = room.products[a, b]
            # A softmax's blocks add up to zero, so its diagonal ones follow from the others without cancelling.
            for m in range(k + size, len(upper), size):
                for b in range(size):
                    product = room.products[k + a, m + b]
                    upper[k + a, m + b] = -product
                    upper[k + a, k + b] += product
                    upper[m + a, m + b] += product
    for j in range(size):
        common = 0.0
        for k in range(j, len(upper), size):
            upper[k, k] += problem.ridges[j]
            common += upper[k, k] / outputs**2
        # No step moves all classes alike, so curvature there changes nothing but the condition.
        for k in range(j, len(upper) if problem.loss == SOFTMAX else 0, size):
            for m in range(k, len(upper), size):
                upper[k, m] += common


@jit("block")
def _solve(upper: Array, x: Array) -> bool:
    """By Cholesky's method, in place, unless a pivot has lost most of its digits."""
    for i in range(len(x)):
        row = upper[i, i:]
        least = _LEAST_PIVOT * row[0]
        for above in range(i):
            add_multiple(upper[above, i:], -upper[above, i], row)
        if not row[0] > least:
            return False
        scale = 1 / math.sqrt(row[0])
        for j in range(len(row)):
            row[j] *= scale
        x[i] *= scale
        add_multiple(row[1:], -x[i], x[i + 1 :])
    for i in range(len(x) - 1, -1, -1):
        x[i] = (x[i] - dot(upper[i, i + 1 :], x[i + 1 :])) / upper[i, i]
    return True


@jit("block")
def _keeps_curvature(problem: SmallProblem, scores: Array, moves: Array) -> bool:
    """Whether the step leaves each row's curvature as it is. Else an outlier's may be hiding a larger decrease."""
    for k in range(len(scores)):
        for i in range(scores.shape[1]):
            if problem.loss == SQUARED_HINGE:
                slack = (problem.labels[i] - scores[k, i]) * problem.labels[i]
                changes = slack * (slack - 2 * moves[k, i] * problem.labels[i]) <= 0
            else:
                changes = abs(moves[k, i]) > _MOST_MOVE
            if changes and problem.weights[i]:
                return False
    return True


@jit("block")
def _advance(rows: Array, length: float, moves: Array) -> None:
    for k in range(len(rows)):
        add_multiple(moves[k], length, rows[k])


@jit("serial")
def small_newton(problem: SmallProblem, theta: Array, tol: float, gaps: Array) -> int:
    """Take θ to the minimum, in fewer steps than `gaps` has room for. Returns their number, or DECLINED.

    `gaps` gets the relative Newton decrement before each step, and an estimate of it after the last.
    """
    Z, size, (outputs, length) = problem.Z, problem.size, theta.shape
    padded = -(-outputs * size // OCTET) * OCTET
    rows, products = np.zeros((_BLOCK_ROWS, (padded + OCTET) | OCTET)), np.zeros((outputs * size + TILE_ROWS, padded))
    room = _Room(np.zeros(length), rows, products)
    scores, derivatives, moves = np.zeros((outputs, len(Z))), np.zeros((outputs, len(Z))), np.zeros((outputs, len(Z)))
    step, upper, x = np.zeros((outputs, length)), np.zeros((outputs * size, outputs * size)), np.zeros(outputs * size)
    gradient = np.zeros(outputs * size)
    at_zero = _value(problem, step, scores, derivatives)
    dot_block(Z, 0, len(Z), room.zeros, theta, scores, 0)
    value = _value(problem, theta, scores, derivatives)
    if not value <= at_zero:
        theta[:], scores[:] = 0, 0
        value = _value(problem, theta, scores, derivatives)
    for steps in range(len(gaps) - 1):
        step[:] = 0
        add_block(Z, 0, len(Z), room.zeros, derivatives, step)
        for k in range(outputs):
            for j in range(size):
                x[k * size + j] = gradient[k * size + j] = step[k, j] + problem.ridges[j] * theta[k, j]
        _fill_hessian(problem, derivatives, room, upper)
        if not _solve(upper, x):
            break
        for k in range(outputs):
            for j in range(size):
                step[k, j] = -x[k * size + j]
        dot_block(Z, 0, len(Z), room.zeros, step, moves, 0)
        predicted = max(dot(x, gradient), 0.0)
        gap = gaps[steps] = math.sqrt(predicted / value)
        gaps[steps + 1] = gap * min(1.0, max(gap / gaps[steps - 1], 1 / _MOST_SHRINKAGE)) if steps else gap
        is_last = gaps[steps + 1] <= tol and _keeps_curvature(problem, scores, moves)
        if is_last and not steps:
            return 0
        _advance(theta, 1.0, step)
        if is_last:
            return steps + 1
        _advance(scores, 1.0, moves)
        share, before, value = 1.0, value, _value(problem, theta, scores, derivatives)
        while not value <= before * (1 + 1e-14) - _ARMIJO * share * predicted:
            share /= 2
            if share < _LEAST_LENGTH:
                return DECLINED
            _advance(theta, -share, step)
            _advance(scores, -share, moves)
            value = _value(problem, theta, scores, derivatives)
    return DECLINED
