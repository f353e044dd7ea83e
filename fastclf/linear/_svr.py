"""Linear support vector regression."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import svm

from fastclf._compat import Interval, StrOptions
from fastclf._estimator import fitting
from fastclf._features import check_values, read_only
from fastclf._jobs import serial_blas
from fastclf._registry import registered
from fastclf._solvers.linear.standardisation import Standardisation, offsets
from fastclf._solvers.linear_svm.regression import minimise_excess, minimise_squared_excess
from fastclf._solvers.stopping import Stopping
from fastclf._sources.source import Dataset, MemorySource, all_targets, in_memory
from fastclf._sources.training import float_type, regressed
from fastclf._typing import Array
from fastclf.linear import _stored
from fastclf.linear._base import LinearRegressor
from fastclf.linear._least_squares import solving

_LEAST_EPSILON = 1e-12  # of the targets' spread: the squared loss cannot tell a smaller one from none


@registered(*_stored.MODEL, _stored.iterations, command="linear-svr")
class LinearSVR(LinearRegressor, svm.LinearSVR):
    """Linear support vector regression: it minimises C × Σ max(0, |error| − epsilon) + ½ Σ coefficient².

    `n_jobs` limits the threads and `max_time` the seconds, and `verbose` shows progress. Under the squared loss,
    `warm_start` starts from the last fit. `dual`, `intercept_scaling` and `random_state` change nothing.

    Parameters
    ----------
    epsilon : float
        The largest error that costs nothing.
    tol : float
        A tenth of it bounds the relative duality gap. For the squared loss, it bounds the relative Newton decrement.
    C : float
        The inverse of the penalty's strength.
    loss : "epsilon_insensitive" or "squared_epsilon_insensitive"
        The second squares each row's term.
    fit_intercept : bool
        Whether there is an intercept. It is never penalised.
    max_iter : int
        The most iterations.

    Attributes
    ----------
    coef_ : array
        A vector.
    intercept_ : array
        One number.
    n_iter_ : int
        The iterations.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearRegressor._parameter_constraints,
        "epsilon": [Interval(Real, 0, None, closed="left")],
        "C": [Interval(Real, 1e-300, None, closed="left")],
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither")],
        "dual": ["boolean", StrOptions({"auto"})],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        is_squared, stopping = self.loss != "epsilon_insensitive", Stopping.of(self)
        rows, _ = regressed(self, X, y, sample_weight, single=True)
        if not is_squared:
            rows = MemorySource(in_memory(rows, 'LinearSVR with loss="epsilon_insensitive"'))
            check_values(rows.chunk.X)
        level, spread = self._level_and_spread(rows)
        has_epsilon = self.epsilon > _LEAST_EPSILON * spread
        unit = float(self.epsilon) if is_squared and has_epsilon else spread
        rows = rows.relabelled(lambda y, weights: (read_only((y[:, 0] - level) / unit), weights))
        columns = Standardisation(rows, self.fit_intercept)
        columns.watch(stopping)
        with stopping, serial_blas(), solving():
            if is_squared:
                start = self._start(columns, level, unit)
                theta, iterations = minimise_squared_excess(columns, has_epsilon, 0.5 / self.C, start, stopping)
            else:
                theta, iterations = minimise_excess(columns, self.epsilon / unit, unit / self.C, stopping)
            levels, spreads = theta[:, -1] * unit + level, np.array([spread])
            coef, self.intercept_ = columns.narrowed(theta[:, :-1] * unit, levels, float_type(rows), spreads)
        self.coef_, self.n_iter_ = coef[0], int(iterations)
        return self

    def _level_and_spread(self, rows: Dataset) -> tuple[float, float]:
        """A typical target, which the intercept takes, and the others' mean distance from it."""
        y, weights = all_targets(rows)
        y = y if weights is None else y[weights > 0]
        level = float(np.median(y)) if self.fit_intercept else 0.0
        return level, float(np.abs(y - level).mean()) or 1.0

    def _start(self, columns: Standardisation, level: float, unit: float) -> Array | None:
        if not (self.warm_start and hasattr(self, "coef_") and np.shape(self.coef_) == columns.origin.shape):
            return None
        theta = self._theta()
        theta[:, -1] = (theta[:, -1] + offsets(theta[:, :-1], columns.origin) - level) * self.fit_intercept
        return theta / unit
