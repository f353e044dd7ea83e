"""Minimising over the span of the rows, for wide X, and sparse X that is nearly so: Polak–Ribière conjugate gradients.

Under an L2 penalty the optimum is a combination of the rows, and so is every gradient. A step then costs one product
with XXᵀ, on vectors with an entry a row, and its line search does not read X at all. It stops when
‖gradient‖ / √(ridge × objective), which bounds the relative Newton decrement, is within `tol`.
"""

import math

import numpy as np
from scipy import sparse

from fastclf._features import compressed_arrays, kernel_matrix
from fastclf._solvers.factors.row_gram import column_bands, row_gram
from fastclf._solvers.linear.objective import Objective, Solution
from fastclf._solvers.newton.descent import descend
from fastclf._solvers.newton.truncated_newton import TruncatedNewton
from fastclf._solvers.stopping import Stopping
from fastclf._sources.source import Chunk, MemorySource, in_memory
from fastclf._typing import Array, Features
from kernels_jit.linear.column_products import sparse_products
from kernels_jit.linear.gradient_step import linear_scores
from kernels_jit.linear.row_space import RowProducts, loss_along, padded_rows
from kernels_jit.linear.transposition import transposed
from kernels_jit.linear.vectors import mix, row_dots

_STEPS_AN_ITERATION = 10
_MOST_ITERATIONS = 30  # a problem that needs more is ill-conditioned, and Newton's method suits it better
_LEAST_GAP = 1e-6  # the scores are updated and never recomputed, so Newton's method must confirm a smaller gap
_WOLFE = 0.1  # of the first slope, where a line search ends
_MOST_SCALE = 4e9  # of weight × XXᵀ / ridge: rounding then moves no score by over 1e-6
# Dense X's XXᵀ is formed. Up to so many rows, and more for each output, that costs less than the passes it spares.
_GRAM_ROWS, _GRAM_ROWS_EACH, _MOST_GRAM_ROWS = 1500, 150, 4096
_SPARSE_TALLNESS, _LARGEST_SHARE = 4, 0.05  # rows for each column; and one column's share of X's squares
_START, _INTERCEPT = -2, -1


def _is_even(X: Features) -> bool:
    """Whether no column stands out. One that does needs the preconditioner that this method lacks."""
    squares = np.bincount(X.indices, X.data**2)
    return bool(squares.max(initial=0) < _LARGEST_SHARE * squares.sum())


def suits_row_space(objective: Objective) -> bool:
    source, (rows, width) = objective.source, objective.source.shape
    if not (objective.sample_scale == 1 and isinstance(source, MemorySource)):
        return False
    X, _, weights = source.chunk
    if rows >= width and not (sparse.issparse(X) and rows < _SPARSE_TALLNESS * width and _is_even(X)):
        return False
    heaviest = 1 if weights is None else weights.max()
    if not sparse.issparse(X) and rows > min(_GRAM_ROWS + _GRAM_ROWS_EACH * objective.loss.outputs, _MOST_GRAM_ROWS):
        return False
    values = X.data if sparse.issparse(X) else X.ravel()
    return bool(values @ values * heaviest < _MOST_SCALE * objective.ridge)


class _SparseRows:
    def __init__(self, X: Features, outputs: int, length: int) -> None:
        # In order of length, the CPU foresees where each column ends.
        self._columns, self._order = transposed(compressed_arrays(X), X.shape[1], by_length=True)
        self._products = RowProducts(self._columns, outputs, length)

    def gram_times(self, vectors: Array) -> Array:
        """vectors @ XXᵀ. Elements beyond X's rows give zero."""
        return self._products.times(vectors)

    def combined(self, factors: Array) -> Array:
        """factors @ X, with a spare last column. Factors beyond X's rows are ignored."""
        out = np.empty((len(factors), len(self._order) + 1))
        sparse_products(self._columns, self._order, factors, out)
        return out


