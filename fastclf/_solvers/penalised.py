"""Which method minimises a classifier's smooth loss under a penalty. docs/routes.md has the table."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastclf._jobs import serial_blas
from fastclf._routes import Route
from fastclf._solvers.dual_descent.descent import DualDescent
from fastclf._solvers.dual_descent.rows import DUAL_DESCENT, DualRows, suits_duals
from fastclf._solvers.interior import terms
from fastclf._solvers.interior.central_path import ConvexProblem
from fastclf._solvers.interior.design import design_of
from fastclf._solvers.interior.handover import better_of, interior_minimum, step_cost, weighted_rows, with_handover
from fastclf._solvers.l1.proximal_newton import ProximalQuasiNewton, descend_on_columns
from fastclf._solvers.linear.losses import LogLoss
from fastclf._solvers.linear.objective import Objective, Solution
from fastclf._solvers.linear.penalty import Penalty
from fastclf._solvers.linear.standardisation import Standardisation
from fastclf._solvers.newton.blockwise import Blockwise, suits_blocks
from fastclf._solvers.newton.costs import LEAST_SAMPLE, hessian_cost, hessian_rows, pass_cost
from fastclf._solvers.newton.descent import QuadraticModel, descend
from fastclf._solvers.newton.quasi_newton import QuasiNewton
from fastclf._solvers.newton.row_space import descend_row_space, suits_row_space
from fastclf._solvers.newton.shared_covariance import SharedCovariance, suits_shared_covariance
from fastclf._solvers.newton.small import is_small, small_minimum
from fastclf._solvers.newton.truncated_newton import TruncatedNewton
from fastclf._solvers.stopping import Stopping
from fastclf._sources.source import MemorySource, first_row, in_memory
from fastclf._typing import Array
from kernels_jit.linear.losses import SIGMOID, SOFTMAX, SQUARED_HINGE
from kernels_jit.runtime import compile_ahead

ONE_CALL = Route("Newton in one call")
SAMPLED_HESSIAN = Route("BFGS from a sample's Hessian")
HESSIAN_LAST = Route("a method without a Hessian first")
ROW_SPACE = Route("conjugate gradients in the row space")
SHARED_COVARIANCE = Route("L-BFGS with a shared covariance")
BLOCKWISE = Route("block-preconditioned BFGS")

_MOST_FACTORED = 1024  # coefficients
_NARROW = 128  # columns whose Hessian is cheap however few the rows
_BLOCKWISE_SHARE = 16  # with many coefficients, one row in so many gives the start
_DEAR_HESSIAN, _HESSIANS = 12, 3  # passes; and how many Hessians a fit takes
_SHARED_PASSES = 60  # that a shared covariance may spend before blocks take over
_TRIAL_ITERATIONS, _BFGS_STEPS, _DUAL_STALLS = 45, 30, 3
_SAMPLE_TOL, _SAMPLE_ITERATIONS = 0.02, 12  # the sample's own error is larger than this


def minimise(objective: Objective, start: Array | None, stopping: Stopping) -> Solution:
    """By the Newton-like method that suits the problem, from `start` if there is one."""
    is_tall = len(objective.centre) <= max(objective.rows, _NARROW)
    has_hessian = SAMPLED_HESSIAN.taken(objective.size <= _MOST_FACTORED and (is_tall or not objective.l1))
    # Overflow is found by looking at the results.
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if has_hessian and ONE_CALL.taken(is_small(objective)) and (found := small_minimum(objective, start, stopping)):
            return found
        with serial_blas():
            if has_hessian:
                return _with_hessian(objective, start, stopping)
            if objective.l1:
                return descend_on_columns(objective, start, stopping)
            return _without_hessian(objective, start, stopping, blocks=BLOCKWISE.taken(suits_blocks(objective)))


def _compile_passes(objective: Objective) -> None:
    if not isinstance(objective.source, MemorySource):
        return

    def jobs() -> list[Callable[[], object]]:
        sample, theta = replace(objective, source=MemorySource(first_row(objective.source))), objective.zero()
        return [partial(sample.evaluate, theta), partial(sample.hessian_diagonal, theta)]

    X = objective.source.chunk.X
    compile_ahead(("passes", type(X), X.dtype), jobs)


def _with_hessian(objective: Objective, start: Array | None, stopping: Stopping) -> Solution:
    """Where a Hessian costs many passes, the methods without one may first spend as much as this would."""
    rows, iterations = hessian_rows(objective), 0
    has_cheap_passes = objective.ridge and not objective.l1 and isinstance(objective.source, MemorySource)
    cost = hessian_cost(objective) if has_cheap_passes else 0
    if cost and HESSIAN_LAST.taken(cost > _DEAR_HESSIAN * pass_cost(objective)):
        with stopping.trial(min(stopping.max_iter, _TRIAL_ITERATIONS), _HESSIANS * cost) as reasons:
            start, iterations = rough = _without_hessian(objective, start, stopping, blocks=False)
        if not reasons:
            return rough
    _compile_passes(objective)
    model = ProximalQuasiNewton if objective.l1 else QuasiNewton
    with stopping.after(iterations):
        theta, more = _from_sample(model, objective, rows, start, stopping)
    return Solution(theta, iterations + more)


def _without_hessian(objective: Objective, start: Array | None, stopping: Stopping, blocks: bool) -> Solution:
    if ROW_SPACE.taken(suits_row_space(objective)):
        return descend_row_space(objective, start, stopping)
    _compile_passes(objective)
    iterations = 0
    is_penalised_softmax = objective.loss.code == SOFTMAX and objective.ridge
    if is_penalised_softmax and SHARED_COVARIANCE.taken(suits_shared_covariance(objective, blocks)):
        if not blocks:
            return descend(SharedCovariance(objective, stopping), start, stopping)
        # Where the classes' covariances differ much, as those of images do, each needs a block of its own.
        with stopping.trial(stopping.max_iter, _SHARED_PASSES * pass_cost(objective)) as reasons:
            start, iterations = rough = descend(SharedCovariance(objective, stopping), start, stopping)
        if not reasons:
            return rough
    if blocks:
        rows = objective.rows // _BLOCKWISE_SHARE
        with stopping.after(iterations):
            theta, more = _from_sample(lambda whole, _, own: Blockwise(whole, own), objective, rows, start, stopping)
        return Solution(theta, iterations + more)
    return descend(TruncatedNewton(objective, stopping), start, stopping)


def _from_sample(
    model: Callable[[Objective, Objective, Stopping], QuadraticModel],
    objective: Objective,
    rows: int,
    start: Array | None,
    stopping: Stopping,
) -> Solution:
    """Without a start, it first fits a sample of so many rows, within the user's time and without a warning."""
    sample = objective.sample(max(LEAST_SAMPLE, rows))
    if start is None and sample is not objective and sample.value_at_zero() > 0:
        rough = Stopping(stopping.name, _SAMPLE_TOL, _SAMPLE_ITERATIONS, stopping.deadline)
        start = descend(model(sample, sample, rough), None, rough).theta
    return descend(model(objective, sample, stopping), start, stopping)


