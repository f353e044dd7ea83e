"""Search of wide sparse rows through an inverted index, a column at a time, with an accumulator for each row.

Σ|x − q|ᵖ = Σ|x|ᵖ + Σ|q|ᵖ − overlap, where the overlap has a term for each column that both rows store. The sum
cancels, so it only screens: less its rounding error, it is a lower bound. docs/neighbours.md has the proof.

A few common columns, such as a text's stop words, hold most of the postings that queries read. For p = 2 they are
stored dense, and a block of queries is multiplied with each panel of them while it is in the cache.
"""

import math
from typing import NamedTuple

import numpy as np

from kernels_jit.heap import replace_top
from kernels_jit.neighbors.distance import Metric, SparseRow, distance_cost, sparse_distance
from kernels_jit.neighbors.heaps import NO_ROW, NeighborHeaps, push, sort_neighbors
from kernels_jit.rows import Array, Csr
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.runtime.threads import BATCH_COST
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.vector import OCTET, bits_not_above, fma, if_above, lowest_bit, octet_zero, panel_lanes, wide_zero
from kernels_jit.tile.packing import aligned_zeros

_UNDERFLOW = 1e-290  # more than a distance or all the terms of a sum can lose
_POSTING_COST, _POW_POSTING_COST, _ROW_COST = 40, 2000, 100
_MERGE_COST = 300  # of a non-zero in the exact distance, which merges two rows
_DENSE_COST = 4  # of an element of a common column
_MAX_BLOCK, _BLOCK_ELEMENTS = 32, 1 << 19  # the queries in a block, and their accumulators


class RowNorms(NamedTuple):
    """The rows' `numbers` in the training set, their Σ|x|ᵖ as `norms`, and their order by (norm, number).

    `norms` is padded to whole vectors.
    """

    numbers: Array
    norms: Array
    by_norm: Array
    longest_row: int


class InvertedRows(NamedTuple):
    """The rows of X, and X transposed: a posting list for each column, which is empty for a common one.

    common[p, c, lane] is common column c of row p × lanes + lane.
    """

    X: Csr
    postings: Csr
    common: Array
    row_norms: RowNorms


class SparseQueries(NamedTuple):
    """`features` has the posting list of each entry of the rows, and `norms` each row's Σ|q|ᵖ.

    `common` has the entries in common columns once more, numbered as in the index.
    """

    rows: Csr
    common: Csr
    features: Array
    norms: Array


class _Accumulators(NamedTuple):
    """Each has a part for each worker. `overlaps`, for a block of queries, and `seen` are zero between blocks."""

    overlaps: Array
    seen: Array
    touched: Array
    bounds: Array


@jit("inline")
def _row(X: Csr, i: int) -> SparseRow:
    return X.values[X.starts[i] : X.starts[i + 1]], X.columns[X.starts[i] : X.starts[i + 1]]


@jit("block")
def _add_overlaps(power: float, q: float, postings: Csr, feature: int, overlaps: Array) -> None:
    """overlaps[j] += |x|ᵖ + |q|ᵖ − |x − q|ᵖ, for each row j that has a value x in this column."""
    values, rows = _row(postings, feature)
    if power == 2:
        for at in range(len(rows)):
            overlaps[rows[at]] += values[at] * (2 * q)
    elif power == 1:
        for at in range(len(rows)):
            overlaps[rows[at]] += abs(values[at]) + abs(q) - abs(values[at] - q)
    elif power < math.inf:
        q_term = abs(q) ** power
        for at in range(len(rows)):
            overlaps[rows[at]] += abs(values[at]) ** power + q_term - abs(values[at] - q) ** power


