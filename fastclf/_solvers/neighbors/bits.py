"""Hamming and Jaccard distances between rows of zeros and ones, packed into words."""

from collections.abc import Iterator

import numpy as np

from fastclf._features import as_dense
from fastclf._solvers.neighbors.index import Index
from fastclf._sources.sampling import PIECE_ELEMENTS
from fastclf._typing import Array, Features
from kernels_jit.neighbors.bits import TILE_QUERIES, BitQueries, BitRows, search_bits
from kernels_jit.neighbors.distance import Metric
from kernels_jit.neighbors.heaps import NeighborHeaps
from kernels_jit.simd.vector import OCTET


def _pieces(X: Features) -> Iterator[Array]:
    each = max(1, PIECE_ELEMENTS // X.shape[1])
    return (as_dense(X[first : first + each]) for first in range(0, X.shape[0], each))


def is_binary(X: Features) -> bool:
    return X.dtype == bool or all(((piece == 0) | (piece == 1)).all() for piece in _pieces(X))


def _packed(X: Features, rows: Array, multiple: int) -> tuple[Array, Array]:
    """The words and the set bits of X[rows], where any value but zero is a one. Empty rows fill up to a multiple."""
    packed = np.concatenate([np.packbits(piece.astype(bool, copy=False), axis=1) for piece in _pieces(X)])
    words = np.zeros((len(rows) + -len(rows) % multiple, -(-X.shape[1] // 64)), np.uint64)
    words.view(np.uint8)[: len(rows), : packed.shape[1]] = packed if len(rows) == len(packed) else packed[rows]
    return words, np.bitwise_count(words).sum(axis=1, dtype=np.int64).astype(np.float64)


class BitIndex(Index):
    """Jaccard's distance, which asks only whether a value is zero; or Hamming's, given an index for other queries."""

    def __init__(self, X: Features, rows: Array, general: Index | None) -> None:
        super().__init__(X, rows, Metric(1.0, X.shape[1]))
        (words, sizes), self._general = _packed(X, rows, OCTET), general
        groups = np.ascontiguousarray(words.reshape(-1, OCTET, words.shape[1]).swapaxes(1, 2))
        self._bits = BitRows(groups.view(np.float64), sizes, rows, X.shape[1], general is None)

    def _fill(self, queries: Features, heaps: NeighborHeaps) -> None:
        if self._general is not None and not is_binary(queries):
            self._general._fill(queries, heaps)
            return
        words, sizes = _packed(queries, np.arange(queries.shape[0]), TILE_QUERIES)
        search_bits(self._bits, BitQueries(words.view(np.float64), sizes), heaps)
