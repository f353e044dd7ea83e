"""The two things that a decomposition asks of the kernel matrix: a block of it, and its product with a change."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from fastclf.gram._interface import Columns, Gram
from fastclf.gram._tiled import TiledGram
from fastclf.solvers._active_set import ActiveSet, Array
from kernels_jit.gram import Weights
from kernels_jit.packing import aligned_empty
from kernels_jit.smo.stored_rows import subtract_stored, take_block
from kernels_jit.target import lanes_of

_ONE_OUTPUT = np.zeros((1, 1), np.int64)
_CACHED_VALUE_COST = 160  # a cheaper value is recomputed as fast as it is stored and read back
_CACHED_SHARE = 0.1  # of the rows; a smaller cache forgets a row before it is needed again


class KernelRows(Protocol):
    block_size: int
    fresh: int  # the variables that enter a block in each round

    @property
    def gains_by_shrinking(self) -> bool: ...

    def block(self, places: Array) -> Array:
        """The kernel matrix of these active variables, with finite padding to a whole number of vectors."""

    def apply(self, places: Array, change: Array) -> None:
        """Bring the slopes up to date with a change in the last block."""


def kernel_rows_for(gram: Gram, active: ActiveSet, dtype: DTypeLike, cache_bytes: float) -> KernelRows:
    """A cache where it pays."""
    capacity = math.floor(cache_bytes / (len(active.padded.slope) * np.dtype(dtype).itemsize))
    pays = gram.value_cost >= _CACHED_VALUE_COST and capacity >= _CACHED_SHARE * len(active)
    if isinstance(gram, TiledGram) and not pays:
        return _RecomputedRows(gram, active, dtype)
    return _CachedRows(gram, active, dtype, capacity)


def subtract_from_slopes(active: ActiveSet, columns: Columns, rows: Array, change: Array) -> None:
    """slope −= K(active, X[rows]) @ change, where `columns` are the active rows."""
    moved = np.flatnonzero(change)
    weights = Weights(-change[moved][None], np.array([0, len(moved)]), _ONE_OUTPUT)
    columns.add_weighted(rows[moved], weights, active.padded.slope[None])


def _block_matrix(size: int, dtype: DTypeLike) -> Array:
    lanes = lanes_of(np.float64)
    return aligned_empty((size, -(-size // lanes) * lanes), dtype)


class _RecomputedRows:
    """Values computed whenever they are needed, and never stored."""

    block_size, fresh = 512, 256
    gains_by_shrinking = True

    def __init__(self, gram: TiledGram, active: ActiveSet, dtype: DTypeLike) -> None:
        self._gram, self._active, self._dtype = gram, active, dtype
        self._columns = gram.columns(active.rows, dtype)

    def block(self, places: Array) -> Array:
        rows, K = self._active.rows[places], _block_matrix(len(places), self._dtype)
        self._gram.columns(rows, self._dtype).store(rows, K, np.arange(len(rows)))
        return K

    def apply(self, places: Array, change: Array) -> None:
        subtract_from_slopes(self._active, self._columns, self._active.rows[places], change)


class _CachedRows:
    """Whole rows, of which the least recently used makes way. A block is cut from its variables' rows."""

    _BLOCK_SIZE, _FRESH, _LEAST_ROWS = 256, 64, 4

    def __init__(self, gram: Gram, active: ActiveSet, dtype: DTypeLike, capacity: int) -> None:
        capacity = max(self._LEAST_ROWS, min(capacity, len(active)))
        self.block_size = min(self._BLOCK_SIZE, capacity)
        # Few at a time, since each costs a row whether it then moves or not.
        self.fresh = min(self._FRESH, self.block_size // 2)
        self._active, self._columns = active, gram.columns(active.rows, dtype)
        # The system hands over zeroed pages only as they are used.
        self._stored = np.zeros((capacity, len(active.padded.slope)), dtype)
        self._slots, self._owners = np.full(len(active) + 1, -1), np.full(capacity, -1)
        self._last_used, self._round = np.zeros(capacity, np.int64), 0

    @property
    def gains_by_shrinking(self) -> bool:
        """Shrinking drops the cache, which is a loss until it is full."""
        return len(self._owners) < len(self._active) and bool(self._owners[-1] >= 0)

    def block(self, places: Array) -> Array:
        self._round += 1
        slots = self._slots[places]
        self._last_used[slots[slots >= 0]] = self._round
        missing = places[slots < 0]
        if len(missing):
            taken = np.argsort(self._last_used, kind="stable")[: len(missing)]
            self._slots[self._owners[taken]] = -1  # an empty slot's owner is the spare last entry
            self._slots[missing], self._owners[taken], self._last_used[taken] = taken, missing, self._round
            self._columns.store(self._active.rows[missing], self._stored, taken)
        K = _block_matrix(len(places), self._stored.dtype)
        take_block(self._stored, self._slots[places], places, K)
        return K

    def apply(self, places: Array, change: Array) -> None:
        moved = np.flatnonzero(change)
        subtract_stored(self._stored, self._slots[places[moved]], change[moved], self._active.padded.slope)
