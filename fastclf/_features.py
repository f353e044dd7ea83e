"""Checking X, and bringing it into the few forms that kernels are compiled for."""

import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, get_tags
from sklearn.utils.validation import validate_data

from fastclf._typing import Array, Features
from kernels_jit.guards import largest_magnitude
from kernels_jit.rows import Csr, Matrix
from kernels_jit.tile.packing import Frame, gather_rows

LARGEST_VALUE = 1e150  # sums of squares of such values still fit float64
MANY_VALUES = 1 << 18  # NumPy is quick enough for fewer, and needs no compiling
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_CONVERSION = {"dtype": _FLOATS, "accept_sparse": "csr", "ensure_all_finite": False}


class BadValue(ValueError):
    """X holds a value that no model can use. A caller that knows the rows' file catches it, to name the cell."""


def _is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _FLOATS


def read_only(array: np.ndarray) -> np.ndarray:
    """A C-contiguous view. Kernels get every user's array this way, so that one compile serves all."""
    view = np.asarray(array, order="C")
    view = view.view() if view.flags.aligned else view.copy()
    view.setflags(write=False)
    return view


def _checked_csr(X: Any) -> Any:
    """X as CSR, once its indices are known to be in range: SciPy's own loops trust them as ours do."""
    try:
        if X.ndim != 2:
            raise ValueError(f"it has {X.ndim} dimension(s), not 2")
        if X.format in ("csr", "csc", "bsr"):
            X = copy.copy(X)  # the check may replace the matrix's arrays
            X.check_format(full_check=True)
            if (np.diff(X.indptr) < 0).any():
                raise ValueError("index pointer values must form a non-decreasing sequence")
        elif X.format == "coo":
            X = sparse.coo_array((X.data, X.coords), X.shape)
        if X.format != "csr":
            X = X.tocsr()
            X.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"The sparse matrix is malformed: {error}.") from error
    return X


def _canonical(X: Any) -> Features:
    if not sparse.issparse(X):
        return read_only(X)
    # A new object, since the caller's `has_canonical_format` is cached and may be stale.
    index = np.int32 if max(X.nnz, *X.shape) < 2**31 else np.int64
    X = sparse.csr_array((X.data, X.indices.astype(index, copy=False), X.indptr.astype(index, copy=False)), X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def checked_features(estimator: Any, X: Any, *, fitting: bool) -> Features:
    """X for an estimator, whose width and column names it records or compares. The values are not checked."""
    has_names = hasattr(estimator, "feature_names_in_")
    # scikit-learn's validation takes longer than a small prediction.
    if not has_names and _is_plain(X) and (fitting or X.shape[1] == estimator.n_features_in_):
        if fitting:
            estimator.n_features_in_ = X.shape[1]
        return read_only(X)
    if sparse.issparse(X):
        if not get_tags(estimator).input_tags.sparse:
            raise ValueError(f"This {type(estimator).__name__} does not support sparse input. Pass X.toarray().")
        X = _checked_csr(X)
        if (
            not has_names
            and X.dtype in _FLOATS
            and min(X.shape)
            and (fitting or X.shape[1] == estimator.n_features_in_)
        ):
            if fitting:
                estimator.n_features_in_ = X.shape[1]
            return _canonical(X)
    return _canonical(validate_data(estimator, X, reset=fitting, **_CONVERSION))


def unnamed(model: Any) -> Any:
    """A shallow copy of the model without `feature_names_in_`, which takes plain arrays without a warning."""
    snapshot = object.__new__(type(model))
    vars(snapshot).update(vars(model))
    vars(snapshot).pop("feature_names_in_", None)
    return snapshot


def checked_matrix(X: Any, name: str) -> Features:
    """A matrix for a function. The values are not checked."""
    if _is_plain(X):
        return read_only(X)
    return _canonical(check_array(_checked_csr(X) if sparse.issparse(X) else X, input_name=name, **_CONVERSION))


def check_values(X: Features, name: str = "X") -> float:
    """The largest magnitude in X, or an error if it is NaN, infinite or too large."""
    values = X.data if sparse.issparse(X) else X
    if values.size >= MANY_VALUES and values.flags.c_contiguous and values.dtype in _FLOATS:
        largest = largest_magnitude(read_only(values).ravel())
    else:
        largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if not largest <= LARGEST_VALUE:
        try:
            with np.errstate(invalid="ignore"):  # it sums the values, which may be infinities of both signs
                assert_all_finite(values, input_name=name)
        except ValueError as error:
            raise BadValue(*error.args) from None
        if not np.isfinite(largest):  # scikit-learn's `assume_finite` is set
            raise BadValue(f"Input {name} contains NaN or infinity.")
        raise BadValue(f"Input {name} contains {largest:.3g}, above the limit of {LARGEST_VALUE:g}. Scale it.")
    return largest


def rows_of(X: Features, index: Array, dtype: Any = None) -> Features:
    """X[index], in this type if X is dense. Many rows are copied on all threads."""
    if sparse.issparse(X):
        return X[index]
    dtype, width = dtype or X.dtype, X.shape[1]
    is_large = len(index) * width >= MANY_VALUES and _is_plain(X) and X.flags.c_contiguous
    if not (is_large and index.dtype == np.int64 and index.min() >= 0 and index.max() < len(X)):
        return X[index].astype(dtype, copy=False)
    return gather_rows(read_only(X), index.copy(), Frame(np.zeros(width)), dtype).values.reshape(-1, width)


def as_dense(X: Features) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def compressed_arrays(X: Any) -> Csr:
    """A CSR matrix, or a CSC matrix's transpose, as the kernels take it."""
    return Csr(read_only(X.data), read_only(X.indices), read_only(X.indptr))


def kernel_matrix(X: Features) -> Matrix:
    """X as the kernels take it."""
    return compressed_arrays(X) if sparse.issparse(X) else read_only(X)
