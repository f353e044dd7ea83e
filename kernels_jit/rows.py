"""Row operations: the only code that knows whether X is dense or CSR.

X is a C-contiguous matrix or a `Csr`. Every operation sees its rows less a `centre`, so that nobody needs
a centred copy of X. The products take a `Csr` as it is: its centre must be zero.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from kernels_jit.runtime.decorator import BLOCK_FLAGS
from kernels_jit.simd.memory import load, prefetch, store
from kernels_jit.simd.vector import OCTET, fma, lane_sum, octet_zero

Array = np.ndarray


class Csr(NamedTuple):
    """Row i has values[starts[i]:starts[i + 1]] in those `columns`, which are sorted and distinct."""

    values: Array
    columns: Array
    starts: Array


Matrix = Array | Csr


def _by_storage(dense: Callable[..., None], sparse: Callable[..., None]) -> Callable[..., None]:
    """One operation for kernels, which becomes `dense` or `sparse` when they compile."""

    def operation(*args: Any) -> None:
        raise TypeError(f"{dense.__name__} runs only inside kernels")

    @overload(operation, jit_options=BLOCK_FLAGS, strict=False)
    def choose(*args: Any) -> Callable[..., None]:
        return dense if isinstance(args[0], types.Array) else sparse

    return operation


def _copy_dense(X: Array, i: int, centre: Array, scale: float, out: Array, at: int, step: int) -> None:
    """out[at + k × step] = (X[i, k] − centre[k]) × scale, rounded once to the type of `out`."""
    row = X[i]
    for k in range(len(centre)):
        out[np.uint64(at + k * step)] = (row[k] - centre[k]) * scale


def _copy_sparse(X: Csr, i: int, centre: Array, scale: float, out: Array, at: int, step: int) -> None:
    for k in range(len(centre)):
        out[np.uint64(at + k * step)] = -centre[k] * scale
    for entry in range(X.starts[i], X.starts[i + 1]):
        column = X.columns[entry]
        out[at + column * step] = (X.values[entry] - centre[column]) * scale


def _dot_dense(X: Array, first: int, centre: Array, w: Array, out: Array) -> None:
    """out[r] = (X[first + r] − centre) · w, in float64. Four rows at a time share the loads of w."""
    width, zero, last = len(centre), octet_zero(), len(out) - 1
    body = width - width % OCTET
    for r0 in range(0, len(out), 4):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        x0, x1, x2, x3 = X[first + r0], X[first + r1], X[first + r2], X[first + r3]
        sum0 = sum1 = sum2 = sum3 = zero
        for k in range(0, body, OCTET):
            middle, factor = load(zero, centre, k), load(zero, w, k)
            sum0 = fma(load(zero, x0, k) - middle, factor, sum0)
            sum1 = fma(load(zero, x1, k) - middle, factor, sum1)
            sum2 = fma(load(zero, x2, k) - middle, factor, sum2)
            sum3 = fma(load(zero, x3, k) - middle, factor, sum3)
        dot0, dot1, dot2, dot3 = lane_sum(sum0), lane_sum(sum1), lane_sum(sum2), lane_sum(sum3)
        for k in range(np.uint64(body), np.uint64(width)):
            dot0 += (x0[k] - centre[k]) * w[k]
            dot1 += (x1[k] - centre[k]) * w[k]
            dot2 += (x2[k] - centre[k]) * w[k]
            dot3 += (x3[k] - centre[k]) * w[k]
        out[r0], out[r1], out[r2], out[r3] = dot0, dot1, dot2, dot3


def _dot_sparse(X: Csr, first: int, centre: Array, w: Array, out: Array) -> None:
    for r in range(len(out)):
        total = 0.0
        for entry in range(X.starts[first + r], X.starts[first + r + 1]):
            total += X.values[entry] * w[X.columns[entry]]
        out[r] = total


def _add_dense(X: Array, first: int, centre: Array, factors: Array, out: Array) -> None:
    """out += Σ factors[r] × (X[first + r] − centre), in float64.

    These rows were just read, so memory is idle: it fetches the rows that follow them meanwhile.
    """
    width, zero, count = len(centre), octet_zero(), len(factors)
    body, grouped = width - width % OCTET, count - count % 4
    for r in range(0, grouped, 4):
        x0, x1, x2, x3 = X[first + r], X[first + r + 1], X[first + r + 2], X[first + r + 3]
        f0, f1, f2, f3 = factors[r], factors[r + 1], factors[r + 2], factors[r + 3]
        ahead = (first + count + r) * width
        for k in range(0, body, OCTET):
            for line in range(4):
                prefetch(X, ahead + 4 * k + line * OCTET)
            middle = load(zero, centre, k)
            total = fma(load(zero, x0, k) - middle, f0, load(zero, out, k))
            total = fma(load(zero, x1, k) - middle, f1, total)
            total = fma(load(zero, x2, k) - middle, f2, total)
            store(out, k, fma(load(zero, x3, k) - middle, f3, total))
        for k in range(np.uint64(body), np.uint64(width)):
            mid = centre[k]
            out[k] += (x0[k] - mid) * f0 + (x1[k] - mid) * f1 + ((x2[k] - mid) * f2 + (x3[k] - mid) * f3)
    for r in range(grouped, count):
        for k in range(width):
            out[k] += (X[first + r, k] - centre[k]) * factors[r]


def _add_sparse(X: Csr, first: int, centre: Array, factors: Array, out: Array) -> None:
    for r in range(len(factors)):
        for entry in range(X.starts[first + r], X.starts[first + r + 1]):
            out[X.columns[entry]] += X.values[entry] * factors[r]


copy_row = _by_storage(_copy_dense, _copy_sparse)
dot_rows = _by_storage(_dot_dense, _dot_sparse)
add_rows = _by_storage(_add_dense, _add_sparse)
