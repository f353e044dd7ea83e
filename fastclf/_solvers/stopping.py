"""The user's limits on a fit: tolerance, iterations and time; its progress bar and history; and its warning."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from fastclf._compat import Interval
from fastclf._solvers.history import MOST_PROBLEMS, History
from fastclf._typing import Array, Result
from fastclf._warning import warn_caller
from kernels_jit.runtime import map_jobs

STOPPING_CONSTRAINTS = {
    "tol": [Interval(Real, 0, None, closed="left")],
    "max_time": [None, Interval(Real, 0, None, closed="right")],
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
}


@dataclass
class Stopping:
    """The limits of one fit, used as a context around its solvers. It warns on leaving if one stopped short.

    On leaving it also gives its `owner` the attribute `_history`, or takes it away if no gap was recorded.
    """

    name: str
    tol: float
    max_iter: float = math.inf
    deadline: float = math.inf
    verbose: bool = False
    owner: Any = None
    history: History | None = None  # None while nothing is recorded
    diagnosis: Callable[[], str] = str  # what in the data may be to blame, for the warning
    _problem: int = 0
    _reasons: dict[str, None] = field(default_factory=dict)
    _bar: Any = None
    _spent: int = 0
    _budget: float = math.inf
    _first_gap: float = 0.0
    _part: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def of(cls, estimator: Any, *, searches: bool = False) -> Self:
        """The estimator's limits. Its time starts now. One that `searches` records nothing before `record`."""
        max_iter = math.inf if estimator.max_iter < 0 else estimator.max_iter
        deadline = time.monotonic() + (estimator.max_time or math.inf)
        limits = float(estimator.tol), max_iter, deadline, bool(estimator.verbose)
        return cls(type(estimator).__name__, *limits, estimator, None if searches else History())

    def __enter__(self) -> Self:
        if self.verbose:
            self._bar = tqdm(desc=self.name, total=1, bar_format="{l_bar}{bar}| {elapsed}{postfix}", miniters=0)
        return self

    def __exit__(self, error: Any, *_: Any) -> None:
        if self._bar is not None:
            if not error and not self._reasons:
                self._bar.update(1 - self._bar.n)
            self._bar.close()
        if self.owner is not None and not error:
            vars(self.owner).pop("_history", None)
            if self.history is not None and len(table := self.history.table()):
                self.owner._history = table
        if self._reasons and not error:
            message = " ".join([f"{self.name} stopped before the optimum.", *self._reasons, self.diagnosis()])
            warn_caller(message.rstrip(), ConvergenceWarning)

    @contextmanager
    def part(self, done: float, share: float) -> Iterator[None]:
        """Within this context, gaps belong to a share of the current part of the fit, after another is done.

        Problems that are solved in turn have equal shares, so the innermost part also numbers them for the history.
        """
        whole, problem = self._part, self._problem
        self._problem = round(done / share) if share else problem
        self._part, self._first_gap = (whole[0] + whole[1] * done, whole[1] * share), 0.0
        yield
        self._part, self._problem = whole, problem

    def each(self, solve: Callable[[int, Self], Result], count: int, side_by_side: bool) -> list[Result]:
        """The results of so many independent problems, each from its number and its own copy of these limits."""

        def limited(number: int) -> tuple[Result, dict[str, None]]:
            limits = replace(self, _reasons={}, _bar=None if side_by_side else self._bar)
            with limits.part(number / count, 1 / count):
                return solve(number, limits), limits._reasons

        results = []
        for result, reasons in map_jobs(limited, range(count), math.inf if side_by_side else 1):
            results.append(result)
            self._reasons.update(reasons)
            self.advance(len(results) / count)
        return results

    def record(self) -> None:
        """Start the history here, with the fit that follows a search."""
        self.history, self._problem = History(), 0

    def on_problem(self, number: int | None) -> Self:
        """The same limits, bar and warning, for one problem of a batch. None leaves it unrecorded."""
        return replace(self, history=None if number is None else self.history, _problem=number or 0, _first_gap=0.0)

    @contextmanager
    def no_tighter_than(self, tol: float) -> Iterator[None]:
        """For fits that only serve another."""
        asked, self.tol = self.tol, max(self.tol, tol)
        yield
        self.tol = asked

    @contextmanager
    def after(self, iterations: int) -> Iterator[None]:
        """For a solver that counts from zero, and takes over from one that made so many iterations."""
        self.max_iter, self._spent = self.max_iter - iterations, self._spent + iterations
        yield
        self.max_iter, self._spent = self.max_iter + iterations, self._spent - iterations

    @contextmanager
    def trial(self, max_iter: float, budget: float) -> Iterator[dict[str, None]]:
        """For a solver that may be replaced: its own limits on iterations and multiply-adds, and reasons to warn."""
        outer = self.max_iter, self._budget, self._reasons
        self.max_iter, self._budget, self._reasons = max_iter, budget, {}
        yield self._reasons
        self.max_iter, self._budget, self._reasons = outer

    def spend(self, cost: float) -> None:
        """Count work against a trial's budget. Unlike the clock, that ends it at the same point in every run."""
        self._budget -= cost

    def silent(self) -> Self:
        """The same limits and the same warning, without the bar: for other threads."""
        return replace(self, _bar=None)

    def advance(self, done: float) -> None:
        """Show that this share of the current part is done."""
        if self._bar is not None:
            self._bar.update(max(0, min(1, self._part[0] + self._part[1] * done) - self._bar.n))

    def note(self, gap: float, iterations: float) -> None:
        """Record the gap that is left after so many iterations."""
        if self.history is not None:
            self.history.add(self._problem, self._spent + iterations, gap)

    def note_curves(self, curves: Array, iterations: Array, count: int) -> None:
        """Record and show the first of `count` problems, from each one's gap at every iteration."""
        if self.history is None and self._bar is None:
            return
        for number in np.argsort(-iterations, kind="stable")[:MOST_PROBLEMS]:
            with self.part(number / count, 1 / count):
                for iteration, gap in enumerate(curves[number, : iterations[number] + 1].tolist()):
                    self.report(gap, iteration)
        self.advance(len(curves) / count)

    def report(self, gap: float, iterations: float) -> None:
        self.note(gap, iterations)
        self.show(gap)

    def show(self, gap: float) -> None:
        """Show the gap; the bar fills as its logarithm nears that of `tol`."""
        if self._bar is None:
            return
        goal = max(self.tol, 1e-16)
        self._first_gap = max(self._first_gap, gap)
        closed = math.log(self._first_gap / gap) / math.log(self._first_gap / goal) if gap > goal else 1
        self._bar.set_postfix_str(f"gap {gap:.2e}", refresh=False)
        self.advance(closed)

    def out_of_time(self) -> bool:
        return self._budget < 0 or time.monotonic() >= self.deadline

    def exhausted(self, iterations: int) -> bool:
        """Whether a solver that has not converged must stop now."""
        if iterations >= self.max_iter:
            self.fall_short(f"It reached max_iter={self.max_iter + self._spent}; raise it.")
        elif self.out_of_time():
            self.fall_short("It reached max_time; raise it. In Python, a fit with warm_start=True goes on from here.")
        else:
            return False
        return True

    def fall_short(self, reason: str) -> None:
        """Record why a solver stopped short, for the warning."""
        self._reasons[reason] = None

    @property
    def fell_short(self) -> bool:
        return bool(self._reasons)
