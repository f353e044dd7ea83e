"""The result of every search: for each query, a bounded max-heap of the nearest rows so far."""

import math
from typing import NamedTuple

import numpy as np

from kernels_jit.heap import precedes, replace_top, sort_heap, sort_pairs
from kernels_jit.neighbors.distance import Metric, distance_cost
from kernels_jit.rows import Array
from kernels_jit.runtime import jit

NO_ROW = np.iinfo(np.int64).max  # the index in an empty slot


class NeighborHeaps(NamedTuple):
    """Query q's heap is at starts[q]:starts[q + 1] of `distances` and `indices`. No row beyond radii[q] enters it.

    In a k-NN search `counts` is empty, and the radius shrinks to the k-th distance so far. In a radius search it is
    fixed, and `counts` has the number of rows within it. They are then merely listed, as far as there is room.
    """

    distances: Array
    indices: Array
    starts: Array
    radii: Array
    counts: Array

    @property
    def capacity(self) -> int:
        """The mean over the queries."""
        return len(self.indices) // len(self.radii)


def push_cost(k: int) -> float:
    """The cost of putting one row into a heap of k."""
    return 200 * math.log2(k)


def candidate_cost(metric: Metric, k: int) -> float:
    """The cost of a dense row that passes a screen: its exact distance, and a push."""
    return distance_cost(metric, metric.width) + push_cost(k)


def expected_pushes(rows: int, k: int) -> float:
    """How many of the rows enter a heap of k, if they come in random order."""
    return k * (1 + math.log(rows / k))


def empty_heaps(capacities: Array, radii: Array | None = None) -> NeighborHeaps:
    """Heaps for a k-NN search, or with `radii` for a radius search. Each capacity is at least 1."""
    starts = np.zeros(len(capacities) + 1, np.int64)
    capacities.cumsum(out=starts[1:])
    count, size = len(capacities), starts[-1]
    if radii is None:
        nothing = np.full(size, np.inf), np.full(size, NO_ROW)
        return NeighborHeaps(*nothing, starts, np.full(count, np.inf), np.zeros(0, np.int64))
    room = np.empty(size), np.empty(size, np.int64)
    return NeighborHeaps(*room, starts, np.array(radii, np.float64), np.zeros(count, np.int64))


@jit("inline")
def push(heaps: NeighborHeaps, q: int, distance: float, row: int) -> bool:
    """Keep the row if it is near enough. False means that higher row numbers at this distance would fail too."""
    if distance > heaps.radii[q]:
        return False
    first, stop = heaps.starts[q], heaps.starts[q + 1]
    if len(heaps.counts):
        slot = first + heaps.counts[q]
        if slot < stop:
            heaps.distances[slot], heaps.indices[slot] = distance, row
        heaps.counts[q] += 1
        return True
    kept = precedes(distance, row, heaps.distances[first], heaps.indices[first])
    if kept:
        replace_top(heaps.distances[first:stop], heaps.indices[first:stop], distance, row)
    heaps.radii[q] = min(heaps.radii[q], heaps.distances[first])
    return kept


@jit("block")
def sort_neighbors(heaps: NeighborHeaps, q: int) -> None:
    """End a query's search by sorting its heap by (distance, row number)."""
    first, stop = heaps.starts[q], heaps.starts[q + 1]
    if not len(heaps.counts):
        sort_heap(heaps.distances[first:stop], heaps.indices[first:stop])
    elif heaps.counts[q] <= stop - first:
        end = first + heaps.counts[q]
        sort_pairs(heaps.distances[first:end], heaps.indices[first:end])