def _takes_duals(objective: Objective, columns: Standardisation) -> bool:
    source, ridge = objective.source, objective.ridge
    if not (objective.size > _MOST_FACTORED and ridge and isinstance(source, MemorySource)):
        return False
    return DUAL_DESCENT.taken(suits_duals(source.chunk, columns, 4 * ridge))  # the loss curves by a quarter at most


def _from_duals(objective: Objective, columns: Standardisation, stopping: Stopping) -> Solution:
    """Of a sigmoid. Newton's method takes over where they are slow."""
    chunk = in_memory(objective.source, "Dual coordinate descent")
    descent = DualDescent(DualRows(chunk, columns), SIGMOID, 2.0 * chunk.labels - 1, 0, objective.ridge)
    if descent.minimise(_DUAL_STALLS, stopping):
        return Solution(descent.theta, descent.rounds)
    with stopping.after(descent.rounds):
        theta, iterations = minimise(objective, descent.theta, stopping)
    return Solution(theta, descent.rounds + iterations)


def penalised_minimum(
    objective: Objective, l1: float, columns: Standardisation, start: Array | None, stopping: Stopping
) -> Solution:
    """That of the objective plus l1 × Σ|coefficient|: by `minimise`, or else the interior-point method."""
    loss = objective.loss

    def newton() -> Solution:
        if start is None and not l1 and loss.code == SIGMOID and _takes_duals(objective, columns):
            with serial_blas(), np.errstate(all="ignore"):
                return _from_duals(objective, columns, stopping)
        theta, iterations = minimise(replace(objective, l1=float(l1)), start, stopping)
        if l1 and loss.ignores_common_shift:
            theta[:, -1] -= theta[:, -1].mean()
        return Solution(theta, iterations)

    def finish(rough: Solution) -> Solution:
        (X, labels, weights), basis = weighted_rows(objective.source), np.eye(1)
        if loss.code == SQUARED_HINGE:
            pieces = terms.squared_hinge(labels, weights)
        else:
            basis = terms.class_basis(max(2, loss.outputs), bool(l1))
            pieces, basis = terms.cross_entropy(labels, basis, weights), basis[:, -loss.outputs :]
        design = design_of(X, objective.centre, objective.has_intercept)
        problem = ConvexProblem(design, pieces, Penalty(l1, objective.ridge), columns.sizes)
        with serial_blas(), np.errstate(all="ignore"):
            found = interior_minimum(problem, stopping, 0.5)
            theta, iterations = better_of(rough._replace(theta=basis @ rough.theta), problem, *found[:2])
            return Solution(basis.T @ theta, iterations)

    cost = step_cost(objective.source, loss.outputs) if loss.code in (SIGMOID, SOFTMAX, SQUARED_HINGE) else math.inf
    # Truncated Newton sets the log loss's outliers apart.
    resists, separates = isinstance(loss, LogLoss) and not l1, not (l1 or objective.ridge)
    cheap = _BFGS_STEPS * (not l1 and (loss.code == SOFTMAX or objective.size > _MOST_FACTORED))
    return with_handover(
        newton, finish, columns, cost, stopping, may_separate=separates, resists_outliers=resists, cheap_steps=cheap
    )
