"""One large dual problem, solved block by block.

A round chooses the worst violators, runs SMO among them, and updates every slope in one sweep. The bulk of
the work is in float32; the variables that could matter are then recomputed and finished in float64.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from fastclf.gram._interface import Gram
from fastclf.solvers._active_set import ActiveSet, Array
from fastclf.solvers._kernel_rows import KernelRows, kernel_rows_for, subtract_from_slopes
from fastclf.solvers._stopping import Stopping
from kernels_jit.smo.steps import STEP_OVERHEAD

GOAL_SHARE = 0.98  # of tol: the rest is room for rounding in whoever checks the gap
_BLOCK_GOAL = 0.3  # of the gap; a block's optimum is not the problem's, so more would be wasted
_WHOLE_GOAL = 1e-4  # where the block is the problem; float32 slopes hold no more in one round
_ROUND_ELEMENTS = 100_000_000  # steps × variables in one round: under a tenth of a second
_SHRINK_SHARE, _LEAST_SHRUNK = 0.6, 1024  # shrink to this share or less, from this many variables or more
# It has stalled after this much effort, and more for each variable, without a tenth off the gap.
_STALL_EFFORT, _STALL_EFFORT_EACH = 20_000_000, 100
_ROUND_EFFORT = 1000  # in steps
_SAFETY = 8  # how many times the float32 error a variable's clearance must be
_SCALING_ADVICE = "Scale X, or lower C, gamma or degree."


@dataclass
class Decomposition:
    gram: Gram
    stopping: Stopping
    cache_bytes: float
    shrinking: bool
    steps: int = 0
    _effort: int = 0
    _halted: bool = False
    _beta_squares: float = 0.0

    def solve(self, problem: ActiveSet) -> None:
        """Take β to the optimum. The slopes come in as the targets, and leave right for β."""
        target, beta = problem.duals.slope.copy(), problem.duals.beta
        self._beta_squares = float(np.square(beta).sum())
        # Float32 is of no use where one term of a slope can exceed all its digits.
        terms = max(np.abs(target).max(), self.gram.largest * (problem.duals.high - problem.duals.low).max())
        dtype = np.float32 if self.gram.fits_float32 and terms < 1e7 else np.float64
        self._catch_up(problem, problem.rows, beta, dtype)
        self._descend(problem, dtype)
        if dtype == np.float32:
            self._finish_in_float64(problem, target)
        gap = problem.survey()
        if not self._halted and max(gap, self._noise(np.float64)) > self.stopping.tol:
            self.stopping.fall_short(
                f"Rounding stalled it: the kernel's values reach {self.gram.largest:.1e}. {_SCALING_ADVICE}"
            )

    def _noise(self, dtype: DTypeLike) -> float:
        """About the largest rounding error in a slope."""
        return self.gram.rounding(dtype) * math.sqrt(max(self._beta_squares, 0))

    def _goal(self, dtype: DTypeLike) -> float:
        return max(GOAL_SHARE * self.stopping.tol, self._noise(dtype) / 4)

    def _catch_up(self, active: ActiveSet, rows: Array, change: Array, dtype: DTypeLike) -> None:
        if len(active) and change.any() and not self._halted:
            subtract_from_slopes(active, self.gram.columns(active.rows, dtype), rows, change)

    def _descend(self, active: ActiveSet, dtype: DTypeLike) -> None:
        """Close the gap among these variables."""
        kernel_rows = None
        record, record_effort = math.inf, self._effort
        while (gap := active.survey()) > self._goal(dtype) and not self._halted:
            self.stopping.report(gap)
            if gap < 0.9 * record:
                record, record_effort = gap, self._effort
            # One round even when time is up, so that every pair of classes has a model.
            if (self.steps or not self.stopping.max_iter) and self.stopping.exhausted(self.steps):
                self._halted = True
            elif self._effort - record_effort > _STALL_EFFORT + _STALL_EFFORT_EACH * len(active):
                self._stall(gap)
            elif self._should_shrink(active, kernel_rows):
                kernel_rows = None  # frees the packed rows while the subset has its own
                places = np.flatnonzero(active.clearance() < 0)
                self._descend_on(active, places, active.subset(places), dtype, dtype)
            else:
                kernel_rows = kernel_rows or kernel_rows_for(self.gram, active, dtype, self.cache_bytes)
                if not self._round(active, kernel_rows, gap, self._goal(dtype)):
                    return

    def _stall(self, gap: float) -> None:
        self._halted = True
        self.stopping.fall_short(f"It stalled at a gap of {gap:.1e}, which has long stopped falling. {_SCALING_ADVICE}")

    def _should_shrink(self, active: ActiveSet, kernel_rows: KernelRows | None) -> bool:
        pays = kernel_rows is None or kernel_rows.gains_by_shrinking
        return (
            self.shrinking and pays and len(active) > _LEAST_SHRUNK and active.violators < _SHRINK_SHARE * len(active)
        )

    def _round(self, active: ActiveSet, kernel_rows: KernelRows, gap: float, goal: float) -> bool:
        """Improve one block. Returns whether anything moved."""
        quota = kernel_rows.quota()
        places = np.arange(len(active)) if quota is None else active.choose(quota)
        goal = max(gap * (_WHOLE_GOAL if quota is None else _BLOCK_GOAL), goal * 0.8)
        most = int(min(_ROUND_ELEMENTS // (len(places) + STEP_OVERHEAD), self.stopping.max_iter - self.steps))
        change, steps = active.improve(places, kernel_rows.block(places), goal, most)
        kernel_rows.apply(places, change)
        self.steps, self._effort = self.steps + steps, self._effort + steps + _ROUND_EFFORT
        self._beta_squares += float((change * (2 * active.duals.beta[places] - change)).sum())
        return steps > 0

    def _descend_on(
        self, active: ActiveSet, places: Array, part: ActiveSet, dtype: DTypeLike, rest_dtype: DTypeLike
    ) -> None:
        """Solve a subset, and then bring the other slopes up to date with its net change, once."""
        self._descend(part, dtype)
        others = np.delete(np.arange(len(active)), places)
        rest = active.subset(others)
        self._catch_up(rest, part.rows, part.duals.beta - active.duals.beta[places], rest_dtype)
        active.duals.beta[places], active.duals.slope[places] = part.duals.beta, part.duals.slope
        active.duals.slope[others] = rest.duals.slope

    def _finish_in_float64(self, problem: ActiveSet, target: Array) -> None:
        """Solve in float64 among the variables that float32's error leaves in doubt, until it leaves no others."""
        exact, error = np.zeros(len(problem), bool), 0.0
        while not self._halted:
            gap = max(problem.survey(), 0)
            margin, clearance = _SAFETY * max(self._noise(np.float32) / 4, error), problem.clearance()
            if exact.any() and (exact | (clearance > margin)).all():
                return
            # Twice as wide as needed, so that the small moves to come seldom call for another turn.
            doubtful = exact | (clearance <= 2 * margin + gap) | (clearance == clearance.min())
            fresh = np.flatnonzero(doubtful & ~exact)
            recomputed = problem.subset(fresh)
            recomputed.duals.slope[:] = target[fresh]
            self._catch_up(recomputed, problem.rows, problem.duals.beta, np.float64)
            error = max(error, float(np.abs(recomputed.duals.slope - problem.duals.slope[fresh]).max()))
            problem.duals.slope[fresh], exact = recomputed.duals.slope, doubtful
            places = np.flatnonzero(exact)
            self._descend_on(problem, places, problem.subset(places), np.float64, np.float32)
