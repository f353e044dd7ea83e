"""What the kernel machines share: the kernel, the solver, and the way from support vectors to decisions."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from fastclf._estimator import PackedEstimator, not_built
from fastclf._features import LARGEST_VALUE, Features, check_values, checked_features, read_only
from fastclf._jobs import N_JOBS, threads_for
from fastclf.gram._formula import KERNELS
from fastclf.gram._tiled import TiledGram, combined_rows
from fastclf.solvers._dual import DualSolver
from fastclf.solvers._stopping import STOPPING_CONSTRAINTS, Stopping
from fastclf.svm._expansion import Array, Decisions, Expansion, Hyperplanes
from fastclf.svm._gamma import resolve_gamma
from kernels_jit.gram import Weights
from kernels_jit.packing import Frame

LARGEST_BOUND = 1e30  # stands in for an infinite C


class KernelMachine(PackedEstimator):
    """A model of the form Σ dual coefficient × K(support vector, x) + intercept."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **STOPPING_CONSTRAINTS,
        "C": [Interval(Real, 0, None, closed="right")],
        "kernel": [StrOptions({*KERNELS, "precomputed"}), callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "n_jobs": N_JOBS,
    }

    def _weights(self) -> tuple[Weights, Array]:
        """The support vectors' weights in each output, and the outputs' intercepts."""
        raise NotImplementedError

    def _gram(self, X: Features) -> TiledGram:
        formula = KERNELS[self.kernel]
        kernel = formula.kernel(self._gamma, self.coef0, self.degree)
        return TiledGram(X, formula, kernel, centred=self.kernel == "linear")

    def _solver(self, X: Features, weights: Array | None, stopping: Stopping) -> DualSolver:
        if self.kernel not in KERNELS:
            raise not_built(self, "a precomputed or callable kernel")
        check_values(X)
        self._gamma = 1.0 if self.kernel == "linear" else resolve_gamma(self.gamma, X, weights)
        gram = self._gram(X)
        if not gram.largest <= LARGEST_VALUE:
            raise ValueError(
                f"The {self.kernel} kernel's values overflow with gamma={self._gamma:g} and degree={self.degree}. "
                "Scale X, or lower gamma or degree."
            )
        return DualSolver(gram, stopping, self.cache_size * 2.0**20, self.shrinking)

    def _bounds(self, weights: Array) -> Array:
        """Each row's limit on its dual coefficient."""
        return np.minimum(min(self.C, LARGEST_BOUND) * weights, LARGEST_BOUND)

    def _keep_support(self, X: Features, solver: DualSolver, support: Array) -> None:
        """Record the model, whose `dual_coef_` and `intercept_` the caller has set from the solver's."""
        if not (np.isfinite(self.dual_coef_).all() and np.isfinite(self.intercept_).all()):
            raise ValueError("The dual coefficients overflow. Scale X, or lower C, gamma or degree.")
        self.support_, self.support_vectors_ = support.astype(np.int32), X[support]
        self.shape_fit_, self.fit_status_, self._fitted_C = X.shape, int(solver.stopping.fell_short), self.C
        self._normals = None
        if self.kernel == "linear":
            # The solver worked about a centre, where dot products cancel less.
            centre, (values, bounds, targets) = solver.gram.centre, self._weights()[0]
            self._normals = np.zeros((len(self.intercept_), X.shape[1]))
            for group, outputs in enumerate(targets):
                part = slice(bounds[group], bounds[group + 1])
                self._normals[outputs] += combined_rows(solver.gram.X, support[part], values[:, part], Frame(centre))
            self.intercept_: Array = self.intercept_ - (self._normals * centre).sum(axis=1)
        self._packed = self._pack()

    def _pack(self) -> Decisions:
        weights, intercepts = self._weights()
        if self._normals is not None:
            return Hyperplanes(self._normals, intercepts)
        if not len(self.support_):
            return Hyperplanes(np.zeros((len(intercepts), self.n_features_in_)), intercepts)
        return Expansion(self._gram(self.support_vectors_), np.arange(len(self.support_)), weights, intercepts)

    @property
    def coef_(self) -> Array:
        """The linear kernel's w = Σ dual coefficient × support vector, for each output."""
        check_is_fitted(self)
        if self._normals is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return read_only(self._normals)

    def _over_chunks(self, X: Any, function: Callable[[Features, Array], Array]) -> Array:
        """A function of X and some of its row numbers, over all rows of a checked X."""
        check_is_fitted(self)
        X = checked_features(self, X, fitting=False)
        check_values(X)
        with threads_for(self.n_jobs):
            return np.concatenate([function(X, index) for index in self._packed.chunks(X)])

    def _decisions(self, X: Features, index: Array) -> Array:
        decisions = self._packed.evaluate(X, index)
        if not np.isfinite(decisions).all():
            raise ValueError("The kernel's values overflow on these rows. Scale X as it was scaled for the fit.")
        return decisions
