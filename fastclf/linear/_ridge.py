"""Ridge regression, and the classifier that regresses on labels of ±1."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import linear_model

from fastclf._compat import Interval
from fastclf._estimator import fitting
from fastclf._registry import registered
from fastclf._sources.source import Source, first_row
from fastclf._sources.training import regressed
from fastclf._typing import Array
from fastclf.linear import _stored
from fastclf.linear._base import LinearRegressor
from fastclf.linear._least_squares import FixedPenaltyModel
from fastclf.linear._signs import SignClassifier


def checked_alphas(name: str, given: Any) -> Array:
    """A number or a list of them as a vector."""
    alphas = np.asarray(given).ravel()
    if not alphas.size or alphas.dtype.kind not in "iuf" or not (np.isfinite(alphas) & (alphas >= 0)).all():
        raise ValueError(f"{name} must be finite numbers that are not negative, but is {given!r}.")
    return alphas.astype(np.float64)


class _RidgeBase(FixedPenaltyModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **FixedPenaltyModel._parameter_constraints,
        "alpha": [Interval(Real, 0, None, closed="left"), "array-like"],
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        learning_rate: float = 0.01,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.verbose = verbose
        self.warm_start = warm_start

    def _alphas(self, source: Source) -> Array:
        alphas, targets = checked_alphas("alpha", self.alpha), first_row(source).labels.shape[1]
        if len(alphas) not in (1, targets):
            raise ValueError(f"alpha has {len(alphas)} penalties, but the number of targets is {targets}.")
        return np.broadcast_to(alphas, targets)


@registered(*_stored.LEAST_SQUARES, command="ridge")
class Ridge(_RidgeBase, LinearRegressor, linear_model.Ridge):
    """Least squares with an L2 penalty: it minimises Σ weight × error² + alpha × Σ coefficient².

    `n_jobs` limits the threads and `max_time` the seconds, `verbose` shows progress, and `warm_start` starts from the
    last fit. `copy_X` and `random_state` change nothing.

    Parameters
    ----------
    alpha : float or list
        The penalty's strength, or one for each target.
    fit_intercept : bool
        Whether there is an intercept. It is never penalised.
    positive : bool
        Whether to keep the coefficients from being negative.
    solver : str
        "gd" is batch gradient descent. All of scikit-learn's names for `Ridge` give the same model.
    learning_rate : float
        The step of "gd".
    max_iter : int or None
        The most iterations of an iterative method. None is 10,000.
    tol : float
        It bounds an iterative method's relative gradient. With "gd", the update's L1 norm.

    Attributes
    ----------
    coef_ : array
        A vector, or a row for each target.
    intercept_ : float or array
        A number, or one for each target.
    n_iter_ : array
        The iterations for each target; 1 for a direct method.
    solver_ : str
        Under `solver="auto"`, the method that ran.
    loss_curve_ : list
        With "gd" only: the loss before each update.
    """

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        source, flat = regressed(self, X, y, sample_weight)
        self._solve(source, self._alphas(source), flat)
        return self


@registered(*_stored.LEAST_SQUARES, _stored.label_matrix, _stored.classes, command="ridge")
class RidgeClassifier(_RidgeBase, SignClassifier, linear_model.RidgeClassifier):
    """`Ridge` on targets of +1 for a row's class and −1 for the others.

    A 0/1 matrix y gives a row several labels. The other arguments and attributes are those of `Ridge`.

    Parameters
    ----------
    class_weight : dict or "balanced" or None
        A factor on the weights of each class's rows. "balanced" gives every class the same total.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        learning_rate: float = 0.01,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        super().__init__(
            alpha,
            fit_intercept=fit_intercept,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            solver=solver,
            positive=positive,
            random_state=random_state,
            learning_rate=learning_rate,
            n_jobs=n_jobs,
            max_time=max_time,
            verbose=verbose,
            warm_start=warm_start,
        )
        self.class_weight = class_weight

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        source = self._signs(X, y, sample_weight)
        self._solve(source, self._alphas(source), flat=False)
        return self
