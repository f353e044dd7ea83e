"""Weighted second moments of the columns: a linear model's Hessian blocks, and the normal equations.

Each row is extended to z = (row − centre, 1, targets).
"""

from typing import NamedTuple

import numpy as np

from kernels_jit.linear.slabs import add_slabs, slab_rows
from kernels_jit.rows import Array, Csr, Matrix, centre_row, row_count, row_elements
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import accumulate, clear, load, store
from kernels_jit.simd.target import TILE_ROWS
from kernels_jit.simd.vector import OCTET, octet_zero
from kernels_jit.tile.packing import aligned_empty, aligned_zeros
from kernels_jit.tile.row_tiles import LANES, PRODUCT_SPAN, product_tile

_BLOCK_BYTES = 32 * 1024  # of extended rows, in the first-level cache
_DEEP_BLOCK = 96  # rows, where they are too long for that
_ROWS_AHEAD = 32
_TILE_COLUMNS = PRODUCT_SPAN * LANES
_MOST_BANDS = 16
_EXTENDING_COST = 10  # of one element of a row
_ENTRY_COST = 30  # of one product that is scattered and not tiled


class _Terms(NamedTuple):
    """`weights` has no columns where all are 1. `shifted` lists the centre's non-zeros."""

    centre: Array
    shifted: Array
    weights: Array
    targets: Array
    diagonal: bool


