"""Exact nearest neighbours: the float32 tile screens pairs, and direct differences in float64 decide."""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from kernels_jit.heap import precedes, replace_top, sort_heap
from kernels_jit.packing import Panels, Rows
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import load, stack_vectors
from kernels_jit.simd.vector import (
    OCTET,
    absolute,
    bits_not_above,
    if_above,
    lane_sum,
    lowest_bit,
    octet_zero,
    panel_lanes,
    wide_zero,
)
from kernels_jit.target import RESIDENT_BYTES, STRIP_ROWS, TILE_ROWS
from kernels_jit.tile import MANHATTAN, measure_strip

_ROUNDOFF = 2.0**-24  # of float32
_UNDERFLOW = 1e-30  # more than float32 can lose in one term that underflows
_OVERFLOW = 1e36  # less than any float32 sum that overflows
_TINY_SQUARE, _MAGNIFIER = 1e-280, 2.0**600  # the least and the greatest such difference can then be squared
_TASK_COST = 5e8  # of one task's pairs between two returns to Python


class Search(NamedTuple):
    """Queries against the rows X[order]. Row q of `distances` and `found` is query q's heap.

    The screen's operands are both scaled by `scale`. `limits[q]` is the screened measure above which a row
    cannot enter the heap. `slack` is for operands that carry more error than float32's rounding.
    """

    measure: int
    scale: float
    X: Array
    order: Array
    queries: Array
    distances: Array
    found: Array
    limits: Array
    slack: float = 0.0


@jit("block")
def _tiny_distance(x: Array, q: Array) -> float:
    """The Euclidean distance where the squares of the differences may underflow."""
    total = 0.0
    for k in range(len(x)):
        gap = (np.float64(x[k]) - q[k]) * _MAGNIFIER
        total += gap * gap
    return math.sqrt(total) / _MAGNIFIER


@jit("block")
def _distance(measure: int, x: Array, q: Array) -> float:
    """By direct differences, summed in one order on every CPU."""
    zero = sums = octet_zero()
    body = len(x) - len(x) % OCTET
    for k in range(0, body, OCTET):
        gaps = load(zero, x, k) - load(zero, q, k)
        sums = sums + (absolute(gaps) if measure == MANHATTAN else gaps * gaps)
    total = lane_sum(sums)
    for k in range(body, len(x)):
        gap = np.float64(x[k]) - q[k]
        total += abs(gap) if measure == MANHATTAN else gap * gap
    if measure == MANHATTAN:
        return total
    return math.sqrt(total) if total > _TINY_SQUARE else _tiny_distance(x, q)


@jit("inline")
def _screen_limit(search: Search, radius: float, query_norm: float) -> float:
    """The most that the screen can measure for a row within `radius` of the query.

    Such a row is no longer than the query plus the radius, which bounds the rounding without knowing
    the row. docs/neighbours.md has the proof.
    """
    width = search.X.shape[1]
    slack = math.expm1((width + 8) * _ROUNDOFF) + search.slack
    length = math.sqrt(query_norm + width * _UNDERFLOW)
    if search.measure == MANHATTAN:
        limit = (radius + 4 * _ROUNDOFF * math.sqrt(width) * length) * (1 + slack)
    else:
        reach = (2 * length + radius) ** 2
        limit = radius * radius + slack * reach if reach < _OVERFLOW else math.inf
    return limit + width * _UNDERFLOW if limit < _OVERFLOW else math.inf


@jit("block")
def _decide(search: Search, q: int, query_norm: float, position: int) -> None:
    """Give one row that passed the screen its place, if it has one."""
    row, distances, found = search.order[position], search.distances[q], search.found[q]
    distance = _distance(search.measure, search.X[row], search.queries[q])
    if precedes(distance, row, distances[0], found[0]):
        replace_top(distances, found, distance, row)
        radius = distances[0] * search.scale
        search.limits[q] = _screen_limit(search, radius, query_norm)


@jit("inline")
def _all_above(strip: Array, row: int, limits: Array, query: int) -> bool:
    """Whether a whole tile of the strip is above its queries' limits. NaN is not."""
    zero, lanes = wide_zero(strip), panel_lanes(strip)
    above = zero - 1
    for r in range(TILE_ROWS):
        above = if_above(load(zero, strip, (row + r) * lanes), limits[np.uint64(query + r)], above, 0)
    return not bits_not_above(zero - above, 0)


@jit("block")
def _search_task(first: int, stop: int, begin: int, end: int, search: Search, rows: Rows, panels: Panels) -> None:
    zero, lanes = wide_zero(panels.values), panel_lanes(panels.values)
    strip, limits = stack_vectors(zero, STRIP_ROWS), search.limits
    for p in range(begin, end):
        for top in range(first, stop, STRIP_ROWS):
            count = min(STRIP_ROWS, stop - top)
            measure_strip(search.measure, rows, top, top + count, panels, p, p + 1, strip, lanes)
            for group in range(0, count, TILE_ROWS):
                last = min(group + TILE_ROWS, count)
                # Most tiles have no candidate, and one test for all their rows shows it.
                if last - group == TILE_ROWS and _all_above(strip, group, limits, top + group):
                    continue
                for r in range(group, last):
                    passed = bits_not_above(load(zero, strip, r * lanes), limits[np.uint64(top + r)])
                    while passed:
                        position = p * lanes + lowest_bit(passed)
                        passed &= passed - np.uint64(1)
                        if position < len(search.order):
                            _decide(search, top + r, rows.norms[top + r], position)
    if end == len(panels.values):
        for q in range(first, stop):
            sort_heap(search.distances[q], search.found[q])


@jit("parallel")
def _search(
    queue: Array, workers: int, each: int, begin: int, end: int, search: Search, rows: Rows, panels: Panels
) -> None:
    for _ in prange(workers):
        for task in claimed(queue):
            _search_task(task * each, min((task + 1) * each, len(rows.norms)), begin, end, search, rows, panels)


def find_nearest(search: Search, rows: Rows, panels: Panels) -> None:
    """Fill `distances` and `found` with each query's nearest rows, in order of (distance, row number).

    `rows` are float32 images of the queries and `panels` of the rows X[order], no further apart than those are.
    """
    search.distances[:], search.found[:], search.limits[:] = np.inf, len(search.X), np.inf
    queries, width = search.queries.shape
    shared = -(-queries // (4 * usable_threads() * TILE_ROWS)) * TILE_ROWS
    resident = min(max(8, RESIDENT_BYTES // (rows.values.nbytes // queries * TILE_ROWS)), 16) * TILE_ROWS
    each = min(shared, resident)
    panel_cost = len(panels.norms) // len(panels.values) * (width + 8)
    stride = max(1, int(_TASK_COST / (each * panel_cost)))
    for begin in range(0, len(panels.values), stride):
        end = min(begin + stride, len(panels.values))
        cost = queries * (end - begin) * panel_cost
        _search.run(-(-queries // each), cost, each, begin, end, search, rows, panels)
