"""Row operations: the only code that knows whether X is dense or CSR.

X is a C-contiguous matrix or a `Csr`. Every operation sees its rows less a `centre`, so that nobody needs
a centred copy of X. The products take a `Csr` as it is: its centre must be zero.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from kernels_jit.runtime.pipelines import BLOCK_FLAGS
from kernels_jit.simd.memory import accumulate, load, prefetch, stack_vectors, store
from kernels_jit.simd.target import CACHE_LINE_BYTES, TILE_ROWS
from kernels_jit.simd.vector import OCTET, fma, octet_zero
from kernels_jit.tile.row_tiles import DOT_OUTPUTS, DOT_ROWS, add_tile, dot_tile, group_size

Array = np.ndarray

_PREFETCHED = 512  # elements of a row, after which the CPU has seen that it is read in order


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
    def if_dense(*args: Any) -> Callable[..., None] | None:
        return dense if isinstance(args[0], types.Array) else None

    # A call would take as long as a short row.
    @overload(operation, jit_options={**BLOCK_FLAGS, "forceinline": True}, strict=False)
    def if_sparse(*args: Any) -> Callable[..., None] | None:
        return None if isinstance(args[0], types.Array) else sparse

    return operation


def _copy_dense(X: Array, i: int, centre: Array, scale: float, out: Array, at: int, step: int) -> None:
    """out[at + k × step] = (X[i, k] − centre[k]) × scale, rounded once to the type of `out`."""
    row, zero = X[i], octet_zero()
    body = len(centre) - len(centre) % OCTET if step == 1 else 0
    for k in range(0, body, OCTET):
        store(out, at + k, (load(zero, row, k) - load(zero, centre, k)) * scale)
    for k in range(body, len(centre)):
        out[np.uint64(at + k * step)] = (row[np.uint64(k)] - centre[np.uint64(k)]) * scale


def _copy_sparse(X: Csr, i: int, centre: Array, scale: float, out: Array, at: int, step: int) -> None:
    for k in range(len(centre)):
        out[np.uint64(at + k * step)] = -centre[k] * scale
    for entry in range(X.starts[i], X.starts[i + 1]):
        column = X.columns[entry]
        out[at + column * step] = (X.values[entry] - centre[column]) * scale


def _centre_dense(X: Array, i: int, ahead: int, centre: Array, out: Array) -> None:
    """The start of `out` = X[i] − centre, in float64. Meanwhile it fetches the row `ahead`."""
    width, zero, row = len(centre), octet_zero(), X[i]
    body = width - width % OCTET
    for k in range(0, body, OCTET):
        prefetch(X, ahead * width + k)
        store(out, k, load(zero, row, k) - load(zero, centre, k))
    prefetch(X, ahead * width + body)
    for k in range(np.uint64(body), np.uint64(width)):
        out[k] = row[k] - centre[k]


def _centre_sparse(X: Csr, i: int, ahead: int, centre: Array, out: Array) -> None:
    copy_row(X, i, centre, 1.0, out, 0, 1)


def _dot_block_dense(X: Array, first: int, count: int, centre: Array, w: Array, out: Array, at: int) -> None:
    """out[k, at + r] = (X[first + r] − centre) · (output k's weights), for r below `count`, in float64."""
    each = group_size(len(out), DOT_OUTPUTS)
    for r in range(0, count, DOT_ROWS):
        for k in range(0, len(out), each):
            dot_tile(min(each, len(out) - k), (X, centre, w, out), first + r, count - r, k, at + r)


def _dot_block_sparse(X: Csr, first: int, count: int, centre: Array, w: Array, out: Array, at: int) -> None:
    zero, stride = octet_zero(), np.uint64(w.shape[1])
    octet = stack_vectors(zero, 1)
    for r in range(count):
        begin, end = np.uint64(X.starts[first + r]), np.uint64(X.starts[first + r + 1])
        if stride == 1:
            even, odd, one = 0.0, 0.0, np.uint64(1)  # two chains of additions overlap
            while begin + one < end:
                even += X.values[begin] * w[np.uint64(X.columns[begin]), 0]
                odd += X.values[begin + one] * w[np.uint64(X.columns[begin + one]), 0]
                begin += one + one
            if begin < end:
                even += X.values[begin] * w[np.uint64(X.columns[begin]), 0]
            out[0, at + r] = even + odd
            continue
        for k in range(np.uint64(0), stride, np.uint64(OCTET)):
            totals = zero
            for entry in range(begin, end):
                totals = fma(load(zero, w, np.uint64(X.columns[entry]) * stride + k), X.values[entry], totals)
            store(octet, 0, totals)
            for lane in range(min(OCTET, len(out) - int(np.int64(k)))):
                out[np.int64(k) + lane, at + r] = octet[lane]


def _add_block_dense(X: Array, first: int, count: int, centre: Array, factors: Array, out: Array) -> None:
    """Add Σ factors[k, r] × (X[first + r] − centre) to output k's weights, in float64."""
    each = group_size(len(factors), TILE_ROWS)
    for k in range(0, len(factors), each):
        add_tile(min(each, len(factors) - k), (X, centre, factors, out), first, count, k)


def _add_block_sparse(X: Csr, first: int, count: int, centre: Array, factors: Array, out: Array) -> None:
    zero, stride = octet_zero(), np.uint64(out.shape[1])
    octet = stack_vectors(zero, 1)
    for r in range(count):
        begin, end = np.uint64(X.starts[first + r]), np.uint64(X.starts[first + r + 1])
        if stride == 1:
            factor = factors[0, r]
            for entry in range(begin, end):
                out[np.uint64(X.columns[entry]), 0] += X.values[entry] * factor
            continue
        for k in range(np.uint64(0), stride, np.uint64(OCTET)):
            store(octet, 0, zero)
            for lane in range(min(OCTET, len(factors) - int(np.int64(k)))):
                octet[lane] = factors[np.int64(k) + lane, r]
            some = load(zero, octet, 0)
            for entry in range(begin, end):
                accumulate(out, np.uint64(X.columns[entry]) * stride + k, some * X.values[entry])


def _prefetch_dense(X: Array, i: int, later: int) -> None:
    """Start fetching row i, and whatever it takes to find a `later` one."""
    for k in range(0, min(X.shape[1], _PREFETCHED), CACHE_LINE_BYTES // X.itemsize):
        prefetch(X, i * X.shape[1] + k)


def _prefetch_sparse(X: Csr, i: int, later: int) -> None:
    prefetch(X.starts, later)
    for entry in range(X.starts[i], min(X.starts[i + 1], X.starts[i] + _PREFETCHED) + OCTET, OCTET):
        prefetch(X.values, entry)
        prefetch(X.columns, entry)


def row_count(X: Matrix) -> int:
    return len(X.starts) - 1 if isinstance(X, Csr) else len(X)


def row_elements(X: Matrix) -> float:
    """The numbers that a row stores, on average."""
    return len(X.values) / row_count(X) if isinstance(X, Csr) else X.shape[1]


def weights_shape(X: Matrix, outputs: int, width: int) -> tuple[int, int]:
    """The layout of the products' weights: vectors run along a dense row, but across a sparse column's outputs."""
    if isinstance(X, Csr):
        return width, 1 if outputs == 1 else -(-outputs // OCTET) * OCTET
    return outputs, -(-width // OCTET) * OCTET


def by_output(X: Matrix, weights: Array, outputs: int, width: int) -> Array:
    """A view of such weights with a row for each output."""
    return (weights.T if isinstance(X, Csr) else weights)[:outputs, :width]


centre_row = _by_storage(_centre_dense, _centre_sparse)
dot_block = _by_storage(_dot_block_dense, _dot_block_sparse)
add_block = _by_storage(_add_block_dense, _add_block_sparse)
copy_row = _by_storage(_copy_dense, _copy_sparse)
prefetch_row = _by_storage(_prefetch_dense, _prefetch_sparse)
