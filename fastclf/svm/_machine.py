"""What the kernel machines share: the kernel, the plan of the fit, and the fitted attributes."""

import math
import operator
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from fastclf._compat import Interval, StrOptions, num_samples, safe_indexing
from fastclf._features import LARGEST_VALUE, check_values, checked_features, checked_matrix, read_only
from fastclf._gram.choice import built_in_gram
from fastclf._gram.formula import KERNELS
from fastclf._gram.given import CallableGram, PrecomputedGram
from fastclf._gram.interface import Gram
from fastclf._jobs import N_JOBS
from fastclf._solvers.linear.standardisation import diagnosis_of
from fastclf._solvers.smo.choice import DualPlan, choose_plan
from fastclf._solvers.stopping import STOPPING_CONSTRAINTS, Stopping
from fastclf._sources.source import Chunk, MemorySource
from fastclf._typing import Array, Features
from fastclf.svm._expansion import DecisionFunction, Expansion, Hyperplanes, fitted_expansion
from fastclf.svm._gamma import resolve_gamma
from fastclf.svm._model import DualModel
from fastclf.svm._predictor import KernelPredictor

LARGEST_BOUND = 1e30  # stands in for an infinite C
_LARGEST_CACHE = 2.0**40  # in megabytes; its bytes still fit 64 bits