@jit("block")
def _set_common_overlaps(common: Array, queries: Csr, first: int, stop: int, overlaps: Array) -> None:
    """overlaps[q − first, j] = 2Σxq over the common columns of row j and query q."""
    zero, lanes = wide_zero(common), panel_lanes(common)
    for p in range(len(common) if queries.starts[stop] > queries.starts[first] else 0):
        panel = common[p]
        for q in range(first, stop):
            total = zero
            for entry in range(np.uint64(queries.starts[q]), np.uint64(queries.starts[q + 1])):
                total = fma(load(zero, panel, queries.columns[entry] * lanes), queries.values[entry], total)
            store(overlaps, (q - first) * overlaps.shape[1] + p * lanes, total + total)


@jit("block")
def _posting_union(postings: Csr, features: Array, seen: Array, touched: Array) -> int:
    """Put the union of these posting lists in `touched`, and return its length."""
    count = 0
    for feature in features:
        for j in _row(postings, feature)[1]:
            if not seen[j]:
                seen[j], touched[count] = True, j
                count += 1
    return count


@jit("inline")
def _threshold(metric: Metric, radius: float, error: float) -> float:
    """The most that Σ|x − q|ᵖ can be for a row within the radius."""
    if metric.power == math.inf:
        return math.inf
    return (2 * radius if metric.cosine else (radius + _UNDERFLOW) ** metric.power) * (1 + error) + _UNDERFLOW


@jit("inline")
def _all_bounds(norms: Array, query_norm: float, error: float, overlaps: Array, bounds: Array) -> None:
    """Each row's lower bound, which is −∞ where it overflows. The overlaps are reset."""
    zero = octet_zero()
    for at in range(0, len(norms), OCTET):
        bound = (load(zero, norms, at) + query_norm) * (1 - error) - load(zero, overlaps, at)
        store(bounds, at, if_above(zero + math.inf, bound, bound, -math.inf))
        store(overlaps, at, zero)


@jit("block")
def _kth_bound(bounds: Array, count: int, heaps: NeighborHeaps, q: int) -> float:
    """The k-th least of the first `count` bounds. It borrows the query's empty heap."""
    zero, part = octet_zero(), slice(heaps.starts[q], heaps.starts[q + 1])
    keys, items = heaps.distances[part], heaps.indices[part]
    for at in range(0, count, OCTET):
        if bits_not_above(load(zero, bounds, at), keys[0]):
            for step in range(at, min(at + OCTET, count)):
                if bounds[step] < keys[0]:
                    replace_top(keys, items, bounds[step], 0)
    kth = keys[0]
    for slot in range(len(keys)):
        keys[slot], items[slot] = math.inf, NO_ROW
    return kth


@jit("block")
def _search_query(
    q: int,
    metric: Metric,
    index: InvertedRows,
    queries: SparseQueries,
    heaps: NeighborHeaps,
    scratch: _Accumulators,
) -> tuple[int, int]:
    """Returns the numbers of postings read, and of non-zeros merged for exact distances."""
    overlaps, seen, touched, bounds = scratch
    query, features = _row(queries.rows, q), queries.features[queries.rows.starts[q] : queries.rows.starts[q + 1]]
    numbers, norms, by_norm, longest_row = index.row_norms
    zero, rows, read, merged = octet_zero(), len(numbers), 0, 0
    for entry in range(len(features)):
        _add_overlaps(metric.power, query[0][entry], index.postings, features[entry], overlaps)
        read += index.postings.starts[features[entry] + 1] - index.postings.starts[features[entry]]
    error = math.expm1((longest_row + len(features) + 256 * (metric.power + 1)) * 2.0**-49)
    # Vectors scan all rows sooner than a union of this many postings is formed.
    scan_all = OCTET * read > rows or queries.common.starts[q + 1] > queries.common.starts[q]
    count = rows if scan_all else _posting_union(index.postings, features, seen, touched)
    if scan_all:
        _all_bounds(norms, queries.norms[q], error, overlaps, bounds)
    for step in range(0 if scan_all else count):
        bound = (norms[touched[step]] + queries.norms[q]) * (1 - error) - overlaps[touched[step]]
        bounds[step], overlaps[touched[step]] = bound if bound < math.inf else -math.inf, 0.0
    # The k rows of least bound come first. The bounds are tight, so those nearly always leave no other candidate.
    kth = math.inf if len(heaps.counts) else _kth_bound(bounds, count, heaps, q)
    threshold = _threshold(metric, heaps.radii[q], error)
    for first_round in (True, False):
        for at in range(0, count, OCTET):
            passed = bits_not_above(load(zero, bounds, at), min(kth, threshold) if first_round else threshold)
            while passed:
                step = at + lowest_bit(passed)
                passed &= passed - np.uint64(1)
                if step < count and (bounds[step] <= kth) == first_round and not bounds[step] > threshold:
                    j = step if scan_all else np.int64(touched[step])
                    row = _row(index.X, j)
                    merged += 1 + len(row[0]) + len(features)
                    if push(heaps, q, sparse_distance(metric, row, query), numbers[j]):
                        threshold = _threshold(metric, heaps.radii[q], error)
    # Then the rows that share no column, whose lower bounds rise with their norms.
    for j in by_norm[: 0 if scan_all else rows]:
        if seen[j]:
            continue
        if threshold < (norms[j] + queries.norms[q]) * (1 - error) < math.inf:
            break
        row = _row(index.X, j)
        merged += 1 + len(row[0]) + len(features)
        if push(heaps, q, sparse_distance(metric, row, query), numbers[j]):
            threshold = _threshold(metric, heaps.radii[q], error)
        elif metric.cosine:
            break  # the rest are all at distance 1 exactly, with higher row numbers
    for j in touched[: 0 if scan_all else count]:
        seen[j] = False
    sort_neighbors(heaps, q)
    return read, merged