@jit("block")
def tile_block(left: Array, right: Array, count: int, height: int, out: Array, band: tuple[int, int]) -> None:
    """The tiles that touch the upper triangle's first `height` rows. Band (b, n) is every n-th column of tiles."""
    for end in range(out.shape[1] - band[0] * _TILE_COLUMNS, 0, -band[1] * _TILE_COLUMNS):
        for first in range(0, min(end, height), TILE_ROWS):
            begin = max(end - _TILE_COLUMNS, first - first % LANES)
            product_tile((end - begin) // LANES, (left, right, out), count, first, 1, left.shape[1], first, begin)


@jit("inline")
def _next_row(weights: Array, i: int, stop: int) -> int:
    """The first row after this one that has weight."""
    i += 1
    while len(weights) and i < stop and weights[i] == 0:
        i += 1
    return i


@jit("block")
def _tile_slab(
    X: Matrix, terms: _Terms, weights: Array, first: int, stop: int, band: tuple[int, int], room: Array, out: Array
) -> None:
    zero, width, rows = octet_zero(), len(terms.centre), room[0]
    weighted = room[1] if len(weights) else rows
    i = ahead = _next_row(weights, first - 1, stop)
    for _ in range(min(len(rows), _ROWS_AHEAD)):
        ahead = _next_row(weights, ahead, stop)
    count = 0
    while i < stop:
        row = rows[count]
        centre_row(X, i, ahead, terms.centre, row)
        row[width] = 1
        for t in range(terms.targets.shape[1]):
            row[width + 1 + t] = terms.targets[i, t]
        for k in range(0, out.shape[1] if len(weights) else 0, OCTET):
            some = load(zero, row, k)
            if terms.diagonal:
                accumulate(out, k, some * weights[i] * some)
            else:
                store(weighted[count], k, some * weights[i])
        i, ahead, count = _next_row(weights, i, stop), _next_row(weights, ahead, stop), count + 1 - terms.diagonal
        if count == len(rows) or (count and i >= stop):
            tile_block(weighted, rows, count, width + 1, out, band)
            count = 0


@jit("parallel")
def _tile(queue: Array, worker: int, each: int, bands: int, X: Matrix, terms: _Terms, room: Array, sums: Array) -> None:
    for task in claimed(queue):
        slab, which = divmod(task // bands, len(terms.weights))
        stop = min((slab + 1) * each, len(terms.targets))
        _tile_slab(
            X, terms, terms.weights[which], slab * each, stop, (task % bands, bands), room[worker], sums[slab, which]
        )


@jit("inline")
def _list_entries(X: Csr, terms: _Terms, i: int, columns: Array, values: Array) -> int:
    """The non-zeros of an extended row but for its targets, in order, and their number."""
    count, one = np.uint64(0), np.uint64(1)
    entry, stop = np.uint64(X.starts[i]), np.uint64(X.starts[i + 1])
    for shifted in terms.shifted:
        while entry < stop and X.columns[entry] < shifted:
            columns[count], values[count] = X.columns[entry], X.values[entry]
            count, entry = count + one, entry + one
        value = -terms.centre[shifted]
        if entry < stop and X.columns[entry] == shifted:
            value, entry = value + X.values[entry], entry + one
        columns[count], values[count] = shifted, value
        count += np.uint64(value != 0)
    while entry < stop:
        columns[count], values[count] = X.columns[entry], X.values[entry]
        count, entry = count + one, entry + one
    columns[count], values[count] = len(terms.centre), 1
    return int(np.int64(count + one))


@jit("block")
def _scatter_slab(
    X: Csr, terms: _Terms, weights: Array, first: int, stop: int, columns: Array, values: Array, out: Array
) -> None:
    clear(out)
    for i in range(first, stop):
        weight = weights[i] if len(weights) else 1.0
        count = _list_entries(X, terms, i, columns, values) if weight else 0
        for a in range(np.uint64(0), np.uint64(count)):
            factor = weight * values[a]
            if terms.diagonal:
                out[0, columns[a]] += factor * values[a]
                continue
            sums = out[columns[a]]
            for b in range(a, np.uint64(count)):
                sums[columns[b]] += factor * values[b]
            for t in range(terms.targets.shape[1]):
                sums[len(terms.centre) + 1 + t] += factor * terms.targets[i, t]


@jit("parallel")
def _scatter(
    queue: Array, worker: int, each: int, X: Csr, terms: _Terms, columns: Array, values: Array, sums: Array
) -> None:
    for task in claimed(queue):
        slab, which = divmod(task, len(terms.weights))
        first, stop = slab * each, min((slab + 1) * each, len(terms.targets))
        _scatter_slab(X, terms, terms.weights[which], first, stop, columns[worker], values[worker], sums[slab, which])


def block_depth(length: int) -> int:
    """The rows of this length that are multiplied at once. Each block costs a sweep over all the sums."""
    cached = min(_DEEP_BLOCK, _BLOCK_BYTES // (8 * length))
    return cached if 3 * cached >= _DEEP_BLOCK else _DEEP_BLOCK


def _band_count(tasks: int, length: int, row_cost: float) -> int:
    """Bands give more threads work than there are slabs, and change no sum. But each has to extend the rows again."""
    workers, extending = usable_threads(), length * _EXTENDING_COST
    counts = range(1, max(1, min(_MOST_BANDS, length // (4 * _TILE_COLUMNS))) + 1)
    return min(counts, key=lambda bands: -(-tasks * bands // workers) * (2 * extending + row_cost / bands))


def _sums(X: Matrix, centre: Array, weights: Array, targets: Array | None, diagonal: bool) -> Array:
    rows, count, size, workers = row_count(X), len(weights), len(centre) + 1, usable_threads()
    terms = _Terms(centre, centre.nonzero()[0], weights, np.empty((rows, 0)) if targets is None else targets, diagonal)
    length = -(-(size + terms.targets.shape[1]) // OCTET) * OCTET
    height = 2 if diagonal else -(-size // TILE_ROWS) * TILE_ROWS
    entries = row_elements(X) + len(terms.shifted) / 2 + 1
    tile_cost = length * _EXTENDING_COST + (0 if diagonal else size * (length - size / 2))
    scatter_cost = entries * _ENTRY_COST * (2 if diagonal else 2 + entries / 2 + terms.targets.shape[1])
    scattered = isinstance(X, Csr) and scatter_cost < tile_cost
    row_cost = (scatter_cost if scattered else tile_cost) * (np.count_nonzero(weights) + 1) / (weights.size + 1)
    depth = 1 if diagonal or scattered else block_depth(length)
    # The weightings are tasks of their own, so several need fewer slabs.
    each = count * slab_rows(-(-rows // count), row_elements(X), row_cost, height * length, depth)
    shape, cost = (-(-rows // each), count, height, length), rows * count * row_cost
    tasks = shape[0] * count
    if scattered:
        sums = aligned_empty(shape, np.float64)
        lists = np.empty((workers, size + 32), np.uint32), np.empty((workers, size + 32))
        _scatter.run(tasks, cost, each, X, terms, *lists, sums)
    else:
        # An odd number of cache lines, so that a tile's rows do not collide in the cache.
        room = aligned_zeros((workers, 2, depth, (length + OCTET) | OCTET))
        sums, bands = aligned_zeros(shape), 1 if diagonal else _band_count(tasks, length, tile_cost)
        _tile.run(tasks * bands, cost, each, bands, X, terms, room, sums)
    return add_slabs(sums)


def upper_moments(X: Matrix, centre: Array, weights: Array, targets: Array | None = None) -> Array:
    """Σᵢ weights[w, i] zᵢzᵢᵀ for each w, without the targets' rows. What lies below the diagonal is undefined.

    `weights` may have no columns, which stands for ones. Rows of weight zero are not read.
    """
    size = len(centre) + 1
    return _sums(X, centre, weights, targets, False)[:, :size, : size + (0 if targets is None else targets.shape[1])]


def weighted_moments(X: Matrix, centre: Array, weights: Array, targets: Array | None = None) -> Array:
    """`upper_moments` with both triangles."""
    upper, size = upper_moments(X, centre, weights, targets), len(centre) + 1
    square, places = upper[:, :, :size], np.arange(size)
    square[:] = np.where(places[:, None] > places, square.transpose(0, 2, 1), square)
    return upper


def weighted_squares(X: Matrix, centre: Array, weights: Array) -> Array:
    """The diagonals of `weighted_moments`."""
    return _sums(X, centre, weights, None, True)[:, 0, : len(centre) + 1]
