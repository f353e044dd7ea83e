"""Brute-force search of dense rows, with the float32 register tile as the screen.

A pair is a candidate unless its float32 distance is above the query's threshold, which is its radius plus a bound on
the rounding. Each candidate is measured exactly while the tile is still in the cache, and may lower the threshold.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kernels_jit.neighbors.distance import Metric, stored_distance
from kernels_jit.neighbors.heaps import NeighborHeaps, candidate_cost, push, sort_neighbors
from kernels_jit.neighbors.stored_rows import StoredRows
from kernels_jit.neighbors.thresholds import minkowski_radius, screen_threshold
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.runtime.threads import BATCH_COST
from kernels_jit.simd.memory import load, stack_vectors, store
from kernels_jit.simd.target import RESIDENT_BYTES, STRIP_ROWS, TILE_ROWS, lanes_of
from kernels_jit.simd.vector import bits_not_above, if_above, lowest_bit, panel_lanes, wide_zero
from kernels_jit.tile.minkowski import minkowski_cost, minkowski_lanes
from kernels_jit.tile.packing import Frame, PackedRows, Panels, gather_rows
from kernels_jit.tile.register import EXPANDED, MANHATTAN, measure_strip

_TASK_COST = 3e9  # the most for one task, if all its pairs are candidates
TASK_NEIGHBOURS = 200_000  # the most that one task sorts


class _TiledSearch(NamedTuple):
    """Queries against the rows X[order]. Packing multiplied both by `scale`, and the thresholds are so scaled."""

    scale: float
    X: Array
    scales: Array
    order: Array
    queries: Array
    thresholds: Array


class _PanelRange(NamedTuple):
    """One parallel call: tasks of `task_size` queries against the panels begin:end. `screen_cost` is a task's."""

    task_size: int
    begin: int
    end: int
    is_last: bool
    screen_cost: float
    refine_cost: float


@jit("inline")
def _set_threshold(metric: Metric, search: _TiledSearch, heaps: NeighborHeaps, q: int, query_norm: float) -> None:
    radius = minkowski_radius(metric, heaps.radii[q]) * search.scale
    search.thresholds[q] = screen_threshold(metric, radius, query_norm)


@jit("inline")
def _refine(
    metric: Metric, search: _TiledSearch, heaps: NeighborHeaps, q: int, query_norm: float, position: int
) -> None:
    """Measure a candidate exactly, and push it."""
    row, radius = search.order[position], heaps.radii[q]
    distance = stored_distance(metric, search.X, search.scales, row, search.queries[q])
    if distance <= radius:
        push(heaps, q, distance, row)
        if heaps.radii[q] < radius:
            _set_threshold(metric, search, heaps, q, query_norm)


