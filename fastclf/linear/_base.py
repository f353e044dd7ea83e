"""What fitted linear models share: their scores, and the classes that follow from them."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from fastclf._compat import Interval, StrOptions
from fastclf._estimator import Estimator
from fastclf._features import check_values, checked_features, checked_matrix, kernel_matrix
from fastclf._jobs import N_JOBS, threads_for
from fastclf._predicting import Classifier, Regressor, chunkwise
from fastclf._solvers.stopping import STOPPING_CONSTRAINTS
from fastclf._typing import Array
from fastclf.linear._few_scores import few_scores
from kernels_jit.linear.gradient_step import linear_scores


class LinearModel(Estimator):
    """`coef_` is a vector, or a matrix with a row for each output; `intercept_` is a number or has one for each."""

    coef_: Any
    intercept_: Any
    fit_intercept: bool
    n_jobs: int | None
    _reads_chunks = True

    # The arguments that mean the same in all linear models. A rule counts only for a model that has its argument.
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **STOPPING_CONSTRAINTS,
        "fit_intercept": ["boolean"],
        "copy_X": ["boolean"],
        "positive": ["boolean"],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "cv": ["cv_object"],
        "random_state": ["random_state"],
        "n_jobs": N_JOBS,
    }

    def _forget(self, *names: str) -> None:
        """Drop attributes that an earlier fit may have set, and that this one may not."""
        for name in set(names) & set(vars(self)):
            delattr(self, name)

    def _dense_coef(self) -> Array:
        return checked_matrix(self.coef_, "coef_").toarray() if sparse.issparse(self.coef_) else np.asarray(self.coef_)

    def _theta(self) -> Array:
        """A new float64 row for each output: the coefficients, then the intercept."""
        coef = np.atleast_2d(self._dense_coef())
        if coef.ndim > 2 or not len(coef) or np.size(self.intercept_) not in (1, len(coef)):
            shapes = f"coef_ has shape {np.shape(self.coef_)} and intercept_ {np.shape(self.intercept_)}"
            raise ValueError(f"{shapes}, but each output needs a row of coefficients and an intercept.")
        theta = np.empty((len(coef), coef.shape[1] + 1))
        theta[:, :-1], theta[:, -1] = coef, self.intercept_
        return theta

    def _raw_scores(self, X: Any) -> tuple[Array, np.dtype]:
        """Float64 scores with a row for each output, and the type of what users get from them."""
        if (fast := few_scores(self, X)) is not None:
            return fast
        check_is_fitted(self)
        X, theta = checked_features(self, X, fitting=False), self._theta()
        if theta.shape[1] != X.shape[1] + 1:
            raise ValueError(f"coef_ has {theta.shape[1] - 1} columns, but X has {X.shape[1]} features.")
        with threads_for(self.n_jobs):
            scores = linear_scores(kernel_matrix(X), np.zeros(X.shape[1]), theta)
        dtype = np.result_type(X.dtype, getattr(self.coef_, "dtype", np.float64))
        if not max(scores.max(), -scores.min()) <= float(np.finfo(dtype).max):
            check_values(X)
            raise ValueError("The scores overflow. Scale X as it was scaled for the fit.")
        return scores, dtype

    def _scores(self, X: Any) -> Array:
        """The scores as users get them: a vector if `coef_` is one, else a column for each output."""
        scores, dtype = self._raw_scores(X)
        return np.ascontiguousarray(scores[0] if np.ndim(self.coef_) == 1 else scores.T, dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(LinearModel, Regressor):
    @chunkwise
    def predict(self, X: Any) -> Array:
        """One value for each row, or for each row and target."""
        return self._scores(X)


class LinearClassifier(LinearModel, Classifier):
    classes_: Array
    _zero_is_positive = False

    @chunkwise
    def decision_function(self, X: Any) -> Array:
        """The raw scores: one for each row with two classes, else one for each row and class."""
        scores, dtype = self._raw_scores(X)
        return np.ascontiguousarray(scores[0] if len(scores) == 1 else scores.T, dtype)

    @chunkwise
    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        scores, _ = self._raw_scores(X)
        if scores.size == 1:  # comparing and indexing with arrays would take a third of the call
            winner = int(scores.item() >= 0 if self._zero_is_positive else scores.item() > 0)
            return self.classes_[winner : winner + 1].copy()
        return self.classes_[self._winners(scores)]

    def _winners(self, scores: Array) -> Array:
        if len(scores) > 1:
            return scores.argmax(0)
        return (scores[0] >= 0 if self._zero_is_positive else scores[0] > 0).astype(np.intp)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which is smaller after a strong L1 penalty."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        check_is_fitted(self)
        self.coef_ = self._dense_coef()
        return self
