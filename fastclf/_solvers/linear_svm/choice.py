"""Which methods solve a hinge problem. The cheap ones go first, and hand over where they are slow."""

import math
from functools import partial

import numpy as np
from scipy import sparse

from fastclf._jobs import serial_blas
from fastclf._routes import Route
from fastclf._solvers.dual_descent.descent import DualDescent
from fastclf._solvers.dual_descent.rows import DUAL_DESCENT, DualRows, condition, sweeps_cost
from fastclf._solvers.interior.handover import step_cost, with_handover
from fastclf._solvers.linear.losses import MARGIN_LOSSES
from fastclf._solvers.linear.objective import Solution
from fastclf._solvers.linear.standardisation import HIDDEN, Standardisation
from fastclf._solvers.linear_svm.multipliers import AugmentedLagrangian
from fastclf._solvers.linear_svm.near_rows import few_rows, near_minimum, whole_minimum
from fastclf._solvers.linear_svm.problem import HingeObjective, HingeProblem
from fastclf._solvers.newton.costs import hessian_cost, pass_cost
from fastclf._solvers.newton.small import is_small
from fastclf._solvers.penalised import minimise
from fastclf._solvers.stopping import Stopping
from fastclf._typing import Array
from kernels_jit.linear.dual_descent import HINGE
from kernels_jit.linear.losses import SQUARED_HINGE

MULTIPLIERS = Route("method of multipliers")

_WIDE = 1024  # columns, among which rows barely overlap
_LEAST_DUAL_WIDTH, _WIDE_CONDITION = 50, 30  # with fewer columns, a Hessian is cheap
_NEWTON_STEPS, _SMOOTHINGS, _ONE_CALL_GAIN = 8, 2, 4
# What a method may spend before the interior-point method takes over.
_NEWTON_ITERATIONS, DUAL_STALLS = 20, 5
LONE_DUAL_STALLS = 100  # where it cannot
_MOST_STALLS = 8  # rounds of the multipliers in a row that fail to lower the gap


def _sweeps_are_quicker(columns: Standardisation, squared: bool, ridge: float) -> bool:
    """Than Newton's method."""
    source, (rows, width) = columns.source, columns.source.shape
    if width < _LEAST_DUAL_WIDTH:
        return False
    objective = HingeObjective(MARGIN_LOSSES["squared_hinge"], ridge, source, columns.centre, columns.has_intercept)
    step = pass_cost(objective) + hessian_cost(objective) / (_ONE_CALL_GAIN if is_small(objective) else 1)
    # Rows that are no more than the columns converge however weak the penalty.
    worst = min(condition(source.chunk, columns, ridge), _WIDE_CONDITION if rows <= 2 * width else math.inf)
    return sweeps_cost(source.chunk, worst) < _NEWTON_STEPS * step * (1 if squared else _SMOOTHINGS)


def _suits_duals(columns: Standardisation, squared: bool, ridge: float) -> bool:
    chunk = columns.source.chunk
    (rows, width), is_sparse = chunk.X.shape, sparse.issparse(chunk.X)
    is_wide = width >= _WIDE and (is_sparse or rows <= 2 * width)
    if not (is_wide or _sweeps_are_quicker(columns, squared, ridge)):
        return False
    if columns.can_hide_optimum or columns.is_ill_conditioned:
        return False
    # A column far larger than the others makes all rows overlap. Standardising it takes a copy of X, which pays only
    # for sparse X and the plain hinge: Newton's method does not mind such a column.
    return not columns.outsize.any() or (is_sparse and not squared)


def rows_for_duals(columns: Standardisation, squared: bool, ridge: float) -> DualRows | None:
    """The rows in memory, if dual coordinate descent is to go first."""
    with serial_blas(), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        is_taken = DUAL_DESCENT.taken(_suits_duals(columns, squared, ridge))
        return DualRows(columns.source.chunk, columns) if is_taken else None


def minimise_hinge(
    problem: HingeProblem, dual_rows: DualRows | None, start: Array | None, stopping: Stopping
) -> Solution:
    """The minimum, from `start` if there is one."""
    multipliers, rounds, cost = None, 0, step_cost(problem.source)
    # Overflow is found by looking at the results.
    with serial_blas(), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if dual_rows:
            descent = DualDescent(
                dual_rows, SQUARED_HINGE if problem.squared else HINGE, problem.signs, 1, problem.ridge
            )
            if start is not None:
                descent.resume(start)
            ended = descent.minimise(DUAL_STALLS if cost < math.inf else LONE_DUAL_STALLS, stopping)
            theta, rounds = descent.theta, descent.rounds
            if ended:
                return Solution(theta, rounds)
            start, multipliers = (theta, descent.multipliers.copy()) if np.isfinite(theta).all() else (None, None)
        with stopping.after(rounds):
            is_small = len(problem.signs) <= 2 * few_rows(problem) and (start is None or multipliers is not None)
            if problem.squared:
                newton = partial(minimise, problem.smooth(1.0, problem.ridge), start, stopping)
                finish = partial(near_minimum, problem, band=0.5, stopping=stopping)
                solution = with_handover(newton, finish, problem.columns, cost, stopping)
            elif MULTIPLIERS.taken(cost == math.inf or not is_small):
                solution = _by_multipliers(AugmentedLagrangian(problem, start, multipliers), cost < math.inf, stopping)
            else:
                solution = whole_minimum(problem, stopping)
    return Solution(solution.theta, rounds + solution.iterations)


def _by_multipliers(method: AugmentedLagrangian, finishable: bool, stopping: Stopping) -> Solution:
    """Until the gap is closed, or so few rows are near the margin that the interior-point method can finish."""
    problem, iterations, least, stalls = method.problem, 0, math.inf, 0
    while True:
        most = min(stopping.max_iter - iterations, _NEWTON_ITERATIONS if finishable else math.inf)
        iterations += method.advance(most, stopping)
        solution, gap = Solution(method.theta, iterations), method.gap
        stopping.report(gap, iterations)
        is_closed = gap <= problem.goal(stopping.tol)
        if is_closed and not problem.columns.can_hide_optimum:
            return solution
        if is_closed and not finishable:
            stopping.fall_short(HIDDEN)
            return solution
        if stopping.exhausted(iterations):
            return solution
        least, stalls = min(least, gap), 0 if gap < 0.99 * least else stalls + 1
        band = method.width / 4
        has_few_near = np.count_nonzero(np.abs(method.slacks) <= band) <= few_rows(problem)
        if finishable and (is_closed or stalls or gap == 1 or has_few_near):
            with stopping.after(iterations):
                return near_minimum(problem, solution, band, stopping)
        if stalls >= _MOST_STALLS:
            if gap > stopping.tol:
                stopping.fall_short(f"It makes no further progress at a gap of {gap:.1e}.")
            return solution
