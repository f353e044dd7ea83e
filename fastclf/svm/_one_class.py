"""The one-class support vector machine, for novelty detection."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import svm

from fastclf._compat import Interval, num_samples
from fastclf._estimator import fitting
from fastclf._predicting import chunkwise
from fastclf._registry import registered
from fastclf._solvers.smo.choice import DualPlan
from fastclf._solvers.smo.dual import solve_keeping_sum
from fastclf._solvers.stopping import Stopping
from fastclf._sources.sampling import sample_rows
from fastclf._targets import checked_weights
from fastclf._typing import Array
from fastclf.svm import _stored
from fastclf.svm._machine import KernelMachine
from fastclf.svm._model import DualModel
from kernels_jit.svm.side_by_side import DualBatch

_DENSITY_SAMPLE = 256


def _model_of(rows: Array, alpha: Array, intercept: float = 0) -> DualModel:
    used = np.flatnonzero(alpha)
    return DualModel(rows[used], np.array([len(used)]), alpha[used][None], np.array([intercept], float))


def _kernel_sums(plan: DualPlan, model: DualModel, rows: Array) -> Array:
    function = model.on_training_rows(plan.gram)
    return np.concatenate([function.exact(None, index)[0] for index in function.chunks(rows)])


def _fill(alpha: Array, bounds: Array, total: float, order: Array) -> None:
    """Bring Σα to the total: by raising the first in this order to their bounds, or else clearing the last."""
    missing = total - alpha.sum()
    order, goal = (order, bounds) if missing > 0 else (order[::-1], np.zeros(len(bounds)))
    room = np.abs(goal - alpha)[order]
    whole = int(np.searchsorted(room.cumsum(), abs(missing), "right"))
    alpha[order[:whole]] = goal[order[:whole]]
    last = order[whole : whole + 1]
    alpha[last] = (alpha[last] + total - alpha.sum()).clip(0, bounds[last])


@registered(*_stored.ONE_CLASS)
class OneClassSVM(KernelMachine, svm.OneClassSVM):
    """A region that holds most of the rows: it minimises ½ αᵀKα with 0 ≤ α ≤ weight and Σα = nu × Σ weight.

    The other arguments and attributes are those of `SVC`, for one problem without classes or C.

    Parameters
    ----------
    nu : float
        At most this share of the training rows is outside the region, and at least this share are support vectors.

    Attributes
    ----------
    offset_ : array
        `score_samples` less `decision_function`, which is minus `intercept_`.
    """

    _duals_sum_to_zero = False
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "nu": [Interval(Real, 0, 1, closed="right")],
    }

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model; y is not used. A row of integer weight counts as that many rows."""
        with Stopping.of(self) as stopping:
            X = self._examples(X, fitting=True)
            count = num_samples(X)
            weights = checked_weights(sample_weight, np.empty(count))
            bounds = self._bounds(1, np.ones(count) if weights is None else weights)
            rows, warm = np.flatnonzero(bounds), self._warm_model(1, count, 1)
            alpha = np.zeros(len(rows)) if warm is None else warm.start(rows, count)[0].clip(0, bounds[rows])
            plan = self._plan(X, self.gamma, weights, stopping)
            self._keep(X, 1, plan, self._solve(plan, rows, bounds[rows], alpha))
        self.offset_ = -self.intercept_
        return self

    def _solve(self, plan: DualPlan, rows: Array, bounds: Array, alpha: Array) -> DualModel:
        # The rows where a sample's kernel density is lowest are those that tend to end at their bounds.
        sample = sample_rows(len(rows), _DENSITY_SAMPLE)
        densities = _kernel_sums(plan, _model_of(rows[sample], bounds[sample]), rows)
        _fill(alpha, bounds, self.nu * bounds.sum(), np.argsort(densities, kind="stable"))
        if self.nu == 1 or (alpha == bounds).all():  # nothing can move, and any lower intercept is as good
            self.n_iter_ = 0
            return _model_of(rows, bounds, -_kernel_sums(plan, _model_of(rows, bounds), rows).max())
        zeros, starts = np.zeros(len(rows)), np.array([0, len(rows)])
        batch = DualBatch.unsolved(rows, zeros, starts, np.zeros(1), zeros[None], bounds[None], alpha[None])
        solve_keeping_sum(plan, batch)
        self.n_iter_ = int(batch.steps[0, 0])
        return _model_of(rows, alpha, batch.intercept[0, 0])

    @chunkwise
    def decision_function(self, X: Any) -> Array:
        """A score that is positive inside the region."""
        return self._answers(X, lambda decisions: decisions[0])

    @chunkwise
    def score_samples(self, X: Any) -> Array:
        """Σ α × K(support vector, x), without the intercept."""
        return self.decision_function(X) + self.offset_

    @chunkwise
    def predict(self, X: Any) -> Array:
        """1 inside the region, and −1 for a novelty."""
        return np.where(self.decision_function(X) > 0, 1, -1)
