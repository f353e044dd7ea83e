"""Solving a batch of dual problems: small ones side by side, large ones in turn."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fastclf._jobs import serial_blas
from fastclf.gram._given import CallableGram
from fastclf.gram._interface import Gram
from fastclf.gram._tiled import TiledGram
from fastclf.solvers._active_set import Array
from fastclf.solvers._decomposition import GOAL_SHARE, Decomposition
from fastclf.solvers._kernel_rows import cache_pays, most_bytes
from fastclf.solvers._stopping import Stopping
from kernels_jit.runtime import run_jobs, usable_threads
from kernels_jit.smo.side_by_side import Batch, Limits, solve_side_by_side
from kernels_jit.smo.steps import STEP_OVERHEAD

_SMALL_ROWS, _SMALL_ELEMENTS = 2500, 1 << 17  # so that a problem's rows stay near its core
_MIDDLING_ROWS = 20_000
_FIRST_STEPS = 20  # for each variable; enough for most problems
_TRY_ELEMENTS, _LONG_TRIES = 100_000_000, 3  # steps × variables in one try: about a tenth of a second
_GROUP_ELEMENTS = 200_000_000  # variables² between two looks at the clock
_LATE_STEPS = 20  # that a problem still gets when time is up, so that the model is usable


class Problems(NamedTuple):
    """Problem t maximises target·β − kink × Σ|β| − ½ βᵀKβ over the entries starts[t]..starts[t + 1].

    Each entry is a row of X with low ≤ β ≤ high. These three have a row for each stage: one set of bounds, such
    as a fold's at one C. Stages share kernel rows. Where `growth[stage]` is not zero, the bounds are that many
    times those of the stage before, which is then the start. Else `beta` is, and all is solved in place.
    """

    rows: Array
    target: Array
    low: Array
    high: Array
    beta: Array
    starts: Array
    growth: Array
    kink: float = 0.0


class DualSolver(NamedTuple):
    """Without `certified`, a solution that float32 can find is not checked in float64: for fits that only score."""

    gram: Gram
    stopping: Stopping
    cache_bytes: float
    shrinking: bool
    certified: bool = True

    def solve(self, problems: Problems) -> tuple[Array, Array]:
        """The intercepts and steps, indexed by [stage, problem]."""
        shape = stages, _ = len(problems.growth), len(problems.starts) - 1
        batch = Batch(*problems[:7], np.zeros(shape, np.int64), np.full(shape, np.inf), np.zeros(shape))
        for stage in np.flatnonzero(batch.beta.any(axis=1)):
            _make_feasible(batch.beta[stage], batch.low[stage], batch.high[stage], batch.starts)
        sizes, settled = np.diff(batch.starts), np.zeros(shape, bool)
        if isinstance(self.gram, TiledGram) and not problems.kink:
            limit = min(_SMALL_ROWS, _SMALL_ELEMENTS / self.gram.packed_width, math.sqrt(self.cache_bytes / 8))
            small = np.flatnonzero(sizes <= limit)
            groups = np.cumsum(stages * np.square(sizes[small] + STEP_OVERHEAD)) // _GROUP_ELEMENTS
            for group in np.split(small, np.flatnonzero(np.diff(groups)) + 1) if len(small) else ():
                settled[:, group] = self._try_side_by_side(self.gram, batch, group)
                with self.stopping.part(settled.mean(), 0):
                    self.stopping.report(batch.gap[:, group].max())
        if not settled.all():
            self._decompose_all(batch, ~settled, problems.kink)
        return batch.intercept, batch.steps

    def _decompose_all(self, batch: Batch, unsettled: Array, kink: float) -> None:
        sizes, jobs = np.diff(batch.starts), []
        for t in np.flatnonzero(unsettled.any(axis=0)).tolist():
            stages = np.flatnonzero(unsettled[:, t])
            shares_rows = len(stages) > 1 and cache_pays(self.gram, int(sizes[t]), self.cache_bytes)
            chains = [stages] if shares_rows else np.split(stages, np.flatnonzero(batch.growth[stages[1:]] == 0) + 1)
            jobs += [(batch, t, chain.tolist(), shares_rows, kink) for chain in chains]
        size = int(sizes[unsettled.any(axis=0)].max())
        # Fewer workers rather than a smaller cache for each, so that the result does not depend on the threads.
        workers = min(
            usable_threads(), len(jobs), int(self.cache_bytes / most_bytes(self.gram, size, self.cache_bytes))
        )
        # Between its sweeps, a problem of middling size would leave all threads but one idle.
        middling = size <= _MIDDLING_ROWS and workers >= max(2, usable_threads() / 4)
        if middling and not isinstance(self.gram, CallableGram):  # a user's function may not be safe on threads
            alone = self._replace(stopping=self.stopping.silent())

            def show(finished: int) -> None:
                self.stopping.advance(finished / len(jobs))

            with serial_blas():
                run_jobs([partial(alone._decompose, *job) for job in jobs], workers, show)
            return
        for finished, job in enumerate(jobs):
            with self.stopping.part(finished / len(jobs), 1 / len(jobs)):
                self._decompose(*job)

    def _try_side_by_side(self, gram: TiledGram, batch: Batch, group: Array) -> Array:
        """Which of these problems' stages need nothing more. The decomposition takes the others on from there."""
        stopping, size = self.stopping, int(np.diff(batch.starts)[group].max())
        firsts = np.flatnonzero(batch.growth == 0)
        chains = np.column_stack([firsts, np.append(firsts[1:], len(batch.growth))])
        tasks = np.column_stack([np.repeat(group, len(chains)), np.tile(chains, (len(group), 1))])
        longest = _TRY_ELEMENTS // (size + STEP_OVERHEAD)
        for budget in (min(_FIRST_STEPS * size * int(np.diff(chains).max()), longest), *[longest] * _LONG_TRIES):
            budget = _LATE_STEPS if stopping.out_of_time() else budget
            limits = Limits(GOAL_SHARE * stopping.tol, budget, int(min(stopping.max_iter, 2**62)))
            solve_side_by_side(gram.X, gram.frame(np.float64), gram.kernel, batch, tasks, limits, self.cache_bytes)
            steps, unsolved = batch.steps[:, group], ~(batch.gap[:, group] <= stopping.tol)
            stopped = (steps >= stopping.max_iter) | stopping.out_of_time()
            if (unsolved & stopped).any():
                stopping.exhausted(steps[unsolved].max())
            places, stages = np.nonzero((unsolved & ~stopped).T)
            if not len(stages):
                break
            tasks = np.column_stack([group[places], stages, stages + 1])
        # Rounding may hide a gap, which the decomposition knows how to explain.
        squares = np.add.reduceat(np.square(batch.beta), batch.starts[:-1], axis=1)[:, group]
        return np.where(unsolved, stopped, gram.rounding(np.float64) * np.sqrt(squares) <= stopping.tol)

    def _decompose(self, batch: Batch, t: int, stages: list[int], shares_rows: bool, kink: float) -> None:
        # Shuffled: a block takes violators in order, and neighbouring rows tend to be alike.
        order = batch.starts[t] + np.random.default_rng(0).permutation(batch.starts[t + 1] - batch.starts[t])
        solver, entries = None, order
        for done, stage in enumerate(stages):
            # A stage that was tried side by side has a better start of its own.
            growth = float(batch.growth[stage]) if batch.gap[stage, t] == math.inf else 0
            if solver is None or not (growth or shares_rows):
                entries = order if shares_rows else order[batch.low[stage, order] < batch.high[stage, order]]
                solver = Decomposition(
                    self.gram,
                    self.stopping,
                    self.cache_bytes,
                    self.shrinking,
                    self.certified,
                    batch.rows[entries],
                    batch.target[entries],
                    kink,
                )
            if not len(entries):
                continue
            bounds = batch.low[stage, entries], batch.high[stage, entries]
            with self.stopping.part(done / len(stages), 1 / len(stages)):
                if growth:
                    solver.grow(*bounds, growth)
                else:
                    solver.start(*bounds, batch.beta[stage, entries])
                batch.steps[stage, t] = solver.solve(int(batch.steps[stage, t]))
            batch.beta[stage, entries], batch.intercept[stage, t] = (
                solver.problem.duals.beta,
                solver.problem.intercept(),
            )


def _make_feasible(beta: Array, low: Array, high: Array, starts: Array) -> None:
    """Bring a warm start within its bounds, and each problem's sum to zero."""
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