class KernelMachine(KernelPredictor):
    """A model of the form Σ dual coefficient × K(support vector, x) + intercept."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **STOPPING_CONSTRAINTS,
        "C": [Interval(Real, 0, None, closed="right")],
        "kernel": [StrOptions({*KERNELS, "precomputed"}), callable],
        "degree": [Interval(Integral, 0, 1000, closed="both")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "n_jobs": N_JOBS,
    }
    _packed_from: tuple[str, ...] = (
        *("n_features_in_", "support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"),
        *("_kernel", "_dual", "_intercepts", "_normals"),
    )
    _class_count = 1
    _duals_sum_to_zero = True  # a shift of X then changes only a linear kernel's intercept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _examples(self, X: Any, *, fitting: bool) -> Features:
        """X, checked. What a callable kernel is given need not be numbers, and is left to it."""
        if callable(self.kernel if fitting else self._kernel[0]) and not _is_numeric_table(X):
            if not num_samples(X):
                raise ValueError("X has 0 samples, but at least 1 is required.")
            for name in ("n_features_in_", "feature_names_in_") if fitting else ():
                self.__dict__.pop(name, None)  # those of an earlier fit
            return X
        has_width = fitting or hasattr(self, "n_features_in_")
        X = checked_features(self, X, fitting=fitting) if has_width else checked_matrix(X, "X")
        check_values(X)
        return X

    def _queries(self, X: Any) -> Features:
        return self._examples(X, fitting=False)

    @property
    def _uses_gamma(self) -> bool:
        return not callable(self.kernel) and self.kernel not in ("linear", "precomputed")

    def _plan(
        self, X: Features, gamma: float | str, weights: Array | None, stopping: Stopping, epsilon: float = 0
    ) -> DualPlan:
        """How to solve dual problems with this kernel, which also becomes the fitted one."""
        self._gamma = resolve_gamma(gamma, X, weights) if self._uses_gamma else 1.0
        self._kernel = self.kernel, self._gamma, self.coef0, self.degree
        gram = PrecomputedGram(X) if self.kernel == "precomputed" else self._gram(X)
        if not gram.largest <= LARGEST_VALUE:
            raise ValueError(
                f"The {self.kernel} kernel's values overflow with gamma={self._gamma:g} and degree={self.degree}. "
                "Scale X, or lower gamma or degree."
            )
        if not callable(self.kernel) and self.kernel != "precomputed":
            stopping.diagnosis = lambda: diagnosis_of(MemorySource(Chunk(X, np.empty(X.shape[0]), None)))
        cache_bytes = min(self.cache_size, _LARGEST_CACHE) * 2.0**20
        return choose_plan(gram, stopping, cache_bytes, self.shrinking, has_epsilon=epsilon > 0)

    def _gram(self, X: Features) -> Gram:
        name, *parameters = self._kernel
        if callable(name):
            return CallableGram(X, name)
        centred = name == "linear" and self._duals_sum_to_zero
        return built_in_gram(X, KERNELS[name], KERNELS[name].kernel(*parameters), centred)

    @staticmethod
    def _bounds(C: float, weights: Array) -> Array:
        """Each row's limit on its dual coefficient."""
        with np.errstate(over="ignore"):
            bounds = np.minimum(min(C, LARGEST_BOUND) * weights, LARGEST_BOUND)
        if weights.any() and not bounds.any():
            raise ValueError(f"C times every weight is too small for float64, with C={C:g}. Raise C or the weights.")
        return bounds

    def _warm_model(self, C: float, rows: int, classes: int) -> DualModel | None:
        """The last solution, where `warm_start` asks for it and it has the right shape."""
        if not (self.warm_start and hasattr(self, "support_")):
            return None
        if (self.shape_fit_[0], len(self.n_support_)) != (rows, classes):
            return None
        return self._model.rescaled(min(C, LARGEST_BOUND) / min(self._C, LARGEST_BOUND))

    @property
    def _model(self) -> DualModel:
        return DualModel(self.support_.astype(np.int64), self.n_support_, self._dual, self._intercepts)

    def _keep(self, X: Features, C: float, plan: DualPlan, model: DualModel) -> None:
        """Set the fitted attributes."""
        if not (np.isfinite(model.dual).all() and np.isfinite(model.intercepts).all()):
            raise ValueError("The dual coefficients overflow. Scale X, or lower C, gamma or degree.")
        if np.abs(model.dual).max(initial=0) >= LARGEST_BOUND:
            plan.stopping.fall_short("No hard margin exists. Scale X, or lower C.")
        self.shape_fit_: tuple[int, ...] = X.shape if hasattr(X, "shape") else (len(X),)
        self.fit_status_, self._C = int(plan.stopping.fell_short), float(C)
        normals, intercepts = model.hyperplanes(plan.gram)
        take = operator.getitem if isinstance(X, np.ndarray) else safe_indexing  # whose type checks are slow
        vectors = np.empty((0, 0)) if self.kernel == "precomputed" else take(X, model.support)
        self._publish(model._replace(intercepts=intercepts), vectors, normals)
        self._repack()

    def _publish(self, model: DualModel, vectors: Features, normals: Array | None) -> None:
        self.support_, self.n_support_ = model.support.astype(np.int32), model.counts.astype(np.int32)
        self._dual, self._normals, self._intercepts = model.dual, normals, model.intercepts
        self.support_vectors_ = sparse.csr_matrix(vectors) if sparse.issparse(vectors) else vectors
        self.dual_coef_, self.intercept_ = self._as_published(self._dual), self._sign * self._intercepts

    @property
    def _sign(self) -> int:
        """scikit-learn's decisions favour a pair's first class, except where there is only one pair."""
        return -1 if len(self.n_support_) == 2 else 1

    def _as_published(self, values: Any) -> Any:
        """With scikit-learn's sign, and sparse if the support vectors are."""
        values = -values if self._sign < 0 else values
        return sparse.csr_matrix(values) if sparse.issparse(self.support_vectors_) else read_only(values)

    def _check_attributes(self) -> None:
        classes, count, kernel = self._class_count, self._dual.shape[1], self._kernel[0]
        outputs, duals = max(1, math.comb(classes, 2)), (max(1, classes - 1), count)
        self._require_shapes("its outputs", intercept_=(outputs,), _intercepts=(outputs,), n_support_=(classes,))
        self._require_shapes("its support vectors", support_=(count,), dual_coef_=duals, _dual=duals)
        self._require_indices("support_", self.support_, self.shape_fit_[0])
        self._require_indices("n_support_", self.n_support_, count + 1)
        self._require(self.n_support_.sum() == count, f"n_support_ does not add up to {count}")
        if callable(kernel):  # its examples need not be rows of numbers
            self._require(num_samples(self.support_vectors_) == count, f"support_vectors_ does not have {count} rows")
            return
        width = self.shape_fit_[1]
        self._require(self.n_features_in_ == width, f"n_features_in_ is {self.n_features_in_}, not {width}")
        self._require_shapes("its fit", support_vectors_=(0, 0) if kernel == "precomputed" else (count, width))
        if self._normals is not None:
            self._require_shapes("its fit", _normals=(outputs, width))

    def _pack(self) -> DecisionFunction:
        if self._normals is not None:
            return Hyperplanes(self._normals, self._intercepts)
        model = self._model
        if self._kernel[0] == "precomputed" or not len(model.support):
            return Expansion(PrecomputedGram(None), model.support, model.weights(), model.intercepts)
        numeric = not callable(self._kernel[0]) or sparse.issparse(self.support_vectors_)
        vectors = self._vectors("support_vectors_") if numeric else self.support_vectors_
        return fitted_expansion(self._gram(vectors), vectors, model.weights(), model.intercepts)

    @property
    def coef_(self) -> Any:
        """The linear kernel's w = Σ dual coefficient × support vector, for each output."""
        self._check_fitted()
        if self._kernel[0] != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        if self._normals is not None:
            return self._as_published(self._normals)
        vectors = self._vectors("support_vectors_") if len(self.support_) else self.support_vectors_
        return self._as_published(self._model.normals(vectors))


def _is_numeric_table(X: Any) -> bool:
    return sparse.issparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f")
