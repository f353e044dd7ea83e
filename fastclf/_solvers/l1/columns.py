"""X by columns, for problems with too many of them for a Gram matrix."""

from typing import Protocol

import numpy as np
from scipy import sparse

from fastclf._features import compressed_arrays, read_only
from fastclf._sources.sampling import PIECE_ELEMENTS
from fastclf._typing import Array, Features
from kernels_jit.linear.column_copies import copy_columns
from kernels_jit.linear.column_descent import Coordinates, Curvature, moves_of
from kernels_jit.linear.column_products import dense_products, sparse_moments, sparse_products
from kernels_jit.linear.transposition import transposed
from kernels_jit.runtime import map_jobs

# Costs count the entries that a sweep could read meanwhile.
_SCIPY_COST, _SHARED_COST = 5e4, 4e6
_BATCH_ENTRIES = 3e7  # read between two looks at Ctrl-C


class ColumnStore(Protocol):
    """The columns less `shift`, which is the centre of dense X and zero for sparse X."""

    shift: Array
    rows: int

    def products(self, factors: Array) -> Array:
        """factors @ X, with a row for each output."""

    def select(self, output: Array, columns: Array) -> Coordinates:
        """The coordinates (output[c], columns[c])."""

    def moments(self, first: Array, second: Array, weights: Array) -> Array:
        """X[:, first]ᵀ diag(weights) X[:, second], where `second` ends with `first`."""

    def moments_cost(self, first: Array, second: Array) -> float:
        """The entries that a sweep could read in the time of `moments`."""


class SparseColumns:
    """One transposed copy of the entries, from which a working set takes no more than its columns' bounds."""

    def __init__(self, X: Features) -> None:
        self._matrix, self._order = transposed(compressed_arrays(X), X.shape[1])
        self.rows, self.shift, self._starts = X.shape[0], np.zeros(X.shape[1]), self._matrix.starts.astype(np.int64)
        self._transposed = sparse.csr_array(tuple(self._matrix), X.shape[::-1])

    def products(self, factors: Array) -> Array:
        out = np.empty((len(factors), len(self.shift)))
        sparse_products(self._matrix, self._order, np.ascontiguousarray(factors), out)
        return out

    def select(self, output: Array, columns: Array) -> Coordinates:
        values, rows, _ = self._matrix
        return Coordinates(values, rows, self._starts[columns], self._starts[columns + 1], output)

    def moments(self, first: Array, second: Array, weights: Array) -> Array:
        by_scattering, by_scipy = self._costs(first, second)
        if by_scattering <= by_scipy:
            return sparse_moments(self._matrix, first, second, weights)
        weighted = self._transposed[first]
        weighted.data *= weights[weighted.indices]
        return (self._transposed[second] @ weighted.T).toarray().T

    def moments_cost(self, first: Array, second: Array) -> float:
        return min(self._costs(first, second))

    def _costs(self, first: Array, second: Array) -> tuple[float, float]:
        some, others = (float((self._starts[part + 1] - self._starts[part]).sum()) for part in (first, second))
        pairs = len(first) * len(second)
        return len(first) * others + 5 * pairs, 10 * (some * others / self.rows + pairs + others + _SCIPY_COST)


class DenseColumns:
    """X stays as it is. A column is copied when a working set first needs it."""

    def __init__(self, X: Array, centre: Array) -> None:
        self._X, self.shift, self.rows = read_only(X), centre, len(X)
        self._store, self._used, self._places = np.empty((0, len(X))), 0, np.full(X.shape[1], -1)

    def products(self, factors: Array) -> Array:
        return dense_products(self._X, self.shift, np.ascontiguousarray(factors))

    def select(self, output: Array, columns: Array) -> Coordinates:
        self._gather(columns)
        first = self._places[columns] * self.rows
        no_rows = read_only(np.empty(0, np.int32))
        return Coordinates(read_only(self._store.ravel()), no_rows, first, first + self.rows, output)

    def moments(self, first: Array, second: Array, weights: Array) -> Array:
        self._gather(second)
        weighted, roots = self._store[self._places[first]], np.sqrt(weights)
        places, moments = self._places[second[: len(second) - len(first)]], np.empty((len(first), len(second)))
        weighted *= roots
        # NumPy computes only one triangle of a matrix's product with its own transpose.
        others, moments[:, len(places) :] = moments[:, : len(places)], weighted @ weighted.T
        weighted *= roots

        each = max(16, PIECE_ELEMENTS // 8 // self.rows)
        parts = [slice(start, start + each) for start in range(0, len(places), each)]
        workers = len(parts) if self.moments_cost(first, places) > _SHARED_COST else 1
        products = map_jobs(lambda part: weighted @ self._store[places[part]].T, parts, workers)
        for part, product in zip(parts, products, strict=True):
            others[:, part] = product
        return moments

    def moments_cost(self, first: Array, second: Array) -> float:
        return self.rows * len(second) * (len(first) / 10 + bool(len(first)))

    def _gather(self, columns: Array) -> None:
        new = columns[self._places[columns] < 0]
        if not len(new):
            return
        new = np.unique(new)
        used, needed = self._used, self._used + len(new)
        if needed > len(self._store):
            old, self._store = self._store, np.empty((min(2 * needed, len(self._places)), self.rows))
            self._store[:used] = old[:used]
        copy_columns(self._X, self.shift, new, self._store[used:needed])
        self._places[new], self._used = np.arange(used, needed), needed


def by_columns(X: Features, centre: Array) -> ColumnStore:
    return SparseColumns(X) if sparse.issparse(X) else DenseColumns(X, centre)


def batches(X: Coordinates, chosen: Array, reads: int = 1) -> list[Array]:
    """The chosen coordinates in runs short enough for Ctrl-C, where each entry is read so many times."""
    if len(chosen) * len(X.values) * reads < _BATCH_ENTRIES:
        return [chosen]
    done = ((X.stop[chosen] - X.first[chosen]).cumsum() * reads) // int(_BATCH_ENTRIES)
    return np.split(chosen, np.flatnonzero(np.diff(done)) + 1) if done[-1] else [chosen]


def combination(X: ColumnStore, coefficients: Array) -> Array:
    """coefficients @ Xᵀ, from the columns of the non-zero ones alone."""
    outputs, places = len(coefficients), np.flatnonzero(coefficients != 0)
    coordinates = X.select(*np.divmod(places, coefficients.shape[1]))
    nothing = np.zeros((len(places), outputs))
    plain = Curvature(np.ones((outputs, X.rows)), np.empty((0, X.rows)), nothing, nothing)
    changes = coefficients[np.divmod(places, coefficients.shape[1])]
    return moves_of(coordinates, plain, np.arange(len(places)), changes)[:-outputs].reshape(outputs, X.rows)
