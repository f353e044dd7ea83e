"""Seeded rows and targets. None is made with BLAS, whose threads would spin into the timings."""

from typing import Any

import numpy as np
from scipy import sparse

_WORDS = 50  # in a row of text


def normal(rows: int, width: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((rows, width))


def text(rows: int, width: int, seed: int = 0) -> sparse.csr_matrix:
    """Sparse rows of about unit length, in which the first columns are the most common."""
    columns = (width * np.random.default_rng(seed).random(rows * _WORDS) ** 3).astype(np.int32)
    X = sparse.csr_matrix((np.full(len(columns), _WORDS**-0.5), columns, np.arange(rows + 1) * _WORDS), (rows, width))
    X.sum_duplicates()
    return X


def values(X: Any) -> np.ndarray:
    """One linear function for all rows of a width, with a tenth as much noise."""
    weights = normal(1, X.shape[1], seed=100)[0]
    scores = X @ weights if sparse.issparse(X) else np.einsum("ij,j->i", X, weights)
    return scores / scores.std() + 0.1 * normal(1, X.shape[0], seed=101)[0]


def labels(X: Any, classes: int = 2) -> np.ndarray:
    """Equal classes, by the rank of `values`."""
    return values(X).argsort().argsort() * classes // X.shape[0]
