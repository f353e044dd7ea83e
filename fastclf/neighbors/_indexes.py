"""Which index serves each metric."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from fastclf._features import as_dense
from fastclf._solvers.neighbors.bits import BitIndex, is_binary
from fastclf._solvers.neighbors.choice import choose_index
from fastclf._solvers.neighbors.chunked import ChunkedIndex
from fastclf._solvers.neighbors.embedded import CorrelationIndex, EmbeddedIndex
from fastclf._solvers.neighbors.embeddings import Embedding, LinearMap, Sphere, SquaredEuclidean
from fastclf._solvers.neighbors.index import Index
from fastclf._typing import Array, Features
from fastclf.neighbors._metric import BOOLEAN, POWERS
from kernels_jit.neighbors.distance import Metric


def _pair_table(metric: Any, parameters: dict[str, Any], queries: Features, rows: Features) -> Array:
    if callable(metric):
        return pairwise_distances(queries, rows, metric=metric, **parameters)
    queries, rows = (as_dense(each).astype(bool if metric in BOOLEAN else np.float64) for each in (queries, rows))
    if not isinstance(metric, str):  # scikit-learn's DistanceMetric
        return metric.pairwise(queries, rows)
    measure = pairwise_distances if metric == "nan_euclidean" else cdist
    return measure(queries, rows, metric=metric, **parameters)


def _embedding(metric: Any, parameters: dict[str, Any], X: Array) -> Embedding | None:
    if metric == "sqeuclidean":
        return SquaredEuclidean(X)
    if metric == "seuclidean":
        return LinearMap(X, parameters["V"] ** -0.5)
    if metric == "minkowski" and (power := float(parameters["p"])) >= 1:
        return LinearMap(X, np.sign(parameters["w"]) if power == math.inf else parameters["w"] ** (1 / power), power)
    if metric == "mahalanobis":
        factor, failure = linalg.lapack.dpotrf((parameters["VI"] + parameters["VI"].T) / 2, lower=True)
        return None if failure else LinearMap(X, factor)
    return None


def index_for(metric: Any, parameters: dict[str, Any], X: Features, rows: Array, algorithm: str) -> Index:
    """An index of X[rows] under an effective metric."""
    if metric == "precomputed":
        return choose_index(X, rows, None, algorithm)
    if metric == "cosine":
        return choose_index(X, rows, Metric(2.0, X.shape[1], cosine=True), algorithm)
    if metric in tuple(POWERS) or (metric == "minkowski" and parameters["w"] is None):
        return choose_index(X, rows, Metric(POWERS.get(metric) or float(parameters["p"]), X.shape[1]), algorithm)
    if metric == "correlation":
        return CorrelationIndex(X, rows)
    if metric == "haversine":
        return EmbeddedIndex(X := as_dense(X), rows, Sphere(X))  # type: ignore[arg-type]
    if not sparse.issparse(X) and (embedding := _embedding(metric, parameters, X)):
        return EmbeddedIndex(X, rows, embedding)  # type: ignore[arg-type]
    scan = ChunkedIndex(X, rows, partial(_pair_table, metric, parameters), isinstance(metric, str))
    if metric == "jaccard" or (metric == "hamming" and is_binary(X)):
        return BitIndex(X, rows, scan if metric == "hamming" else None)
    return scan
