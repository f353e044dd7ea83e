"""The variances of an unpenalised optimum's coefficients: from its Hessian, or HC0's sandwich.

θ has a row for each output: the coefficients, then the intercept. Weights count as frequencies.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import expit, softmax

from fastclf._features import as_dense
from fastclf._solvers.factors.cholesky import SEVEN_DIGITS, TEN_DIGITS, ScaledCholesky
from fastclf._solvers.least_squares.choice import tall_problem
from fastclf._solvers.least_squares.reduction import Reduction
from fastclf._solvers.least_squares.sums import Sums
from fastclf._solvers.linear.losses import LogLoss, Loss, SquaredLoss
from fastclf._solvers.linear.objective import Objective, Point
from fastclf._solvers.linear.standardisation import Standardisation
from fastclf._sources.mapped import Mapped
from fastclf._sources.source import Chunk, Dataset, Source
from fastclf._typing import Array

_MOST_STEPS = 8  # of Newton's, which from near an optimum takes two or three
_SETTLED = 5e-7  # a step that moves a usual score by so much changes a standard error by less than half of that
_SAMPLED_ROWS = 1000  # for each coefficient
_NEAR = 0.01  # the squared distance, in standard errors, within which a model counts as the optimum


class Estimate(NamedTuple):
    theta: Array
    variances: Array
    freedom: float  # the degrees of freedom of the residuals' variance; infinite if none is estimated


class Unidentified(Exception):
    """These columns' coefficients are not fixed by the rows."""

    def __init__(self, columns: Array) -> None:
        self.columns = columns


class Collinear(Unidentified):
    pass


class Separated(Unidentified):
    pass


class NotTheOptimum(Exception):
    pass


class _Basis(NamedTuple):
    """Columns in which the Hessian is well conditioned. `to_raw` times a row of θ for them is that for X's own."""

    source: Source
    centre: Array
    scales: Array
    to_raw: Array

    def reach(self, step: Array) -> float:
        """How far the step moves a usual score."""
        return float(np.linalg.norm(step * np.append(self.scales, 1), axis=1).max())

    @classmethod
    def centred(cls, source: Source, centre: Array, scales: Array, origin: Array) -> "_Basis":
        to_raw = np.eye(len(centre) + 1)
        to_raw[-1, :-1] = -origin
        return cls(source, centre, scales, to_raw)

    @classmethod
    def whitened(cls, source: Source, sums: Sums, reduction: Reduction) -> "_Basis":
        width = source.shape[1]
        means, to_raw = sums.means[:width], np.eye(width + 1)
        to_raw[:width, :width] = axes = _inverse(reduction) * np.sqrt(sums.weight)
        to_raw[-1, :-1] = -means @ axes
        return cls(Mapped(source, partial(_whitened, means, axes)), np.zeros(width), np.ones(width), to_raw)


def _whitened(means: Array, axes: Array, chunk: Chunk) -> Chunk:
    return chunk._replace(X=(as_dense(chunk.X) - means) @ axes)


def _inverse(reduction: Reduction) -> Array:
    """Its product with its transpose is the inverse of the centred columns' Gram matrix."""
    if len(reduction.dropped):
        raise Collinear(np.union1d(reduction.dropped, reduction.kept[reduction.C.any(axis=1)]))
    inverse = np.empty_like(reduction.R)
    inverse[reduction.kept] = linalg.solve_triangular(reduction.R, np.eye(len(inverse)))
    return inverse


class _GradientProducts(Loss):
    """Its "Hessian" is the sum of each row's gradient times itself, which is the sandwich's filling."""

    def __init__(self, loss: Loss) -> None:
        self.code, self.outputs, self._is_squared = loss.code, loss.outputs, isinstance(loss, SquaredLoss)

    def curvature(self, scores: Array, labels: Array, first: Array, second: Array) -> Array:
        if self.outputs > 1:
            errors = softmax(scores, axis=0) - (labels == np.arange(self.outputs)[:, None])
        else:
            errors = (scores if self._is_squared else expit(scores)) - labels
        return errors[first] * errors[second]


def _variances(basis: _Basis, loss: Loss, theta: Array, free: Array, inverse: Array, robust: bool) -> Array:
    """Of X's own coefficients. `inverse` is the Hessian's, over the entries of θ that are `free`."""
    chosen = np.ix_(free.ravel(), free.ravel())
    if robust:
        filling = Objective(_GradientProducts(loss), 0.0, basis.source, basis.centre, True).hessian(theta)
        inverse = inverse @ filling[chosen] @ inverse
    covariance = np.zeros((theta.size, theta.size))
    covariance[chosen] = inverse
    blocks = covariance.reshape(*theta.shape, *theta.shape)
    return np.array([((basis.to_raw @ blocks[k, :, k]) * basis.to_raw).sum(axis=1) for k in range(len(theta))]).clip(0)


