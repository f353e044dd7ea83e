"""What the least-squares estimators share, and `LinearRegression`."""

import time
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import linear_model

from fastclf._compat import Interval, StrOptions
from fastclf._estimator import fitting
from fastclf._jobs import serial_blas
from fastclf._registry import registered
from fastclf._solvers.least_squares.choice import best_problem
from fastclf._solvers.least_squares.iterative import Descended
from fastclf._solvers.least_squares.problem import Direct, LeastSquares
from fastclf._solvers.linear.gradient_descent import GradientDescent
from fastclf._solvers.stopping import Stopping
from fastclf._sources.source import Source, first_row
from fastclf._sources.training import float_type, regressed
from fastclf._typing import Array
from fastclf.linear import _stored
from fastclf.linear._base import LinearModel, LinearRegressor

MOST_ITERATIONS = 10_000  # for max_iter=None
_DEFAULT_TOL = 1e-6


def solving() -> Any:
    """Silence NumPy's floating-point warnings: the solvers detect overflow themselves, and name its cause."""
    return np.errstate(over="ignore", invalid="ignore", divide="ignore")


class LeastSquaresModel(LinearModel):
    def _set_model(self, problem: LeastSquares, theta: Array, dtype: np.dtype, flat: bool) -> None:
        """Shaped as in scikit-learn's Ridge. `flat` says that y was a vector."""
        levels, spreads = problem.predictions(theta, problem.columns.origin), problem.sums.squares[problem.width :]
        coef, intercepts = problem.columns.narrowed(theta.T, levels, dtype, np.sqrt(spreads / problem.sums.weight))
        self.coef_ = coef[0] if len(coef) == 1 else coef
        self.intercept_ = (intercepts[0] if flat else intercepts) if self.fit_intercept else 0.0


class FixedPenaltyModel(LeastSquaresModel):
    """A model at given penalties, with the user's choice of solver and limits."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearModel._parameter_constraints,
        "solver": [StrOptions({"auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs", "gd"})],
        "max_iter": [None, Interval(Integral, 1, None, closed="left")],
    }

    def _solve(self, source: Source, alphas: Array, flat: bool) -> LeastSquares:
        start = None
        if self.warm_start and hasattr(self, "coef_") and self._theta().shape == (len(alphas), source.shape[1] + 1):
            start = self._theta()
        deadline = time.monotonic() + (self.max_time or np.inf)
        limits = float(self.tol), self.max_iter or MOST_ITERATIONS, deadline, bool(self.verbose)
        self._forget("loss_curve_")
        with Stopping(type(self).__name__, *limits, owner=self) as stopping, serial_blas(), solving():
            stopping.record()
            problem: LeastSquares
            if self.solver == "gd":
                descent = GradientDescent(self.learning_rate, stopping, positive=self.positive)
                problem = Descended(source, self.fit_intercept, descent, start)
                self.loss_curve_ = descent.losses
            else:
                problem = best_problem(
                    source, self.fit_intercept, stopping, alpha=alphas.min(), positive=self.positive, start=start
                )
            problem.columns.watch(stopping)
            theta, self.n_iter_, method = problem.solve(alphas)
            if not problem.is_resolved(theta):
                stopping.fall_short("The terms of its predictions cancel beyond float64's digits.")
            self._set_model(problem, theta, float_type(source), flat)
        self.solver_ = method if self.solver == "auto" else self.solver
        return problem


@registered(*_stored.LEAST_SQUARES, _stored.rank, command="linear")
class LinearRegression(FixedPenaltyModel, LinearRegressor, linear_model.LinearRegression):
    """Ordinary least squares. Where columns are collinear, it gives the solution of minimum norm.

    The arguments, and the attributes besides these, are those of `Ridge` at `alpha=0`. On dense X, a `tol` above its
    default of 1e-6 also drops the singular values under `tol` times the largest.

    Attributes
    ----------
    rank_ : int
        The rank of X, once centred for the intercept. Only a direct method on dense X sets it.
    singular_ : array
        The singular values of the same matrix.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = _DEFAULT_TOL,
        n_jobs: int | None = None,
        positive: bool = False,
        solver: str = "auto",
        learning_rate: float = 0.01,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_time = max_time
        self.verbose = verbose
        self.warm_start = warm_start

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        source, flat = regressed(self, X, y, sample_weight)
        X, targets, _ = first_row(source)
        problem = self._solve(source, np.zeros(targets.shape[1]), flat)
        self._forget("rank_", "singular_")
        if isinstance(problem, Direct) and not sparse.issparse(X):
            with serial_blas(), solving():
                self._describe_rank(problem, min(source.shape), X.dtype, flat)
        if not flat:
            self.coef_ = np.atleast_2d(self.coef_)
        return self

    def _describe_rank(self, problem: Direct, most: int, dtype: np.dtype, flat: bool) -> None:
        values = problem.singular_values()
        self.rank_, self.singular_ = len(values), np.pad(values, (0, most - len(values))).astype(dtype)
        # scikit-learn's cutoff depends on the columns' scales, so it applies only where it was asked for.
        if self.tol > _DEFAULT_TOL and len(values) and values[-1] <= self.tol * values[0]:
            self.rank_ = int(np.count_nonzero(values > self.tol * values[0]))
            self._set_model(problem, problem.truncated(self.rank_), dtype, flat)
