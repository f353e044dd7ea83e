"""Rows of length 1, for the cosine distance: x / largest × factor, where `largest` is the row's largest magnitude.

Dividing first lets no square overflow, and makes multiples of one row equal. Column c's square is summed in lane
c mod 8, so that dense and sparse rows get the same bits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kernels_jit.rows import Array, Csr
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.memory import as_float64, load, prefetch, stack_vectors, store
from kernels_jit.simd.vector import OCTET, absolute, lane_max, lane_sum, maximum, octet_zero

_TASK_ROWS = 32
_DENSE_COST, _SPARSE_COST = 30, 120  # of an entry


class Divisor(NamedTuple):
    """If `is_short`, it and its dividends have at most 24 bits, and 1 / value is high + low to 82 bits."""

    value: float
    is_short: bool
    high: float
    low: float


@jit("inline")
def divisor_of(row: Array, largest: float) -> Divisor:
    inverse = 1 / largest
    split = inverse * (2.0**24 + 1)
    high = split - (split - inverse)  # Veltkamp's splitting leaves 29 bits, so a product with 24 more is exact
    return Divisor(largest, row.itemsize <= 4, high, (1 - high * largest) / largest)


@jit("inline")
def divided(values: Any, divisor: Divisor) -> Any:
    """The correctly rounded quotients; for short numbers without a division, as docs/neighbours.md proves."""
    return values * divisor.high + values * divisor.low if divisor.is_short else values / divisor.value


@jit("inline")
def _factor(lanes: Array) -> float:
    """A row of zeros has the factor 1, and any other has a square of 1 among its own."""
    return 1 / math.sqrt(max(lane_sum(load(octet_zero(), lanes, 0)), 1.0))


@jit("block")
def _dense_scale(X: Array, i: int) -> tuple[float, float]:
    """Row i's `largest` and `factor`."""
    row, zero = X[i], octet_zero()
    body, sizes, squares = len(row) - len(row) % OCTET, zero, zero
    for k in range(0, body, OCTET):
        sizes = maximum(absolute(load(zero, row, k)), sizes)
    largest = lane_max(sizes)
    for k in range(body, len(row)):
        largest = max(largest, abs(as_float64(row[k])))
    divisor = divisor_of(row, largest if largest > 0 else 1.0)
    for k in range(0, body, OCTET):
        prefetch(X, (i + 2) * len(row) + k)
        quotients = divided(load(zero, row, k), divisor)
        squares = squares + quotients * quotients
    lanes = stack_vectors(zero, 1)
    store(lanes, 0, squares)
    for k in range(body, len(row)):
        quotient = as_float64(row[k]) / divisor.value
        lanes[k - body] += quotient * quotient
    return divisor.value, _factor(lanes)


@jit("parallel")
def _find_scales(queue: Array, worker: int, X: Array, scales: Array, units: Array) -> None:
    for task in claimed(queue):
        for i in range(task * _TASK_ROWS, min((task + 1) * _TASK_ROWS, len(X))):
            scales[i, 0], scales[i, 1] = _dense_scale(X, i)
            if len(units):
                unit_row(X[i], scales[i], units[i])


@jit("block")
def unit_row(row: Array, scale: Array, out: Array) -> None:
    """Write the unit row to the start of `out`. `scale` has its `largest` and `factor`."""
    zero, body, divisor, factor = octet_zero(), len(row) - len(row) % OCTET, divisor_of(row, scale[0]), scale[1]
    for k in range(0, body, OCTET):
        store(out, k, divided(load(zero, row, k), divisor) * factor)
    for k in range(body, len(row)):
        out[k] = as_float64(row[k]) / divisor.value * factor


def unit_scales(X: Array, units: Array | None = None) -> Array:
    """Each dense row's `largest` and `factor`. If `units` is given, it gets the unit rows."""
    scales, units = np.empty((len(X), 2)), np.empty((0, 0)) if units is None else units
    _find_scales.run(-(-len(X) // _TASK_ROWS), X.size * _DENSE_COST, X, scales, units)
    return scales


@jit("block")
def _normalise_sparse_row(values: Array, columns: Array) -> None:
    largest, lanes = 0.0, stack_vectors(octet_zero(), 1)
    for value in values:
        largest = max(largest, abs(value))
    if largest > 0:
        store(lanes, 0, octet_zero())
        for k in range(len(values)):
            values[k] /= largest
            lanes[np.uint64(columns[k]) % np.uint64(OCTET)] += values[k] * values[k]
        factor = _factor(lanes)
        for k in range(len(values)):
            values[k] *= factor


@jit("parallel")
def _normalise(queue: Array, worker: int, X: Csr) -> None:
    for task in claimed(queue):
        for i in range(task * _TASK_ROWS, min((task + 1) * _TASK_ROWS, len(X.starts) - 1)):
            first, stop = X.starts[i], X.starts[i + 1]
            _normalise_sparse_row(X.values[first:stop], X.columns[first:stop])


def normalise_sparse(X: Csr) -> None:
    """Scale each row in place. Zeros change nothing, and a row of zeros stays."""
    _normalise.run(-(-(len(X.starts) - 1) // _TASK_ROWS), len(X.values) * _SPARSE_COST, X)
