"""The default width of a kernel."""

import math

import numpy as np
from scipy import sparse

from fastclf._features import Features
from fastclf.data._sampling import centred_pieces, column_medians, dense_sample


def resolve_gamma(gamma: float | str, X: Features, weights: np.ndarray | None) -> float:
    """The number that `gamma` stands for. "scale" is 1 / (columns × the weighted variance of X's entries)."""
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / X.shape[1]
    if weights is not None and not weights.all():
        # Or these rows would have a say in the typical entry, and the others' variance might cancel.
        X, weights = X[weights > 0], weights[weights > 0]
    sums, squares = _sparse_moments(X) if sparse.issparse(X) and 2 * X.nnz < math.prod(X.shape) else _moments(X)
    spread = np.average(squares, weights=weights) - np.average(sums, weights=weights) ** 2 / X.shape[1]
    return 1 / float(spread) if spread > 1e-300 else 1.0


def _moments(X: Features) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sum and sum of squares about a typical entry: zero for a constant X, and exact on offset data."""
    shift = column_medians(dense_sample(X).reshape(-1, 1))[0]
    sums, squares = np.empty((2, X.shape[0]))
    for piece, rows in centred_pieces(X, np.full(X.shape[1], shift)):
        sums[piece], squares[piece] = rows.values.reshape(-1, X.shape[1]).sum(axis=1), rows.norms
    return sums, squares


def _sparse_moments(X: Features) -> tuple[np.ndarray, np.ndarray]:
    """The same where the typical entry is zero."""
    X = X.astype(np.float64, copy=False)
    return X.sum(axis=1), X.power(2).sum(axis=1)
