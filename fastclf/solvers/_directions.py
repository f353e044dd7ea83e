"""Two ways to estimate the Newton step of a smooth objective, for few coefficients and for many."""

import math
from typing import Protocol

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from fastclf.solvers._objective import Array, Objective, Point
from fastclf.solvers._stopping import Stopping

SAMPLE_ROWS_PER_COEFFICIENT = 200  # the sample's Hessian then shrinks the error some ten times a pass
MOST_FACTORED = 1024  # coefficients
_CHEAP_HESSIAN = 1e7  # multiply-adds; less than an iteration's overhead in Python
_LEAST_PIVOT = 1e-13  # of a unit diagonal: collinear columns get a small step, not an infinite one


class Directions(Protocol):
    def step(self, point: Point, struggling: bool) -> Array:
        """A descent step. `struggling` says that the last one achieved much less than it promised."""


class QuasiNewton:
    """BFGS from a sample's Hessian, at one pass for each step.

    Where that converges slowly it takes a new Hessian from more rows, and in the end is Newton's method.
    """

    def __init__(self, objective: Objective, sample: Objective) -> None:
        self._objective, self._sample = objective, sample
        self._last: Point | None = None
        self._secants: list[tuple[Array, Array]] = []

    def _factor(self, theta: Array) -> None:
        hessian, outputs = self._sample.hessian(theta), len(theta)
        if not np.isfinite(hessian).all():
            self._objective.check_rows()
            raise ValueError("The loss's curvature overflows. Scale X and the weights.")
        if not self._objective.has_intercept:
            intercepts = np.arange(theta.size).reshape(theta.shape)[:, -1]
            hessian[intercepts] = hessian[:, intercepts] = 0
        if self._objective.loss.ignores_common_shift:
            # No step moves all classes alike, so curvature there changes nothing but the condition.
            common = np.diag(hessian.diagonal().reshape(theta.shape).mean(axis=0))
            hessian += np.kron(np.full((outputs, outputs), 1 / outputs), common)
        self._scales = _inverse_or_zero(np.sqrt(np.maximum(hessian.diagonal(), 0)))
        hessian *= np.outer(self._scales, self._scales)
        for pivot in _LEAST_PIVOT * 100.0 ** np.arange(10):
            np.fill_diagonal(hessian, 1 + pivot)
            try:
                self._cholesky = cho_factor(hessian, check_finite=False)
                break
            except LinAlgError:
                continue
        self._secants = []

    def step(self, point: Point, struggling: bool) -> Array:
        last, self._last = self._last, point
        if last is None or struggling or self._objective.rows * point.theta.size**2 < _CHEAP_HESSIAN:
            if last is not None:
                self._sample = self._objective.sample(4 * self._sample.rows)
            self._factor(point.theta)
            # A column that is constant in the sample alone has a gradient, and needs its curvature.
            if self._sample is not self._objective and point.gradient.ravel()[self._scales == 0].any():
                self._sample = self._objective
                self._factor(point.theta)
        else:
            moved, turned = (point.theta - last.theta).ravel(), (point.gradient - last.gradient).ravel()
            if moved @ turned > 0:
                self._secants.append((moved, turned))
        return self._objective.constrained(self._solve(-point.gradient.ravel()).reshape(point.theta.shape))

    def _solve(self, vector: Array) -> Array:
        shares = []
        for moved, turned in reversed(self._secants):
            shares.append(moved @ vector / (moved @ turned))
            vector = vector - shares[-1] * turned
        vector = self._scales * cho_solve(self._cholesky, self._scales * vector, check_finite=False)
        for moved, turned in self._secants:
            vector = vector + (shares.pop() - turned @ vector / (moved @ turned)) * moved
        return vector


class TruncatedNewton:
    """Conjugate gradients on the Hessian, scaled by its diagonal, at one pass for each product."""

    def __init__(self, objective: Objective, stopping: Stopping) -> None:
        self._objective, self._stopping = objective, stopping

    def step(self, point: Point, struggling: bool) -> Array:
        objective, theta = self._objective, point.theta
        # One scale for all classes of a column keeps the scaled residual among the allowed moves.
        scales = _inverse_or_zero(objective.hessian_diagonal(theta).mean(axis=0))
        step, residual = np.zeros_like(theta), -point.gradient
        direction = scales * residual
        size = first_size = np.vdot(residual, direction)
        gain = 0.0
        for products in range(1, 4 * theta.size):
            product = objective.hessian_times(theta, direction)
            curvature = np.vdot(direction, product)
            if not curvature > 0:
                break
            length = size / curvature
            step, residual, gain = (
                step + length * direction,
                residual - length * product,
                gain + length * size,
            )
            last_size, size = size, np.vdot(residual, scales * residual)
            # Loose far from the optimum. Both tests, since either alone is fooled by an ill-conditioned problem.
            looseness = min(0.25, max(0.01, math.sqrt(gain / point.value)))
            settled = size <= looseness * first_size and products * length * last_size <= 2 * looseness * gain
            if settled or size <= 1e-24 * first_size or self._stopping.out_of_time():
                break
            direction = scales * residual + size / last_size * direction
        return step


def _inverse_or_zero(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-290)
