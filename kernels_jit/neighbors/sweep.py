"""Brute-force search of quantised rows, with the integer tile as the screen.

Rows and queries are sorted by a key, a projection on one axis, and each block of queries sweeps outwards from its own
keys. The difference of two keys is a lower bound on the distance, so panels beyond a query's radius are pruned.

A candidate that passes only by the margin for rounding is deferred. By the end the radius has shrunk, and few are left.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernels_jit.neighbors.distance import Metric, stored_distance
from kernels_jit.neighbors.heaps import NeighborHeaps, candidate_cost, push, sort_neighbors
from kernels_jit.neighbors.integer_tile import integer_tile
from kernels_jit.neighbors.quantisation import BYTE_BIAS, Codes, Quantiser, fill_panels, split_codes
from kernels_jit.neighbors.stored_rows import StoredRows
from kernels_jit.neighbors.thresholds import minkowski_radius
from kernels_jit.neighbors.tiled import TASK_NEIGHBOURS
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.runtime.threads import BATCH_COST
from kernels_jit.simd.memory import load, prefetch, stack_vectors
from kernels_jit.simd.target import CACHE_LINE_BYTES, HAS_VNNI, RESIDENT_BYTES, TILE_ROWS, lanes_of
from kernels_jit.simd.vector import OCTET, bits_not_above, lowest_bit, maximum, octet_zero, panel_lanes, wide_zero
from kernels_jit.tile.packing import aligned_empty

_MIN_TILES, _MAX_TILES = 8, 48  # in a task; with fewer, it waits for the panels to come from memory
_MAX_PENDING = 256  # candidates that wait while their rows are prefetched
_MAX_DEFERRED = 1 << 15
_RUN_WORDS = 1 << 19  # in a run of rows that are encoded and sorted together
_MIN_RUN_PANELS = 32
_SLACK = 0.01  # of a quantisation step: far more than float64's rounding
_MAX_LINES = 8  # cache lines of a row that are prefetched
_STEP, _TILES, _REFINED, _ORIGIN = range(4)  # the fields of a task's progress


class SweptRows(NamedTuple):
    """The stored rows X[order], in runs that are each sorted by key.

    Before rounding, codes are at most `scale` × (their rows' distance) apart. A row's rounding adds at most `margin`.
    """

    X: Array
    scales: Array
    order: Array
    panels: Array
    half_sums: Array  # of the codes, rounded down
    keys: Array  # the least and the greatest in each panel
    by_key: Array  # the numbers of the panels to search, sorted by their least keys
    byte_words: int
    scale: float
    margin: float


class _SweptQueries(NamedTuple):
    """The queries X[order], sorted by key. The other arrays are in that order too, with an octet of padding."""

    X: Array
    order: Array
    words: Array
    sums: Array
    keys: Array
    margins: Array
    radii: Array  # between codes; padding has −∞
    thresholds: Array  # for `integer_tile`; padding has −∞
    estimates: Array  # the thresholds without the margins


class PairShares(NamedTuple):
    """The shares of all pairs that their keys did not prune, and that were measured exactly."""

    tiled: float
    candidates: float


class _SweepPlan(NamedTuple):
    task_size: int
    tile_cost: float
    refine_cost: float
    progress: Array


@jit("inline")
def _set_threshold(metric: Metric, rows: SweptRows, queries: _SweptQueries, heaps: NeighborHeaps, at: int) -> None:
    estimate = minkowski_radius(metric, heaps.radii[queries.order[at]]) * rows.scale * (1 + 1e-9)
    radius = queries.radii[at] = estimate + queries.margins[at]
    queries.thresholds[at] = min(((radius if metric.power == 1 else radius * radius) - queries.sums[at]) / 2, 1e30)
    queries.estimates[at] = ((estimate if metric.power == 1 else estimate * estimate) - queries.sums[at]) / 2


@jit("block")
def _refine(metric: Metric, rows: SweptRows, queries: _SweptQueries, heaps: NeighborHeaps, pending: Array) -> int:
    """Measure and push the pending (query, row, tile's value) that are still candidates, and count those."""
    refined = 0
    for pair in range(len(pending)):
        at, row = np.int64(pending[pair, 0]), np.int64(pending[pair, 1])
        if pending[pair, 2] <= queries.thresholds[at]:
            q = queries.order[at]
            radius, refined = heaps.radii[q], refined + 1
            push(heaps, q, stored_distance(metric, rows.X, rows.scales, row, queries.X[q]), row)
            if heaps.radii[q] < radius:
                _set_threshold(metric, rows, queries, heaps, at)
    return refined


@jit("inline")
def _prefetch_row(rows: SweptRows, row: int) -> None:
    width, line_length = rows.X.shape[1], CACHE_LINE_BYTES // rows.X.itemsize
    for line in range(min(width // line_length + 1, _MAX_LINES)):
        prefetch(rows.X, row * width + line * line_length)
    if len(rows.scales):
        prefetch(rows.scales, 2 * row)


@jit("block")
def _keep_candidates(thresholds: Array, deferred: Array) -> int:
    """Move those that are still candidates to the front, and count them."""
    kept = 0
    for pair in range(len(deferred)):
        at, row, value = deferred[pair, 0], deferred[pair, 1], deferred[pair, 2]
        deferred[kept, 0], deferred[kept, 1], deferred[kept, 2] = at, row, value
        kept += value <= thresholds[np.int64(at)]
    return kept


@jit("block")
def _refine_deferred(
    metric: Metric, rows: SweptRows, queries: _SweptQueries, heaps: NeighborHeaps, deferred: Array
) -> int:
    refined, count = 0, _keep_candidates(queries.thresholds, deferred)
    for first in range(0, count, 4):
        for pair in range(first + 4, min(first + 8, count)):
            _prefetch_row(rows, np.int64(deferred[pair, 1]))
        refined += _refine(metric, rows, queries, heaps, deferred[first : min(first + 4, count)])
    return refined


@jit("inline")
def _in_range(queries: _SweptQueries, top: int, least: float, greatest: float) -> bool:
    """Whether any query of a tile has keys of this range within its radius."""
    zero = octet_zero()
    keys = load(zero, queries.keys, top)
    bounds = maximum(keys - greatest, zero - keys + least)
    return bits_not_above(bounds, load(zero, queries.radii, top)) & np.uint64(2**TILE_ROWS - 1) != 0


@jit("block")
def _sweep_task(
    task: int,
    plan: _SweepPlan,
    metric: Metric,
    rows: SweptRows,
    queries: _SweptQueries,
    heaps: NeighborHeaps,
    pending: Array,
    deferred: Array,
) -> float:
    """Resume the task until it ends or must return to Python for Ctrl-C. Returns the cost of what it did."""
    zero, lanes, progress = wide_zero(queries.thresholds), panel_lanes(queries.thresholds), plan.progress[task]
    strip, count = stack_vectors(zero, TILE_ROWS), len(rows.by_key)
    first, stop = task * plan.task_size, min((task + 1) * plan.task_size, len(queries.order))
    for at in range(first, stop):
        _set_threshold(metric, rows, queries, heaps, at)
    origin, step, tiles, refined, held, waiting = progress[_ORIGIN], progress[_STEP], 0, 0, 0, 0
    while step < 2 * count and tiles * plan.tile_cost + (refined + waiting) * plan.refine_cost < BATCH_COST:
        rank = origin + (step // 2 if step % 2 == 0 else -1 - step // 2)
        step += 1
        if not 0 <= rank < count:
            continue
        p = rows.by_key[rank]
        ready, least, greatest = held, rows.keys[p, 0], rows.keys[p, 1]
        arrays = (queries.words, queries.thresholds, rows.panels[p], rows.half_sums[p], strip)
        for top in range(first, stop, TILE_ROWS):
            if not _in_range(queries, top, least, greatest):
                continue
            tiles += 1
            if not integer_tile(metric.power == 1, arrays, rows.byte_words, top):
                continue
            for r in range(TILE_ROWS):
                bits = bits_not_above(load(zero, strip, r * lanes), queries.thresholds[top + r])
                while bits:
                    lane = lowest_bit(bits)
                    bits &= bits - np.uint64(1)
                    if p * lanes + lane >= len(rows.order):
                        break
                    row, value = rows.order[p * lanes + lane], strip[r * lanes + lane]
                    if value > queries.estimates[top + r]:
                        if waiting == len(deferred):
                            waiting = _keep_candidates(queries.thresholds, deferred)
                            if 2 * waiting > len(deferred):
                                refined += _refine_deferred(metric, rows, queries, heaps, deferred[:waiting])
                                waiting = 0
                        deferred[waiting, 0], deferred[waiting, 1], deferred[waiting, 2] = top + r, row, value
                        waiting += 1
                        continue
                    if held == len(pending):
                        refined += _refine(metric, rows, queries, heaps, pending)
                        held = ready = 0
                    _prefetch_row(rows, row)
                    pending[held, 0], pending[held, 1], pending[held, 2] = top + r, row, value
                    held += 1
        # A panel's candidates are refined after the next panel, when their rows are in the cache.
        if ready:
            refined += _refine(metric, rows, queries, heaps, pending[:ready])
            held -= ready
            for pair in range(held):
                for field in range(3):
                    pending[pair, field] = pending[ready + pair, field]
    refined += _refine(metric, rows, queries, heaps, pending[:held])
    refined += _refine_deferred(metric, rows, queries, heaps, deferred[:waiting])
    if step == 2 * count and progress[_STEP] < step:
        for at in range(first, stop):
            sort_neighbors(heaps, queries.order[at])
    progress[_STEP], progress[_TILES], progress[_REFINED] = step, progress[_TILES] + tiles, progress[_REFINED] + refined
    return tiles * plan.tile_cost + refined * plan.refine_cost


@jit("parallel")
def _sweep(
    queue: Array,
    worker: int,
    plan: _SweepPlan,
    metric: Metric,
    rows: SweptRows,
    queries: _SweptQueries,
    heaps: NeighborHeaps,
    pending: Array,
    deferred: Array,
) -> None:
    spent = 0.0
    for task in claimed(queue):
        spent += _sweep_task(task, plan, metric, rows, queries, heaps, pending[worker], deferred[worker])
        if spent > BATCH_COST:
            break


def quantised_pair_cost(metric: Metric, shorts: int, byte_count: int = 0) -> float:
    """The cost of one pair in the integer tile."""
    return 2 + shorts * (1 if metric.power == 1 else 0.5) + byte_count * (0.25 if HAS_VNNI else 0.7)


def _largest_error(codes: Codes) -> float:
    """X is a view of the user's, so it may have gained a NaN."""
    return float(np.fmax.reduce(codes.errors))


def sorted_rows(
    stored: StoredRows,
    index: Array,
    quantiser: Quantiser,
    encode: Callable[[Array], tuple[Codes, Array]],
    margin: float,
) -> SweptRows:
    """The rows at `index`. `encode` gives some rows' codes and keys, and `margin` is for errors before the quantiser.

    Sorting a run at a time prunes about as well as sorting all, and needs no second copy of all codes.
    """
    lanes = lanes_of(np.int32)
    count, step = -(-len(index) // lanes), max(_RUN_WORDS // (quantiser.words * lanes), _MIN_RUN_PANELS)
    panels, half_sums = aligned_empty((count, quantiser.words, lanes), np.int32), np.empty((count, lanes), np.int32)
    order, edges, error = np.empty_like(index), np.empty((count, 2)), 0.0
    for first in range(0, count, step):
        run, part = slice(first, first + step), slice(first * lanes, (first + step) * lanes)
        codes, keys = encode(index[part])
        by_key = np.argsort(keys, kind="stable")
        order[part], error = index[part][by_key], max(error, _largest_error(codes))
        by_key = _padded(by_key, -len(by_key) % lanes).reshape(-1, lanes)
        fill_panels(codes, quantiser, by_key, panels[run])
        half_sums[run], edges[run] = (codes.sums.astype(np.int32) >> 1)[by_key], keys[by_key[:, [0, -1]]]
    by_key, byte_words = np.argsort(edges[:, 0], kind="stable"), len(quantiser.byte_limits) // 4
    return SweptRows(*stored, order, panels, half_sums, edges, by_key, byte_words, quantiser.scale, margin + error)


def _padded(order: Array, count: int) -> Array:
    """With its last entry repeated."""
    return np.concatenate((order, order[-1:].repeat(count)))


def _sorted_queries(X: Array, quantiser: Quantiser, codes: Codes, keys: Array, margin: float) -> _SweptQueries:
    order = np.argsort(keys, kind="stable")
    padded = _padded(order, OCTET)
    # The bias of a panel's bytes adds the same to each of a query's overlaps.
    sums = codes.sums + 2.0 * BYTE_BIAS * split_codes(codes, quantiser)[0].sum(axis=1, dtype=np.int32)
    words, margins = codes.values.view(np.int32)[padded, : quantiser.words], codes.errors[padded] + (margin + _SLACK)
    keys, radii = keys[padded].astype(np.float64), np.full(len(padded), -np.inf)
    return _SweptQueries(X, order, words, sums[padded], keys, margins, radii, radii.astype(np.float32), radii.copy())


def sweep(
    metric: Metric, rows: SweptRows, X: Array, quantiser: Quantiser, codes: Codes, keys: Array, heaps: NeighborHeaps
) -> PairShares:
    """Fill and sort the heaps of the queries X, which have these codes and keys."""
    count, panels, (words, lanes) = len(X), len(rows.by_key), rows.panels.shape[1:]
    queries = _sorted_queries(X, quantiser, codes, keys, rows.margin)
    each = -(-count // (usable_threads() * TILE_ROWS))
    per_thread = -(-each // min(max(each // _MIN_TILES, 1), 4))
    resident = max(_MIN_TILES, RESIDENT_BYTES // (4 * words * TILE_ROWS))
    task_size = min(per_thread, resident, _MAX_TILES, -(-TASK_NEIGHBOURS // (heaps.capacity * TILE_ROWS))) * TILE_ROWS
    middles = queries.keys[np.minimum(np.arange(0, count, task_size) + task_size // 2, count - 1)]
    progress = np.zeros((len(middles), 4), np.int64)
    progress[:, _ORIGIN] = np.searchsorted(rows.keys[rows.by_key[1:], 0], middles)
    pair_cost = quantised_pair_cost(metric, len(quantiser.short_columns), len(quantiser.byte_limits))
    refine_cost = candidate_cost(metric, heaps.capacity)
    plan = _SweepPlan(task_size, TILE_ROWS * lanes * pair_cost, refine_cost, progress)
    workers = min(usable_threads(), len(progress))
    pending, deferred = np.empty((workers, _MAX_PENDING, 3)), np.empty((workers, _MAX_DEFERRED, 3))
    cost = count * (panels * lanes * pair_cost / 4 + heaps.capacity * refine_cost)
    while progress[:, _STEP].min() < 2 * panels:
        _sweep.run(len(progress), cost, plan, metric, rows, queries, heaps, pending, deferred)
    pairs = count * len(rows.order)
    return PairShares(progress[:, _TILES].sum() * TILE_ROWS * lanes / pairs, progress[:, _REFINED].sum() / pairs)
