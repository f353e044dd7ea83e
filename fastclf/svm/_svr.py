"""Support vector regression."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import svm

from fastclf._compat import Interval, num_samples
from fastclf._estimator import fitting
from fastclf._predicting import Regressor, chunkwise
from fastclf._registry import registered
from fastclf._solvers.smo.dual import solve_batch
from fastclf._solvers.stopping import Stopping
from fastclf._targets import checked_weights, regression_targets
from fastclf._typing import Array
from fastclf.svm import _stored
from fastclf.svm._machine import KernelMachine
from fastclf.svm._model import DualModel
from kernels_jit.svm.side_by_side import DualBatch


@registered(*_stored.REGRESSOR, command="svr")
class SVR(KernelMachine, Regressor, svm.SVR):
    """Support vector regression, which ignores errors within `epsilon`.

    The other arguments and attributes are those of `SVC`, for one problem without classes. `tol` is in the units of y.

    Parameters
    ----------
    C : float
        The cost of each unit of error beyond `epsilon`.
    epsilon : float
        The largest error that costs nothing.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        with Stopping.of(self) as stopping:
            X = self._examples(X, fitting=True)
            y = regression_targets(y, num_samples(X))
            weights = checked_weights(sample_weight, y)
            bounds = self._bounds(self.C, np.ones(len(y)) if weights is None else weights)
            rows, warm = np.flatnonzero(bounds), self._warm_model(self.C, len(y), 1)
            beta = np.zeros(len(rows)) if warm is None else warm.start(rows, len(y))[0]
            # The intercept takes any offset, which in the gradient would cost digits.
            offset, starts = float(np.median(y[rows])), np.array([0, len(rows)])
            limits = bounds[rows][None]
            batch = DualBatch.unsolved(rows, y[rows] - offset, starts, np.zeros(1), -limits, limits, beta[None])
            plan = self._plan(X, self.gamma, weights, stopping, self.epsilon)
            (planes,) = solve_batch(plan, batch._replace(epsilon=float(self.epsilon)))
            for plane in planes.values():
                plane[-1] += offset
            used, self.n_iter_ = np.flatnonzero(beta), int(batch.steps[0, 0])
            model = DualModel(rows[used], np.array([len(used)]), beta[used][None], batch.intercept[0] + offset, planes)
            self._keep(X, self.C, plan, model)
        return self

    @chunkwise
    def predict(self, X: Any) -> Array:
        """The predicted targets, in float64."""
        return self._answers(X, lambda decisions: decisions[0])