class _DenseRows:
    def __init__(self, X: Features, length: int) -> None:
        self._X, self._gram = X, np.pad(row_gram(X, np.zeros(X.shape[1])), (0, length - len(X)))

    def gram_times(self, vectors: Array) -> Array:
        return vectors @ self._gram

    def combined(self, factors: Array) -> Array:
        # Band by band, without a float64 copy of all of X.
        bands = [factors[:, : len(self._X)] @ self._X[:, band] for band in column_bands(self._X.shape[1])]
        return np.hstack([*bands, np.empty((len(factors), 1))])


class _RowSpan:
    """For each output, a vector holds a factor for each centred row, then for the start, then the intercept.

    Its image holds its inner products with the same things, so u · image(v) is the inner product of the two θ.
    """

    def __init__(self, objective: Objective, chunk: Chunk, start: Array | None) -> None:
        X, outputs, self.rows = chunk.X, objective.loss.outputs, objective.rows
        start = None if start is None else objective.constrained(start)
        self._objective, self._start = objective, start
        length = padded_rows(self.rows + 2)
        self.labels, self.weights = np.zeros((2, length))
        self.labels[: self.rows] = chunk.labels
        self.weights[: self.rows] = 1 if chunk.weights is None else chunk.weights
        # Centring takes out the largest eigenvalue, which the intercept makes needless.
        self._shares = self.weights[None] / self.weights.sum() * objective.has_intercept
        self._is_row = (np.arange(length) < self.rows).astype(np.float64)[None]
        self._X = _SparseRows(X, outputs, length) if sparse.issparse(X) else _DenseRows(X, length)
        self._means = self._X.combined(self._shares)[0, :-1]
        self.first = np.zeros((outputs, length))
        self._start_image = np.zeros((outputs, length))
        if start is not None:
            theta = np.column_stack([start[:, :-1], np.zeros(outputs)])
            self._start_image[:, : self.rows] = linear_scores(kernel_matrix(X), self._means, theta)
            self._start_image[:, _START], self.first[:, _START] = np.einsum("kj,kj->k", theta, theta), 1
            self.first[:, _INTERCEPT] = start[:, -1] + start[:, :-1] @ (self._means - objective.centre)

    def row_sums(self, vector: Array) -> Array:
        return row_dots(vector, self._is_row)

    def _centred(self, vector: Array) -> Array:
        return mix(1, vector, -self.row_sums(vector), self._shares, np.empty(vector.shape))

    def image(self, vector: Array) -> Array:
        image = self._X.gram_times(self._centred(vector))
        mix(1, image, -row_dots(image, self._shares), self._is_row, image)
        if self._start is not None:
            mix(1, image, vector[:, _START], self._start_image, image)
            image[:, _START] = row_dots(vector, self._start_image)
        image[:, _INTERCEPT] = vector[:, _INTERCEPT]
        return image

    def theta(self, vector: Array) -> Array:
        theta = self._X.combined(self._centred(vector))
        if self._start is not None:
            theta[:, :-1] += vector[:, [_START]] * self._start[:, :-1]
        theta[:, -1] = vector[:, _INTERCEPT] + theta[:, :-1] @ (self._objective.centre - self._means)
        # The coefficients sum to zero over the classes as the gradients do, but the intercepts are preconditioned.
        theta[:, -1:] = self._objective.constrained(theta[:, -1:])
        return theta


def _scores(image: Array) -> Array:
    return mix(1, image, image[:, _INTERCEPT], np.ones((1, image.shape[1])), np.empty(image.shape))


def _inner(vector: Array, image: Array) -> float:
    return float(row_dots(vector, image).sum())


def _penalised(vector: Array, image: Array) -> float:
    """The inner product of the coefficients, without the intercepts."""
    return _inner(vector, image) - float(vector[:, _INTERCEPT] @ image[:, _INTERCEPT])


