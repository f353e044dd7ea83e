"""An index that finds out, from its queries, whether a tree is cheaper than brute force.

Costs count the tile's multiply-adds. What a tree saves depends on the rows' intrinsic dimension, so it is tried.
"""

import math
from functools import cached_property

import numpy as np

from fastclf._features import Features
from fastclf.data._sampling import sample_rows
from fastclf.solvers.nearest._brute_force import BruteForce
from fastclf.solvers.nearest._index import FIRST_ROOM, Array, Index, Neighbourhoods
from fastclf.solvers.nearest._operands import dense_batch_size
from fastclf.solvers.nearest._tree import KdTree
from kernels_jit.neighbours.distance import Metric, distance_cost
from kernels_jit.neighbours.tiled import screen_cost
from kernels_jit.neighbours.tree.build import build_cost
from kernels_jit.packing import COPY_COST

_TRIAL_QUERIES = 16
_TRIAL_COST = 40  # of those in a tree that prunes nothing, in queries by brute force
_SAMPLE_ROWS, _SAMPLE_ELEMENTS = 4096, 1 << 19  # the most in a trial tree
_STAKE = 0.15  # the share of brute force's cost that a tree may take before it is known to help
# A sample is too sparse to show that a tree will help, if the rows are this narrow or it measures less than this share.
_HOPEFUL_WIDTH, _HOPEFUL_SHARE = 20, 0.75
_SCREENED_WIDTH = 160  # that brute force's Euclidean screens make of any wider rows in which a tree could help
_BRUTE_FACTOR = 1.0  # brute force's time for a unit of cost, over the tree's


def brute_cost(metric: Metric, rows: int, k: int) -> float:
    """Of one query. Rows come in no order, so about k log(rows / k) are at some time among the nearest."""
    screened = metric._replace(width=min(metric.width, _SCREENED_WIDTH)) if metric.power == 2 else metric
    taken = k * (1 + math.log(rows / k)) * (distance_cost(metric, metric.width) + 200 * math.log2(k))
    return _BRUTE_FACTOR * (rows * screen_cost(screened) + taken)


class CheaperIndex:
    """The rows X[rows]. It looks again whenever the number of queries has doubled, until it has tried a whole tree."""

    def __init__(self, X: Features, rows: Array, metric: Metric) -> None:
        self._X, self._rows, self._metric = X, rows, metric
        self._settled: Index | None = None
        self._asked = self._asked_at_last_look = 0

    def __len__(self) -> int:
        return len(self._rows)

    def batch_size(self, entries: float) -> int:
        return dense_batch_size(self._metric)

    def query(self, queries: Features, k: int) -> tuple[Array, Array]:
        return self.index_for(queries, k).query(queries, k)

    def within(self, queries: Features, radii: Array) -> Neighbourhoods:
        return self.index_for(queries, FIRST_ROOM, radii).within(queries, radii)

    @cached_property
    def _brute_force(self) -> BruteForce:
        return BruteForce(self._X, self._rows, self._metric)

    def index_for(self, queries: Features, k: int, radii: Array | None = None) -> Index:
        """The index that should answer these queries."""
        self._asked += queries.shape[0]
        if self._settled is None and self._asked >= 2 * self._asked_at_last_look:
            self._asked_at_last_look = self._asked
            chosen = sample_rows(queries.shape[0], _TRIAL_QUERIES)
            # Training rows stand in for queries that are too few to judge by.
            trials = queries[chosen] if len(chosen) == _TRIAL_QUERIES else self._sample(_TRIAL_QUERIES)
            self._look(trials, k, None if radii is None else np.resize(radii[chosen], trials.shape[0]))
        return self._settled or self._brute_force

    def _sample(self, count: int) -> Features:
        return self._X[self._rows[sample_rows(len(self), count)]]

    def _look(self, queries: Features, k: int, radii: Array | None) -> None:
        query_cost = brute_cost(self._metric, len(self), k if radii is None else 1)
        if self._deserves_tree(queries, k, radii, query_cost):
            tree = KdTree(self._X, self._rows, self._metric)
            if tree.trial(queries, k, radii).cost < query_cost:
                self._settled = tree
                vars(self).pop("_brute_force", None)
            else:
                self._settled = self._brute_force

    def _deserves_tree(self, queries: Features, k: int, radii: Array | None, query_cost: float) -> bool:
        """Whether to build the whole tree, where brute force costs so much a query."""
        rows, width = len(self), self._metric.width
        size = min(rows, _SAMPLE_ROWS, max(_SAMPLE_ELEMENTS // width, 256))
        whole, partial = build_cost(rows, width), build_cost(size, width)
        total = self._asked * query_cost + rows * width * COPY_COST
        affordable = whole + _TRIAL_COST * query_cost < _STAKE * total
        if affordable and (rows <= 3 * size or width <= _HOPEFUL_WIDTH):
            return True
        if whole > total or partial + _TRIAL_COST * query_cost * size / rows > _STAKE * total:
            return False
        sample = KdTree(self._sample(size), np.arange(size), self._metric)
        work = sample.trial(queries, min(k, size), radii)
        share = work.rows / size
        # A search that measures most rows grows with their number, and one that measures few hardly does.
        expected = work.cost * (rows / size) ** math.sqrt(share)
        return whole + self._asked * expected < total or (affordable and share < _HOPEFUL_SHARE)