@jit("parallel")
def _search(
    queue: Array,
    worker: int,
    metric: Metric,
    index: InvertedRows,
    queries: SparseQueries,
    heaps: NeighborHeaps,
    scratch: _Accumulators,
    costs: tuple[float, float],
    work: Array,
) -> None:
    overlaps, spent = scratch.overlaps[worker], 0.0
    for block in claimed(queue):
        first, stop = block * len(overlaps), min((block + 1) * len(overlaps), len(queries.norms))
        _set_common_overlaps(index.common, queries.common, first, stop, overlaps)
        for q in range(first, stop):
            own = _Accumulators(
                overlaps[q - first], scratch.seen[worker], scratch.touched[worker], scratch.bounds[worker]
            )
            work[q, 0], work[q, 1] = _search_query(q, metric, index, queries, heaps, own)
            spent += work[q, 0] * costs[0] + work[q, 1] * costs[1]
        if spent > BATCH_COST:
            break


def search_inverted(metric: Metric, index: InvertedRows, queries: SparseQueries, heaps: NeighborHeaps) -> Array:
    """Fill and sort the heaps. Returns the postings read and the non-zeros merged, for each query."""
    count, starts, length = len(queries.norms), index.postings.starts, len(index.row_norms.norms)
    posting_cost = float(_ROW_COST + (_POW_POSTING_COST if metric.needs_pow else _POSTING_COST))
    merge_cost = _MERGE_COST + distance_cost(metric, 1) - distance_cost(metric, 0)
    block = (
        max(1, min(_MAX_BLOCK, _BLOCK_ELEMENTS // length, count // usable_threads()))
        if len(queries.common.values)
        else 1
    )
    blocks = -(-count // block)
    shape, work = (min(blocks, usable_threads()), length), np.empty((count, 2), np.int64)
    overlaps = aligned_zeros((shape[0], block, length))
    scratch = _Accumulators(overlaps, np.zeros(shape, np.bool_), np.empty(shape, np.uint32), aligned_zeros(shape))
    read = (starts[queries.features + 1] - starts[queries.features]).sum()
    cost = read * posting_cost + heaps.capacity * (count + 2 * len(queries.features)) * merge_cost
    cost += len(queries.common.values) * length * _DENSE_COST
    _search.run(blocks, cost, metric, index, queries, heaps, scratch, (posting_cost, float(merge_cost)), work)
    return work
