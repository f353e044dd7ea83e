"""Brute-force search of dense rows, by filter and refine.

A screen gives every pair a cheap lower bound. Pairs whose bound is within the query's radius, or its k-th distance so
far, are the candidates, and only their exact distances decide. So a loose bound costs time and never a neighbour.
"""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from fastclf._compat import cached_property
from fastclf._features import as_dense, read_only
from fastclf._routes import Route
from fastclf._solvers.neighbors.duplicates import DeduplicatingIndex
from fastclf._solvers.neighbors.index import SmallBatchSearch, dense_rows
from fastclf._solvers.neighbors.screens import Screens
from fastclf._solvers.neighbors.shards import fill_from_shards, shard_count
from fastclf._sources.sampling import PIECE_ELEMENTS, SAMPLE_ROWS, sample_rows
from fastclf._typing import Array, Features
from kernels_jit.neighbors.distance import Metric
from kernels_jit.neighbors.heaps import NO_ROW, NeighborHeaps, candidate_cost, empty_heaps, expected_pushes
from kernels_jit.neighbors.small_batch import small_batch_scan, small_batch_size
from kernels_jit.neighbors.stored_rows import StoredRows, float32_panels
from kernels_jit.neighbors.tiled import screen_cost, search_tiles
from kernels_jit.simd.target import lanes_of, padded_length
from kernels_jit.tile.packing import Frame, Panels

SAMPLED_RADII = Route("sampled radii")

_BLOCK_ROWS = 64
_FEW_ROWS, _FEW_SAMPLE_ROWS = 256, 15
_RADIUS_STRIDE = 16  # one row in so many is in the sample that estimates the k-th distance
_RADIUS_QUERIES = 200  # fewer do not repay packing that sample
_SERVING_QUERIES = 36  # training rows that stand in for the queries to come


def _sample_rank(k: int) -> int:
    """The neighbour in the sample that is seldom nearer than the k-th of all rows: 2.5σ above its Poisson mean."""
    expected = k / _RADIUS_STRIDE
    return math.ceil(expected + 2.5 * math.sqrt(expected) + 1)


def _shuffled(rows: Array) -> Array:
    """Shuffled in blocks: if sorted data were scanned in order, every row might be the nearest so far."""
    if len(rows) <= _FEW_ROWS:
        return rows
    blocks = np.random.default_rng(0).permutation(-(-len(rows) // _BLOCK_ROWS))
    positions = (blocks[:, None] * _BLOCK_ROWS + np.arange(_BLOCK_ROWS)).ravel()
    return rows[positions[positions < len(rows)]]


def _typical_frame(sample: Array) -> Frame:
    """The medians, and a power of two that brings typical values near 1, far from both ends of float32's range."""
    middle = len(sample) // 2
    centre = np.sort(sample, axis=0)[middle].copy()
    typical = sorted(np.abs(sample - centre).max(axis=1).tolist())[middle]
    return Frame(centre, math.ldexp(1, min(-math.frexp(typical)[1], 400)))


class BruteForce(DeduplicatingIndex):
    """The rows are packed for a screen by the first query that needs it."""

    def __init__(self, X: Features, rows: Array, metric: Metric) -> None:
        super().__init__(X, rows, metric)
        self._stored, self._order = StoredRows.of(read_only(as_dense(X)), metric.cosine), _shuffled(rows)
        # Among few rows, a poor centre can add only few candidates.
        few = len(rows) <= _FEW_ROWS
        sample = rows[:: len(rows) // _FEW_SAMPLE_ROWS + 1] if few else rows[sample_rows(len(rows), SAMPLE_ROWS)]
        self._frame = _typical_frame(self._stored.take(sample))
        self.screens = Screens(self._stored, self._order, metric, self._frame.centre)

    @cached_property
    def _panels(self) -> Panels:
        return float32_panels(self._stored, self._order, self._frame)

    def _panel_pieces(self) -> Iterable[Panels]:
        if self.screens.may_keep(np.float32):
            return [self._panels]
        step = padded_length(PIECE_ELEMENTS // self._metric.width + 1)
        pieces = (self._order[first : first + step] for first in range(0, len(self), step))
        return (float32_panels(self._stored, piece, self._frame) for piece in pieces)

    def _fill(self, queries: Features, heaps: NeighborHeaps) -> None:
        queries = dense_rows(queries, self._metric)
        if screen := self.screens.choose(queries, heaps.capacity, "_panels" in vars(self)):
            screen.search(queries, heaps)
        elif self.screens.may_keep(np.float32) and (shards := shard_count(heaps, self._panels.values)) > 1:
            fill_from_shards(partial(self._fill_from_shard, queries, shards), shards, heaps)
        else:
            search_tiles(self._metric, self._frame, self._stored, self._order, self._panel_pieces(), queries, heaps)

    def _fill_from_shard(self, queries: Array, shards: int, shard: int, heaps: NeighborHeaps) -> None:
        (values, norms), lanes = self._panels, lanes_of(np.float32)
        first, stop = (len(values) * edge // shards for edge in (shard, shard + 1))
        rows = slice(first * lanes, stop * lanes)
        panels = Panels(values[first:stop], norms[rows])
        search_tiles(self._metric, self._frame, self._stored, self._order[rows], [panels], queries, heaps)

    @cached_property
    def _sample(self) -> "BruteForce":
        sample = self._X[self._order[sample_rows(len(self), len(self) // _RADIUS_STRIDE)]]
        return BruteForce(sample, np.arange(sample.shape[0]), self._metric)

    def _nearest(self, queries: Features, k: int) -> tuple[Array, Array]:
        """With a large k, most candidates are soon evicted from the heap. A radius from a sample keeps them out."""
        rank, size = _sample_rank(k), len(self) // _RADIUS_STRIDE
        if size < 8 * rank:
            return super()._nearest(queries, k)
        saved = (k * math.log(size / rank) - expected_pushes(size, rank)) * candidate_cost(self._metric, k)
        repays = queries.shape[0] >= _RADIUS_QUERIES and saved > 2 * size * screen_cost(self._metric)
        if not SAMPLED_RADII.taken(repays):
            return super()._nearest(queries, k)
        heaps = empty_heaps(np.full(queries.shape[0], k))
        heaps.radii[:] = self._sample.query(queries, rank)[0][:, -1]
        self._fill(queries, heaps)
        distances, indices = heaps.distances.reshape(-1, k), heaps.indices.reshape(-1, k)
        # A heap that filled within its radius is exact. The other queries are searched again without one.
        if len(short := np.flatnonzero(indices[:, -1] == NO_ROW)):
            distances[short], indices[short] = super()._nearest(queries[short], k)
        return distances, indices

    def pack(self, k: int) -> None:
        index = self._deduplicated(k)
        if index.screens.may_keep(np.float32):
            _ = index._panels
        else:
            index.screens.will_serve = True
            index.query(self._X[self._rows[sample_rows(len(self), _SERVING_QUERIES)]], k)

    def _plan_small_batch(self, k: int) -> SmallBatchSearch | None:
        metric, index = self._metric, self._deduplicated(k)
        if not ((size := small_batch_size(metric, len(index), k)) and "_panels" in vars(index)):
            return None
        scan = small_batch_scan(metric, index._frame, index._stored, index._order, index._panels)
        return SmallBatchSearch(metric, k, size, scan)
