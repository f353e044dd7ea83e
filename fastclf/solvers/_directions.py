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
_WILD_SIZE = 30  # times a column's typical size: only outliers lift its root mean square so far
_WORST_CONDITION = 1e10  # assumed of a Hessian with unit diagonal, where the penalty gives no better bound
_MOST_PROMISE = 100  # times the objective, which cannot fall below zero
_NEAR_GAP = 0.1  # from here on, a true Newton step shrinks the gap quickly
ROUNDING_GAP = 1e-7  # a gap whose square is lost in the rounding of the objective
MOST_SHRINKAGE = 10  # of the gap, that a last step is trusted to achieve


class Directions(Protocol):
    # Whether outliers may hold most of some column's curvature, and whether the last step took that curvature
    # from an earlier point. Outliers lose theirs within one step.
    wild: bool
    stale: bool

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
        self._cheap = objective.rows * (objective.loss.outputs * (len(objective.centre) + 1)) ** 2 < _CHEAP_HESSIAN
        self._wild_squares = (_WILD_SIZE * objective.typical_sizes()) ** 2
        self.wild, self.stale = self._cheap, False

    def _factor(self, point: Point) -> None:
        theta = point.theta
        hessian, outputs = _finite(self._sample.hessian(theta), self._objective), len(theta)
        squares = (hessian.diagonal().reshape(theta.shape) - self._objective.ridges()).sum(axis=0)
        self.wild |= bool((squares[:-1] > self._wild_squares * squares[-1]).any())
        if self._sample is self._objective:
            np.fill_diagonal(hessian, _floored(hessian.diagonal(), point))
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
        self.stale = not (last is None or struggling or self._cheap)
        if last is None or not self.stale:
            if last is not None:
                self._sample = self._objective.sample(4 * self._sample.rows)
            self._factor(point)
            # A column that is constant in the sample alone has a gradient, and needs its curvature.
            if self._sample is not self._objective and point.gradient.ravel()[self._scales == 0].any():
                self._sample = self._objective
                self._factor(point)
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

    wild, stale = True, False

    def __init__(self, objective: Objective, stopping: Stopping) -> None:
        self._objective, self._stopping = objective, stopping
        self._products, self._struggled = 0, False

    def step(self, point: Point, struggling: bool) -> Array:
        objective, theta = self._objective, point.theta
        # One scale for all classes of a column keeps the scaled residual among the allowed moves.
        diagonal = _floored(_finite(objective.hessian_diagonal(theta), objective), point)
        scales = _inverse_or_zero(diagonal.mean(axis=0))
        step, residual = np.zeros_like(theta), -point.gradient
        direction = scales * residual
        size = first_size = np.vdot(residual, direction)
        gain, negligible = 0.0, max(self._stopping.tol, ROUNDING_GAP) ** 2 * point.value
        # Steps that stay short of their promise stop before the flat directions: give each twice the last's products.
        patience = 2 * self._products if struggling and self._struggled else 0
        self._struggled = struggling
        for products in range(1, 4 * theta.size):
            self._products = products
            product = objective.hessian_times(theta, direction)
            curvature = np.vdot(direction, product)
            if not curvature * _MOST_PROMISE * point.value > size * size:
                # The loss is as good as straight along this direction: the line search must find its end.
                return step if gain > negligible else step + direction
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
            if settled and gain <= MOST_SHRINKAGE**2 * negligible:
                # This step may end the fit, and correlated columns can hide far more gain behind a small residual.
                settled = self._most_gain_left(residual, scales) <= negligible / MOST_SHRINKAGE
            elif settled and products < patience and gain <= _NEAR_GAP**2 * point.value:
                settled = self._most_gain_left(residual, scales) <= gain
            if settled or size <= 1e-24 * first_size or self._stopping.out_of_time():
                break
            direction = scales * residual + size / last_size * direction
        return step

    def _most_gain_left(self, residual: Array, scales: Array) -> float:
        """About the most that residual · Hessian⁻¹ residual can be: no coefficient curves less than the penalty."""
        squares, ridge = (residual * residual).sum(axis=0), self._objective.ridge
        by_penalty = squares[:-1].sum() / ridge + squares[-1] * scales[-1] if ridge else math.inf
        return min(by_penalty, _WORST_CONDITION * np.vdot(squares, scales))


def _finite(curvature: Array, objective: Objective) -> Array:
    if not np.isfinite(curvature).all():
        objective.check_rows()
        raise ValueError("The loss's curvature overflows. Scale X and the weights.")
    return curvature


def _floored(diagonal: Array, point: Point) -> Array:
    """Rows far on their wrong side have a gradient and no curvature. This gives them a finite step."""
    return np.maximum(diagonal, (point.gradient.reshape(diagonal.shape) / math.sqrt(_MOST_PROMISE * point.value)) ** 2)


def _inverse_or_zero(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-290)
