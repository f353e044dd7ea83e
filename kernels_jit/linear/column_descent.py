"""Coordinate descent on a linear model's quadratic approximation, from the columns of X.

Row i curves its scores by diag(own[:, i]) − own[:, i] shares[:, i]ᵀ. `shares` is a softmax's probabilities, and has no
rows for one output. The intercepts follow every move to their best values, which centres the columns implicitly.

`moved` sums up the moves so far: for each output own × the scores' change; with shares, a row of their products with
the scores' changes; then the intercepts' changes. It is flat, so that it can be combined like any vector.
"""

from typing import NamedTuple

import numpy as np

from kernels_jit.linear.coordinate import best_value, decrease_of
from kernels_jit.linear.slabs import add_slabs, slab_rows
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.memory import clear, load, store
from kernels_jit.simd.vector import OCTET, fma, lane_sum, octet_zero

_ENTRY_COST, _COLUMN_COST = 40, 600
_TASK_COLUMNS = 16


class Coordinates(NamedTuple):
    """Coordinate c belongs to output[c] and has values[first[c]:stop[c]] in those `rows`; a full column needs none."""

    values: Array
    rows: Array
    first: Array
    stop: Array
    output: Array


class Curvature(NamedTuple):
    """`cross` is each coordinate's Hessian with the intercepts, and `means` how far they fall for a unit move."""

    own: Array
    shares: Array
    cross: Array
    means: Array


@jit("inline")
def _term(values: Array, rows: Array, u: Array, entry: np.uint64, offset: int) -> float:
    return values[entry + np.uint64(offset)] * u[np.uint64(rows[entry + np.uint64(offset)])]


@jit("inline")
def _add_term(values: Array, rows: Array, factor: float, u: Array, out: Array, entry: np.uint64, offset: int) -> None:
    out[np.uint64(rows[entry + np.uint64(offset)])] += factor * _term(values, rows, u, entry, offset)


@jit("block")
def dot_column(values: Array, rows: Array, u: Array) -> float:
    """Σ x × u over a column's entries."""
    count, total = len(values), 0.0
    if count == len(u):
        zero = sums = octet_zero()
        body = count - count % OCTET
        for e in range(0, body, OCTET):
            sums = fma(load(zero, values, e), load(zero, u, e), sums)
        for e in range(body, count):
            total += values[e] * u[e]
        return total + lane_sum(sums)
    # Four sums, since each addition waits for the last.
    second = third = fourth = 0.0
    grouped = np.uint64(count - count % 4)
    for at in range(np.uint64(0), grouped, np.uint64(4)):
        total += _term(values, rows, u, at, 0)
        second += _term(values, rows, u, at, 1)
        third += _term(values, rows, u, at, 2)
        fourth += _term(values, rows, u, at, 3)
    for at in range(grouped, np.uint64(count)):
        total += _term(values, rows, u, at, 0)
    return total + second + (third + fourth)


@jit("block")
def _dot_product(values: Array, rows: Array, u: Array, v: Array) -> float:
    """Σ x × u × v."""
    total, full = 0.0, len(values) == len(u)
    for e in range(np.uint64(len(values))):
        i = e if full else np.uint64(rows[e])
        total += values[e] * u[i] * v[i]
    return total


@jit("block")
def _add(values: Array, rows: Array, factor: float, u: Array, out: Array) -> None:
    """out += factor × x × u."""
    count = len(values)
    if count == len(u):
        zero, body = octet_zero(), count - count % OCTET
        for e in range(0, body, OCTET):
            store(out, e, fma(load(zero, values, e) * factor, load(zero, u, e), load(zero, out, e)))
        for e in range(body, count):
            out[e] += factor * values[e] * u[e]
        return
    grouped = np.uint64(count - count % 4)
    for at in range(np.uint64(0), grouped, np.uint64(4)):
        _add_term(values, rows, factor, u, out, at, 0)
        _add_term(values, rows, factor, u, out, at, 1)
        _add_term(values, rows, factor, u, out, at, 2)
        _add_term(values, rows, factor, u, out, at, 3)
    for at in range(grouped, np.uint64(count)):
        _add_term(values, rows, factor, u, out, at, 0)


@jit("inline")
def _gradient_change(X: Coordinates, H: Curvature, c: int, moved: Array) -> float:
    """How the moves have changed a coordinate's gradient."""
    (outputs, count), k = H.own.shape, X.output[c]
    values, rows = X.values[X.first[c] : X.stop[c]], X.rows[X.first[c] : X.stop[c]]
    gradient = dot_column(values, rows, moved[k * count : (k + 1) * count])
    if len(H.shares):
        gradient -= _dot_product(values, rows, H.own[k], moved[outputs * count :])
    for other in range(outputs):
        gradient += H.cross[c, other] * moved[len(moved) - outputs + other]
    return gradient


