"""Solving a batch of dual problems: small ones side by side, large ones in turn."""

from typing import NamedTuple

import numpy as np

from fastclf.gram._tiled import TiledGram
from fastclf.solvers._active_set import ActiveSet, Array
from fastclf.solvers._decomposition import GOAL_SHARE, Decomposition
from fastclf.solvers._stopping import Stopping
from kernels_jit.smo.side_by_side import Batch, solve_side_by_side
from kernels_jit.smo.steps import Duals

_SMALL_ROWS, _SMALL_ELEMENTS = 2500, 1 << 17  # so that a problem's rows stay near its core
_SMALL_STEP_ELEMENTS = 100_000_000  # steps × rows that one try may take: about a tenth of a second
_GROUP_ENTRIES = 200_000  # between two looks at the clock


class Problems(NamedTuple):
    """Problem t maximises target·β − kink × Σ|β| − ½ βᵀKβ over the entries starts[t]..starts[t + 1].

    Each entry is a row of X with low ≤ β ≤ high. `beta` sums to zero in each problem; it is solved in place.
    """

    rows: Array
    target: Array
    low: Array
    high: Array
    beta: Array
    starts: Array
    kink: float = 0.0


class DualSolver(NamedTuple):
    gram: TiledGram
    stopping: Stopping
    cache_bytes: float
    shrinking: bool

    def solve(self, problems: Problems, done: float = 0, share: float = 1) -> tuple[Array, Array]:
        """Each problem's intercept and steps. They are a `share` of the fit, for the progress bar."""
        count = len(problems.starts) - 1
        batch = Batch(*problems[:6], np.zeros(count, np.int64), np.full(count, np.inf), np.zeros(count))
        if not problems.kink:
            self._try_small(batch, done, share)
        # Rounding may hide a gap; the decomposition knows how to say so.
        noise = self.gram.rounding(np.float64) * np.sqrt(np.add.reduceat(batch.beta**2, batch.starts[:-1]))
        unsolved = np.flatnonzero(~(np.maximum(batch.gap, noise) <= self.stopping.tol))
        for t in unsolved.tolist():
            self.stopping.begin_part(done + share * t / count, share / count)
            self._decompose(batch, t, problems.kink)
        return batch.intercept, batch.steps

    def _try_small(self, batch: Batch, done: float, share: float) -> None:
        sizes = np.diff(batch.starts)
        small = np.flatnonzero(sizes <= min(_SMALL_ROWS, _SMALL_ELEMENTS / len(self.gram.centre)))
        if not len(small):
            return
        gram, goal, largest = self.gram, GOAL_SHARE * self.stopping.tol, int(sizes[small].max())
        most = int(min(self.stopping.max_iter, _SMALL_STEP_ELEMENTS // (largest + 200)))
        solve_side_by_side(gram.X, gram.frame(np.float64), gram.kernel, batch, small, goal, most, self.cache_bytes)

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
