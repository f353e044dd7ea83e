"""The linear support vector classifier."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import svm

from fastclf._compat import Interval, StrOptions
from fastclf._estimator import fitting, not_built
from fastclf._features import check_values
from fastclf._jobs import serial_blas
from fastclf._registry import registered
from fastclf._solvers.linear.losses import MARGIN_LOSSES
from fastclf._solvers.linear.objective import Solution
from fastclf._solvers.linear_svm.choice import minimise_hinge, rows_for_duals
from fastclf._solvers.linear_svm.problem import HingeObjective, HingeProblem
from fastclf._solvers.penalised import penalised_minimum
from fastclf._solvers.stopping import Stopping
from fastclf._sources.source import Dataset, MemorySource, in_memory, suits_jobs
from fastclf._sources.training import float_type
from fastclf._typing import Array
from fastclf.linear import _stored
from fastclf.linear._classifier import SolvedClassifier, one_against_all


@registered(*_stored.MODEL, _stored.classes, _stored.iterations, command="linear-svc")
class LinearSVC(SolvedClassifier, svm.LinearSVC):
    """A linear support vector classifier: it minimises C × Σ max(0, 1 − y × score)² + ½ Σ coefficient².

    `n_jobs` limits the threads and `max_time` the seconds, `verbose` shows progress, and `warm_start` starts from the
    last fit. `dual`, `intercept_scaling` and `random_state` change nothing.

    Parameters
    ----------
    penalty : "l2" or "l1"
        "l1" is Σ|coefficient|, and needs the squared hinge.
    loss : "squared_hinge" or "hinge"
        "hinge" drops the square.
    tol : float
        It bounds the relative Newton decrement. For the hinge, a tenth of it bounds the relative duality gap.
    C : float
        The inverse of the penalty's strength.
    multi_class : "ovr"
        Each class is fitted against all others.
    fit_intercept : bool
        Whether there is an intercept. It is never penalised.
    class_weight : dict or "balanced" or None
        A factor on the weights of each class's rows. "balanced" gives every class the same total.
    max_iter : int
        The most iterations of one model.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    coef_ : array
        A row for each class, or one row for two classes.
    intercept_ : array
        An entry for each row of `coef_`.
    n_iter_ : int
        The most iterations that any class took.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SolvedClassifier._parameter_constraints,
        "penalty": [StrOptions({"l1", "l2"})],
        "loss": [StrOptions({"hinge", *MARGIN_LOSSES})],
        "dual": ["boolean", StrOptions({"auto"})],
        "C": [Interval(Real, 1e-300, None, closed="left")],
        "multi_class": [StrOptions({"ovr", "crammer_singer"})],
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit a model for each class against all others. A row of integer weight counts as that many rows."""
        smooth, stopping = self.loss != "hinge", Stopping.of(self)
        if self.multi_class != "ovr":
            raise not_built(self, f"multi_class={self.multi_class!r}")
        if self.penalty == "l1" and not smooth:
            raise ValueError("The combination of penalty='l1' and loss='hinge' is not supported. Use 'squared_hinge'.")
        rows, present = self._read(X, y, sample_weight)
        if not smooth:
            rows = MemorySource(in_memory(rows, 'LinearSVC with loss="hinge"'))
        columns, strength = self._standardised(rows, stopping), (0.5 if smooth else 1) / float(self.C)
        is_l2_hinge, dual_rows = self.penalty == "l2" and self.loss in ("hinge", "squared_hinge"), None
        has_own_methods = is_l2_hinge and isinstance(rows, MemorySource)
        if has_own_methods:
            if not smooth:  # Newton's method detects NaN and infinity in its own passes
                check_values(columns.source.chunk.X)
            dual_rows = rows_for_duals(columns, smooth, strength)

        def solve(rows: Dataset, _: int, start: Array | None, stopping: Stopping) -> Solution:
            rows = rows.relabelled(lambda labels, weights: (2.0 * labels - 1, weights))
            if has_own_methods and isinstance(rows, MemorySource):
                X, signs, weights = rows.chunk
                weights = np.ones(len(signs)) if weights is None else weights
                problem = HingeProblem(X, signs, weights, smooth, strength, columns.centre, self.fit_intercept, columns)
                return minimise_hinge(problem, dual_rows, start, stopping)
            ridge, l1 = (0.0, strength) if self.penalty == "l1" else (strength, 0.0)
            objective = HingeObjective(
                MARGIN_LOSSES[self.loss], ridge, rows, columns.centre, self.fit_intercept, columns.scales
            )
            return penalised_minimum(objective, l1, columns, start, stopping)

        start, side_by_side = self._start(columns.origin), suits_jobs(rows, len(present), dual_rows is not None)
        with stopping, serial_blas():
            theta, iterations = one_against_all(solve, columns.source, present, start, stopping, side_by_side)
        self._set_model(theta, columns, float_type(rows))
        self.n_iter_ = int(iterations.max())
        return self
