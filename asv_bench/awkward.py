"""Seeded and bundled data in shapes that the main workloads lack."""

import numpy as np
from scipy import special
from sklearn import datasets as bundled

from .data import Data
from .datasets import split, z_scored


def clusters(rows: int, features: int, classes: int, spread: float, order: str = "C") -> Data:
    """Three normal clusters for each class, whose centres have the standard deviation `spread`."""
    rng = np.random.default_rng(1)
    cluster = rng.integers(3 * classes, size=rows)
    X = spread * rng.standard_normal((3 * classes, features))[cluster] + rng.standard_normal((rows, features))
    data = split(X, cluster % classes)
    return data._replace(X=np.asarray(data.X, order=order), X_test=np.asarray(data.X_test, order=order))


def rare(rows: int, features: int) -> Data:
    """Skewed, correlated columns in Fortran order, as from a data frame. About one row in 300 is positive."""
    rng = np.random.default_rng(2)
    X = z_scored(np.exp(0.7 * (rng.standard_normal((rows, features)) + rng.standard_normal((rows, 1)))))
    scores = z_scored(X @ rng.standard_normal(features))
    return Data(np.asfortranarray(X), (rng.random(rows) < special.expit(scores - 6.7)).astype(np.int64))


def wide(rows: int, features: int) -> Data:
    """More columns than rows, each correlated with the next. One in a hundred matters."""
    rng = np.random.default_rng(3)
    noise = rng.standard_normal((rows, features + 1))
    X = noise[:, 1:] + noise[:, :-1]
    return Data(X, X[:, ::100] @ rng.standard_normal(len(X[0, ::100])) + rng.standard_normal(rows))


def small(name: str) -> Data:
    """One of scikit-learn's tables of a few hundred rows."""
    X, y = getattr(bundled, f"load_{name}")(return_X_y=True)
    return split(z_scored(X), y)
