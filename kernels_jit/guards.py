"""Checks of a few rows, for which NumPy and SciPy take longer than a prediction."""

import numpy as np

from kernels_jit.rows import Array
from kernels_jit.runtime import jit


@jit("quick")
def all_within(X: Array, limit: float) -> bool:
    """Whether no magnitude in the matrix is NaN or above the limit."""
    within = True
    for r in range(len(X)):
        for k in range(X.shape[1]):
            within &= abs(X[r, k]) <= limit
    return within


@jit("quick")
def is_sound_csr(columns: Array, starts: Array, width: int) -> bool:
    """Whether the starts rise from zero and stay within `columns`, and those within the width."""
    sound = starts[0] == 0 and starts[len(starts) - 1] <= len(columns)
    for r in range(1, len(starts)):
        sound &= starts[r - 1] <= starts[r]
    for entry in range(len(columns)):
        sound &= np.uint64(np.int64(columns[entry])) < np.uint64(width)
    return sound
