"""Checking X, and bringing it into the few forms that kernels are compiled for."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from kernels_jit.rows import Csr, Matrix

# A C-contiguous read-only float matrix, or a canonical `scipy.sparse.csr_array`.
Features = Any

LARGEST_VALUE = 1e150  # sums of squares of such values still fit float64
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def _is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _FLOATS


def read_only(array: np.ndarray) -> np.ndarray:
    """A C-contiguous view. Kernels get every user's array this way, so that one compile serves all."""
    view = np.require(array, requirements=["C", "A", "E"]).view()
    view.flags.writeable = False
    return view


def _refuse_sparse(X: Any, user: str) -> None:
    if sparse.issparse(X):
        raise ValueError(f"{user} does not support sparse input yet. Pass X.toarray().")


def checked_features(estimator: Any, X: Any, *, fitting: bool) -> Features:
    """X for an estimator, whose width and column names it records or compares. The values are not checked."""
    _refuse_sparse(X, type(estimator).__name__)
    unnamed = not hasattr(estimator, "feature_names_in_")
    # scikit-learn's validation takes longer than a small prediction.
    if unnamed and _is_plain(X) and (fitting or X.shape[1] == estimator.n_features_in_):
        if fitting:
            estimator.n_features_in_ = X.shape[1]
        return read_only(X)
    return read_only(validate_data(estimator, X, reset=fitting, dtype=_FLOATS, ensure_all_finite=False))


def checked_matrix(X: Any, name: str) -> Features:
    """A matrix for a function. The values are not checked."""
    _refuse_sparse(X, "fastclf.pairwise")
    return read_only(X if _is_plain(X) else check_array(X, dtype=_FLOATS, ensure_all_finite=False, input_name=name))


def check_values(X: Features, name: str = "X") -> float:
    """The largest magnitude in X, or an error if it is NaN, infinite or too large."""
    values = X.data if sparse.issparse(X) else X
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if not largest <= LARGEST_VALUE:
        assert_all_finite(values, input_name=name)
        if not np.isfinite(largest):  # scikit-learn's `assume_finite` is set
            raise ValueError(f"Input {name} contains NaN or infinity.")
        raise ValueError(f"Input {name} contains {largest:.3g}, above the limit of {LARGEST_VALUE:g}. Scale it.")
    return largest


def kernel_matrix(X: Features) -> Matrix:
    """X as the kernels take it."""
    return Csr(read_only(X.data), read_only(X.indices), read_only(X.indptr)) if sparse.issparse(X) else read_only(X)
