"""The search of dense rows for a few queries, in one call: each streams past the panels of the float32 screen."""

import math
from typing import Any

import numpy as np

from kernels_jit.heap import precedes, replace_top, sort_heap
from kernels_jit.minkowski import minkowski_lanes
from kernels_jit.neighbours.distance import Metric, dense_distance, distance_cost
from kernels_jit.neighbours.limits import screen_limit, straight_radius
from kernels_jit.neighbours.shortlists import NO_ROW
from kernels_jit.neighbours.tiled import screen_cost
from kernels_jit.rows import Array
from kernels_jit.runtime import jit
from kernels_jit.runtime.threads import BATCH_COST
from kernels_jit.simd.memory import load, stack_vectors, store
from kernels_jit.simd.vector import absolute, bits_not_above, fma, lowest_bit, panel_lanes, wide_zero

_FEW_COST = 1e7  # that of planning a tiled search and sharing it out


def few_queries(metric: Metric, rows: int, k: int) -> int:
    """The most queries for `search_few`: more would repay the threads, or might keep Ctrl-C waiting."""
    pass_cost = distance_cost(metric, metric.width) + 200 * math.log2(k)
    usual = rows * screen_cost(metric) + k * (1 + math.log(rows / k)) * pass_cost
    return int(min(max(1, _FEW_COST / usual), BATCH_COST / (rows * pass_cost)))


@jit("inline")
def _screened(power: float, image: Array, norm: float, panel: Array, norms: Array) -> Any:
    """What the tile measures, for which `screen_limit` holds."""
    zero, lanes = wide_zero(panel), panel_lanes(panel)
    total = zero
    if power == 2:
        for k in range(len(image)):
            total = fma(load(zero, panel, k * lanes), image[k], total)
        return fma(total, -2, load(zero, norms, 0) + norm)
    if power == 1:
        for k in range(len(image)):
            total = total + absolute(load(zero, panel, k * lanes) - image[k])
        return total
    return minkowski_lanes(power, image, panel)


@jit("quick")
def search_few(
    queries: Array,
    power: float,
    cosine: bool,
    scale: float,
    centre: Array,
    X: Array,
    order: Array,
    panels: Array,
    norms: Array,
    scratch: Array,
    out_distances: Array,
    out_found: Array,
) -> None:
    """Each query's nearest rows, in order. `panels` and `norms` hold (X[order] − centre) × scale.

    `scratch` is a float32 row.
    """
    metric, lanes = Metric(power, len(centre), cosine), panel_lanes(panels)
    strip = stack_vectors(wide_zero(panels), 1)
    for q in range(len(queries)):
        query, distances, found, squares = queries[q], out_distances[q], out_found[q], 0.0
        for k in range(len(query)):
            scratch[k] = (query[k] - centre[k]) * scale
            squares += np.float64(scratch[k]) * scratch[k]
        for place in range(len(found)):
            distances[place], found[place] = math.inf, NO_ROW
        norm, limit = np.float32(squares), np.float32(math.inf)
        for p in range(len(panels)):
            measured = _screened(power, scratch, norm, panels[p], norms[p * lanes :])
            store(strip, 0, measured)
            passed = bits_not_above(measured, limit)
            while passed:
                lane = lowest_bit(passed)
                passed &= passed - np.uint64(1)
                if p * lanes + lane >= len(order) or strip[lane] > limit:
                    continue
                row = order[p * lanes + lane]
                distance = dense_distance(metric, X[row], query)
                if precedes(distance, row, distances[0], found[0]):
                    replace_top(distances, found, distance, row)
                    limit = np.float32(screen_limit(metric, straight_radius(metric, distances[0]) * scale, norm))
        sort_heap(distances, found)
