"""An index of dense rows that screens every pair."""

import math
from functools import cached_property

import numpy as np

from fastclf._features import Features
from fastclf.data._sampling import column_medians, dense_sample
from fastclf.solvers.nearest._index import Array, ShortlistIndex
from fastclf.solvers.nearest._operands import dense_operand
from fastclf.solvers.nearest._screens import PlainScreen, ProjectedScreen
from kernels_jit.neighbours.distance import Metric
from kernels_jit.neighbours.shortlists import Shortlists
from kernels_jit.neighbours.tiled import Search, search_tiles
from kernels_jit.packing import Frame

_QUERY_ELEMENTS = 1 << 23  # packed at one time
_RUN_ROWS = 64
# A smaller search does not repay finding the principal components and projecting the rows.
_PROJECTED_WIDTH, _PROJECTED_QUERIES, _PROJECTED_ROWS = 128, 1000, 10_000


def _scattered(rows: Array) -> Array:
    """The rows in short runs from all over: were sorted data met in order, every row might be the nearest yet."""
    runs = np.random.default_rng(0).permutation(-(-len(rows) // _RUN_ROWS))
    places = (runs[:, None] * _RUN_ROWS + np.arange(_RUN_ROWS)).ravel()
    return rows[places[places < len(rows)]]


class BruteForce(ShortlistIndex):
    """The rows X[rows], packed for a screen by the first query that needs it. X gives the exact distances."""

    def __init__(self, X: Features, rows: Array, metric: Metric) -> None:
        super().__init__(len(rows))
        self._X, self._rows, self._metric = dense_operand(X, metric, X.dtype), _scattered(rows), metric
        sample = dense_sample(self._X)
        centre = column_medians(sample)
        # A power of two that brings typical values near 1, far from both ends of float32's range.
        typical = float(np.median(np.abs(sample - centre).max(axis=1)))
        self._frame = Frame(centre, math.ldexp(1, min(-math.frexp(typical)[1], 400)))
        self._plain = PlainScreen(self._X, self._rows, self._frame)

    def batch_size(self, entries: float) -> int:
        return max(1, _QUERY_ELEMENTS // self._metric.width)

    @cached_property
    def _projected(self) -> ProjectedScreen:
        return ProjectedScreen(self._X, self._rows, self._frame)

    def _screen(self, queries: Array, k: int) -> PlainScreen:
        """The cheaper screen. Both give the same neighbours."""
        width = self._metric.width
        large = width >= _PROJECTED_WIDTH and len(queries) >= _PROJECTED_QUERIES and len(self) >= _PROJECTED_ROWS
        if self._metric.power == 2 and large and self._projected.pair_cost(queries, k) < 0.7 * width:
            return self._projected
        return self._plain

    def _fill(self, queries: Features, lists: Shortlists) -> None:
        queries = dense_operand(queries, self._metric)
        screen, limits = self._screen(queries, lists.room), np.empty(len(queries), np.float32)
        search = Search(self._frame.scale, self._X, self._rows, queries, limits, screen.slack)
        search_tiles(self._metric, search, screen.images(queries), screen.panels, lists)