@jit("inline")
def _move(X: Coordinates, H: Curvature, c: int, change: float, moved: Array) -> None:
    (outputs, count), k = H.own.shape, X.output[c]
    values, rows = X.values[X.first[c] : X.stop[c]], X.rows[X.first[c] : X.stop[c]]
    _add(values, rows, change, H.own[k], moved[k * count :])
    if len(H.shares):
        _add(values, rows, change, H.shares[k], moved[outputs * count :])
    for other in range(outputs):
        moved[len(moved) - outputs + other] -= change * H.means[c, other]


@jit("serial")
def sweep_columns(
    X: Coordinates,
    H: Curvature,
    chosen: Array,
    base: Array,
    ridges: Array,
    diagonal: Array,
    l1: float,
    positive: bool,
    w: Array,
    moved: Array,
) -> float:
    """Minimise over the chosen coordinates in turn, and return the decrease.

    A coordinate's gradient is base + ridge × w + what the moves add.
    """
    decrease = 0.0
    for c in chosen:
        gradient = base[c] + ridges[c] * w[c] + _gradient_change(X, H, c, moved)
        new = best_value(w[c], gradient, diagonal[c], l1, positive)
        if new != w[c]:
            decrease += decrease_of(w[c], new, gradient, diagonal[c], l1)
            _move(X, H, c, new - w[c], moved)
            w[c] = new
    return decrease


@jit("parallel")
def _add_moves(
    queue: Array, worker: int, X: Coordinates, H: Curvature, chosen: Array, changes: Array, sums: Array
) -> None:
    for slab in claimed(queue):
        clear(sums[slab])
        for place in range(slab, len(chosen), len(sums)):
            if changes[chosen[place]] != 0:
                _move(X, H, chosen[place], changes[chosen[place]], sums[slab])


def _cost(X: Coordinates, chosen: Array) -> float:
    """That of reading the chosen coordinates once."""
    return float((X.stop[chosen] - X.first[chosen]).sum() * _ENTRY_COST + len(chosen) * _COLUMN_COST)


def moves_of(X: Coordinates, H: Curvature, chosen: Array, changes: Array) -> Array:
    """What it adds to `moved` to move each chosen coordinate c by changes[c]."""
    (outputs, rows), count, cost = H.own.shape, max(len(chosen), 1), _cost(X, chosen)
    length = (outputs + bool(len(H.shares))) * rows + outputs
    sums = np.empty((-(-count // slab_rows(count, cost / count / _ENTRY_COST, cost / count, length // 4, 1)), length))
    _add_moves.run(len(sums), cost, X, H, chosen, changes, sums)
    return add_slabs(sums)


@jit("serial")
def fill_gram_rows(X: Coordinates, H: Curvature, chosen: Array, moved: Array, gram: Array) -> None:
    """The chosen coordinates' rows of the Hessian, up to the diagonal. `moved` is overwritten."""
    for c in chosen:
        moved[:] = 0
        _move(X, H, c, 1.0, moved)
        for earlier in range(c):
            gram[c, earlier] = _gradient_change(X, H, earlier, moved)


@jit("block")
def _measure_task(X: Coordinates, H: Curvature, first: int, squares: Array) -> None:
    for c in range(first, min(first + _TASK_COLUMNS, len(squares))):
        values, rows, k = X.values[X.first[c] : X.stop[c]], X.rows[X.first[c] : X.stop[c]], X.output[c]
        own, total, square = H.own[k], 0.0, 0.0
        full, shares = len(values) == len(own), H.shares[k] if len(H.shares) else own[:0]
        for e in range(np.uint64(len(values))):
            i = e if full else np.uint64(rows[e])
            weighted = values[e] * own[i]
            if len(shares):
                weighted *= 1 - shares[i]
            total, square = total + weighted, square + weighted * values[e]
        for other in range(len(H.shares)):
            H.cross[c, other] = -_dot_product(values, rows, own, H.shares[other])
        H.cross[c, k], squares[c] = total, square


@jit("parallel")
def _measure(queue: Array, worker: int, X: Coordinates, H: Curvature, squares: Array) -> None:
    for task in claimed(queue):
        _measure_task(X, H, task * _TASK_COLUMNS, squares)


def measure_columns(X: Coordinates, H: Curvature, squares: Array) -> None:
    """Fill in H.cross, and the Hessian's diagonal with the intercepts held still."""
    _measure.run(-(-len(squares) // _TASK_COLUMNS), len(H.own) * _cost(X, np.arange(len(squares))), X, H, squares)
