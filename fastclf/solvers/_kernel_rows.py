"""The two things that a decomposition asks of the kernel matrix: a block of it, and its product with a change."""

import numpy as np
from numpy.typing import DTypeLike

from fastclf.gram._tiled import TiledColumns, TiledGram
from fastclf.solvers._active_set import ActiveSet, Array
from kernels_jit.gram import Weights
from kernels_jit.packing import aligned_empty
from kernels_jit.target import lanes_of

_ONE_OUTPUT = np.zeros((1, 1), np.int64)


def subtract_from_slopes(active: ActiveSet, columns: TiledColumns, rows: Array, change: Array) -> None:
    """slope −= K(active, X[rows]) @ change, where `columns` are the active rows."""
    moved = np.flatnonzero(change)
    weights = Weights(-change[moved][None], np.array([0, len(moved)]), _ONE_OUTPUT)
    columns.add_weighted(rows[moved], weights, active.padded.slope[None])


def block_matrix(size: int, dtype: DTypeLike) -> Array:
    """Room for a block's kernel matrix, with the padding that SMO reads."""
    lanes = lanes_of(np.float64)
    return aligned_empty((size, -(-size // lanes) * lanes), dtype)


class RecomputedRows:
    """Kernel values computed whenever they are needed, and never stored."""

    block_size, fresh = 512, 256
    gains_by_shrinking = True

    def __init__(self, gram: TiledGram, active: ActiveSet, dtype: DTypeLike) -> None:
        self._gram, self._active, self._dtype = gram, active, dtype
        self._columns = gram.columns(active.rows, dtype)

    def block(self, places: Array) -> Array:
        rows, K = self._active.rows[places], block_matrix(len(places), self._dtype)
        self._gram.columns(rows, self._dtype).store(rows, K, np.arange(len(rows)))
        return K

    def apply(self, places: Array, change: Array) -> None:
        """Bring the slopes up to date with a change in the last block."""
        subtract_from_slopes(self._active, self._columns, self._active.rows[places], change)
