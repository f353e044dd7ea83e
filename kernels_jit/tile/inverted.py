"""Kernel rows of wide sparse data from an inverted index: a value costs only the features that both rows have."""

import math
from typing import NamedTuple

import numpy as np

from kernels_jit.rows import Array, Csr
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.target import padded_length
from kernels_jit.tile.kernel_functions import Kernel, apply_curve
from kernels_jit.tile.packing import aligned_empty
from kernels_jit.tile.register import DOT, EXPANDED, MANHATTAN, MINKOWSKI

# A distance below this share of the two norms has cancelled, and is taken again by direct differences.
_CANCELLED = 0.01


class SparseLookup(NamedTuple):
    """Each left entry's row in the inverted index, and both sides' norms: Σ|x| for the Manhattan measure, else Σx²."""

    features: Array
    left_norms: Array
    right_norms: Array


@jit("block")
def _merged_differences(left: Csr, i: int, right: Csr, j: int, power: float, unit: float) -> float:
    """Σ(|x − z| / unit)^power, or the largest |x − z| for an infinite power, by merging two sorted rows."""
    a, a_stop, b, b_stop, total = left.starts[i], left.starts[i + 1], right.starts[j], right.starts[j + 1], 0.0
    while a < a_stop or b < b_stop:
        in_left = b == b_stop or (a < a_stop and left.columns[a] <= right.columns[b])
        in_right = a == a_stop or (b < b_stop and right.columns[b] <= left.columns[a])
        difference = abs((np.float64(left.values[a]) if in_left else 0.0) - (right.values[b] if in_right else 0.0))
        if power == math.inf:
            total = max(total, difference)
        else:
            total += (
                difference if power == 1 else difference * difference if power == 2 else (difference / unit) ** power
            )
        a, b = a + in_left, b + in_right
    return total


@jit("block")
def _shared_sums(manhattan: bool, left: Csr, i: int, features: Array, inverted: Csr, sums: Array) -> None:
    """sums[j] = Σxz over the features that row i shares with row j; for Manhattan, Σ(|x| + |z| − |x − z|) / 2."""
    sums[:] = 0
    for entry in range(left.starts[i], left.starts[i + 1]):
        x, feature = np.float64(left.values[entry]), features[entry]
        for at in range(np.uint64(inverted.starts[feature]), np.uint64(inverted.starts[feature + 1])):
            z = inverted.values[at]
            sums[np.uint64(inverted.columns[at])] += (abs(x) + abs(z) - abs(x - z)) / 2 if manhattan else x * z


@jit("block")
def _kernel_row(
    kernel: Kernel, left: Csr, i: int, right: Csr, inverted: Csr, lookup: SparseLookup, sums: Array, out: Array
) -> None:
    norms = lookup.right_norms
    if kernel.measure == MINKOWSKI:
        for j in range(len(norms)):
            sums[j] = largest = _merged_differences(left, i, right, j, math.inf, 1.0)
            if largest and kernel.degree < math.inf:
                sums[j] *= _merged_differences(left, i, right, j, kernel.degree, largest) ** (1 / kernel.degree)
    else:
        _shared_sums(kernel.measure == MANHATTAN, left, i, lookup.features, inverted, sums)
        for j in range(0 if kernel.measure == DOT else len(norms)):
            both = lookup.left_norms[i] + norms[j]
            sums[j] = max(both - 2 * sums[j], 0)
            if kernel.measure != EXPANDED and sums[j] < _CANCELLED * both:
                sums[j] = _merged_differences(left, i, right, j, 1.0 if kernel.measure == MANHATTAN else 2.0, 1.0)
    apply_curve(kernel, sums)
    for j in range(len(norms)):
        out[j] = sums[j]


@jit("parallel")
def _store(
    queue: Array,
    worker: int,
    kernel: Kernel,
    left: Csr,
    rows: Array,
    right: Csr,
    inverted: Csr,
    lookup: SparseLookup,
    room: Array,
    out: Array,
    to: Array,
) -> None:
    for r in claimed(queue):
        _kernel_row(kernel, left, rows[r], right, inverted, lookup, room[worker], out[to[r]])


def store_sparse_gram(
    kernel: Kernel,
    left: Csr,
    rows: Array,
    right: Csr,
    inverted: Csr,
    lookup: SparseLookup,
    value_cost: float,
    out: Array,
    to: Array,
) -> None:
    """out[to[r], j] = K(left row rows[r], right row j), computed in float64. `inverted` is `right` transposed."""
    count = len(lookup.right_norms)
    room = aligned_empty((usable_threads(), padded_length(count)), np.float64)
    room[:, count:] = 0
    _store.run(len(rows), len(rows) * count * value_cost, kernel, left, rows, right, inverted, lookup, room, out, to)
