"""Mehrotra's interior-point method: some twenty weighted least-squares steps, whatever C and the columns' scales."""

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from fastclf._features import read_only
from fastclf.solvers._minimise import Solution
from fastclf.solvers._objective import Array
from fastclf.solvers._stopping import Stopping
from fastclf.solvers.hinge._problem import Problem

_MOST_COLUMNS = 2048
_MOST_QR_COST = 4e9  # multiply-adds, during which Ctrl-C waits
_MOST_STALLS = 40  # steps in a row that fail to lower the gap
_TO_BOUNDARY = 0.99
_MOST_SURPLUS, _MOST_SQUARED_SURPLUS = 1e10, 3e8
_SHORT = 0.1  # of a step
_LEAST_PIVOT = 1e-15  # of a unit diagonal


def suits_interior_point(problem: Problem) -> bool:
    rows, width = problem.X.shape
    return width <= _MOST_COLUMNS or rows * rows * width <= _MOST_QR_COST


def interior_minimum(problem: Problem, stopping: Stopping) -> Solution:
    """With more columns than rows it works in an orthonormal basis of the rows, in whose span the optimum lies."""
    X, (rows, width) = problem.X, problem.X.shape
    surplus = _first_surplus(problem)
    if surplus > (_MOST_SQUARED_SURPLUS if problem.squared else _MOST_SURPLUS):
        stopping.fall_short("An outlier is so large that rounding may hide the other values of its column. Clip X.")
    if width <= 2 * rows or rows * rows * width > _MOST_QR_COST:
        return _follow_path(problem, surplus, stopping)
    used = np.unique(X.indices) if sparse.issparse(X) and X.nnz else np.arange(width)
    centred = (X[:, used].toarray() if sparse.issparse(X) else X) - problem.centre[used]
    basis, triangle = linalg.qr(centred.T, mode="economic", check_finite=False)
    in_basis = problem._replace(X=read_only(triangle.T), centre=np.zeros(len(triangle)))
    short, iterations = _follow_path(in_basis, surplus, stopping)
    theta = problem.zero()
    theta[0, used], theta[0, -1] = basis @ short[0, :-1], short[0, -1]
    return Solution(theta, iterations)


def _first_surplus(problem: Problem) -> float:
    """The gap is only sound if the margins' surplus starts above its mean at the optimum, which outliers lift."""
    plain = problem.least_squares(problem.signs, problem.weights, 0.0)
    squares = plain.hessian_diagonal(problem.zero())[0]
    return max(1.0, float((np.sqrt(squares[:-1] / squares[-1]) / plain.typical_sizes()).max()))


def _follow_path(problem: Problem, surplus: float, stopping: Stopping) -> Solution:
    """`slacks` × `duals` shrink towards zero together.

    Their first rows are each margin's surplus and its row's slope. The plain hinge adds its loss and 1 − slope.
    """
    weights, theta, count = problem.weights, problem.zero(), len(problem.signs)
    first = ([surplus], [surplus + 1]) if problem.squared else ([surplus, surplus + 1], [0.5, 0.5])
    slacks, duals = (np.outer(each, np.ones(count)) for each in first)
    # The last steps gain several digits each, so the plain hinge also aims at tol².
    goal, margins = max(min(stopping.tol**2, problem.goal(stopping.tol)), 1e-13), np.zeros(count)
    best, least_value, least_gap, iterations, stalls = theta, math.inf, math.inf, 0, 0
    while True:
        value, gap = problem.value(theta, 1 - margins), float((slacks * duals * weights).sum())
        if value <= least_value * (1 + 1e-14):
            best, least_value = theta, value
        least_gap, stalls = min(least_gap, gap), 0 if gap < 0.99 * least_gap else stalls + 1
        remaining = least_gap / least_value
        stopping.report(math.sqrt(max(remaining, 0)) if problem.squared else remaining, iterations)
        if remaining <= goal or stopping.exhausted(iterations):
            return Solution(best, iterations)
        if stalls >= _MOST_STALLS or (solve := _linearised(problem, theta, slacks, duals)) is None:
            if remaining > max(problem.goal(stopping.tol), 1e-10):
                stopping.fall_short(f"Rounding allows no further progress at a gap of {remaining:.1e}. Scale X.")
            return Solution(best, iterations)
        *_, slack_step, dual_step = solve(-slacks * duals)
        length = _reach(slacks, duals, slack_step, dual_step)
        left = float(((slacks + length * slack_step) * (duals + length * dual_step) * weights).sum()) / gap
        mean = gap / weights.sum() / len(slacks)
        # Where the first step was soon blocked, its second-order term would mislead.
        correction = slack_step * dual_step * (1 if length > _SHORT else length)
        step, moves, slack_step, dual_step = solve(min(left, 1) ** 3 * mean - slacks * duals - correction)
        length = _TO_BOUNDARY * _reach(slacks, duals, slack_step, dual_step)
        theta, margins = theta + length * step, margins + length * moves
        slacks, duals, iterations = slacks + length * slack_step, duals + length * dual_step, iterations + 1


def _reach(slacks: Array, duals: Array, slack_step: Array, dual_step: Array) -> float:
    """The largest share of the steps, up to all, that leaves nothing negative."""
    return 1 / max(1.0, -float((slack_step / slacks).min()), -float((dual_step / duals).min()))


def _linearised(
    problem: Problem, theta: Array, slacks: Array, duals: Array
) -> Callable[[Array], tuple[Array, Array, Array, Array]] | None:
    """From the changes wanted in slacks × duals to Newton's steps of θ, the margins, the slacks and the duals."""
    ratios, sides = slacks / duals, np.array([[1], [-1]])[: len(slacks)]
    stiffness = 1 / (ratios.sum(axis=0) + problem.squared)
    objective = problem.least_squares(problem.signs, problem.weights * stiffness, problem.ridge)
    hessian = objective.hessian(theta)
    if not np.isfinite(hessian).all():
        return None
    scales = np.append(np.ones(len(problem.centre)), problem.has_intercept) / np.sqrt(hessian.diagonal())
    hessian *= np.outer(scales, scales)
    for pivot in _LEAST_PIVOT * 10.0 ** np.arange(17):
        np.fill_diagonal(hessian, 1 + pivot)
        try:
            factor = linalg.cho_factor(hessian, check_finite=False)
            break
        except linalg.LinAlgError:
            continue

    def solve(changes: Array) -> tuple[Array, Array, Array, Array]:
        wanted = changes / duals
        pull = (sides * wanted).sum(axis=0)
        forces = problem.row_sum(problem.signs * (duals[0] + stiffness * pull)) - objective.ridges() * theta
        step = scales * linalg.cho_solve(factor, scales * forces[0], check_finite=False)[None]
        moves = problem.margins(step)
        dual_step = sides * (stiffness * (pull - moves))
        return step, moves, wanted - ratios * dual_step, dual_step

    return solve
