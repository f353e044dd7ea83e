"""Sources: rows in files, which `fit`, `predict` and `score` take in place of X and y."""

from fastclf.data._csv import from_csv
from fastclf.data._libsvm import from_libsvm
from fastclf.data._npy import from_npy
from fastclf.data._parquet import from_parquet

__all__ = ["from_csv", "from_libsvm", "from_npy", "from_parquet"]
