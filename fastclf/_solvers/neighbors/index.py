"""What the estimators ask of an index: the k nearest rows, or all within a radius. Both fill the same heaps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from fastclf._features import LARGEST_VALUE, check_values, read_only, rows_of
from fastclf._typing import Array, Features
from kernels_jit.guards import all_within
from kernels_jit.neighbors.distance import Metric
from kernels_jit.neighbors.heaps import NeighborHeaps, empty_heaps
from kernels_jit.neighbors.stored_rows import StoredRows
from kernels_jit.neighbors.unit_rows import unit_scales

RADIUS_CAPACITY = 64  # of a radius search's first heaps; a query that overflows its heap is searched again
_FEW_VALUES = 1 << 13  # NumPy checks more than these sooner
_BATCH_ELEMENTS, _BATCH_ENTRIES = 1 << 23, 1 << 21  # in a batch of queries that is made dense, or that is not


def check_row_values(X: Features) -> None:
    """`check_values`, which is passed by where a quicker test shows that it would find nothing."""
    if type(X) is np.ndarray:
        if X.itemsize == 1:
            return
        if X.itemsize == 8 and X.flags.c_contiguous and X.size <= _FEW_VALUES and all_within(X, LARGEST_VALUE):
            return
        # NumPy compares float16 one at a time, so its bits are read: 0x7C00 and 0xFC00 are the infinities.
        if X.itemsize == 2 and X.view(np.int16).max() < 0x7C00 and X.view(np.uint16).max() < 0xFC00:
            return
    check_values(X)


def dense_rows(X: Features, metric: Metric, dtype: DTypeLike = np.float64) -> Array:
    """X as the dense kernels take it. For cosine, a float64 copy with rows of unit length."""
    if sparse.issparse(X):
        X = X.toarray()
    if not metric.cosine:
        return read_only(X if X.dtype == dtype else rows_of(X, np.arange(len(X)), dtype))
    units = np.empty(X.shape)
    unit_scales(StoredRows.of(read_only(X)).X, units)
    return read_only(units)


class Neighbourhoods(NamedTuple):
    """Query q's neighbours are at starts[q]:starts[q + 1] of `distances` and `indices`."""

    distances: Array
    indices: Array
    starts: Array


class SmallBatchSearch(NamedTuple):
    """A k-NN search of a few dense float64 queries, planned beforehand and run on the calling thread."""

    metric: Metric
    k: int
    max_queries: int
    fill: Callable[[Array, Array, Array], None]

    def query(self, queries: Array) -> tuple[Array, Array]:
        shape = len(queries), self.k
        distances, indices = np.empty(shape), np.empty(shape, np.int64)
        self.fill(dense_rows(queries, self.metric) if self.metric.cosine else queries, distances, indices)
        return distances, indices


class Index:
    """The rows X[rows], where `rows` is sorted. Queries may be dense or CSR.

    Neighbours come in order of (distance, row number). A subclass supplies `_fill`.
    """

    _densifies = True  # whether it makes sparse queries dense
    _small_batch: SmallBatchSearch | None = None

    def __init__(self, X: Features, rows: Array, metric: Metric) -> None:
        self._X, self._rows, self._metric = X, rows, metric

    def __len__(self) -> int:
        return len(self._rows)

    def _fill(self, queries: Features, heaps: NeighborHeaps) -> None:
        """Push every row that may belong in a query's heap, then sort the heaps."""
        raise NotImplementedError

    def _plan_small_batch(self, k: int) -> SmallBatchSearch | None:
        return None

    def pack(self, k: int) -> None:
        """Do now what the first small batches would have to."""

    def batch_size(self, entries: float) -> int:
        """The most queries to pass at one time, if each stores so many entries: the index copies them."""
        size = _BATCH_ELEMENTS / self._metric.width if self._densifies else _BATCH_ENTRIES / (entries + 1)
        return max(1, int(size))

    def small_batch_search(self, k: int) -> SmallBatchSearch | None:
        """None if the index has none, has yet to be packed, or has fewer than k rows."""
        search = self._small_batch
        if search is None or search.k != k:
            search = self._small_batch = self._plan_small_batch(k) if 0 < k <= len(self) else None
        return search

    def _search(self, queries: Features, capacities: Array, radii: Array | None = None) -> NeighborHeaps:
        self._fill(queries, heaps := empty_heaps(capacities, radii))
        return heaps

    def query(self, queries: Features, k: int) -> tuple[Array, Array]:
        """The distances and numbers of each query's k nearest rows."""
        heaps = self._search(queries, np.full(queries.shape[0], k))
        return heaps.distances.reshape(-1, k), heaps.indices.reshape(-1, k)

    def query_radius(self, queries: Features, radii: Array) -> Neighbourhoods:
        """The rows no further from each query than its radius."""
        first = self._search(queries, np.full(len(radii), RADIUS_CAPACITY), radii)
        counts, overflowed = first.counts, first.counts > RADIUS_CAPACITY
        starts = np.append(0, counts.cumsum())
        # Where each neighbour lies in the first lists. Those that found no room there are then overwritten.
        slots = np.arange(starts[-1]) + (first.starts - starts)[:-1].repeat(counts)
        distances, indices = first.distances.take(slots, mode="clip"), first.indices.take(slots, mode="clip")
        if overflowed.any():
            second = self._search(queries[overflowed], counts[overflowed], radii[overflowed])
            redone = overflowed.repeat(counts)
            distances[redone], indices[redone] = second.distances, second.indices
        return Neighbourhoods(distances, indices, starts)
