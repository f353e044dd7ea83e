"""Sources: rows in files or streams, which `fit`, `predict` and `score` take in place of X and y."""

from fastclf._readers.csv import from_csv
from fastclf._readers.libsvm import from_libsvm
from fastclf._readers.npy import from_npy
from fastclf._readers.parquet import from_parquet
from fastclf._readers.streams import from_arrow

__all__ = ["from_arrow", "from_csv", "from_libsvm", "from_npy", "from_parquet"]