def least_squares(rows: Dataset, fitted: Array, has_intercept: bool, robust: bool, rounding: float) -> Estimate:
    """The rows have one column of targets. `rounding` is the share of their size by which `fitted` may be off."""
    problem, width = tall_problem(rows, has_intercept, penalised=False), rows.shape[1]
    sums, reduction = problem.sums, problem.reduction()
    inverse, means, level = _inverse(reduction), sums.means[:width], sums.means[width]
    coef, freedom = reduction.solve(0.0, np.arange(1))[:, 0], sums.weight - width - has_intercept
    source = rows.relabelled(lambda targets, weights: (targets[:, 0] - level, weights))
    # From the residuals themselves, since the sums would cancel for a close fit.
    centred = np.append(coef, 0)[None]
    variance = 2 * Objective(SquaredLoss(), 0.0, source, means, has_intercept).evaluate(centred).value / freedom
    theta = np.append(coef, level - means @ coef)[None]
    slopes, intercept = (fitted - theta)[0, :-1], (fitted - theta)[0, -1]
    excess = np.sum((reduction.matrix() @ slopes) ** 2) + sums.weight * (intercept + means @ slopes) ** 2
    if excess > _NEAR * variance + (rounding * sums.norms()[width]) ** 2:
        raise NotTheOptimum
    if not robust:
        of_intercept = has_intercept / sums.weight + np.sum((means @ inverse) ** 2)
        return Estimate(theta, variance * np.append((inverse**2).sum(axis=1), of_intercept)[None], freedom)
    basis = _Basis.centred(source, means, np.ones(width), means)
    bread = linalg.block_diag(inverse @ inverse.T, has_intercept / sums.weight)
    if ScaledCholesky(sums.products[:, :width]).condition > TEN_DIGITS or problem.method == "qr":
        basis, bread = _Basis.whitened(source, sums, reduction), np.diag([1] * width + [has_intercept]) / sums.weight
        centred[0, :-1] = reduction.matrix() @ coef / np.sqrt(sums.weight)
    return Estimate(theta, _variances(basis, SquaredLoss(), centred, np.ones(theta.shape, bool), bread, True), np.inf)


def _factor(objective: Objective, point: Point, free: Array) -> ScaledCholesky:
    return ScaledCholesky(objective.hessian(point.theta)[np.ix_(free.ravel(), free.ravel())])


def _step(factor: ScaledCholesky, point: Point, free: Array) -> Array:
    step = np.zeros(free.shape)
    step[free] = factor.solve(point.gradient[free][:, None])[:, 0]
    return step


def _approached(objective: Objective, point: Point, free: Array, basis: _Basis) -> Point:
    """Steps on a sample's Hessian, while they shrink fast. Each costs a gradient, and they spare a whole Hessian."""
    if (sample := objective.sample(_SAMPLED_ROWS * objective.size)) is objective:
        return point
    factor = _factor(sample, point, free)
    step = _step(factor, point, free)
    while basis.reach(step) > _SETTLED / 2:
        nearer = objective.evaluate(point.theta - step)
        if not basis.reach(after := _step(factor, nearer, free)) < basis.reach(step) / 3:
            break
        point, step = nearer, after
    return point


def logistic(rows: Dataset, classes: int, fitted: Array, has_intercept: bool, robust: bool) -> Estimate:
    """With more than two classes, the first is the reference, and its row of θ is zero."""
    columns, loss = Standardisation(rows, has_intercept), LogLoss(classes)
    free, fitted = np.ones(fitted.shape, bool), fitted - (classes > 2) * fitted[0]
    free[0] = classes == 2
    free[:, -1] &= has_intercept

    def settled(basis: _Basis, worst_condition: float) -> Estimate:
        objective = Objective(loss, 0.0, basis.source, basis.centre, has_intercept)
        start = objective.evaluate(np.linalg.solve(basis.to_raw, fitted.T).T.copy())
        if not np.isfinite(start.value):
            objective.refuse_overflow("value")
        if start.value > 1.001 * objective.value_at_zero():
            raise NotTheOptimum
        point = _approached(objective, start, free, basis)
        for number in range(_MOST_STEPS):
            factor = _factor(objective, point, free)
            if len(factor.dropped) or factor.condition > worst_condition:
                step = point.theta  # which has grown along the direction that separates
                break
            theta = point.theta - (step := _step(factor, point, free))
            if not number and np.vdot(start.theta - theta, start.gradient) > _NEAR:
                raise NotTheOptimum
            if basis.reach(step) <= _SETTLED:
                variances = _variances(basis, loss, theta, free, factor.solve(np.eye(free.sum())), robust)
                return Estimate(theta @ basis.to_raw.T, variances, np.inf)
            point = objective.evaluate(theta)
        moves = np.abs((step @ basis.to_raw.T)[:, :-1] * columns.scales).max(axis=0)
        raise Separated(np.flatnonzero(moves >= moves.max() / 4))

    try:
        return settled(_Basis.centred(columns.source, columns.centre, columns.scales, columns.origin), TEN_DIGITS)
    except Separated:  # or else collinear, or nearly
        targets = rows.relabelled(lambda labels, weights: (labels.astype(np.float64)[:, None], weights))
        problem = tall_problem(targets, has_intercept, penalised=False)
        return settled(_Basis.whitened(rows, problem.sums, problem.reduction()), SEVEN_DIGITS)
