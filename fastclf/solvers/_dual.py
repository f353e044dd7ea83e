"""Solving a batch of dual problems: small ones side by side, large ones in turn."""

from typing import NamedTuple

import numpy as np

from fastclf.gram._interface import Gram
from fastclf.gram._tiled import TiledGram
from fastclf.solvers._active_set import ActiveSet, Array
from fastclf.solvers._decomposition import GOAL_SHARE, Decomposition
from fastclf.solvers._stopping import Stopping
from kernels_jit.smo.side_by_side import Batch, solve_side_by_side
from kernels_jit.smo.steps import STEP_OVERHEAD
from kernels_jit.smo.working_set import Duals

_SMALL_ROWS, _SMALL_ELEMENTS = 2500, 1 << 17  # so that a problem's rows stay near its core
_FIRST_STEPS = 20  # for each variable; enough for most problems
_TRY_ELEMENTS, _LONG_TRIES = 100_000_000, 3  # steps × variables in one try: about a tenth of a second
_GROUP_ELEMENTS = 200_000_000  # variables² between two looks at the clock
_LATE_STEPS = 20  # that a problem still gets when time is up, so that the model is usable


class Problems(NamedTuple):
    """Problem t maximises target·β − kink × Σ|β| − ½ βᵀKβ over the entries starts[t]..starts[t + 1].

    Each entry is a row of X with low ≤ β ≤ high. `beta` is any start, and is solved in place.
    """

    rows: Array
    target: Array
    low: Array
    high: Array
    beta: Array
    starts: Array
    kink: float = 0.0


class DualSolver(NamedTuple):
    gram: Gram
    stopping: Stopping
    cache_bytes: float
    shrinking: bool

    def solve(self, problems: Problems) -> tuple[Array, Array]:
        """Each problem's intercept and steps."""
        count = len(problems.starts) - 1
        batch = Batch(*problems[:6], np.zeros(count, np.int64), np.full(count, np.inf), np.zeros(count))
        if batch.beta.any():
            _make_feasible(batch)
        sizes, settled = np.diff(batch.starts), np.zeros(count, bool)
        if isinstance(self.gram, TiledGram) and not problems.kink:
            small = np.flatnonzero(sizes <= min(_SMALL_ROWS, _SMALL_ELEMENTS / self.gram.packed_width))
            groups = np.cumsum(np.square(sizes[small] + STEP_OVERHEAD)) // _GROUP_ELEMENTS
            for group in np.split(small, np.flatnonzero(np.diff(groups)) + 1) if len(small) else ():
                settled[group] = self._try_side_by_side(self.gram, batch, group)
                with self.stopping.part(settled.mean(), 0):
                    self.stopping.report(batch.gap[group].max())
        for finished, t in enumerate(np.flatnonzero(~settled).tolist(), int(settled.sum())):
            with self.stopping.part(finished / count, 1 / count):
                self._decompose(batch, t, problems.kink)
        return batch.intercept, batch.steps

    def _try_side_by_side(self, gram: TiledGram, batch: Batch, group: Array) -> Array:
        """Which of these problems need nothing more. The decomposition takes the others on from where they are."""
        stopping, size = self.stopping, int(np.diff(batch.starts)[group].max())
        longest, left = _TRY_ELEMENTS // (size + STEP_OVERHEAD), group
        for budget in (min(_FIRST_STEPS * size, longest), *[longest] * _LONG_TRIES):
            spent = int(batch.steps[left].max())
            most = int(min(_LATE_STEPS if stopping.out_of_time() else budget, stopping.max_iter - spent))
            goal = GOAL_SHARE * stopping.tol
            solve_side_by_side(gram.X, gram.frame(np.float64), gram.kernel, batch, left, goal, most, self.cache_bytes)
            # Fewer steps than allowed mean a full cache or rounding, which another try would not mend.
            left = left[~(batch.gap[left] <= stopping.tol) & (batch.steps[left] >= spent + most)]
            if not len(left) or stopping.exhausted(spent + most):
                break
        # Rounding may hide a gap, which the decomposition knows how to explain.
        noise = gram.rounding(np.float64) * np.sqrt(np.add.reduceat(np.square(batch.beta), batch.starts[:-1])[group])
        stopped = stopping.fell_short & (stopping.out_of_time() | (batch.steps[group] >= stopping.max_iter))
        return (np.maximum(batch.gap[group], noise) <= stopping.tol) | stopped

    def _decompose(self, batch: Batch, t: int, kink: float) -> None:
        # Shuffled: equal slopes are taken in order, and neighbouring rows tend to be alike.
        entries = batch.starts[t] + np.random.default_rng(0).permutation(batch.starts[t + 1] - batch.starts[t])
        duals = Duals(batch.beta[entries], batch.target[entries], batch.low[entries], batch.high[entries])
        problem = ActiveSet(batch.rows[entries], duals, kink)
        solver = Decomposition(self.gram, self.stopping, self.cache_bytes, self.shrinking, int(batch.steps[t]))
        solver.solve(problem)
        batch.beta[entries], batch.intercept[t], batch.steps[t] = (
            problem.duals.beta,
            problem.intercept(),
            solver.steps,
        )


def _make_feasible(batch: Batch) -> None:
    """Bring a warm start within its bounds, and each problem's sum to zero."""
    beta = batch.beta
    for bound in (batch.low, batch.high):
        # A rescaled coefficient misses its bound by a rounding, and would count as free.
        np.copyto(beta, bound, where=np.abs(beta - bound) <= 1e-14 * np.abs(bound))
    beta.clip(batch.low, batch.high, beta)
    sums, magnitudes = np.add.reduceat(beta, batch.starts[:-1]), np.add.reduceat(np.abs(beta), batch.starts[:-1])
    for t in np.flatnonzero(np.abs(sums) > 1e-13 * magnitudes):
        own = beta[batch.starts[t] : batch.starts[t + 1]]
        # From as few variables as possible, since each one that moves has to be solved again.
        spare = np.maximum(own * np.sign(sums[t]), 0)
        own -= np.sign(sums[t]) * np.clip(abs(sums[t]) - (np.cumsum(spare) - spare), 0, spare)
