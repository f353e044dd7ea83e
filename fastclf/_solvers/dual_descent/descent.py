"""Dual coordinate descent, as in LIBLINEAR: where rows barely overlap, or the penalty is strong, few sweeps are needed.

The problem is Σ weight × loss(slack) + ½ ridge × Σ coefficient², where slack = margin − sign × score. The loss is the
hinge, half its square, half the slack's square, max(|slack| − ε, 0) or ln(1 + exp(slack)). It stops on the duality gap.
"""

import math

import numpy as np

from fastclf._features import read_only
from fastclf._solvers.dual_descent.rows import PROXIMAL, DualRows
from fastclf._solvers.stopping import Stopping
from fastclf._typing import Array
from kernels_jit.linear.dual_descent import (
    COST,
    ENOUGH,
    EPSILON,
    EPSILON_INSENSITIVE,
    FIELDS,
    HINGE,
    IMBALANCE,
    LOG_ODDS,
    MARGIN,
    MULTIPLIER,
    PROGRESS,
    SIGN,
    SQUARE,
    STATES,
    SWEEPS,
    Proximal,
    SweepPlan,
    check_duals,
    serial_scores,
    sweep_duals,
)
from kernels_jit.linear.gradient_step import Examples, gradient_step
from kernels_jit.linear.losses import SIGMOID, SQUARED, SQUARED_HINGE
from kernels_jit.runtime import end_if_cancelled
from kernels_jit.simd.vector import OCTET

_MOST_SWEEPS = 50  # in a round
# A round reads so many times X's size. Under a hinge it is short, since the rows at rest change.
_HINGE_READS, _READS = 2, 6
_STALE = 3e-3  # of a hinge's progress in a round's best sweep, from where the rows at rest matter more
_SETTLING_ROUNDS, _VIOLATING_SHARE = 4, 20
_ON_MARGIN = 0.02  # the spread of slacks over which a resumed hinge's multipliers go from 0 to 1
_BATCH_ENTRIES = 10_000_000  # between two looks at Ctrl-C
_SERIAL_ENTRIES = 1 << 18
_RUN_ENTRIES, _LEAST_RUNS = 200, 20_000  # many short rows are visited in runs, which miss the cache less
_INTERCEPT_PULL = 8  # the intercept's error then falls some threefold in a sweep, or more
_FIRST_LOG_ODDS = -700  # the multiplier is then zero within rounding


def gap_goal(is_smooth: bool, tol: float) -> float:
    """The relative duality gap that `tol` stands for."""
    return max(tol**2, 1e-14) if is_smooth else max(tol / 10, 1e-10)


