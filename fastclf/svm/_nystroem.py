"""A kernel classifier for more rows than the exact one can take."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, check_random_state

from fastclf._compat import Interval, StrOptions, num_samples
from fastclf._estimator import fitting
from fastclf._features import check_values
from fastclf._gram.choice import built_in_gram
from fastclf._gram.formula import KERNELS
from fastclf._gram.interface import Gram
from fastclf._gram.landmarks import Landmarks
from fastclf._jobs import serial_blas
from fastclf._predicting import Classifier, chunkwise
from fastclf._registry import registered
from fastclf._solvers.linear.standardisation import diagnosis_of
from fastclf._solvers.nystroem.newton import minimise_on_landmarks
from fastclf._solvers.nystroem.passes import LandmarkPasses
from fastclf._solvers.stopping import Stopping
from fastclf._sources.source import Source, all_targets
from fastclf._sources.training import class_weighted, classified
from fastclf._typing import Array, Features
from fastclf.svm import _stored
from fastclf.svm._expansion import Expansion, fitted_expansion
from fastclf.svm._gamma import source_gamma
from fastclf.svm._machine import KernelMachine
from fastclf.svm._predictor import KernelPredictor
from kernels_jit.tile.gram import Weights

MOST_COMPONENTS = 10_000
_NEVER = -1e30  # the score of a class without weight


@registered(*_stored.NYSTROEM, command="nystroem-svc")
class NystroemSVC(KernelPredictor, Classifier):
    """A support vector classifier within the span of `n_components` random rows, each class against all others.

    It minimises C × Σ max(0, 1 − y × score)² + ½ ‖f‖², as `LinearSVC` does on Nyström's features. The other arguments
    are those of `SVC`. A warm start keeps the landmarks.

    Parameters
    ----------
    kernel : str
        A built-in positive definite one: not "sigmoid", nor "poly" with a negative `coef0`.
    n_components : int
        The number of landmarks, at most 10,000. Those within 1e-10 of the others' span are dropped.
    tol : float
        It bounds each class's relative Newton decrement, √(−gradient · step / objective).
    cache_size : float
        Megabytes. Kernel values are stored if X is in memory and they all fit; otherwise each pass computes them, 8 MB
        at a time for each thread.
    max_iter : int
        The most Newton steps.
    random_state : int or RandomState or None
        It draws the landmarks, among the rows with weight.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    components_ : array or sparse matrix
        The landmarks.
    component_indices_ : array
        Their row numbers.
    dual_coef_ : array
        The landmarks' coefficients: a row for each class, or one row for two classes.
    intercept_ : array
        An entry for each row of `dual_coef_`.
    n_iter_ : int
        The most Newton steps that any class took.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: rules for name, rules in KernelMachine._parameter_constraints.items() if name != "shrinking"},
        "C": [Interval(Real, 1e-300, None, closed="left")],
        "kernel": [StrOptions({name for name, formula in KERNELS.items() if formula.definite})],
        "n_components": [Interval(Integral, 1, MOST_COMPONENTS, closed="both")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "random_state": ["random_state"],
    }
    _reads_chunks = True
    _packed_from = ("n_features_in_", "classes_", "components_", "dual_coef_", "intercept_", "_kernel")

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        n_components: int = 500,
        tol: float = 1e-4,
        cache_size: float = 512,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = 1000,
        random_state: Any = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.n_components = n_components
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.random_state = random_state
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. Weights scale the rows' losses; any row with weight is as likely a landmark as another."""
        if self.kernel == "poly" and self.coef0 < 0:
            raise ValueError("Landmarks need a positive definite kernel, so coef0 must not be negative. Use SVC.")
        stopping = Stopping.of(self)
        rows, self.classes_ = classified(self, X, y, sample_weight)
        rows.map(lambda chunk: check_values(chunk.X))
        gamma = 1.0 if self.kernel == "linear" else source_gamma(self.gamma, rows)
        self._kernel = self.kernel, gamma, self.coef0, self.degree
        rows, present = class_weighted(rows, self.classes_, self.class_weight)
        stopping.diagnosis = partial(diagnosis_of, rows)
        # Overflow is found by looking at the results.
        with stopping, serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            drawn = self._drawn(rows)
            candidates = rows.take(drawn).X
            landmarks = Landmarks.among(candidates, self._gram)
            theta = self._solve(rows, landmarks, drawn, present, stopping)
            self.dual_coef_, self.intercept_ = theta[:, :-1] @ landmarks.whitening.T, theta[:, -1].copy()
        self._candidates, self._theta = drawn, theta
        self.component_indices_, components = drawn[landmarks.kept], candidates[landmarks.kept]
        self.components_ = sparse.csr_matrix(components) if sparse.issparse(components) else components
        self._repack()
        return self

    def _gram(self, landmarks: Features) -> Gram:
        name, *parameters = self._kernel
        return built_in_gram(landmarks, KERNELS[name], KERNELS[name].kernel(*parameters))

    def _drawn(self, rows: Source) -> Array:
        """The candidates' row numbers, which do not depend on the chunks. A warm start keeps the last ones."""
        weighted = all(rows.map_labels(lambda _, weights: weights is None or weights.all()))
        eligible = None if weighted else np.flatnonzero(np.asarray(all_targets(rows)[1]))
        total = rows.shape[0] if eligible is None else len(eligible)
        count, last = min(self.n_components, total), getattr(self, "_candidates", np.empty(0))
        if self.warm_start and len(last) == count and last[-1] < rows.shape[0]:
            return last
        generator = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        drawn = np.sort(generator.choice(total, count, replace=False))
        return drawn if eligible is None else eligible[drawn]

    def _solve(self, rows: Source, landmarks: Landmarks, drawn: Array, present: Array, stopping: Stopping) -> Array:
        """θ over the whitened features: a row for each class, or one row for two classes."""
        positives = np.arange(len(present))[len(present) == 2 :]
        theta, models = np.zeros((len(positives), len(landmarks.kept) + 1)), np.flatnonzero(present[positives])
        is_warm = (
            self.warm_start
            and hasattr(self, "_theta")
            and self._theta.shape == theta.shape
            and np.array_equal(self.component_indices_, drawn[landmarks.kept])
            and self._theta.min() > _NEVER
        )
        passes, start = LandmarkPasses(rows, landmarks, positives[models]), self._theta[models] if is_warm else None
        theta[:, -1], ridge = _NEVER, 0.5 / float(self.C)
        theta[models], self.n_iter_ = minimise_on_landmarks(passes, ridge, start, self.cache_size * 2.0**20, stopping)
        return theta

    def _check_attributes(self) -> None:
        count, outputs = num_samples(self.components_), 1 if len(self.classes_) == 2 else len(self.classes_)
        self._require(outputs, "classes_ is empty")
        self._require_shapes("its n_features_in_", components_=(count, self.n_features_in_))
        self._require_shapes("its classes_ and components_", dual_coef_=(outputs, count), intercept_=(outputs,))

    def _pack(self) -> Expansion:
        landmarks = self._vectors("components_")
        dual, intercepts = (np.ascontiguousarray(each, float).view() for each in (self.dual_coef_, self.intercept_))
        weights = Weights(dual, np.array([0, dual.shape[1]]), np.arange(len(dual))[None])
        return fitted_expansion(self._gram(landmarks), landmarks, weights, intercepts)

    @chunkwise
    def decision_function(self, X: Any) -> Array:
        """The scores: one for each row with two classes, else one for each row and class."""
        scores = self._answers(X, lambda decisions: decisions.T)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @chunkwise
    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]
