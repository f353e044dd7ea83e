"""Neighbours by plain float64 NumPy, and the ways to ask our estimators for them."""

import numpy as np
from scipy import sparse

from tests import reference

POWERS = {"chebyshev": np.inf, "p=0.5": 0.5, "p=1.5": 1.5, "p=3": 3}
MINKOWSKI_METRICS = ["euclidean", "manhattan", *POWERS]
METRICS = [*MINKOWSKI_METRICS, "cosine"]
ALGORITHMS = ["auto", "brute", "kd_tree", "ball_tree"]


def arguments_of(metric):
    return {"p": POWERS[metric]} if metric.startswith("p=") else {"metric": metric}


def widened(X):
    """The same rows with a billion zero columns more, which only the inverted index can take."""
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], X.shape[1] + 10**9))


def _units(X):
    X = np.asarray(X, np.float64)
    widest = np.abs(X).max(axis=1, keepdims=True)
    X = X / np.where(widest > 0, widest, 1)
    return X / np.linalg.norm(X, axis=1, keepdims=True).clip(1)


def table(queries, X, metric):
    """Every distance. Small integers give exact sums wherever the power allows, so that true ties are ties."""
    if metric == "cosine":
        queries, X = _units(queries), _units(X)
        wide = 1 - queries @ X.T
        return np.where(wide > 0.5, wide, reference.distances(queries, X, "sqeuclidean") / 2)
    if metric not in POWERS:
        return reference.distances(queries, X, metric)
    power, scaled = POWERS[metric], reference.minkowski_distances(queries, X, POWERS[metric])
    if power == np.inf:
        return scaled
    with np.errstate(over="ignore"):
        sums = (np.abs(np.asarray(queries, np.float64)[:, None] - X) ** power).sum(axis=2)
    return np.where((sums > 1e-280) & (sums < np.inf), sums ** (1 / power), scaled)


def nearest(distances, k):
    found = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, found, axis=1), found


def assert_nearest(answer, distances, metric):
    """The answer is the first rows in order of (distance, number).

    Where terms are irrational, the order of a sum decides between rows that are equally far but for rounding.
    """
    expected_distances, expected = nearest(distances, answer[1].shape[1])
    slack = {"rtol": 1e-13, "atol": 0}
    if metric == "cosine":
        answer, distances, expected_distances = (answer[0] ** 0.5, answer[1]), distances**0.5, expected_distances**0.5
        slack["atol"] = 1e-15
    np.testing.assert_allclose(answer[0], expected_distances, **slack)
    if metric in ("euclidean", "manhattan", "chebyshev"):
        np.testing.assert_array_equal(answer[1], expected)
    else:
        np.testing.assert_allclose(np.take_along_axis(distances, answer[1], axis=1), expected_distances, **slack)
        assert (np.diff(np.sort(answer[1])) > 0).all()
