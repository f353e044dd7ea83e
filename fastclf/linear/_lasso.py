"""Least squares with an L1 penalty, alone or with an L2 penalty."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.validation import check_is_fitted

from fastclf._compat import Interval, StrOptions
from fastclf._estimator import fitting
from fastclf._features import checked_matrix
from fastclf._jobs import serial_blas, threads_for
from fastclf._registry import registered
from fastclf._solvers.l1.lasso import LassoProblem, lasso_problem
from fastclf._solvers.stopping import Stopping
from fastclf._sources.source import Chunk, MemorySource, first_row
from fastclf._sources.training import float_type, regressed
from fastclf._targets import checked_weights, regression_targets
from fastclf._typing import Array
from fastclf.linear import _stored
from fastclf.linear._base import LinearRegressor
from fastclf.linear._least_squares import LeastSquaresModel, solving
from fastclf.linear._ridge import checked_alphas

_LEAST_ALPHA = float(np.finfo(np.float64).resolution)


def alpha_grid(problem: LassoProblem, alphas: Any, eps: float, l1_ratio: float) -> Array:
    """The given alphas from the largest down; or that many, log-spaced from where all coefficients are zero."""
    if not isinstance(alphas, Integral):
        return np.sort(checked_alphas("alphas", alphas))[::-1].copy()
    if not (int(alphas) > 0 and 0 < eps < np.inf and l1_ratio > 0):
        raise ValueError(f"A grid needs positive alphas, eps and l1_ratio, but they are {alphas}, {eps}, {l1_ratio}.")
    largest = problem.largest_alpha(l1_ratio)
    return np.geomspace(largest, largest * eps, int(alphas)) if largest else np.full(int(alphas), _LEAST_ALPHA)


def penalty_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int = 100,
    alphas: Any = None,
    Xy: Any = None,
    coef_init: Any = None,
    return_n_iter: bool = False,
    check_input: bool = True,
    sample_weight: Any = None,
    **arguments: Any,
) -> tuple[Any, ...]:
    """The alphas, a column of coefficients for each, their duality gaps and, if asked for, their iterations.

    There is no intercept. Other keywords are those of `ElasticNet`; `Xy` and `check_input` change nothing.
    """
    if refused := {"alpha", "fit_intercept", "warm_start"} & set(arguments):
        raise ValueError(f"A path does not take {sorted(refused)}.")
    limits, X = ElasticNet(l1_ratio=l1_ratio, **arguments), checked_matrix(X, "X")
    limits._validate_params()
    source = MemorySource(Chunk(X, regression_targets(y, X.shape[0])[:, None], checked_weights(sample_weight, X)))
    theta = np.zeros((1, X.shape[1])) if coef_init is None else np.array(coef_init, np.float64, ndmin=2)
    if theta.shape != (1, X.shape[1]) or not np.isfinite(theta).all():
        raise ValueError(f"coef_init must be {X.shape[1]} finite numbers.")
    with Stopping.of(limits) as stopping, threads_for(limits.n_jobs), serial_blas(), solving():
        alphas = n_alphas if alphas is None else alphas
        fits = int(alphas) if isinstance(alphas, Integral) else np.size(alphas)
        problem = lasso_problem(source, False, limits.positive, stopping, fits)
        grid = alpha_grid(problem, alphas, eps, l1_ratio)
        coefs, gaps, counts = np.empty((len(grid), X.shape[1]), X.dtype), np.empty(len(grid)), []
        for a, alpha in enumerate(grid):
            with stopping.part(a / len(grid), 1 / len(grid)):
                (iterations,), (gaps[a],) = problem.descend(theta, alpha, l1_ratio)
            coefs[a] = theta[0]
            counts.append(int(iterations))
    return (grid, coefs.T, gaps, counts) if return_n_iter else (grid, coefs.T, gaps)


class SparseRegressor(LeastSquaresModel, LinearRegressor):
    """What `ElasticNet` and the searches for its penalty share."""

    warm_start: bool

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LeastSquaresModel._parameter_constraints,
        "precompute": [StrOptions({"auto"}), "boolean", "array-like"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "selection": [StrOptions({"cyclic", "random"})],
    }

    def _solve(self, problem: LassoProblem, alpha: float, l1_ratio: float, dtype: np.dtype, flat: bool) -> None:
        theta = np.zeros((problem.targets, problem.width))
        if self.warm_start and hasattr(self, "coef_") and self._theta()[:, :-1].shape == theta.shape:
            theta[:] = self._theta()[:, :-1]
        iterations, gaps = problem.descend(theta, alpha, l1_ratio)
        self.n_iter_: Any = iterations.tolist() if len(theta) > 1 else int(iterations[0])
        self.dual_gap_: Any = gaps if len(theta) > 1 else gaps[0]
        self._set_model(problem, theta.T, dtype, flat)


@registered(*_stored.MODEL, _stored.iterations, _stored.dual_gap, command="elastic-net")
class ElasticNet(SparseRegressor, linear_model.ElasticNet):
    """Least squares with an L1 and an L2 penalty.

    It minimises SSE / 2m + `alpha` × (`l1_ratio` × Σ|coefficient| + (1 − `l1_ratio`) × Σ coefficient² / 2), where SSE
    is Σ weight × error² and m is the total weight. The static method `path(X, y, alphas=100)` gives the alphas, the
    coefficients and the gaps along a path, without an intercept.

    `n_jobs` limits the threads and `max_time` the seconds, `verbose` shows progress, and `warm_start` starts from the
    last fit. `precompute`, `copy_X`, `selection` and `random_state` change nothing.

    Parameters
    ----------
    alpha : float
        The penalty's strength.
    l1_ratio : float
        The L1 penalty's share, from 0 to 1.
    fit_intercept : bool
        Whether there is an intercept. It is never penalised.
    max_iter : int
        The most iterations for one target.
    tol : float
        It bounds the duality gap over the objective.
    positive : bool
        Whether to keep the coefficients from being negative.

    Attributes
    ----------
    coef_ : array
        A vector, or a row for each target.
    intercept_ : float or array
        A number, or one for each target.
    n_iter_ : int or list
        The iterations, for each target if there are several.
    dual_gap_ : float or array
        The duality gap at the end, likewise.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SparseRegressor._parameter_constraints,
        "alpha": [Interval(Real, 0, None, closed="left")],
        "l1_ratio": [Interval(Real, 0, 1, closed="both")],
    }
    path = staticmethod(penalty_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        max_time: float | None = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.max_time = max_time
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model. A row of integer weight counts as that many rows. The input is always checked."""
        stopping, (source, flat) = Stopping.of(self), regressed(self, X, y, sample_weight)
        with stopping, serial_blas(), solving():
            problem = lasso_problem(
                source, self.fit_intercept, self.positive, stopping, first_row(source).labels.shape[1]
            )
            self._solve(problem, self.alpha, self.l1_ratio, float_type(source), flat)
        return self

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix, with a row for each target."""
        check_is_fitted(self)
        return sparse.csr_matrix(self.coef_)


@registered(*_stored.MODEL, _stored.iterations, _stored.dual_gap, command="lasso")
class Lasso(ElasticNet, linear_model.Lasso):
    """Least squares with an L1 penalty: it minimises SSE / 2m + `alpha` × Σ|coefficient|.

    The arguments and attributes are those of `ElasticNet` at `l1_ratio=1`.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        max_time: float | None = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            max_time=max_time,
            verbose=verbose,
            n_jobs=n_jobs,
        )
