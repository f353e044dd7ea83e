"""Hamming and Jaccard distances between rows of packed bits.

With s bits in common, rows of a and b set bits differ in a + b − 2s. Hamming's distance divides that by the width, and
Jaccard's by a + b − s. The words travel as float64, whose vectors the kernels have, and meet no arithmetic.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from kernels_jit.neighbors.heaps import NeighborHeaps, push, sort_neighbors
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.runtime.threads import BATCH_COST
from kernels_jit.simd.lanes import Lanes
from kernels_jit.simd.memory import load, stack_vectors, store
from kernels_jit.simd.vector import OCTET, bits_not_above, lanewise, lowest_bit, octet_zero, spread

TILE_QUERIES = 4
_TASK_TILES = 16  # their queries stay in the first-level cache while the rows stream past
_COUNTER = 2.0**52  # a float64 whose last bits count in ones
_WORD_COST, _PAIR_COST = 4, 10


class BitRows(NamedTuple):
    """words[group, word] has that word of eight rows, and `sizes` each row's set bits. Both are padded with zeros."""

    words: Array
    sizes: Array
    numbers: Array
    width: int
    is_jaccard: bool


class BitQueries(NamedTuple):
    """A row of words and a size for each query, padded to whole tiles."""

    words: Array
    sizes: Array


@lanewise
def _add_common_bits(counter: Lanes, left: Lanes, right: Lanes) -> Lanes:
    builder, common = counter.builder, counter.builder.and_(left.bits(), right.bits())
    kind = ir.FunctionType(common.type, [common.type])
    count = cgutils.get_or_insert_function(builder.module, kind, f"llvm.ctpop.v{common.type.count}i64")
    return counter.from_bits(builder.add(counter.bits(), builder.call(count, [common])))


@jit("block")
def _push_passed(rows: BitRows, first: int, passed: Any, fractions: Array, heaps: NeighborHeaps, q: int) -> None:
    while passed:
        lane = lowest_bit(passed)
        passed &= passed - np.uint64(1)
        if first + lane < len(rows.numbers):
            push(heaps, q, fractions[lane] / max(fractions[OCTET + lane], 1.0), rows.numbers[first + lane])


@jit("inline")
def _offer(
    rows: BitRows, group: int, counter: Any, queries: BitQueries, q: int, heaps: NeighborHeaps, fractions: Array
) -> None:
    if q >= len(heaps.radii):
        return
    zero, common = octet_zero(), counter - _COUNTER
    union = load(zero, rows.sizes, group * OCTET) + queries.sizes[np.uint64(q)] - common
    differing, whole = union - common, union if rows.is_jaccard else spread(zero, rows.width)
    # The margin is for the product's rounding. `push` decides on the quotient.
    passed = bits_not_above(differing - whole * heaps.radii[np.uint64(q)], 1e-3)
    if passed:
        store(fractions, 0, differing)
        store(fractions, OCTET, whole)
        _push_passed(rows, group * OCTET, passed, fractions, heaps, q)


@jit("block")
def _search_task(first: int, stop: int, rows: BitRows, queries: BitQueries, heaps: NeighborHeaps) -> None:
    zero, length = octet_zero(), queries.words.shape[1]
    fractions = stack_vectors(zero, 2)
    for group in range(len(rows.words)):
        for q in range(first, stop, TILE_QUERIES):
            tile = queries.words[q : q + TILE_QUERIES]
            a = b = c = d = spread(zero, _COUNTER)
            for word in range(length):
                bits, at = load(zero, rows.words, (group * length + word) * OCTET), np.uint64(word)
                a, b = _add_common_bits(a, bits, tile[0, at]), _add_common_bits(b, bits, tile[1, at])
                c, d = _add_common_bits(c, bits, tile[2, at]), _add_common_bits(d, bits, tile[3, at])
            _offer(rows, group, a, queries, q, heaps, fractions)
            _offer(rows, group, b, queries, q + 1, heaps, fractions)
            _offer(rows, group, c, queries, q + 2, heaps, fractions)
            _offer(rows, group, d, queries, q + 3, heaps, fractions)
    for q in range(first, stop):
        sort_neighbors(heaps, q)


@jit("parallel")
def _search(queue: Array, worker: int, size: int, rows: BitRows, queries: BitQueries, heaps: NeighborHeaps) -> None:
    for task in claimed(queue):
        _search_task(task * size, min((task + 1) * size, len(heaps.radii)), rows, queries, heaps)


def search_bits(rows: BitRows, queries: BitQueries, heaps: NeighborHeaps) -> None:
    """Fill the heaps, and sort them."""
    tiles = len(queries.sizes) // TILE_QUERIES
    tile_cost = TILE_QUERIES * (rows.words.size * _WORD_COST + len(rows.sizes) * _PAIR_COST)
    each = max(1, int(min(_TASK_TILES, tiles / usable_threads(), BATCH_COST / tile_cost)))
    _search.run(-(-tiles // each), tiles * tile_cost, each * TILE_QUERIES, rows, queries, heaps)
