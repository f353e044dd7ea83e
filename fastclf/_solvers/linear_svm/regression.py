"""Linear support vector regression: Σ weight × loss(error) + ½ ridge × Σ coefficient².

The loss is max(|error| − ε, 0), or half its square. The cheap methods go first, and hand over where they are slow.
"""

import math
from functools import partial

import numpy as np

from fastclf._solvers.dual_descent.descent import DualDescent
from fastclf._solvers.dual_descent.rows import DualRows
from fastclf._solvers.interior import terms
from fastclf._solvers.interior.central_path import ConvexProblem
from fastclf._solvers.interior.design import design_of
from fastclf._solvers.interior.handover import better_of, interior_minimum, step_cost, weighted_rows, with_handover
from fastclf._solvers.linear.losses import SquaredExcess, SquaredLoss
from fastclf._solvers.linear.objective import Objective, Solution
from fastclf._solvers.linear.penalty import Penalty
from fastclf._solvers.linear.standardisation import Standardisation
from fastclf._solvers.linear_svm.choice import DUAL_STALLS, LONE_DUAL_STALLS, rows_for_duals
from fastclf._solvers.penalised import minimise
from fastclf._solvers.stopping import Stopping
from fastclf._sources.source import in_memory
from fastclf._typing import Array
from kernels_jit.linear.dual_descent import EPSILON_INSENSITIVE


def _finish(
    rough: Solution, columns: Standardisation, epsilon: float, ridge: float, squared: bool, limits: Stopping
) -> Solution:
    X, targets, weights = weighted_rows(columns.source)
    loss = (terms.squared_epsilon_insensitive if squared else terms.epsilon_insensitive)(targets, epsilon, weights)
    design = design_of(X, columns.centre, columns.has_intercept)
    problem = ConvexProblem(design, loss, Penalty(0, ridge), columns.sizes)
    return better_of(rough, problem, *interior_minimum(problem, limits, 0.5 if squared else 1)[:2])


def minimise_squared_excess(
    columns: Standardisation, has_epsilon: bool, ridge: float, start: Array | None, stopping: Stopping
) -> Solution:
    """With ε = 1, or else 0."""
    rows, loss = columns.source, SquaredExcess() if has_epsilon else SquaredLoss()
    objective = Objective(loss, ridge, rows, columns.centre, columns.has_intercept, columns.scales)

    def finish(rough: Solution) -> Solution:
        return _finish(rough, columns, float(has_epsilon), ridge, True, stopping)

    return with_handover(partial(minimise, objective, start, stopping), finish, columns, step_cost(rows), stopping)


def minimise_excess(columns: Standardisation, epsilon: float, ridge: float, stopping: Stopping) -> Solution:
    """For rows in memory, whose targets are of about unit size."""
    rows = columns.source
    chunk, is_finishable = in_memory(rows, "The epsilon-insensitive loss"), step_cost(rows) < math.inf
    dual_rows = rows_for_duals(columns, False, ridge) if is_finishable else DualRows(chunk, columns)
    rough = Solution(np.zeros((1, rows.shape[1] + 1)), 0)
    if dual_rows:
        descent = DualDescent(dual_rows, EPSILON_INSENSITIVE, 1, chunk.labels, ridge, epsilon)
        has_ended = descent.minimise(DUAL_STALLS if is_finishable else LONE_DUAL_STALLS, stopping)
        rough = Solution(descent.theta if np.isfinite(descent.theta).all() else rough.theta, descent.rounds)
        if has_ended:
            return rough
    if not is_finishable:
        stopping.fall_short("Dual coordinate descent makes no further progress. Scale X, or lower C.")
        return rough
    with stopping.after(rough.iterations):
        return _finish(rough, columns, epsilon, ridge, False, stopping)
