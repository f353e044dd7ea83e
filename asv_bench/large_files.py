"""Seeded files for the benchmarks of large data, written a block at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse, special
from sklearn.datasets import dump_svmlight_file

WIDTH = 100
_BLOCK_ROWS = 100_000


def block(number: int, rows: int = _BLOCK_ROWS) -> tuple[np.ndarray, np.ndarray]:
    """Normal features, with labels from the one logistic model that all blocks share."""
    rng, truth = np.random.default_rng([1, number]), 0.3 * np.random.default_rng(0).standard_normal(WIDTH)
    X = rng.standard_normal((rows, WIDTH))
    return X, (rng.random(rows) < special.expit(X @ truth)).astype(np.int64)


def _blocks(rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return (block(number, min(_BLOCK_ROWS, rows - first)) for number, first in enumerate(range(0, rows, _BLOCK_ROWS)))


def write_npy(folder: Path, rows: int) -> tuple[Path, Path]:
    paths, labels = (folder / "X.npy", folder / "y.npy"), []
    with paths[0].open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (rows, WIDTH)})
        for X, y in _blocks(rows):
            file.write(X.astype("<f8", copy=False).data)
            labels.append(y)
    np.save(paths[1], np.concatenate(labels))
    return paths


def write_parquet(folder: Path, rows: int) -> Path:
    """The same rows, with the target in the column "y"."""
    import pyarrow as pa
    from pyarrow import parquet

    path = folder / "rows.parquet"
    schema = pa.schema([*((f"x{k}", pa.float64()) for k in range(WIDTH)), ("y", pa.int64())])
    with parquet.ParquetWriter(path, schema) as writer:
        for X, y in _blocks(rows):
            writer.write_table(pa.table([*X.T.copy(), y], schema=schema))
    return path


def write_libsvm(folder: Path, rows: int, dense: bool) -> Path:
    """100 entries in a row: all of its columns with 16 digits, or a few of a million with 3."""
    X, y = block(0, rows)
    if not dense:
        columns = np.random.default_rng(2).integers(1, 20_000, X.shape).cumsum(axis=1)
        values = np.ceil(8 * np.abs(X.ravel())) / 8
        X = sparse.csr_matrix((values, columns.ravel(), np.arange(rows + 1) * WIDTH))
    dump_svmlight_file(X, y, str(path := folder / "rows.svm"), zero_based=False)
    return path


def rings(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """20 normal features, and a noisy round boundary in the first 5."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 20))
    return X, (np.einsum("ij,ij->i", X[:, :5], X[:, :5]) + rng.standard_normal(rows) > 4.5).astype(np.int8)
