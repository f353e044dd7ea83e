"""Estimates of a Hessian, made safe to divide by."""

import math

import numpy as np

from fastclf._solvers.factors.cholesky import UNDERFLOW, DampedCholesky
from fastclf._solvers.linear.objective import Objective, Point
from fastclf._typing import Array
from kernels_jit.linear.substitution import substitute
from kernels_jit.runtime import map_jobs

MOST_PREDICTED = 100  # decrease over the objective, which cannot fall below zero
_OUTLYING_SIZE = 30  # times a column's typical size: only outliers lift its root mean square so far


def finite(curvature: Array, objective: Objective) -> Array:
    if not np.isfinite(curvature).all():
        objective.refuse_overflow("curvature")
    return curvature


def floored(diagonal: Array, point: Point) -> Array:
    """Rows far on their wrong side have a gradient and no curvature. This gives them a finite step."""
    return np.maximum(diagonal, (point.gradient.reshape(diagonal.shape) / math.sqrt(MOST_PREDICTED * point.value)) ** 2)


def inverse_or_zero(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values > UNDERFLOW)


def has_outliers(diagonal: Array, objective: Objective, allowance: float = 1) -> bool:
    """Whether outliers may hold most of some column's curvature."""
    squares = (diagonal - objective.ridges()).sum(axis=0)
    usual = (allowance * _OUTLYING_SIZE * objective.scales) ** 2 * squares[-1] + objective.ridge
    return bool((squares[:-1] > usual).any())


def _shrink(block: Array, noise: float) -> None:
    """Shrink the correlations in an upper triangle, as Ledoit and Wolf do. The caller restores its diagonal.

    A sample with few rows for each column is nearly singular, however round the whole Hessian is. By chance alone, a
    column's squared correlations sum to `noise`.
    """
    inverses, squares = inverse_or_zero(np.sqrt(block.diagonal())), np.triu(block, 1)
    squares *= inverses
    squares *= inverses[:, None]
    found = 2 * np.vdot(squares, squares) / len(block)
    block *= 1 - noise / max(found, noise)


class BlockPreconditioner:
    """The Hessian without the terms that join two outputs, from about so many `rows` for each output.

    Its diagonal is no less than `least`, which can make up for outliers and rare columns that those rows lack.
    """

    def __init__(self, objective: Objective, point: Point, rows: float, least: Array | float = 0) -> None:
        self._objective, places = objective, np.arange(point.theta.shape[1])
        # At zero, all classes curve alike.
        alike = not point.theta.any() and objective.loss.ignores_common_shift
        blocks = objective.hessian_blocks(point.theta, 1 if alike else len(point.theta), rows)
        diagonal = np.broadcast_to(finite(blocks[:, places, places], objective), point.theta.shape)
        self.diagonal = floored(np.maximum(diagonal, least), point)
        self._uppers, self._is_curved = np.empty(blocks.shape), np.empty(blocks.shape[:2], bool)

        def factor(k: int) -> None:
            np.fill_diagonal(block := blocks[k], self.diagonal[k])
            if rows < objective.rows:
                _shrink(block, len(places) * (1 / rows - 1 / objective.rows))
                np.fill_diagonal(block, self.diagonal[k])
            block[-1, -1] *= objective.has_intercept
            cholesky = DampedCholesky(block)
            self._uppers[k], self._is_curved[k] = cholesky.lower.T, ~cholesky.flat

        list(map_jobs(factor, range(len(blocks))))

    def solve(self, vector: Array) -> Array:
        substitute(self._uppers, steps := np.ascontiguousarray(np.where(self._is_curved, vector, 0)))
        return self._objective.constrained(steps)
