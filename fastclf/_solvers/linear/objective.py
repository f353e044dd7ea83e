"""A linear model's objective over a source: the summed loss plus the penalty."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, NoReturn, Self

import numpy as np
from scipy.special import softmax

from fastclf._features import as_dense, check_values, kernel_matrix, read_only
from fastclf._solvers.linear.losses import Loss
from fastclf._sources.sampling import PIECE_ELEMENTS, SAMPLE_ROWS, sample_rows, thinned
from fastclf._sources.source import Chunk, MemorySource, Source, is_sparse
from fastclf._typing import Array
from kernels_jit.linear.float32_step import LEAST_OUTPUTS, float32_step
from kernels_jit.linear.gradient_step import Examples, gradient_step, linear_scores
from kernels_jit.linear.losses import SOFTMAX_DIAGONAL
from kernels_jit.linear.moments import upper_moments, weighted_moments, weighted_squares
from kernels_jit.rows import Matrix
from kernels_jit.runtime import map_jobs

NARROW_SOFTMAX = 20  # coefficients of a class
_FLOAT32_RANGE = 1e10
_JOB_ELEMENTS = 100_000
SEPARATION = (
    "The classes are separable, wholly or in part, and under separation the loss has no minimum: the "
    "coefficients would grow without end. Use a finite C."
)


class Point(NamedTuple):
    theta: Array
    value: float
    gradient: Array  # without the L1 penalty's


class Solution(NamedTuple):
    theta: Array
    iterations: int


_output_pairs = lru_cache(maxsize=8)(np.triu_indices)  # it costs as much as a small problem's pass


def _pieces(chunk: Chunk, outputs: int) -> Iterator[Chunk]:
    """Runs of rows so short that they may hold a number for each row and output."""
    rows, each = len(chunk.labels), PIECE_ELEMENTS if outputs == 1 else -(-PIECE_ELEMENTS // (4 * outputs))
    return iter([chunk]) if rows <= each else (chunk.take(slice(top, top + each)) for top in range(0, rows, each))


def _added(total: Array, more: Array) -> Array:
    workers = len(total) if total[0].size > _JOB_ELEMENTS else 1
    list(map_jobs(lambda k: np.add(total[k], more[k], out=total[k]), range(len(total)), workers))
    return total


@dataclass(frozen=True)
class Objective:
    """sample_scale × Σ weight × loss + ½ ridge × Σ coefficient² + l1 × Σ|coefficient|, over X less `centre`.

    θ has a row for each output: the coefficients, then the intercept, which stays zero if there is none.
    """

    loss: Loss
    ridge: float
    source: Source
    centre: Array
    has_intercept: bool
    scales: Array | float = 1.0  # the columns' usual distances from the centre
    sample_scale: float = 1.0  # all rows over those of the source, if that is a sample
    l1: float = 0.0
    in_float32: bool = False  # whether a pass over dense X may give only seven digits

    @property
    def rows(self) -> int:
        return self.source.shape[0]

    @property
    def size(self) -> int:
        """That of θ."""
        return self.loss.outputs * (len(self.centre) + 1)

    def zero(self) -> Array:
        return np.zeros((self.loss.outputs, len(self.centre) + 1))

    def elements(self) -> float:
        """The numbers that X stores; by a sample, unless it is in memory."""
        source = self.source
        X = source.chunk.X if isinstance(source, MemorySource) else source.take(sample_rows(self.rows, SAMPLE_ROWS)).X
        return X.size * self.rows / X.shape[0]

    def sample(self, count: int) -> Self:
        """An estimate of this objective from `count` rows; itself if that is most of them."""
        if 2 * count > self.rows:
            return self
        source = self.source.subset(sample_rows(self.rows, count))
        return replace(self, source=source, sample_scale=self.sample_scale * self.rows / count)

    def in_float32_if_faster(self) -> Self:
        """Unless the weights or the columns are near either end of its range."""
        if self.loss.outputs < LEAST_OUTPUTS or is_sparse(self.source):
            return self
        mean_loss = self.value_at_zero() / self.rows
        is_in_range = mean_loss > 1 / _FLOAT32_RANGE and max(mean_loss, np.max(self.scales)) < _FLOAT32_RANGE
        return replace(self, in_float32=bool(is_in_range))

    def ridges(self) -> Array:
        """The penalty's curvature along a row of θ."""
        ridges = np.zeros(len(self.centre) + 1)
        ridges[:-1] = self.ridge
        return ridges

    def constrained(self, step: Array) -> Array:
        """The step without the moves that are forbidden, or that change no prediction and only raise the penalty."""
        step = step - step.mean(axis=0) if self.loss.ignores_common_shift and not self.l1 else step.copy()
        step[:, -1] *= self.has_intercept
        return step

    def _pass(self, code: int, theta: Array, direction: Array | None = None) -> tuple[float, Array]:
        def summand(chunk: Chunk) -> Array:
            weights = read_only(np.empty(0) if chunk.weights is None else chunk.weights)
            examples = Examples(kernel_matrix(chunk.X), self.centre, read_only(chunk.labels), weights)
            step = float32_step if self.in_float32 else gradient_step
            value, gradient = step(code, examples, theta, direction)
            return np.concatenate([gradient.ravel(), [value]])

        sums = self.sample_scale * self.source.reduce(summand)
        return float(sums[-1]), sums[:-1].reshape(theta.shape)

    def evaluate(self, theta: Array) -> Point:
        """Value and gradient, from one pass. The value is infinite where either overflows."""
        value, gradient = self._pass(self.loss.code, theta)
        ridge_gradient = self.ridges() * theta
        value += np.vdot(ridge_gradient, theta) / 2 + (self.l1 and self.l1 * np.abs(theta[:, :-1]).sum())
        finite = math.isfinite(value) and math.isfinite(gradient.sum())
        return Point(theta, value if finite else math.inf, gradient + ridge_gradient)

    def at(self, theta: Array) -> Point:
        """The same, with the gradient among the allowed moves."""
        point = self.evaluate(theta)
        return point._replace(gradient=self.constrained(point.gradient))

    def linear_change(self, point: Point, step: Array) -> float:
        """gradient · step, plus the change in the L1 penalty. The objective changes by no less."""
        if not self.l1:
            return float(np.vdot(point.gradient, step))
        moved = np.divmod(np.flatnonzero(step != 0), step.shape[1])
        before, change = point.theta[moved], step[moved]
        growth = (np.abs(before + change) - np.abs(before)) @ (moved[1] < step.shape[1] - 1)
        return float(point.gradient[moved] @ change + self.l1 * growth)

    def refuse_overflow(self, what: str) -> NoReturn:
        """Name what is wrong with X, or else blame its scale. Passes notice both for free; this explains them."""
        self.source.map(lambda chunk: check_values(chunk.X))
        raise ValueError(f"The loss's {what} overflows. Scale X and the weights.")

    def value_at_zero(self) -> float:
        return self.sample_scale * sum(self.source.map_labels(self.loss.at_zero))

    def least_weight(self) -> float:
        """The least weight of a row that has any."""

        def least(_: Array, weights: Array | None) -> float:
            return 1 if weights is None else weights.min(where=weights > 0, initial=math.inf)

        return self.sample_scale * min(self.source.map_labels(least))

    def hides_decrease(self, theta: Array, step: Array, gap: float, tol: float) -> bool:
        """Whether a Newton step's small gap may be owed to curvature that the step itself takes away.

        An outlier's curvature can outweigh that of all other rows, and so hide the decrease that they offer.
        """

        def measure(chunk: Chunk) -> tuple[float, Array]:
            weights = np.ones(len(chunk.labels)) if chunk.weights is None else chunk.weights
            scores, moves = np.split(linear_scores(kernel_matrix(chunk.X), self.centre, np.vstack([theta, step])), 2)
            errors = weights * self.loss.derivative_errors(scores, moves, chunk.labels)
            rows = np.flatnonzero(errors)
            residual = errors[rows] @ chunk.X[rows] - errors.sum() * self.centre if len(rows) else 0 * self.centre
            return self.loss.odds_moved(scores, moves).max(where=weights > 0, initial=0), residual

        def measure_pieces(chunk: Chunk) -> list[tuple[float, Array]]:
            return [measure(piece) for piece in _pieces(chunk, len(theta))]

        moved, residuals = zip(*chain.from_iterable(self.source.map(measure_pieces)), strict=True)
        residual = self.sample_scale * np.abs(np.sum(residuals, axis=0))
        # Left in the gradient, such a residual bounds the duality gap by way of the penalty.
        penalty, tol = self.ridge * np.vdot(theta[:, :-1], theta[:, :-1]), max(tol, 1e-6)
        is_harmless = residual @ residual <= tol * self.ridge * penalty or residual.max() <= tol * self.l1
        return max(moved) > max(0.3, 300 * gap) or not is_harmless

    def hessian_times(self, theta: Array, direction: Array) -> Array:
        """The Hessian's product with a direction, from one pass."""
        return self.constrained(self._pass(self.loss.code, theta, direction)[1] + self.ridges() * direction)

    def row_curvatures(self, scores: Array, labels: Array) -> Array:
        """Each row's second derivative of a loss with one output, shaped like the scores."""
        return self.loss.curvature(scores, labels, *np.zeros((2, 1), np.intp))

    def _chunk_curvatures(
        self, chunk: Chunk, theta: Array, first: Array, second: Array, moments: Callable[..., Array]
    ) -> Array:
        total = None
        for piece in _pieces(chunk, len(first)):
            X = kernel_matrix(piece.X)
            curvatures = self.loss.curvature(linear_scores(X, self.centre, theta), piece.labels, first, second)
            if piece.weights is not None:
                curvatures *= piece.weights
            sums = moments(X, self.centre, np.multiply(curvatures, self.sample_scale, order="C"))
            total = sums if total is None else _added(sums, total)
        return np.asarray(total)

    def _sum_curvatures(self, theta: Array, first: Array, second: Array, moments: Callable[..., Array]) -> Array:
        """Σ curvature × some moments of the row, for the pairs of outputs (first[p], second[p])."""
        return self.source.reduce(lambda chunk: self._chunk_curvatures(chunk, theta, first, second, moments))

    def hessian(self, theta: Array) -> Array:
        """The Hessian, with θ flattened."""
        outputs, size = theta.shape
        if self.loss.ignores_common_shift and size <= NARROW_SOFTMAX:
            blocks, own = self.source.reduce(lambda chunk: self._class_products(chunk, theta)), np.arange(outputs)
            # The blocks add up to zero, so the diagonal ones follow from the others without cancelling.
            blocks[own, :, own] = 0
            blocks[own, :, own] = -blocks.sum(axis=2)
        else:
            (first, second), blocks = _output_pairs(outputs), np.empty((outputs, size) * 2)
            sums = self._sum_curvatures(theta, first, second, weighted_moments)
            blocks[first, :, second] = blocks[second, :, first] = sums
        blocks.ravel()[:: theta.size + 1].reshape(theta.shape)[:] += self.ridges()
        return blocks.reshape(theta.size, theta.size)

    def _class_products(self, chunk: Chunk, theta: Array) -> Array:
        """−Σ weight × (p ⊗ z)(p ⊗ z)ᵀ, with z = (x, 1). A block for each pair of classes would be too small a tile."""
        total = np.zeros((theta.size, theta.size))
        for piece in _pieces(chunk, theta.size):
            probabilities = softmax(linear_scores(kernel_matrix(piece.X), self.centre, theta), axis=0)
            z = np.column_stack([as_dense(piece.X) - self.centre, np.ones(len(piece.labels))])
            rows = read_only((probabilities.T[:, :, None] * z[:, None]).reshape(len(z), -1))
            weights = np.empty((1, 0)) if piece.weights is None else np.array([piece.weights])
            total -= weighted_moments(rows, np.zeros(theta.size), weights)[0, :-1, :-1]
        return self.sample_scale * total.reshape(*theta.shape, *theta.shape)

    def intercept_columns(self, theta: Array) -> Array:
        """For a softmax, the last column of each class's own block of the Hessian, from one pass."""
        return self._pass(SOFTMAX_DIAGONAL, theta)[1]

    def hessian_diagonal(self, theta: Array) -> Array:
        """The Hessian's diagonal, shaped like θ."""
        outputs = np.arange(len(theta))
        return self._sum_curvatures(theta, outputs, outputs, weighted_squares) + self.ridges()

    def hessian_blocks(self, theta: Array, count: int, rows: float) -> Array:
        """The upper triangle of the first outputs' own blocks, from about so many rows, drawn by curvature."""

        def moments(X: Matrix, centre: Array, curvatures: Array) -> Array:
            return upper_moments(X, centre, thinned(curvatures, rows * curvatures.shape[1] / self.rows))

        outputs, diagonal = np.arange(count), np.arange(theta.shape[1])
        blocks = self._sum_curvatures(theta, outputs, outputs, moments)
        blocks[:, diagonal, diagonal] += self.ridges()
        return blocks