class _ConjugateGradients:
    def __init__(self, objective: Objective, span: _RowSpan) -> None:
        self._span, self._ridge, self._code = span, objective.ridge, objective.loss.code
        self._has_intercept = objective.has_intercept
        self.point, image = span.first, span.image(span.first)
        self._scores, self._squares = _scores(image), _penalised(self.point, image)
        self._derivatives, self._direction, self._image = np.zeros((3, *self.point.shape))
        self.value = self._loss_at(self._scores, 0.0)[0] + self._ridge * self._squares / 2
        self._gradient, self._size, self._length = np.zeros_like(self.point), math.inf, 1 / self._ridge

    def _loss_at(self, moves: Array, length: float) -> Array:
        """The loss and its slope."""
        span = self._span
        totals = loss_along(self._code, self._scores, moves, length, span.labels, span.weights, self._derivatives)
        self._derivative_sizes = totals[2:]
        return totals[:2]

    def choose_direction(self) -> float:
        """Returns the gap."""
        span, gradient = self._span, mix(self._ridge, self.point, 1, self._derivatives, np.empty(self.point.shape))
        image = span.image(gradient)
        # An intercept's curvature is about ½ Σ|∂loss/∂score|. Preconditioning brings that down to 4 × ridge.
        image[:, _INTERCEPT] = span.row_sums(self._derivatives) * self._has_intercept
        curvatures = self._derivative_sizes / 2 + 1e-300
        gradient[:, _INTERCEPT] = 4 * self._ridge * image[:, _INTERCEPT] / curvatures
        size = _inner(gradient, image)
        beta = max(0.0, (size - _inner(self._gradient, image)) / self._size)
        self._slope = beta * _inner(self._direction, image) - size
        if not self._slope < -size / 2:
            beta, self._slope = 0.0, -size
        image[:, _INTERCEPT] = gradient[:, _INTERCEPT]
        for vector, ascent in (self._direction, gradient), (self._image, image):
            mix(beta, vector, -1, ascent, vector)
        self._gradient, self._size = gradient, size
        return math.sqrt(abs(size) / self._ridge / self.value)

    def step(self) -> bool:
        """Go to the least value along the direction, and say whether it was found."""
        moves, ridge = _scores(self._image), self._ridge
        cross, curvature = _penalised(self.point, self._image), _penalised(self._direction, self._image)
        low, low_slope, high, high_slope, length = 0.0, self._slope, math.inf, 0.0, self._length
        for trial in range(30):
            loss, slope = self._loss_at(moves, length)
            slope += ridge * (cross + length * curvature)
            if abs(slope) <= -_WOLFE * self._slope:
                break
            if slope < 0:
                low, low_slope = length, slope
            else:
                high, high_slope = length, slope
            if high == math.inf:
                length *= min(10, self._slope / min(self._slope - slope, -1e-300))
            else:
                # Secant steps crawl where the slope bends sharply.
                length = low + (high - low) * (0.5 if trial % 3 == 2 else low_slope / (low_slope - high_slope))
        else:
            return False
        mix(1, self.point, length, self._direction, self.point)
        mix(1, self._scores, length, moves, self._scores)
        self._squares += length * (2 * cross + length * curvature)
        self.value, self._length = loss + ridge * self._squares / 2, length
        return True


def descend_row_space(objective: Objective, start: Array | None, stopping: Stopping) -> Solution:
    """Truncated Newton takes over where this is slow, or `tol` is too small for it."""
    span = _RowSpan(objective, in_memory(objective.source, "The row space"), start)
    descent = _ConjugateGradients(objective, span)
    for steps in range(_MOST_ITERATIONS * _STEPS_AN_ITERATION):
        gap, iterations = descent.choose_direction(), -(-steps // _STEPS_AN_ITERATION)
        if not math.isfinite(gap):
            return descend(TruncatedNewton(objective, stopping), start, stopping)
        stopping.report(gap, steps / _STEPS_AN_ITERATION)
        if gap <= _LEAST_GAP and stopping.tol < _LEAST_GAP:
            break
        if gap <= stopping.tol or stopping.exhausted(steps // _STEPS_AN_ITERATION):
            return Solution(span.theta(descent.point), iterations)
        if not descent.step():
            break
    return descend(TruncatedNewton(objective, stopping), span.theta(descent.point), stopping, iterations)
