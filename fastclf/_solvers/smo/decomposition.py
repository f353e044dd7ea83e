"""The decomposition method with shrinking, for one large dual problem.

It maximises target·β − ε Σ|β| − ½ βᵀKβ with low ≤ β ≤ high and Σβ = 0. Each round chooses a working set, runs SMO on
it, and updates the gradient, target − Kβ. It stops when the KKT violation (see kernels_jit/svm/smo.py) is within
`tol`. Most rounds are in float32; the variables that could still violate are then checked and finished in float64.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from fastclf._solvers.smo.active_set import ActiveSet
from fastclf._solvers.smo.choice import DualPlan
from fastclf._solvers.smo.kernel_rows import KernelRows, kernel_rows_for, update_gradient
from fastclf._typing import Array
from kernels_jit.rows import Csr
from kernels_jit.runtime import compile_ahead
from kernels_jit.simd.target import padded_length
from kernels_jit.svm.smo import STEP_OVERHEAD
from kernels_jit.svm.warm_start import carry_problem_over
from kernels_jit.svm.working_set import DualVariables, Quota

GOAL_SHARE = 0.98  # of tol: the rest is room for rounding in a later check
_WORKING_SET_GOAL = 0.3  # of the violation; a working set's optimum is not the problem's, so more would be wasted
_WHOLE_GOAL = 1e-4  # where the working set is the whole problem; a float32 gradient holds no more digits
_ROUND_ELEMENTS = 100_000_000  # steps × variables in one round: under a tenth of a second
_SHRINK_SHARE, _LEAST_SHRUNK = 0.6, 64  # shrink to this share or less, from this many variables or more
# It has stalled after so many steps, and more for each variable, without a tenth off the violation.
_STALL_EFFORT, _STALL_EFFORT_EACH = 20_000_000, 100
_ROUND_EFFORT = 1000  # a round counts as so many steps
_SAFETY = 8  # how many times the float32 error a variable's slack must be
_STEP_COST, _ROUND_COST = 25, 1e7  # multiply-adds for each variable of a step, and for a round
_DEAREST_VALUE = 500  # the same; a dearer kernel value comes from the cache
_SCALING_ADVICE = "Scale X, or lower C, gamma or degree."


class Decomposition:
    """The problem on some rows of X. After `start` or `grow` sets its bounds, `solve` finds its optimum."""

    def __init__(self, plan: DualPlan, rows: Array, target: Array, epsilon: float) -> None:
        self.plan, self.gram, self.stopping, self._target = plan, plan.gram, plan.stopping, target
        self.problem = ActiveSet(rows, DualVariables(*np.zeros((4, len(rows)))), epsilon)
        self.steps = self._effort = 0
        self.intercept = 0.0
        self._halted, self._needs_float64, self._beta_squares = False, False, 0.0
        self._dtype: DTypeLike = np.float64
        # Those of the current active set. They outlast a change of bounds.
        self._kernel_rows: KernelRows | None = None

    def _set_bounds(self, low: Array, high: Array) -> None:
        self.problem.duals.low[:], self.problem.duals.high[:], self._halted = low, high, False
        # Float32 is of no use where one term of the gradient is so large that its rounding exceeds 1.
        terms = max(np.abs(self._target).max(), self.gram.largest * (high - low).max())
        dtype = np.float32 if self.gram.fits_float32 and terms < 1e7 and not self._needs_float64 else np.float64
        if dtype != self._dtype:
            self._dtype, self._kernel_rows = dtype, None
        if self.gram.tile:
            X = self.gram.tile.X
            compile_ahead(
                ("decomposition", type(X), (X.values if isinstance(X, Csr) else X).dtype, dtype), self._tiny_steps
            )

    def _tiny_steps(self) -> list[Callable[[], object]]:
        """The steps of a round, on two variables."""
        rows, places = self.problem.rows[[0, -1]], np.arange(2)
        active = ActiveSet(rows, DualVariables(*np.zeros((4, 2))), 0.0)

        def step() -> None:
            active.violation()
            active.choose(Quota(1, 1, 1))
            active.improve(places, np.zeros((2, padded_length(2)), self._dtype), 1.0, 1)

        def update(dtype: DTypeLike) -> None:
            update_gradient(active, self.gram.columns(rows, dtype), rows, np.ones(2))

        # The finish is in float64.
        store = partial(self.gram.matrix, rows, rows)
        return [partial(job, dtype) for dtype in (self._dtype, np.float64) for job in (update, store)] + [step]

    def start(self, low: Array, high: Array, beta: Array) -> None:
        """Start from a feasible β."""
        self._set_bounds(low, high)
        self.problem.duals.beta[:], self.problem.duals.gradient[:] = beta, self._target
        self._update_gradient(self.problem, self.problem.rows, beta, self._dtype)

    def grow(self, low: Array, high: Array, growth: float) -> None:
        """Start from the last solution, whose bounds were `growth` times smaller."""
        stale, dtype, (beta, gradient, _, _) = self._halted, self._dtype, self.problem.duals
        self._set_bounds(low, high)
        carry_problem_over(beta, gradient, self._target, low, high, growth)
        if stale or dtype != self._dtype:
            self.start(low, high, beta)

    def solve(self, steps: int) -> int:
        """Take β to the optimum. Returns the steps so far, of which `steps` were made before."""
        self.steps, (beta, _, low, high) = steps, self.problem.duals
        if self._halted:  # the gradient is stale
            self.start(low, high, beta)
        self._beta_squares = float(np.square(beta).sum())
        self._descend(self.problem, self._dtype)
        if self._dtype == np.float32 and (self.plan.final or self.problem.violation() > self.stopping.tol):
            self._finish_in_float64()
        violation = self.problem.violation()
        self.intercept = self.problem.intercept()
        if not self._halted:
            self.stopping.note(violation, self.steps)
        if not self._halted and max(violation, self._gradient_error(np.float64)) > self.stopping.tol:
            self._fail_by_rounding()
        return self.steps

    def _fail_by_rounding(self) -> None:
        self.stopping.fall_short(
            f"Rounding stalled it: the kernel's values reach {self.gram.largest:.1e}. {_SCALING_ADVICE}"
        )

    def _gradient_error(self, dtype: DTypeLike) -> float:
        """About the largest rounding error in an entry of the gradient."""
        return self.gram.rounding(dtype) * math.sqrt(max(self._beta_squares, 0))

    def _goal(self, dtype: DTypeLike) -> float:
        # The rounded kernel matrix is fixed, so SMO can reach its optimum to well within the rounding error.
        return max(GOAL_SHARE * self.stopping.tol, self._gradient_error(dtype) / (4 if self.plan.final else 64))

    def _update_gradient(self, active: ActiveSet, rows: Array, change: Array, dtype: DTypeLike) -> None:
        if len(active) and change.any() and not self._halted:
            update_gradient(active, self.gram.columns(active.rows, dtype), rows, change)

    def _descend(self, active: ActiveSet, dtype: DTypeLike) -> None:
        """Solve the problem on these variables, with all others fixed."""
        best, effort_at_best = math.inf, self._effort
        while (violation := active.violation()) > self._goal(dtype) and not self._halted:
            self.stopping.report(violation, self.steps)
            if violation < 0.9 * best:
                best, effort_at_best = violation, self._effort
            # One round even when time is up, so that every pair of classes has a model.
            if (self.steps or not self.stopping.max_iter) and self.stopping.exhausted(self.steps):
                self._halted = True
            elif self._effort - effort_at_best > _STALL_EFFORT + _STALL_EFFORT_EACH * len(active):
                self._halted = True
                self.stopping.fall_short(f"It stalled at a KKT violation of {violation:.1e}. {_SCALING_ADVICE}")
            elif self._should_shrink(active):
                places = np.flatnonzero(active.slack() < 0)
                self._descend_on(active, places, dtype, dtype)
            else:
                self._kernel_rows = self._kernel_rows or kernel_rows_for(self.plan, active, dtype)
                if not self._round(active, self._kernel_rows, violation, self._goal(dtype)):
                    return

    def _should_shrink(self, active: ActiveSet) -> bool:
        pays = self.plan.shrinking and (self._kernel_rows is None or self._kernel_rows.gains_by_shrinking)
        return pays and len(active) > _LEAST_SHRUNK and active.violators < _SHRINK_SHARE * len(active)

    def _round(self, active: ActiveSet, kernel_rows: KernelRows, violation: float, goal: float) -> bool:
        """Improve one working set. Returns whether anything moved."""
        quota = kernel_rows.quota()
        places = np.arange(len(active)) if quota is None else active.choose(quota)
        goal = max(violation * (_WHOLE_GOAL if quota is None else _WORKING_SET_GOAL), goal * 0.8)
        # A round must end now and then, for Ctrl-C and to shrink.
        most = min(_ROUND_ELEMENTS // (len(places) + STEP_OVERHEAD), 20 * (len(places) + STEP_OVERHEAD))
        most = int(min(most, self.stopping.max_iter - self.steps))
        change, steps = active.improve(places, kernel_rows.submatrix(places), goal, most)
        kernel_rows.apply(places, change)
        self.steps, self._effort = self.steps + steps, self._effort + steps + _ROUND_EFFORT
        values = (len(places) ** 2 + np.count_nonzero(change) * len(active)) * min(self.gram.value_cost, _DEAREST_VALUE)
        self.stopping.spend(_ROUND_COST + _STEP_COST * steps * (len(places) + STEP_OVERHEAD) + values / 3)
        self._beta_squares += float((change * (2 * active.duals.beta[places] - change)).sum())
        return steps > 0

    def _descend_on(self, active: ActiveSet, places: Array, dtype: DTypeLike, rest_dtype: DTypeLike) -> None:
        """Shrink to a subset and solve it; then reconstruct the others' gradient from its net change."""
        part, self._kernel_rows = active.subset(places), None
        self._descend(part, dtype)
        self._kernel_rows = None
        others = np.delete(np.arange(len(active)), places)
        rest = active.subset(others)
        self._update_gradient(rest, part.rows, part.duals.beta - active.duals.beta[places], rest_dtype)
        active.duals.beta[places], active.duals.gradient[places] = part.duals.beta, part.duals.gradient
        active.duals.gradient[others] = rest.duals.gradient

    def _finish_in_float64(self) -> None:
        """Solve in float64 among the variables whose slack is within float32's error, until no other's is."""
        problem, self._kernel_rows = self.problem, None
        exact, error = np.zeros(len(problem), bool), 0.0
        while not self._halted:
            violation = max(problem.violation(), 0)
            margin, slack = _SAFETY * max(self._gradient_error(np.float32) / 4, error), problem.slack()
            if exact.any() and (exact | (slack > margin)).all():
                return
            # Twice as wide as needed, so that the small moves to come seldom call for another pass.
            doubtful = exact | (slack <= 2 * margin + violation) | (slack == slack.min())
            fresh = np.flatnonzero(doubtful & ~exact)
            recomputed = problem.subset(fresh)
            recomputed.duals.gradient[:] = self._target[fresh]
            self._update_gradient(recomputed, problem.rows, problem.duals.beta, np.float64)
            error = max(error, float(np.abs(recomputed.duals.gradient - problem.duals.gradient[fresh]).max()))
            problem.duals.gradient[fresh], exact = recomputed.duals.gradient, doubtful
            self._descend_on(problem, np.flatnonzero(exact), np.float64, np.float32)


def make_feasible(beta: Array, low: Array, high: Array, starts: Array) -> None:
    """Bring β within its bounds, and each problem's sum to zero."""
    for bound in (low, high):
        # A rescaled coefficient misses its bound by a rounding, and would count as free.
        np.copyto(beta, bound, where=np.abs(beta - bound) <= 1e-14 * np.abs(bound))
    beta.clip(low, high, beta)
    sums, magnitudes = np.add.reduceat(beta, starts[:-1]), np.add.reduceat(np.abs(beta), starts[:-1])
    for t in np.flatnonzero(np.abs(sums) > 1e-13 * magnitudes):
        own = beta[starts[t] : starts[t + 1]]
        # From as few variables as possible, since each one that moves has to be solved again.
        spare = np.maximum(own * np.sign(sums[t]), 0)
        own -= np.sign(sums[t]) * np.clip(abs(sums[t]) - (np.cumsum(spare) - spare), 0, spare)
