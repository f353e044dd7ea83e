"""The lasso and the elastic net that pick their own penalty."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import check_cv

from fastclf._compat import Interval
from fastclf._estimator import fitting
from fastclf._jobs import serial_blas
from fastclf._registry import registered
from fastclf._solvers.l1.held_out import HeldOutError
from fastclf._solvers.l1.lasso import LassoProblem, lasso_problem
from fastclf._solvers.least_squares.folds import Folds
from fastclf._solvers.stopping import Stopping
from fastclf._sources.folds import Splits, for_splitters
from fastclf._sources.sampling import PIECE_ELEMENTS
from fastclf._sources.source import MemorySource, all_targets, suits_jobs
from fastclf._sources.training import float_type, regressed
from fastclf._typing import Array
from fastclf.linear import _stored
from fastclf.linear._lasso import SparseRegressor, alpha_grid, penalty_path
from fastclf.linear._least_squares import solving
from fastclf.linear._ridge import checked_alphas

# Elements of X between which folds run side by side. Smaller ones hold the GIL, and each holds a copy of its rows.
_LEAST_THREADED, _MOST_COPIED = 500_000, 1 << 25
_MOST_SCORED = 20


class _PathSearch(SparseRegressor):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SparseRegressor._parameter_constraints,
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), "array-like"],
        "eps": [Interval(Real, 0, None, closed="neither")],
        "alphas": [Interval(Integral, 1, None, closed="left"), "array-like"],
    }

    def _search(self, X: Any, y: Any, sample_weight: Any, groups: Any, ratios: Array) -> float:
        """Follow a path for each L1 ratio on each fold, fit all rows at the best point, and return its ratio."""
        stopping = Stopping.of(self, searches=True)
        source, _ = regressed(self, X, y, sample_weight, single=True)
        y, weights = all_targets(source)
        splits = Splits(check_cv(self.cv).split(for_splitters(source), y[:, 0], groups), len(y), weights)
        count = len(splits.pairs)
        with stopping, serial_blas(), solving():
            folds = Folds(source, splits.pairs, self.fit_intercept, stopping)
            whole, share = self._problem(folds, None, 1, stopping), 1 / (count + 0.1)
            grids = np.array([alpha_grid(whole, self.alphas, self.eps, ratio) for ratio in ratios])
            with stopping.part(0, count * share):
                is_modest = isinstance(source, MemorySource) and _LEAST_THREADED <= source.chunk.X.size <= _MOST_COPIED
                side_by_side = is_modest and not folds.held_out and suits_jobs(source, count, is_serial=True)
                errors = np.array(stopping.each(partial(self._fold_errors, folds, ratios, grids), count, side_by_side))
            errors = np.moveaxis(errors[splits.scored(errors)], 0, -1)
            best = np.unravel_index(errors.mean(axis=-1).argmin(), grids.shape)
            self.alphas_ = grids if len(grids) > 1 and isinstance(self.alphas, Integral) else grids[0]
            self.mse_path_, self.alpha_ = errors.squeeze(), float(grids[best])
            with stopping.part(count * share, 0.1 * share):
                stopping.record()
                self._solve(whole, self.alpha_, ratios[best[0]], float_type(source), True)
        return float(ratios[best[0]])

    def _problem(self, folds: Folds, fold: int | None, fits: int, stopping: Stopping) -> LassoProblem:
        return lasso_problem(folds.training(fold), self.fit_intercept, self.positive, stopping, fits, folds.sums(fold))

    def _fold_errors(self, folds: Folds, ratios: Array, grids: Array, fold: int, stopping: Stopping) -> Array:
        """The held-out errors, by [L1 ratio, alpha]. Each fit is warm-started from the previous alpha's."""
        with serial_blas(), solving():  # on this thread
            problem, errors = self._problem(folds, fold, grids.size, stopping), np.empty(grids.shape)
            held_out, length = HeldOutError(folds, fold, problem.sums.means), grids.shape[1]
            # Several are scored in one call, as far as their coefficients and errors take little memory.
            each = min(_MOST_SCORED, max(1, PIECE_ELEMENTS // max(folds.testing(fold).shape)))
            for r, ratio in enumerate(ratios):
                path = np.zeros((1, problem.width))
                for first in range(0, length, each):
                    alphas = grids[r, first : first + each]
                    with stopping.part((r * length + first) / grids.size, len(alphas) / grids.size):
                        path = problem.follow_path(path[-1], alphas, ratio)
                    errors[r, first : first + each] = held_out.of(path)
        return errors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


@registered(*_stored.MODEL, _stored.iterations, _stored.dual_gap, _stored.lasso_search, command="lasso")
class LassoCV(_PathSearch, linear_model.LassoCV):
    """`Lasso` at the alpha with the least mean squared error over the folds, for one target.

    A tie goes to the larger alpha, and `warm_start` serves the final fit. The other arguments and attributes are those
    of `Lasso`.

    Parameters
    ----------
    alphas : int or list
        The candidates, or their number, log-spaced down from where all coefficients are zero.
    eps : float
        The least alpha of such a grid over its largest.
    cv : int, splitter, list of splits or None
        The folds. None is five.

    Attributes
    ----------
    alpha_ : float
        The chosen alpha.
    alphas_ : array
        The candidates, from the largest down.
    mse_path_ : array
        The held-out mean squared errors, by [alpha, fold].
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.max_time = max_time
        self.warm_start = warm_start

    @staticmethod
    def path(X: Any, y: Any, **keywords: Any) -> tuple[Any, ...]:
        """`ElasticNet.path` with `l1_ratio` = 1."""
        return penalty_path(X, y, l1_ratio=1.0, **keywords)

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the penalties, then fit all rows at the best. Weights count in the fits and in the errors."""
        self._search(X, y, sample_weight, groups, np.ones(1))
        return self


@registered(*_stored.MODEL, _stored.iterations, _stored.dual_gap, _stored.elastic_net_search, command="elastic-net")
class ElasticNetCV(_PathSearch, linear_model.ElasticNetCV):
    """`ElasticNet` at the alpha and L1 ratio with the least mean squared error over the folds, for one target.

    A tie goes to the earlier ratio. The other arguments and attributes are those of `LassoCV`. With several ratios,
    `mse_path_` has a first axis for them, and so has `alphas_` unless the candidates were given.

    Parameters
    ----------
    l1_ratio : float or list
        The candidates for the L1 penalty's share. One of 0 needs a list as `alphas`.

    Attributes
    ----------
    l1_ratio_ : float
        The chosen share.
    """

    path = staticmethod(penalty_path)

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.max_time = max_time
        self.warm_start = warm_start

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the penalties, then fit all rows at the best. Weights count in the fits and in the errors."""
        if (ratios := checked_alphas("l1_ratio", self.l1_ratio)).max() > 1:
            raise ValueError(f"l1_ratio must be numbers from 0 to 1, but is {self.l1_ratio!r}.")
        self.l1_ratio_ = self._search(X, y, sample_weight, groups, ratios)
        return self
