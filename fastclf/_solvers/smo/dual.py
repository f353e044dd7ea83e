"""Solving a batch of dual problems: small ones side by side, and the others by decomposition."""

import math
from contextlib import nullcontext

import numpy as np

from fastclf._jobs import serial_blas
from fastclf._solvers.history import MOST_PROBLEMS, History
from fastclf._solvers.smo.cache_budget import CacheBudget
from fastclf._solvers.smo.choice import DualPlan
from fastclf._solvers.smo.decomposition import make_feasible
from fastclf._solvers.smo.finishing import FinishedDecomposition
from fastclf._solvers.smo.kernel_rows import caches_rows, most_bytes
from fastclf._solvers.smo.side_by_side import try_side_by_side
from fastclf._typing import Array
from kernels_jit.runtime import map_jobs, usable_threads
from kernels_jit.svm.side_by_side import CHECKPOINTS, DualBatch

PrimalPlanes = list[dict[int, Array]]  # by [stage][problem]: w and the intercept, where the primal problem was solved

_USUAL_SHARE = 1 / 10  # of the kernel values that a problem could keep


def solve_batch(plan: DualPlan, batch: DualBatch) -> PrimalPlanes:
    """Solve every stage of every problem, in place."""
    for stage in np.flatnonzero(batch.beta.any(axis=1)):
        make_feasible(batch.beta[stage], batch.low[stage], batch.high[stage], batch.starts)
    return _solve_from_feasible(plan, batch)


def solve_keeping_sum(plan: DualPlan, batch: DualBatch) -> None:
    """The same where Σβ is to stay that of the start, which is within its bounds. Our primal problems have no such."""
    _solve_from_feasible(plan._replace(primal_rows=0), batch)


def _solve_from_feasible(plan: DualPlan, batch: DualBatch) -> PrimalPlanes:
    history = plan.stopping.history if plan.final and len(batch.growth) == 1 else None
    numbers = range(0) if history is None else history.numbers(len(batch.starts) - 1)
    trace = np.zeros((len(numbers), CHECKPOINTS, 2))
    unfinished = _unfinished(plan, batch) if try_side_by_side(plan, batch, trace) else np.ones(batch.steps.shape, bool)
    if history is not None:
        _keep_traces(history, numbers, trace, batch, unfinished[0])
    planes: PrimalPlanes = [{} for _ in batch.growth]
    if unfinished.any():
        _decompose_all(plan, batch, planes, unfinished, numbers)
    return planes


def _unfinished(plan: DualPlan, batch: DualBatch) -> Array:
    """The stages that are neither solved nor at one of the user's limits."""
    stopping, unsolved = plan.stopping, ~(batch.violation <= plan.stopping.tol)
    stopped = unsolved & (batch.violation < math.inf) & ((batch.steps >= stopping.max_iter) | stopping.out_of_time())
    if stopped.any():
        stopping.exhausted(batch.steps[stopped].max())
    # Rounding may hide a violation, and the decomposition has the remedy and the warning for that.
    squares = np.add.reduceat(np.square(batch.beta), batch.starts[:-1], axis=1)
    return ~stopped & (unsolved | (plan.gram.rounding(np.float64) * np.sqrt(squares) > stopping.tol))


def _keep_traces(history: History, numbers: range, trace: Array, batch: DualBatch, unfinished: Array) -> None:
    """Only those of the problems that may turn out to take longest."""
    steps, wanted = batch.steps[0, : len(numbers)], unfinished[: len(numbers)].copy()
    wanted[np.argsort(-steps, kind="stable")[:MOST_PROBLEMS]] = True
    for t in np.flatnonzero(wanted).tolist():
        if batch.violation[0, t] < math.inf:
            history.begin(numbers[t], trace[t, : trace[t, :, 0].argmax() + 1])


def _decompose_all(plan: DualPlan, batch: DualBatch, planes: PrimalPlanes, unfinished: Array, numbers: range) -> None:
    sizes, jobs, stopping = np.diff(batch.starts), [], plan.stopping
    for t in np.flatnonzero(unfinished.any(axis=0)).tolist():
        stages = np.flatnonzero(unfinished[:, t])
        shares_rows = len(stages) > 1 and caches_rows(plan, int(sizes[t]))
        paths = [stages] if shares_rows else np.split(stages, np.flatnonzero(batch.growth[stages[1:]] == 0) + 1)
        jobs += [(t, path.tolist(), shares_rows) for path in paths]
    size = int(sizes[unfinished.any(axis=0)].max())
    workers = min(usable_threads(), len(jobs), int(plan.cache_bytes / (_USUAL_SHARE * most_bytes(plan, size))))
    concurrent = size <= plan.concurrent_rows and workers >= max(2, usable_threads() / 4)

    budget = CacheBudget(plan.cache_bytes) if concurrent else None

    def run(job: tuple[int, list[int], bool]) -> None:
        number = numbers[job[0]] if job[0] < len(numbers) else None
        own = (stopping.silent() if concurrent else stopping).on_problem(number)
        try:
            _decompose(plan._replace(stopping=own, budget=budget), batch, planes, *job)
        finally:
            if budget:
                budget.release()

    if concurrent:
        with serial_blas():
            for finished, _ in enumerate(map_jobs(run, jobs, workers), 1):
                stopping.advance(finished / len(jobs))
        return
    for finished, job in enumerate(jobs):
        with stopping.part(finished / len(jobs), 1 / len(jobs)):
            run(job)


def _decompose(
    plan: DualPlan, batch: DualBatch, planes: PrimalPlanes, t: int, stages: list[int], shares_rows: bool
) -> None:
    # Shuffled: a working set takes violators in order, and neighbouring rows tend to be alike.
    order = batch.starts[t] + np.random.default_rng(0).permutation(batch.starts[t + 1] - batch.starts[t])
    solver, entries = None, order
    for done, stage in enumerate(stages):
        # A stage that was tried side by side has a better start of its own.
        growth = float(batch.growth[stage]) if batch.violation[stage, t] == math.inf else 0
        if solver is None or not (growth or shares_rows):
            entries = order if shares_rows else order[batch.low[stage, order] < batch.high[stage, order]]
            solver = FinishedDecomposition(plan, batch.rows[entries], batch.target[entries], batch.epsilon)
        if not len(entries):
            continue
        bounds = batch.low[stage, entries], batch.high[stage, entries]
        with plan.stopping.part(done / len(stages), 1 / len(stages)) if len(stages) > 1 else nullcontext():
            if growth:
                solver.grow(*bounds, growth)
            else:
                solver.start(*bounds, batch.beta[stage, entries])
            batch.steps[stage, t] = solver.solve(int(batch.steps[stage, t]))
        batch.beta[stage, entries], batch.intercept[stage, t] = solver.problem.duals.beta, solver.intercept
        if solver.plane is not None:
            planes[stage][t] = solver.plane
