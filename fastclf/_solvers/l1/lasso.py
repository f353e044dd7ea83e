"""The elastic net: ½ Σ weight × error² + l1 × Σ|w| + ½ ridge × Σw², by coordinate descent.

It works on the Gram matrix of tall data, or on a working set of the columns of wide data. It stops when the duality gap
is within `tol` of the objective.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._features import check_values, read_only
from fastclf._routes import Route
from fastclf._solvers.interior.central_path import ConvexProblem
from fastclf._solvers.interior.design import design_of
from fastclf._solvers.interior.handover import better_of, interior_minimum, step_cost, weighted_rows, with_handover
from fastclf._solvers.interior.terms import squared_error
from fastclf._solvers.l1.columns import by_columns, combination
from fastclf._solvers.l1.gram import GramDescent
from fastclf._solvers.l1.kept_gram import KeptGram
from fastclf._solvers.l1.working_set import (
    CHEAP_GRAM,
    LARGEST_GRAM,
    WORKING_GRAM,
    ColumnDescent,
    SweepProgress,
    working_set,
)
from fastclf._solvers.least_squares.choice import best_problem, suits_moments
from fastclf._solvers.least_squares.problem import LeastSquares
from fastclf._solvers.least_squares.sums import Sums, product_sums
from fastclf._solvers.linear.losses import SquaredLoss
from fastclf._solvers.linear.objective import Objective, Solution
from fastclf._solvers.linear.penalty import Penalty
from fastclf._solvers.linear.standardisation import HIDDEN
from fastclf._solvers.stopping import Stopping
from fastclf._sources.mapped import Mapped
from fastclf._sources.source import Source, in_memory
from fastclf._typing import Array
from kernels_jit.linear.duality import ROUNDING, duality_gap
from kernels_jit.linear.gram_descent import sparse_combination
from kernels_jit.linear.small_lasso import descend_in_turn
from kernels_jit.runtime import end_if_cancelled

LASSO_MOMENTS = Route("descent on the Gram matrix")
LASSO_ONE_CALL = Route("small problems in one call")

_ONE_CALL_WIDTH, _EASY_ROUNDS = 256, 15
_CALL_ENTRIES = 2_000_000  # of the Gram matrix, over all problems between two looks at Ctrl-C
_NARROW = 500  # columns whose moments cost no more than a few rounds on a working set
_TALL = 50  # rows for each column, beyond which copying the working set would cost too much memory
_SQUARE_COST, _FIT_OVERHEAD = 1000, 6e6  # in multiply-adds
_REFINEMENTS = 6
_MOST_STALLS = 10  # rounds in a row that lower neither the objective nor the gap
_MOST_EXCUSED = 1e-6  # of the objective, that the gap may leave out as the gradient's rounding
_LEAST_TOL = 1e-10  # that passes over the residuals are made for
_OVERFLOW = "The weighted sums of squares of X or y overflow. Scale X, y or sample_weight."


class _Error(NamedTuple):
    """Of the squared error alone: half its gradient at w, and its value."""

    w: Array
    gradient: Array
    squares: float


class _Gap(NamedTuple):
    """As `duality_gap` gives them."""

    gap: float
    value: float
    violation: float
    size: float


class LassoProblem(LeastSquares):
    """For each target: Σ weight × error² / (2 Σ weight) + α (l1_ratio × Σ|w| + (1 − l1_ratio) × Σw² / 2)."""

    def __init__(self, source: Source, has_intercept: bool, positive: bool, stopping: Stopping) -> None:
        self._source, self._has_intercept, self._positive, self._stopping = source, has_intercept, positive, stopping
        self.width, self._step_cost = source.shape[1], step_cost(source)
        self.columns.watch(stopping)
        self._without_l1: LeastSquares | None = None
        self._least_gap, self._least_value, self._stalls = math.inf, math.inf, 0

    def largest_alpha(self, l1_ratio: float) -> float:
        """The least α at which the first target's coefficients are all zero."""
        gradient = self._at_zero(0).gradient
        largest = float((-gradient if self._positive else np.abs(gradient)).max(initial=0))
        return largest / (self.sums.weight * l1_ratio)

    def descend(self, theta: Array, alpha: float, l1_ratio: float) -> tuple[Array, Array]:
        """Take θ, which has a row for each target, to the optimum. Returns each target's iterations and gap."""
        total = float(alpha) * float(self.sums.weight)
        penalty = Penalty(total * float(l1_ratio), total * (1 - float(l1_ratio)), bool(self._positive))
        iterations, gaps = np.ones(len(theta), np.int32), np.zeros(len(theta))
        if not math.isfinite(total):
            raise ValueError("alpha times the total weight overflows. Scale alpha or sample_weight.")
        if not penalty.l1:
            self._without_l1 = self._without_l1 or best_problem(
                self._source, self._has_intercept, self._stopping, alpha=total, positive=self._positive
            )
            theta.T[:], iterations, _ = self._without_l1.solve(np.full(len(theta), total))
            return iterations, gaps
        if self._positive:
            theta.clip(0, out=theta)
        l1s, ridges = np.full(len(theta), penalty.l1), np.full(len(theta), penalty.ridge)
        solved = self._solve_easy(theta, np.arange(len(theta)), l1s, ridges, iterations, gaps)
        for target in range(solved, len(theta)):
            with self._stopping.part(target / len(theta), 1 / len(theta)):
                iterations[target], gaps[target] = self._checked_descent(target, theta[target], penalty)
        return iterations, gaps / self.sums.weight

    def follow_path(self, start: Array, alphas: Array, l1_ratio: float) -> Array:
        """The first target's optimum at each of these falling penalties. Each fit starts from the last."""
        count, path, totals = len(alphas), np.tile(start, (len(alphas), 1)), alphas * self.sums.weight
        penalties, results = (totals * l1_ratio, totals * (1 - l1_ratio)), (np.empty(count, np.int32), np.empty(count))
        for a in range(self._solve_easy(path, np.zeros(count, int), *penalties, *results), count):
            path[a] = path[max(a - 1, 0)]
            with self._stopping.part(a / count, 1 / count):
                self.descend(path[a : a + 1], alphas[a], l1_ratio)
        return path

    def _solve_easy(self, theta: Array, targets: Array, l1s: Array, ridges: Array, rounds: Array, gaps: Array) -> int:
        """Solve as many of the first problems as need no safeguard, and return their number."""
        return 0

    def _checked_descent(self, target: int, w: Array, penalty: Penalty) -> tuple[int, float]:
        """Coordinate descent, and an interior-point method where that is slow or its gap is lost in rounding."""
        gap = 0.0

        def descend() -> Solution:
            nonlocal gap
            iterations, gap = self._descend(target, w, penalty)
            if self._is_gap_unresolved and self._step_cost < math.inf:
                self._stopping.fall_short(HIDDEN)
            return Solution(w[None], iterations)  # without the intercept, which only `finish` needs

        def finish(rough: Solution) -> Solution:
            nonlocal gap
            X, targets, weights = weighted_rows(self.columns.source)
            design = design_of(X, self.columns.centre, self._has_intercept)
            loss = squared_error(targets[:, target] - level, weights)
            problem = ConvexProblem(design, loss, penalty, self.columns.sizes)
            found = interior_minimum(problem, self._stopping, 1)
            gap = found.gap * problem.value(found.theta)
            start = np.append(w, w @ (self.columns.origin - self.sums.means[: self.width]))[None]
            return better_of(rough._replace(theta=start), problem, *found[:2])

        level = self.sums.means[self.width + target]
        theta, iterations = with_handover(descend, finish, self.columns, self._step_cost, self._stopping)
        w[:] = theta[0, : self.width]
        return iterations, gap

    def _at_zero(self, target: int) -> _Error:
        raise NotImplementedError

    def _descend(self, target: int, w: Array, penalty: Penalty) -> tuple[int, float]:
        raise NotImplementedError

    def _is_done(self, found: _Gap, iterations: int) -> bool:
        if not math.isfinite(found.gap + found.value):
            raise ValueError("The coefficients overflow. Scale X or y.")
        self._stopping.report(found.gap / found.value if found.value else 0, iterations)
        self._is_gap_unresolved = ROUNDING * found.size**2 > _MOST_EXCUSED * found.value
        if found.gap <= self._stopping.tol * found.value:
            return True
        if iterations <= 1:
            self._least_gap = self._least_value = math.inf
        stalled = found.gap >= self._least_gap and found.value >= self._least_value
        self._least_gap, self._least_value = min(found.gap, self._least_gap), min(found.value, self._least_value)
        self._stalls = self._stalls + 1 if stalled else 0
        if self._stalls >= _MOST_STALLS:
            self._stopping.fall_short("Rounding allows no smaller duality gap. Raise tol or alpha.")
            return True
        return self._stopping.exhausted(iterations)


