"""A quadratic with an L1 penalty over a working set: cyclic coordinate descent with Anderson extrapolation.

It reads the columns, and moves to their Gram matrix once the sweeps have cost as much. The caller says when to stop.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastclf._routes import Route
from fastclf._solvers.factors.cholesky import UNDERFLOW
from fastclf._solvers.l1.columns import ColumnStore, batches
from fastclf._solvers.l1.gram import ENTRY_COST, GramDescent
from fastclf._solvers.linear.penalty import Penalty
from fastclf._solvers.newton.curvature import MOST_PREDICTED
from fastclf._solvers.stopping import Stopping
from fastclf._typing import Array
from kernels_jit.linear.column_descent import Curvature, fill_gram_rows, measure_columns, moves_of, sweep_columns

WORKING_GRAM = Route("a working set's Gram matrix")

_LEAST_NEWCOMERS = 100
LARGEST_GRAM = 3000
CHEAP_GRAM = 3e6  # entries read
_CALL_COST = 2e4  # the overhead of one row of a Gram matrix, in entries read
_SWEEP_CALLS = 8  # times as many for one sweep
_MOST_SWEEPS = 1000
_HISTORY = 5  # sweeps that an extrapolation combines
_VISIT_COST = 30  # the entries that could be read during the rest of a coordinate's step
_SECOND_VISITS = 0.2  # of a sweep's cost


class SweepProgress(NamedTuple):
    sweeps: int
    entries: int  # read so far
    last_decrease: float
    decrease: float
    violation: float  # the largest KKT violation that the last sweep met


def working_set(scores: int, w: Array, gradient: Array, penalty: Penalty) -> tuple[Array, bool]:
    """The non-zero places of flat w, as many again of the worst KKT violators, and whether those are all."""
    sizes, l1 = -gradient if penalty.positive else np.abs(gradient), penalty.l1
    is_zero = w == 0
    support, violators = np.flatnonzero(~is_zero), np.flatnonzero((sizes > l1) & is_zero)
    room = max(_LEAST_NEWCOMERS, len(support), min(len(violators), scores) // 10)
    if not penalty.ridge and len(support) + room > scores:
        # An optimum needs no more coefficients than there are scores to fit.
        room = max(_LEAST_NEWCOMERS, scores // 10, scores - len(support))
    complete = len(violators) <= room
    if not complete:
        violators = violators[np.argpartition(-sizes[violators], room)[:room]]
    return np.sort(np.concatenate([support, violators])), complete


def least_curvature(gradient: Array, l1: float, value: float) -> Array:
    """Rows far on their wrong side have a gradient and no curvature. This much gives them a finite step."""
    return ((np.abs(gradient) - l1).clip(0) / np.sqrt(MOST_PREDICTED * value)) ** 2


def intercepts_inverse(hessian: Array, gradient: Array, value: float) -> Array:
    """The inverse of the intercepts' Hessian, among the moves that change a prediction."""
    diagonal = np.maximum(hessian.diagonal() * (1 + 1e-13), least_curvature(gradient, 0, value))
    scales = np.where(diagonal > UNDERFLOW, diagonal, np.inf) ** -0.5
    scaled = hessian * np.outer(scales, scales)
    np.fill_diagonal(scaled, 1)
    if len(hessian) > 1 and scales.any():
        shift = np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0)
        scaled += np.outer(shift, shift) / (shift @ shift)
    return np.linalg.inv(scaled) * np.outer(scales, scales)


