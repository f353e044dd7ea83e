"""Logistic regression."""

import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.utils._param_validation import Interval, StrOptions

from fastclf._estimator import fitting, not_built
from fastclf.data._source import Chunk, MemorySource
from fastclf.linear._classifier import SolvedClassifier, jointly, one_against_all
from fastclf.solvers._losses import LogLoss
from fastclf.solvers._minimise import Solution, minimise
from fastclf.solvers._objective import Array, Objective, typical_row
from fastclf.solvers._stopping import Stopping

METHOD_NAMES = {"lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"}


class LogisticModel(SolvedClassifier):
    """Probabilities from scores."""

    _zero_is_positive = True
    _one_against_all = False

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        scores, dtype = self._raw_scores(X)
        return np.ascontiguousarray(self._per_class(scores, expit, softmax).T, dtype)

    def predict_log_proba(self, X: Any) -> Array:
        """The probabilities' logarithms, finite even where the probabilities underflow."""
        scores, dtype = self._raw_scores(X)
        return np.ascontiguousarray(self._per_class(scores, log_expit, log_softmax).T, dtype)

    def _per_class(self, scores: Array, binary: Any, multinomial: Any) -> Array:
        if len(scores) == 1:
            return binary(np.vstack([-scores, scores]))
        # Each sigmoid over their sum, by logarithms since all may underflow.
        return multinomial(log_expit(scores) if self._one_against_all else scores, axis=0)


class LogisticRegression(LogisticModel):
    """Binary or multinomial logistic regression: it minimises C × Σ cross-entropy + ½ Σ coefficient².

    The arguments and attributes are those of scikit-learn's class; docs/linear.md lists them. `tol` bounds
    the relative Newton decrement, whatever the columns' scales, and `max_time` is in seconds.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SolvedClassifier._parameter_constraints,
        "penalty": [StrOptions({"deprecated", "l1", "l2", "elasticnet", "none"}), None],
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), None],
        "solver": [StrOptions({*METHOD_NAMES, "gd"})],
        "multi_class": [StrOptions({"auto", "deprecated", "multinomial", "ovr"})],
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        multi_class: str = "auto",
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.multi_class = multi_class
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        ridge, stopping = self._ridge(), Stopping.of(self)
        rows, present = self._read(X, y, sample_weight)
        centre = typical_row(MemorySource(rows)) if self.fit_intercept else np.zeros(rows.X.shape[1])

        def solve(rows: Chunk, classes: int, start: Array | None) -> Solution:
            objective = Objective(LogLoss(classes), ridge, MemorySource(rows), centre, self.fit_intercept)
            return minimise(objective, start, stopping)

        self._one_against_all = self.multi_class == "ovr"
        with stopping:
            if self._one_against_all:
                theta, self.n_iter_ = one_against_all(solve, rows, present, self._start(centre), stopping)
            else:
                theta, self.n_iter_ = jointly(solve, rows, present, self._start(centre))
        self._set_model(theta, centre, rows.X.dtype)
        return self

    def _ridge(self) -> float:
        """The L2 penalty's weight against the summed loss."""
        if self.solver == "gd":
            raise not_built(self, 'solver="gd"')
        if self.penalty in (None, "none") or math.isinf(self.C):
            return 0.0
        if self.penalty in ("l1", "elasticnet") or self.l1_ratio:
            raise not_built(self, f"an L1 or elastic-net penalty (penalty={self.penalty!r}, l1_ratio={self.l1_ratio})")
        return 1 / float(self.C)
