"""The default width of a kernel."""

import numpy as np

from fastclf._features import Features
from fastclf.data._sampling import centred_pieces, column_medians, dense_sample


def resolve_gamma(gamma: float | str, X: Features, weights: np.ndarray | None) -> float:
    """The number that `gamma` stands for. "scale" is 1 / (columns × the weighted variance of X's entries)."""
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / X.shape[1]
    # About a typical entry: exactly zero for a constant X, and nothing cancels on offset data.
    shift = column_medians(dense_sample(X).reshape(-1, 1))[0]
    sums, squares = np.empty((2, X.shape[0]))
    for piece, rows in centred_pieces(X, np.full(X.shape[1], shift)):
        sums[piece], squares[piece] = rows.values.reshape(-1, X.shape[1]).sum(axis=1), rows.norms
    spread = np.average(squares, weights=weights) - np.average(sums, weights=weights) ** 2 / X.shape[1]
    return 1 / float(spread) if spread > 1e-300 else 1.0
