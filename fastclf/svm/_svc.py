"""The support vector classifier."""

from typing import Any, Self

from fastclf._estimator import fitting
from fastclf.solvers._stopping import Stopping
from fastclf.svm._classifier import KernelClassifier


class SVC(KernelClassifier):
    """A support vector classifier, one against one.

    The arguments and attributes are those of scikit-learn's class; docs/svm.md lists them. `tol` bounds each
    pair's optimality gap, and `max_time` is in seconds.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        with Stopping.of(self) as stopping:
            self._fit_at(self._training(X, y, sample_weight), self.C, self.gamma, stopping)
        return self
