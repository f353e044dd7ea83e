"""Scores of a few rows in one call, from the coefficients where they lie. Nothing is packed, so nothing goes stale.

`coef` has a row for each output, `out` a row for each output and a column for each row of X, and `intercepts` one
entry for each output or one for all. Both kernels say whether every score's magnitude is within `limit`.
"""

import numpy as np

from kernels_jit.rows import Array, dot_block
from kernels_jit.runtime import jit


@jit("inline")
def _add_intercepts(intercepts: Array, limit: float, out: Array) -> bool:
    within = True
    for k in range(len(out)):
        intercept = intercepts[min(k, len(intercepts) - 1)]
        for r in range(out.shape[1]):
            out[k, r] += intercept
            within &= abs(out[k, r]) <= limit
    return within


@jit("quick")
def dense_scores(X: Array, origin: Array, coef: Array, intercepts: Array, limit: float, out: Array) -> bool:
    """By the tile of `linear_scores`, and so to the same bits. `origin` is a row of zeros."""
    for first in range(0, len(X), 16):
        dot_block(X, first, min(16, len(X) - first), origin, coef, out, first)
    return _add_intercepts(intercepts, limit, out)


@jit("quick")
def sparse_scores(
    values: Array, columns: Array, starts: Array, coef: Array, intercepts: Array, limit: float, out: Array
) -> bool:
    """From the arrays of a CSR matrix, whose entries may be unsorted or repeated."""
    for r in range(out.shape[1]):
        for k in range(len(out)):
            total = 0.0
            for entry in range(np.uint64(starts[r]), np.uint64(starts[r + 1])):
                total += np.float64(values[entry]) * coef[k, np.uint64(columns[entry])]
            out[k, r] = total
    return _add_intercepts(intercepts, limit, out)