class MomentLasso(LassoProblem):
    """Descent on the Gram matrix. X is read again only where the matrix's rounding could matter."""

    def __init__(self, source: Source, has_intercept: bool, positive: bool, stopping: Stopping, sums: Sums) -> None:
        super().__init__(source, has_intercept, positive, stopping)
        self.sums, self._norms = sums, np.sqrt(sums.squares)
        self.columns.norms = np.sqrt(sums.squares[: self.width] / sums.weight * source.shape[0])
        self._gram = sums.products[:, : self.width].copy()
        np.fill_diagonal(self._gram, sums.squares[: self.width])
        self._descent = GramDescent(self._gram, bool(positive), stopping)
        self._is_easy = LASSO_ONE_CALL.taken(self.width <= _ONE_CALL_WIDTH)

    def _solve_easy(self, theta: Array, targets: Array, l1s: Array, ridges: Array, rounds: Array, gaps: Array) -> int:
        columns, stopping, solved = self.columns, self._stopping, 0
        if not (self._is_easy and l1s.all()) or columns.can_hide_optimum or columns.is_ill_conditioned:
            return 0
        moments = self._gram, np.ascontiguousarray(self.sums.products), self._norms
        limits = bool(self._positive), stopping.tol, min(max(stopping.tol, _LEAST_TOL), _MOST_EXCUSED)
        curves = np.empty((len(theta), 1 + int(min(_EASY_ROUNDS, stopping.max_iter))))
        while self._is_easy and solved < len(theta) and not stopping.out_of_time():
            end_if_cancelled()
            some = slice(solved, solved + 1 + _CALL_ENTRIES // self._gram.size)
            results = theta[some], curves[some], rounds[some], gaps[some]
            solved += descend_in_turn(*moments, targets[some], l1s[some], ridges[some], *limits, *results)
            self._is_easy = solved >= min(some.stop, len(theta))
        stopping.note_curves(curves[:solved], rounds[:solved], len(theta))
        return solved

    def _at_zero(self, target: int) -> _Error:
        column = self.width + target
        return _Error(np.zeros(self.width), -self.sums.products[:, column], float(self.sums.squares[column]))

    def _measured(self, target: int, w: Array) -> _Error:
        level, centre = self.sums.means[self.width + target], self.sums.means[: self.width] - self.columns.shift
        rows = Mapped(self.columns.source, relabel=lambda y, weights: (read_only(y[:, target] - level), weights))
        point = Objective(SquaredLoss(), 0.0, rows, centre, False).evaluate(np.append(w, 0)[None])
        return _Error(w.copy(), point.gradient[0, :-1], 2 * point.value)

    def _rounds(self, target: int, anchor: _Error, w: Array, penalty: Penalty, iterations: int) -> tuple[int, _Gap]:
        """The Gram matrix supplies only the change since `anchor`."""
        gradient = anchor.gradient + sparse_combination(self._gram, w - anchor.w) + penalty.ridge * w

        def gap() -> _Gap:
            squares = max(0.0, anchor.squares + (w - anchor.w) @ (anchor.gradient + gradient - penalty.ridge * w))
            return _Gap(*duality_gap(w, gradient, squares, self._norms, self._norms[self.width + target], *penalty))

        # One round is often enough, and one point is no curve.
        if not iterations and self._stopping.history is not None and (found := gap()).value:
            self._stopping.note(found.gap / found.value, 0)
        while True:
            self._descent.improve(w, gradient, penalty.l1, penalty.ridge)
            found, iterations = gap(), iterations + 1
            if self._is_done(found, iterations):
                return iterations, found

    def _descend(self, target: int, w: Array, penalty: Penalty) -> tuple[int, float]:
        zero, tol = self._at_zero(target), max(self._stopping.tol, _LEAST_TOL)
        if w.any() and not w @ (sparse_combination(self._gram, w) / 2 + zero.gradient) + penalty.at(w) < 0:
            w[:] = 0
        iterations, found = self._rounds(target, zero, w, penalty, 0)
        if ROUNDING * found.size**2 <= tol * found.value or iterations >= self._stopping.max_iter:
            return iterations, found.gap
        # The objective is a small difference of large moments, so correct them from the residuals.
        best, least = zero.w, zero.squares / 2
        for _ in range(_REFINEMENTS):
            anchor = self._measured(target, w)
            value = anchor.squares / 2 + penalty.at(w)
            if not value < least:
                break
            best, least = anchor.w, value
            if self._stopping.exhausted(iterations):
                break
            iterations, found = self._rounds(target, anchor, w, penalty, iterations)
            if value - found.value <= tol * value + (ROUNDING * found.size) ** 2:
                return iterations, found.gap
        w[:] = best
        self._stopping.fall_short("The columns are too nearly collinear for so small an alpha. Raise it, or use 0.")
        return iterations, least  # no objective is below zero


class ColumnLasso(LassoProblem):
    """Descent on a working set of columns, with one pass over X in each round to check all the others."""

    def __init__(self, source: Source, has_intercept: bool, positive: bool, stopping: Stopping) -> None:
        super().__init__(source, has_intercept, positive, stopping)
        X, targets, weights = in_memory(self.columns.source, "An L1 penalty on so many columns")
        self._weights = weights = np.ones(len(targets)) if weights is None else np.array(weights)
        heaviest, total = int(weights.argmax()), float(weights.sum())
        self._X = by_columns(X, self.columns.centre)
        self._rest = has_intercept * self._X.products(weights[None] / total)[0]
        levels = has_intercept * (targets[heaviest] + weights / total @ (targets - targets[heaviest]))
        self._targets = np.ascontiguousarray((targets - levels).T)
        # A column's sum of squares becomes known when it first joins a working set.
        squares = np.append(np.zeros(self.width), self._targets**2 @ weights)
        means = self.columns.origin + (self._X.shift - self.columns.centre + self._rest)
        self.sums = Sums(total, np.append(means, levels), squares, np.empty((0, len(squares))))
        self._norms, self._last = np.sqrt(squares), (-1, _Error(squares, squares, 0.0))
        self._check(self.sums.means, squares)
        # The Gram matrix takes over once it costs no more than the sweeps since it was last used, and the next ones.
        self._gram = KeptGram(self._X, self._rest, weights, bool(positive), stopping)
        self._swept = self._last_cost = 0.0

    def _check(self, *arrays: Array) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            self._source.map(lambda chunk: check_values(chunk.X))
            raise ValueError(_OVERFLOW)

    def _at_zero(self, target: int) -> _Error:
        return self._measured(target, np.zeros(self.width))

    def _measured(self, target: int, w: Array) -> _Error:
        # Along a path, each fit starts where the last one ended.
        if self._last[0] != target or not np.array_equal(self._last[1].w, w):
            errors = combination(self._X, w[None])[0] - self._rest @ w - self._targets[target]
            weighted = self._weights * errors
            gradient = self._X.products(weighted[None])[0] - weighted.sum() * self._rest
            self._last = target, _Error(w.copy(), gradient, float(weighted @ errors))
        return self._last[1]

    def _descend(self, target: int, w: Array, penalty: Penalty) -> tuple[int, float]:
        column, iterations, best, least = self.width + target, 0, w, math.inf
        if w.any() and not self._measured(target, w).squares + 2 * penalty.at(w) < self.sums.squares[column]:
            w[:] = 0
        while True:
            _, gradient, squares = self._measured(target, w)
            self._check(gradient)
            gradient = gradient + penalty.ridge * w if penalty.ridge else gradient
            found = _Gap(*duality_gap(w, gradient, squares, self._norms, self._norms[column], *penalty))
            if found.value > least * (1 + 1e-9):  # a Gram matrix can round away all but the outliers
                w[:] = best
                self._stopping.fall_short("Rounding allows no further progress.")
                return iterations, least
            best, least = w.copy(), found.value
            if self._is_done(found, iterations):
                return max(iterations, 1), found.gap
            chosen, complete = working_set(self._X.rows, w, gradient, penalty)
            if WORKING_GRAM.taken(self._gram.cost(chosen) <= CHEAP_GRAM + self._last_cost + self._swept):
                self._record(chosen, self._gram.extend(chosen))
                self._gram.minimise(w, gradient, found.value, penalty)
                self._swept = 0.0
            else:
                # The gap shrinks with the violation. Half of what `tol` needs spares another round.
                share = max(0.01 if complete else 0.2, self._stopping.tol * found.value / found.gap / 2)
                self._sweep(chosen, w, gradient, found.value, penalty, share * found.violation)
            iterations += 1

    def _sweep(self, chosen: Array, w: Array, gradient: Array, value: float, penalty: Penalty, limit: float) -> None:
        own, inverse = self._weights[None], np.array([[self._has_intercept / self.sums.weight]])
        descent = ColumnDescent(self._X, np.zeros_like(chosen), chosen, own, own[:0], inverse, self._stopping)
        self._record(chosen, descent.diagonal)
        part, budget = w[chosen], self._gram.cost(chosen) - self._swept

        def is_settled(progress: SweepProgress) -> bool:
            return progress.violation <= limit or descent.cost >= budget

        descent.minimise(part, gradient[chosen], np.zeros(1), value, penalty, is_settled)
        w[chosen], self._swept, self._last_cost = part, self._swept + descent.cost, descent.cost

    def _record(self, chosen: Array, squares: Array) -> None:
        self._check(squares)
        self._norms[chosen] = np.sqrt(squares + self.sums.weight * self._rest[chosen] ** 2)


def _repays_moments(source: Source, fits: int) -> bool:
    rows, width = source.shape
    if suits_moments(source) and (width <= _NARROW or rows >= _TALL * width):
        return True
    # A working set costs every fit some calls from Python, which the whole Gram matrix spares.
    return width <= LARGEST_GRAM and width**2 * (rows / 2 + _SQUARE_COST) <= fits * _FIT_OVERHEAD


def lasso_problem(
    source: Source, has_intercept: bool, positive: bool, stopping: Stopping, fits: int, sums: Sums | None = None
) -> LassoProblem:
    """The method that suits the shape, for so many penalties and targets. Moments that are known are always used."""
    if sums or LASSO_MOMENTS.taken(_repays_moments(source, fits)):
        return MomentLasso(source, has_intercept, positive, stopping, sums or product_sums(source, has_intercept))
    return ColumnLasso(source, has_intercept, positive, stopping)
