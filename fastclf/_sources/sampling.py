"""Cheap facts about X that decide how it is packed."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from fastclf._features import kernel_matrix
from fastclf._typing import Array, Features
from kernels_jit.tile.packing import Frame, PackedRows, gather_rows

SAMPLE_ROWS = 65
PIECE_ELEMENTS = 1 << 20  # gathered at one time


def sample_rows(total: int, count: int) -> Array:
    """A row from each of `count` equal stretches, at irregular places: neither sorted nor periodic data misleads it."""
    if count >= total:
        return np.arange(total)
    edges = np.arange(count + 1) * total // count
    return edges[:-1] + (np.arange(count) ** 2 * 0.6180339887 % 1 * (edges[1:] - edges[:-1])).astype(np.int64)


def thinned(weights: Array, count: float) -> Array:
    """About `count` of each row's weights: the large as they are, the small pooled in evenly spaced ones."""
    if count >= weights.shape[1]:
        return weights
    least = weights.sum(axis=1, keepdims=True) / count
    small = weights * (weights < least)
    least = small.sum(axis=1, keepdims=True) / (count - np.count_nonzero(weights != small, axis=1, keepdims=True)).clip(
        1
    )
    small *= small < least
    pooled = np.diff((small.cumsum(axis=1) / np.where(least > 0, least, 1)).round(), axis=1, prepend=0)
    return weights - small + pooled * least


def dense_sample(X: Features) -> Array:
    sample = X[sample_rows(X.shape[0], SAMPLE_ROWS)]
    return sample.toarray() if sparse.issparse(sample) else sample


def dense_columns(X: Features, columns: Array) -> Array:
    """Some columns of CSR rows. SciPy's indexing takes longer than a small fit, even for none."""
    return X[:, columns].toarray() if len(columns) else np.empty((X.shape[0], 0), X.dtype)


def column_medians(sample: Features) -> Array:
    """A centre that outliers do not move, and that keeps a column of mostly equal values mostly zero."""
    if sparse.issparse(sample):
        medians = np.zeros(sample.shape[1])
        filled = np.flatnonzero(2 * np.bincount(sample.indices) >= sample.shape[0])
        medians[filled] = column_medians(dense_columns(sample, filled))
        return medians
    return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)


def centred_pieces(X: Features, centre: Array, compress: bool = False) -> Iterator[tuple[slice, PackedRows]]:
    """All of X less the centre, in float64, a few rows at a time."""
    rows, each = X.shape[0], max(1, PIECE_ELEMENTS // 4 // X.shape[1])
    for first in range(0, rows, each):
        stop = min(first + each, rows)
        yield (
            slice(first, stop),
            gather_rows(kernel_matrix(X), np.arange(first, stop), Frame(centre), np.float64, compress),
        )