class DualDescent:
    """A free intercept asks for Σ weight × multiplier × sign = 0. It is updated after each sweep, as that
    constraint's Lagrange multiplier.

    That is a proximal step on a constant column. Dominant columns take such steps too: they are standardised, which
    leaves them next to no penalty, and each sweep is penalised for moving their coefficients instead.
    """

    def __init__(
        self, rows: DualRows, loss: int, signs: Array | float, margins: Array | float, ridge: float, epsilon: float = 0
    ) -> None:
        self._rows, self._loss, self._ridge, self.rounds = rows, loss, ridge, 0
        self._epsilon, self._is_smooth = epsilon, loss not in (HINGE, EPSILON_INSENSITIVE)
        self._padded = np.zeros((1, len(rows.centre) + OCTET))
        self._theta = self._padded[:, : len(rows.centre) + 1]
        self._w, self._state = self._padded.T if rows.is_sparse else self._padded, np.zeros(STATES)
        self._duals = np.zeros((len(rows.weights), FIELDS))
        fields = self._duals.T
        fields[SIGN], fields[MARGIN], fields[SQUARE], fields[LOG_ODDS] = signs, margins, rows.squares, _FIRST_LOG_ODDS
        if loss == EPSILON_INSENSITIVE:
            fields[EPSILON] = epsilon
        fields[COST], self.multipliers = rows.weights / ridge, fields[MULTIPLIER]
        # Under a strong penalty, only the second lets the intercept keep up.
        constant = float(rows.has_intercept * max(PROXIMAL * rows.mean_square, _INTERCEPT_PULL / fields[COST].sum()))
        ridges = rows.units[rows.dominant] ** -2
        self._proximal = Proximal(constant, rows.dominant, ridges, np.zeros(len(ridges)))

    def resume(self, start: Array) -> None:
        """For the two hinges: take the multipliers at `start`, scaled as suits the dual problem best."""
        rows, start, costs = self._rows, self._rows.own_theta(start), self._duals[:, COST]
        signs, is_squared = self._duals[:, SIGN], self._loss == SQUARED_HINGE
        slacks = 1 - signs * rows.scores(start)
        multipliers = slacks.clip(0) if is_squared else (0.5 + slacks / _ON_MARGIN).clip(0, 1)
        factors = read_only(-multipliers * costs * signs), read_only(np.empty(0))
        theta = gradient_step(SQUARED, Examples(rows.matrix, rows.centre, *factors), 0 * start)[1]
        scale = min(1, costs @ multipliers / (theta[0, :-1] @ theta[0, :-1] + is_squared * costs @ multipliers**2))
        if scale > 0 and np.isfinite(theta).all():
            self.multipliers[:], self._theta[:] = scale * multipliers * (costs > 0), scale * theta
            self._state[IMBALANCE] = self._theta[0, -1]
            self._theta[0, -1] = scale * start[0, -1] * rows.has_intercept
            self._proximal.offsets[:] = scale * (start - theta)[0, rows.dominant]
            self._theta[0, rows.dominant] += self._proximal.offsets

    @property
    def theta(self) -> Array:
        return self._rows.given_theta(self._theta)

    def minimise(self, most_stalls: int, stopping: Stopping) -> bool:
        """Whether it ended the fit. It gives up when so many rounds fail to halve the gap."""
        is_smooth, room = self._is_smooth, np.empty(len(self._duals), np.int64)
        movable, _ = self._check(room)
        goal, enough, last_halved, halved_at = gap_goal(is_smooth, stopping.tol), 0.0, math.inf, 0
        while self.rounds < halved_at + most_stalls:
            if stopping.exhausted(self.rounds):
                return True
            if not is_smooth and self.rounds >= _SETTLING_ROUNDS:
                self._round(self._most_violating(movable), 0.0)
            progress = self._round(movable, enough)
            (movable, gap), self.rounds = self._check(room), self.rounds + 1
            if not math.isfinite(gap):
                break
            stopping.report(math.sqrt(gap) if is_smooth else gap, self.rounds)
            if gap <= goal:
                return True
            if gap <= last_halved / 2:
                last_halved, halved_at = gap, self.rounds
            enough = progress * goal / gap / 2 * is_smooth  # a smooth loss's gap shrinks as the progress does
        return False

    def _most_violating(self, movable: Array) -> Array:
        """Under the plain hinge, nearly equal rows trade their multipliers in tiny steps, and need more sweeps."""
        slacks = self._duals[movable, MARGIN] - self._duals[movable, SIGN] * self._scores[movable]
        violations = np.abs(np.abs(slacks) - self._epsilon)
        return movable[np.argsort(-violations, kind="stable")[: len(movable) // _VIOLATING_SHARE]]

    def _round(self, movable: Array, enough: float) -> float:
        """Sweeps, until one makes little `enough` progress. Returns the last one's."""
        rows, state, count = self._rows, self._state, len(self._duals)
        entries, is_hinge = rows.X.size // count + 1, self._loss in (HINGE, SQUARED_HINGE, EPSILON_INSENSITIVE)
        sweeps = min(_MOST_SWEEPS, (_HINGE_READS if is_hinge else _READS) * count // max(1, len(movable)))
        run = min(max(1, _RUN_ENTRIES // entries), 1 + count // _LEAST_RUNS)
        plan = SweepPlan(int(state[SWEEPS]) + sweeps, run, max(1, _BATCH_ENTRIES // entries), _STALE * is_hinge)
        state[ENOUGH], problem = enough, (self._loss, rows.matrix, rows.centre, movable, self._duals)
        end_if_cancelled()
        while not sweep_duals(*problem, self._w, self._theta[0], self._proximal, plan, state):
            end_if_cancelled()
        return float(state[PROGRESS])

    def _current_scores(self) -> Array:
        rows, scores = self._rows, np.zeros((1, len(self._duals)))
        if not (self._state[SWEEPS] or self._theta.any()):
            return scores[0]
        if rows.X.size > _SERIAL_ENTRIES:
            return rows.scores(self._theta)
        serial_scores(rows.matrix, rows.centre, self._w, self._theta[0, -1], scores)
        return scores[0]

    def _check(self, room: Array) -> tuple[Array, float]:
        """The rows that can move, listed in `room`, and the relative gap."""
        rows, coef, self._scores = self._rows, self._theta[0, :-1], self._current_scores()
        count, loss, gap, spread = check_duals(self._loss, self._duals, self._scores, room)
        coef, gap = coef / rows.units if len(rows.dominant) else coef, max(gap, 0.0) + self._proximal_gap(spread)
        return room[:count], gap and float(gap / (loss + coef @ coef / 2))

    def _proximal_gap(self, spread: float) -> float:
        """About the most that moving the intercept and the dominant columns' coefficients can lower the objective."""
        rows = self._rows
        residual = np.float64(abs(self._state[IMBALANCE]) * rows.has_intercept)
        if len(rows.dominant):
            # What the duals make of those coefficients, less what their own penalty calls for.
            coef, (_, _, ridges, offsets) = self._theta[0, rows.dominant], self._proximal
            residual += np.abs(coef - offsets - coef * ridges).sum() / math.sqrt(PROXIMAL * rows.mean_square)
        if not (self._is_smooth and residual):
            return float(residual)
        # An intercept's curvature is at least one row's.
        curvature = spread if self._loss == SIGMOID else rows.heaviest / self._ridge
        return float(residual**2 * rows.mean_square + residual**2 / curvature)