@jit("block")
def _minkowski_strip(power: float, rows: PackedRows, first: int, stop: int, panel: Array, strip: Array) -> None:
    lanes = panel_lanes(strip)
    for r in range(first, stop):
        store(strip, (r - first) * lanes, minkowski_lanes(power, rows.values[r * (len(panel) // lanes) :], panel))


@jit("inline")
def _all_above(strip: Array, row: int, thresholds: Array, query: int) -> bool:
    """Whether a whole tile of the strip is above its queries' thresholds. NaN is not."""
    zero, lanes = wide_zero(strip), panel_lanes(strip)
    above = zero - 1
    for r in range(TILE_ROWS):
        above = if_above(load(zero, strip, (row + r) * lanes), thresholds[np.uint64(query + r)], above, 0)
    return not bits_not_above(zero - above, 0)


@jit("block")
def _search_task(
    task: int,
    plan: _PanelRange,
    metric: Metric,
    search: _TiledSearch,
    rows: PackedRows,
    panels: Panels,
    heaps: NeighborHeaps,
) -> float:
    """Returns the cost of what it did."""
    zero, lanes, power = wide_zero(panels.values), panel_lanes(panels.values), metric.power
    strip, thresholds, refined = stack_vectors(zero, STRIP_ROWS), search.thresholds, 0
    first, stop = task * plan.task_size, min((task + 1) * plan.task_size, len(thresholds))
    if plan.begin == 0:
        for q in range(first, stop):
            _set_threshold(metric, search, heaps, q, rows.norms[q])
    for p in range(plan.begin, plan.end):
        for top in range(first, stop, STRIP_ROWS):
            count = min(STRIP_ROWS, stop - top)
            if power == 2 or power == 1:
                measure = EXPANDED if power == 2 else MANHATTAN
                measure_strip(measure, rows, top, top + count, panels, p, p + 1, strip, lanes)
            else:
                _minkowski_strip(power, rows, top, top + count, panels.values[p], strip)
            for group in range(0, count, TILE_ROWS):
                last = min(group + TILE_ROWS, count)
                # Most tiles have no candidate, and one test for all their rows shows it.
                if last - group == TILE_ROWS and _all_above(strip, group, thresholds, top + group):
                    continue
                for r in range(group, last):
                    passed = bits_not_above(load(zero, strip, r * lanes), thresholds[np.uint64(top + r)])
                    while passed:
                        lane = lowest_bit(passed)
                        passed &= passed - np.uint64(1)
                        # The threshold may have fallen since the lanes were compared with it.
                        q, position = top + r, p * lanes + lane
                        if position < len(search.order) and not strip[r * lanes + lane] > thresholds[q]:
                            _refine(metric, search, heaps, q, rows.norms[q], position)
                            refined += 1
    if plan.is_last:
        for q in range(first, stop):
            sort_neighbors(heaps, q)
        refined += heaps.starts[stop] - heaps.starts[first]
    return plan.screen_cost + refined * plan.refine_cost


@jit("parallel")
def _search(
    queue: Array,
    worker: int,
    plan: _PanelRange,
    metric: Metric,
    search: _TiledSearch,
    rows: PackedRows,
    panels: Panels,
    heaps: NeighborHeaps,
) -> None:
    spent = 0.0
    for task in claimed(queue):
        spent += _search_task(task, plan, metric, search, rows, panels, heaps)
        if spent > BATCH_COST:
            break


def screen_cost(metric: Metric) -> float:
    """The cost of one pair in the float32 screen."""
    return 8 + metric.width * {2.0: 1, 1.0: 2}.get(metric.power, minkowski_cost(metric.power))


def search_tiles(
    metric: Metric,
    frame: Frame,
    stored: StoredRows,
    order: Array,
    pieces: Iterable[Panels],
    queries: Array,
    heaps: NeighborHeaps,
) -> None:
    """Fill and sort the heaps from the stored rows at `order`.

    `pieces` are their float32 panels in this frame, one stretch after another. Only the last may have spare lanes.
    """
    count, lanes, thresholds = len(queries), lanes_of(np.float32), np.empty(len(queries), np.float32)
    rows = gather_rows(queries, np.arange(count), frame, np.float32)
    per_thread = -(-count // (4 * usable_threads() * TILE_ROWS))
    resident = min(max(8, RESIDENT_BYTES // (rows.values.nbytes // count * TILE_ROWS)), 16)
    task_size = min(per_thread, resident, math.ceil(TASK_NEIGHBOURS / (heaps.capacity * TILE_ROWS))) * TILE_ROWS
    refine_cost = candidate_cost(metric, heaps.capacity)
    stride = max(1, int(_TASK_COST / (task_size * lanes * refine_cost)))
    for panels in pieces:
        search = _TiledSearch(frame.scale, *stored, order, queries, thresholds)
        for begin in range(0, len(panels.values), stride):
            end = min(begin + stride, len(panels.values))
            query_cost, is_last = (end - begin) * lanes * screen_cost(metric), end * lanes >= len(order)
            plan = _PanelRange(task_size, begin, end, is_last, float(task_size * query_cost), refine_cost)
            cost = count * (query_cost + heaps.capacity * refine_cost)
            _search.run(-(-count // task_size), cost, plan, metric, search, rows, panels, heaps)
        order = order[len(panels.norms) :]
