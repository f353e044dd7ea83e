"""Logistic regression."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from fastclf._estimator import fitting, not_built
from fastclf._features import Features, check_values, checked_features, kernel_matrix
from fastclf._jobs import N_JOBS, threads_for
from fastclf._targets import checked_weights, class_factors, encoded_labels, weighted_classes
from fastclf.data._source import Chunk, MemorySource
from fastclf.solvers._losses import LogLoss
from fastclf.solvers._minimise import minimise
from fastclf.solvers._objective import Array, Objective, typical_row
from fastclf.solvers._stopping import STOPPING_CONSTRAINTS, Stopping
from kernels_jit.linear.gradient_step import linear_scores

MOST_CLASSES = 20_000
_METHOD_NAMES = {"lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"}
_NEVER = -1000  # a score whose probability is exactly zero beside scores that sum to zero


def _for_all_classes(theta: Array, present: Array) -> Array:
    """θ with rows too for the classes that had no weight, which are never predicted."""
    if present.all():
        return theta
    full = np.zeros((len(present), theta.shape[1]))
    full[:, -1] = _NEVER
    full[present] = theta if len(theta) > 1 else np.vstack([-theta, theta]) / 2
    return full


class LogisticRegression(ClassifierMixin, BaseEstimator):
    """Binary or multinomial logistic regression: it minimises C × Σ cross-entropy + ½ Σ coefficient².

    The arguments and attributes are those of scikit-learn's class; docs/linear.md lists them. `tol` bounds
    the relative Newton decrement, whatever the columns' scales, and `max_time` is in seconds.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **STOPPING_CONSTRAINTS,
        "penalty": [StrOptions({"deprecated", "l1", "l2", "elasticnet", "none"}), None],
        "C": [Interval(Real, 1e-300, None, closed="both")],
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), None],
        "dual": ["boolean"],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "random_state": ["random_state"],
        "solver": [StrOptions({*_METHOD_NAMES, "gd"})],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "multi_class": [StrOptions({"auto", "deprecated", "multinomial", "ovr"})],
        "n_jobs": N_JOBS,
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
        X = checked_features(self, X, fitting=True)
        classes, labels = encoded_labels(y, X.shape[0])
        self._check_classes(len(classes))
        weights = self._weights(X, classes, labels, sample_weight)
        # A class without weight stays out of the fit, in which its intercept would fall without end.
        present = np.ones(len(classes), bool) if weights is None else weighted_classes(labels, weights, len(classes))
        if not present.all():
            labels = (present * (present.cumsum() - 1)).astype(labels.dtype)[labels]
        source = MemorySource(Chunk(X, labels, weights))
        centre = typical_row(source) if self.fit_intercept else np.zeros(X.shape[1])
        objective = Objective(LogLoss(int(present.sum())), ridge, source, centre, self.fit_intercept)
        with stopping:
            theta, iterations = minimise(objective, self._start(present, centre), stopping)
        theta = _for_all_classes(theta, present)
        self.classes_: Array = classes
        self.n_iter_ = np.array([iterations], np.int32)
        self.coef_: Array = theta[:, :-1].astype(X.dtype)
        # From the rounded coefficients, whose error a far centre would magnify.
        self.intercept_: Array = (theta[:, -1] - (self.coef_ * centre).sum(axis=1)).astype(X.dtype)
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

    def _check_classes(self, count: int) -> None:
        if count > MOST_CLASSES:
            raise ValueError(f"y has {count} classes, above the limit of {MOST_CLASSES}. Is it a regression target?")
        if count > 2 and self.multi_class == "ovr":
            raise not_built(self, 'multi_class="ovr"')

    def _weights(self, X: Features, classes: Array, labels: Array, sample_weight: Any) -> Array | None:
        weights = checked_weights(sample_weight, X)
        if self.class_weight is not None:
            factors = class_factors(self.class_weight, classes, labels, weights)[labels]
            weights = factors if weights is None else factors * weights
        return weights

    def _start(self, present: Array, centre: Array) -> Array | None:
        """The last solution, where `warm_start` asks for it and it has the right shape."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        if self.coef_.shape != (LogLoss(len(present)).outputs, len(centre)):
            return None
        theta = np.column_stack([self.coef_, self.intercept_ + (self.coef_ * centre).sum(axis=1)])
        if present.all():
            return theta
        return np.diff(theta[present], axis=0) if present.sum() == 2 else theta[present]

    def _scores(self, X: Any) -> tuple[Array, np.dtype]:
        """Float64 scores with a row for each output, and the type of what users get from them."""
        check_is_fitted(self)
        X = checked_features(self, X, fitting=False)
        theta = np.empty((len(self.coef_), X.shape[1] + 1))
        theta[:, :-1], theta[:, -1] = self.coef_, self.intercept_
        with threads_for(self.n_jobs):
            scores = linear_scores(kernel_matrix(X), np.zeros(X.shape[1]), theta)
        if not np.isfinite(scores).all():
            check_values(X)
            raise ValueError("The scores overflow. Scale X as it was scaled for the fit.")
        return scores, np.result_type(X, np.asarray(self.coef_))

    def decision_function(self, X: Any) -> Array:
        """The raw scores: one for each row with two classes, else one for each row and class."""
        scores, dtype = self._scores(X)
        return np.ascontiguousarray(scores[0] if len(scores) == 1 else scores.T, dtype)

    def predict(self, X: Any) -> Array:
        """The most probable classes. With two, a score of exactly zero gives the second."""
        scores, _ = self._scores(X)
        return self.classes_[(scores[0] >= 0).astype(np.intp) if len(scores) == 1 else scores.argmax(axis=0)]

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._per_class(X, expit, softmax)

    def predict_log_proba(self, X: Any) -> Array:
        """The probabilities' logarithms, finite even where the probabilities underflow."""
        return self._per_class(X, log_expit, log_softmax)

    def _per_class(self, X: Any, binary: Any, multinomial: Any) -> Array:
        scores, dtype = self._scores(X)
        values = binary(np.vstack([-scores, scores])) if len(scores) == 1 else multinomial(scores, axis=0)
        return np.ascontiguousarray(values.T, dtype)
