"""An index for exact nearest neighbours by screened brute force."""

import math
from functools import cached_property

import numpy as np

from fastclf._features import Features, read_only
from fastclf.data._sampling import column_medians, dense_sample
from fastclf.solvers._screens import PlainScreen, ProjectedScreen
from kernels_jit.neighbours import Search, find_nearest
from kernels_jit.packing import Frame
from kernels_jit.tile import EXPANDED

Array = np.ndarray

_QUERY_ELEMENTS = 1 << 22  # packed at one time
_RUN_ROWS = 64
# A smaller search does not repay finding the principal components and projecting the rows.
_PROJECTED_WIDTH, _PROJECTED_QUERIES, _PROJECTED_ROWS = 128, 1000, 10_000


def _scattered(rows: Array) -> Array:
    """The rows in short runs from all over: were sorted data met in order, every row might be the nearest yet."""
    runs = np.random.default_rng(0).permutation(-(-len(rows) // _RUN_ROWS))
    places = (runs[:, None] * _RUN_ROWS + np.arange(_RUN_ROWS)).ravel()
    return rows[places[places < len(rows)]]


class BruteForce:
    """The rows X[rows], packed for a screen by the first query that needs it. X gives the exact distances."""

    def __init__(self, X: Features, rows: Array, measure: int) -> None:
        self._X, self._rows, self._measure = read_only(X), _scattered(rows), measure
        sample = dense_sample(X)
        centre = column_medians(sample)
        # A power of two that brings typical values near 1, far from both ends of float32's range.
        typical = float(np.median(np.abs(sample - centre).max(axis=1)))
        self._frame = Frame(centre, math.ldexp(1, min(-math.frexp(typical)[1], 400)))
        self._plain = PlainScreen(self._X, self._rows, self._frame)

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def _projected(self) -> ProjectedScreen:
        return ProjectedScreen(self._X, self._rows, self._frame)

    def _screen(self, queries: Features, k: int) -> PlainScreen:
        """The cheaper screen. Both give the same neighbours."""
        width = self._X.shape[1]
        large = width >= _PROJECTED_WIDTH and len(queries) >= _PROJECTED_QUERIES and len(self) >= _PROJECTED_ROWS
        if self._measure == EXPANDED and large and self._projected.pair_cost(queries, k) < 0.7 * width:
            return self._projected
        return self._plain

    def query(self, queries: Features, k: int) -> tuple[Array, Array]:
        """The k nearest rows' distances and numbers, in order of (distance, number)."""
        distances, found = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        each, screen = max(1, _QUERY_ELEMENTS // queries.shape[1]), self._screen(queries, k)
        for first in range(0, len(queries), each):
            part = slice(first, first + each)
            chunk = read_only(queries[part])
            heaps = distances[part], found[part], np.empty(len(chunk), np.float32)
            search = Search(self._measure, self._frame.scale, self._X, self._rows, chunk, *heaps, screen.slack)
            find_nearest(search, screen.images(chunk), screen.panels)
        return distances, found
