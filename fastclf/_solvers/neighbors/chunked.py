"""Any distance, from a function that gives its matrix between two sets of rows: a plain scan, in chunks."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastclf._solvers.neighbors.precomputed import PrecomputedIndex
from fastclf._typing import Array, Features
from kernels_jit.neighbors.heaps import NeighborHeaps
from kernels_jit.runtime import end_if_cancelled, map_jobs, usable_threads

Distances = Callable[[Features, Features], Array]

_BLOCK_ELEMENTS = 1 << 20  # of the rows, or the queries, in one call of the function
_TABLE_ENTRIES, _MOST_QUERIES = 1 << 22, 64  # of a job


class ChunkedIndex(PrecomputedIndex):
    """A row whose distance is undefined, such as 0 / 0, counts as infinitely far."""

    def __init__(self, X: Features, rows: Array, distances: Distances, is_thread_safe: bool) -> None:
        super().__init__(X.shape[0], rows)
        self._X, self._distances, self._workers = X, distances, math.inf if is_thread_safe else 1

    def _table(self, queries: Features, block: int) -> Array:
        table = np.empty((queries.shape[0], self._X.shape[0]))
        for first in range(0, table.shape[1], block):
            end_if_cancelled()
            table[:, first : first + block] = self._distances(queries, self._X[first : first + block])
        table[np.isnan(table)] = np.inf
        return table

    def _fill(self, queries: Features, heaps: NeighborHeaps) -> None:
        (rows, width), count, select = self._X.shape, queries.shape[0], super()._fill
        block = max(1, _BLOCK_ELEMENTS // width)
        each = max(1, min(block, _TABLE_ENTRIES // rows, _MOST_QUERIES, -(-count // usable_threads())))
        queries = sparse.csr_array(queries) if sparse.issparse(self._X) else queries

        def search(first: int) -> None:
            part, starts = slice(first, first + each), heaps.starts[first : first + each + 1]
            own = heaps._replace(starts=starts, radii=heaps.radii[part], counts=heaps.counts[part])
            select(self._table(queries[part], block), own)

        list(map_jobs(search, range(0, count, each), self._workers))