class ColumnDescent:
    """A quadratic in the coefficients (output[c], columns[c]), with the intercepts at their best.

    `own` and `shares` are as in the kernels. `inverse` is that of the intercepts' Hessian, or zero without them.
    """

    def __init__(
        self, X: ColumnStore, output: Array, columns: Array, own: Array, shares: Array, inverse: Array, limits: Stopping
    ) -> None:
        self._X, self._inverse, self._stopping = X.select(output, columns), inverse, limits
        size, outputs = len(columns), len(own)
        cross, squares = np.empty((size, outputs)), np.empty(size)
        self._batches = batches(self._X, np.arange(size), outputs)
        measure_columns(self._X, Curvature(own, shares, cross, cross), squares)
        self._H = Curvature(own, shares, cross, cross @ inverse)
        self.diagonal = np.maximum(squares - (cross * self._H.means).sum(axis=1), 1e-14 * squares)
        self._moved = np.zeros(own.size + bool(len(shares)) * X.rows + outputs)
        self._lengths = self._X.stop - self._X.first
        self.cost = 0.0  # of the work so far, in entries read
        # The squares of `moved`, with these weights, add up to the moves' curvature with the intercepts held still.
        self._metric = np.divide(1, own, out=np.zeros_like(own), where=own > 1e-300).ravel()
        if len(shares):
            self._metric = np.append(self._metric, -own.sum(axis=0))

    def minimise(
        self,
        w: Array,
        gradient: Array,
        intercept_gradient: Array,
        value: float,
        penalty: Penalty,
        is_settled: Callable[[SweepProgress], bool],
    ) -> Array:
        """Update w, and return the intercepts' step. `gradient` and `value` are those at w, with the ridge."""
        self._penalty, self._start, self._w = penalty, w.copy(), w
        self._gradient = gradient - self._H.means @ intercept_gradient
        self._ridges = np.maximum(penalty.ridge, least_curvature(self._gradient, penalty.l1, value) - self.diagonal)
        if len(w) and not self._descend(value, is_settled):
            self._finish_on_gram(value)
        return -self._inverse @ intercept_gradient - (w - self._start) @ self._H.means

    def _visits(self) -> list[Array]:
        """A sweep's batches. Short columns cost little and converge slowest, so they have a second visit."""
        order = np.argsort(self._lengths, kind="stable")
        costs = (self._lengths[order] + _VISIT_COST).cumsum()
        short = order[(costs <= _SECOND_VISITS * costs[-1]) & (2 * self._lengths[order] < self._lengths.mean())]
        return self._batches + batches(self._X, np.sort(short))

    def _descend(self, value: float, is_settled: Callable[[SweepProgress], bool]) -> bool:
        """Whether sweeps end the work before they have cost as much as the Gram matrix."""
        w, size, entries = self._w, len(self._w), int(self._lengths.sum())
        gram_cost = size * (entries / 2 + len(self._moved) + _CALL_COST)
        if WORKING_GRAM.taken(gram_cost <= CHEAP_GRAM):
            self.cost = gram_cost
            return False
        diagonal, (l1, _, positive), decrease = self.diagonal + self._ridges, self._penalty, 0.0
        arguments = self._gradient - self._ridges * w, self._ridges, diagonal, l1, positive, w, self._moved
        visits, history = self._visits(), deque[tuple[Array, Array, Array]](maxlen=_HISTORY)
        for sweeps in range(1, _MOST_SWEEPS):
            before = w.copy()
            last_decrease = sum(sweep_columns(self._X, self._H, batch, *arguments) for batch in visits)
            decrease, change = decrease + last_decrease, w - before
            violation = np.abs(change * diagonal).max()
            progress = SweepProgress(sweeps, 2 * entries * sweeps, last_decrease, decrease, violation)
            self._stopping.spend(ENTRY_COST * (2 * entries + _SWEEP_CALLS * _CALL_COST))
            self.cost = progress.entries + sweeps * _SWEEP_CALLS * _CALL_COST
            is_descending = 0 < last_decrease <= decrease < MOST_PREDICTED * value
            if is_settled(progress) or not is_descending or self._stopping.out_of_time():
                break
            if WORKING_GRAM.taken(size <= LARGEST_GRAM and self.cost >= gram_cost):
                return False
            history.append((change * np.sqrt(diagonal), w.copy(), self._moved.copy()))
            if len(history) > 2:
                decrease += self._extrapolate(*map(np.array, zip(*history, strict=True)))
        return True

    def _value(self, w: Array, moved: Array) -> float:
        change, outputs = w - self._start, len(self._inverse)
        curved = (moved[:-outputs] * self._metric) @ moved[:-outputs] + (change @ self._H.cross) @ moved[-outputs:]
        growth = (np.abs(w) - np.abs(self._start)).sum()
        return float(change @ (self._gradient + self._ridges / 2 * change) + curved / 2 + self._penalty.l1 * growth)

    def _extrapolate(self, changes: Array, points: Array, moves: Array) -> float:
        """Anderson's method: go to the mix of the last points whose changes cancel best, if that is lower."""
        products = changes @ changes.T
        if not 0 < (trace := products.trace()) < np.inf:
            return 0.0
        mix = np.linalg.solve(products / trace + 1e-10 * np.eye(len(products)), np.ones(len(products)))
        w, moved = mix / mix.sum() @ points, mix / mix.sum() @ moves
        # The penalty has a corner at zero, so a coefficient that would cross stops there.
        flipped = np.flatnonzero(np.sign(w) != np.sign(self._w))
        if len(flipped):
            moved += moves_of(self._X, self._H, flipped, -w)
        w[flipped] = 0
        decrease = self._value(self._w, self._moved) - self._value(w, moved)
        if not decrease > 0:
            return 0.0
        self._w[:], self._moved[:] = w, moved
        return decrease

    def _finish_on_gram(self, value: float) -> None:
        size, (l1, _, positive) = len(self._w), self._penalty
        gram, row_costs = np.zeros((size, size)), self._lengths.cumsum() - self._lengths + _CALL_COST
        for batch in batches(self._X, np.arange(size), size):
            fill_gram_rows(self._X, self._H, batch, self._moved, gram)
            self._stopping.spend(ENTRY_COST * row_costs[batch].sum())
            if self._stopping.out_of_time():
                return
        gram += gram.T
        np.fill_diagonal(gram, self.diagonal + self._ridges)
        gradient = self._gradient + gram @ (self._w - self._start)
        GramDescent(gram, positive, self._stopping).minimise(self._w, gradient, l1, MOST_PREDICTED * value)
