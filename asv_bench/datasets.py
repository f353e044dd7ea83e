"""Public data sets, found through FASTCLF_DATA, and seeded synthetic ones."""

import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.datasets import load_digits, load_svmlight_file

from .data import Data

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


class MissingData(FileNotFoundError):
    """A public data set is not on this machine."""


def a9a() -> Data:
    # The test file never uses the last feature, so the width must be given.
    X, y = _libsvm("a9a.svm.gz", 123)
    X_test, y_test = _libsvm("a9a.t.svm.gz", 123)
    return Data(X.toarray(), y, X_test.toarray(), y_test)


def a9a_sparse() -> Data:
    X, y = _libsvm("a9a.svm.gz", 123)
    return Data(X, (y > 0).astype(np.int64))  # glum refuses the label −1


def codrna() -> Data:
    X, y = _libsvm("cod-rna_std.svm.gz", 8)
    return split(X.toarray(), y)


def w8a() -> Data:
    return split(*_libsvm("w8a.svm.gz", 300))


def news() -> Data:
    return Data(*_libsvm("20news_tfidf.svm.gz", 130_107))


def news_halves() -> Data:
    X, y, *_ = news()
    return Data(X, (y >= 10).astype(np.int64))


def skin() -> Data:
    table = np.loadtxt(_find("skin_nonskin.tsv.gz"))
    return split(table[:, :-1], table[:, -1].astype(np.int64))


def letter() -> Data:
    table = np.loadtxt(_find("letter.csv.gz"), dtype=str, delimiter=",", skiprows=1)
    _, y = np.unique(table[:, -1], return_inverse=True)
    return split(z_scored(table[:, :-1].astype(np.float64)), y)


def housing() -> Data:
    table = np.loadtxt(_find("cal_housing.csv"), delimiter=",", skiprows=1)
    return split(z_scored(table[:, :-1]), table[:, -1] / 1e5)


def adult() -> Data:
    """As text, with 100,000 test rows: the test file's, over and over."""
    texts = (gzip.decompress(_find(f"adult_{part}.csv.gz").read_bytes()).decode() for part in ("train", "test"))
    train, test = (np.array([line.split(", ") for line in text.splitlines() if line]) for text in texts)
    test = test[np.arange(100_000) % len(test)]
    X, y, X_test, y_test = (each for table in (train, test) for each in (table[:, :-1], table[:, -1] > "="))
    return Data(X, y.astype(np.int64), X_test, y_test.astype(np.int64))


def digits() -> Data:
    X, y = load_digits(return_X_y=True)
    return split(X, y, held_out=0.3)


def fashion(rows: int, queries: int = 10_000) -> Data:
    """The first training rows and the first test rows."""
    X, y = _fashion_part("train")
    X_test, y_test = _fashion_part("t10k")
    return Data(X[:rows] / np.float32(255), y[:rows], X_test[:queries] / np.float32(255), y_test[:queries])


def normal(rows: int, queries: int, features: int, dtype: type = np.float64) -> Data:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features), dtype)
    X_test = rng.standard_normal((queries, features), dtype)
    return Data(X, rng.integers(2, size=rows), X_test)


def tall(correlated: bool = False, rows: int = 1_000_000, features: int = 100, regression: bool = False) -> Data:
    """Normal features, with labels from a logistic model or targets from a linear one."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features))
    if correlated:
        rotation, _ = np.linalg.qr(rng.standard_normal((features, features)))
        X = X @ (rotation * np.geomspace(1, 0.01, features)).T
        X /= X.std(axis=0)
    scores = X @ (0.3 * rng.standard_normal(features))
    if regression:
        return Data(X, scores + rng.standard_normal(rows))
    return Data(X, (rng.random(rows) < special.expit(scores)).astype(np.int64))


def _find(name: str, *fallbacks: Path) -> Path:
    given = os.environ.get("FASTCLF_DATA")
    for folder in [Path(given), *fallbacks] if given else fallbacks:
        if (folder / name).is_file():
            return folder / name
    raise MissingData(f"{name} not found; set FASTCLF_DATA to a folder that holds it")


def _libsvm(name: str, features: int) -> tuple[sparse.csr_matrix, np.ndarray]:
    X, y = load_svmlight_file(_find(name), n_features=features, zero_based=False)
    # scikit-learn's SVMs refuse 64-bit indices.
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y.astype(np.int64)


def _fashion_part(part: str) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        packed = _find(f"{part}-{name}-ubyte.gz", DEBIAN_FASHION).read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8).astype(np.int64)


def z_scored(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0)


def split(X: Any, y: np.ndarray, held_out: float = 0.2) -> Data:
    order = np.random.default_rng(0).permutation(len(y))
    train, test = np.split(order, [int(len(y) * (1 - held_out))])
    return Data(X[train], y[train], X[test], y[test])
