"""What a decomposition needs of the kernel matrix: a working set's submatrix, and the update of the gradient."""

import math

import numpy as np
from numpy.typing import DTypeLike

from fastclf._gram.interface import GramColumns
from fastclf._solvers.smo.active_set import ActiveSet
from fastclf._solvers.smo.choice import DualPlan
from fastclf._typing import Array
from kernels_jit.runtime import thread_limit, usable_threads
from kernels_jit.simd.target import lanes_of, padded_length
from kernels_jit.svm.stored_rows import subtract_stored, take_submatrix
from kernels_jit.svm.working_set import Quota
from kernels_jit.tile.gram import Weights
from kernels_jit.tile.packing import aligned_empty

_ONE_OUTPUT = np.zeros((1, 1), np.int64)
_SUBMATRIX_SHARE = 0.25  # of cache_size, where rows are cached too
_LEAST_SIZE, _LARGEST_SIZE = 64, 4000  # of a working set


def _capacity(plan: DualPlan, variables: int, dtype: DTypeLike) -> int:
    return math.floor((1 - _SUBMATRIX_SHARE) * plan.cache_bytes / (padded_length(variables) * np.dtype(dtype).itemsize))


def caches_rows(plan: DualPlan, variables: int, dtype: DTypeLike = np.float32) -> bool:
    return _capacity(plan, variables, dtype) >= plan.cached_share * variables


def most_bytes(plan: DualPlan, variables: int) -> float:
    """The kernel values that a problem of this size keeps if the cache is ample."""
    itemsize = 4 if plan.gram.fits_float32 else 8
    submatrix = min(variables, _LARGEST_SIZE) ** 2 * itemsize
    if caches_rows(plan, variables):
        return variables**2 * itemsize + min(submatrix, _SUBMATRIX_SHARE * plan.cache_bytes)
    return submatrix


def update_gradient(active: ActiveSet, columns: GramColumns, rows: Array, change: Array) -> None:
    """gradient −= K(active, X[rows]) @ change, where `columns` are the active rows."""
    moved = np.flatnonzero(change)
    weights = Weights(-change[moved][None], np.array([0, len(moved)]), _ONE_OUTPUT)
    columns.add_weighted(rows[moved], weights, active.padded.gradient[None])


class KernelRows:
    """The active variables' kernel values, computed whenever they are needed."""

    _VIOLATORS, _WORST_SHARE = 768, 0.25  # in a working set beside the free variables, and the worst ones' share
    gains_by_shrinking = True

    def __init__(self, plan: DualPlan, active: ActiveSet, dtype: DTypeLike, most: int, most_bytes: float) -> None:
        self._gram, self._active, self._dtype = plan.gram, active, dtype
        self._columns, self._lanes = plan.gram.columns(active.rows, dtype), lanes_of(dtype)
        self._size = min(most, _LARGEST_SIZE, max(_LEAST_SIZE, math.isqrt(int(most_bytes / np.dtype(dtype).itemsize))))
        self._budget, self._most_used = plan.budget, 0
        if self._budget:
            self._budget.release()
        self._drop_values()

    def _drop_values(self) -> None:
        """The system hands over pages only as they are used. They are then reused, to spare page faults."""
        self._room = aligned_empty((self._size * (self._size + self._lanes),), self._dtype)

    def _kept_values(self, places: Array) -> int:
        """Those beside the submatrix, once it is formed."""
        return 0

    def _violators(self) -> int:
        return self._VIOLATORS

    def _most_taken_whole(self) -> float:
        return 1.5 * (self._active.free + self._violators())

    def quota(self) -> Quota | None:
        """What the next working set should have; None for all the variables."""
        if len(self._active) <= min(self._size, self._most_taken_whole()):
            return None
        violators = min(self._violators(), self._size // 2)
        worst = max(1, int(violators * self._WORST_SHARE / 2))
        return Quota(worst, self._size - violators, violators - 2 * worst)

    def submatrix(self, places: Array) -> Array:
        """The kernel matrix of these active variables, with finite padding to a whole number of vectors."""
        width = -(-len(places) // self._lanes) * self._lanes
        if self._budget:
            self._most_used = max(self._most_used, len(places) * width)
            size = (self._most_used + self._kept_values(places)) * self._room.itemsize
            if not self._budget.hold(size):
                self._drop_values()
                self._budget.wait_for(2 * size)  # with room to grow, so that this stays rare
        self._fill(places, K := self._room[: len(places) * width].reshape(len(places), width))
        return K

    def _fill(self, places: Array, K: Array) -> None:
        rows = self._active.rows[places]
        columns = self._columns if len(places) == len(self._active) else self._gram.columns(rows, self._dtype)
        columns.store(rows, K, np.arange(len(rows)))

    def apply(self, places: Array, change: Array) -> None:
        """Update the gradient for a change in the last working set."""
        update_gradient(self._active, self._columns, self._active.rows[places], change)


class _CachedRows(KernelRows):
    """The same from an LRU cache of whole kernel rows."""

    # Few violators, and only the worst, since each costs a row whether it then moves or not.
    _VIOLATORS, _FREE_PER_VIOLATOR, _WORST_SHARE, _LEAST_ROWS = 64, 3, 1.0, 4

    def __init__(self, plan: DualPlan, active: ActiveSet, dtype: DTypeLike) -> None:
        capacity = max(self._LEAST_ROWS, min(_capacity(plan, len(active), dtype), len(active)))
        self._slots, self._owners = np.full(len(active) + 1, -1), np.full(capacity, -1)
        self._last_used, self.gains_by_shrinking = np.zeros(capacity, np.int64), False
        self._round = self._filled = 0
        super().__init__(plan, active, dtype, capacity, _SUBMATRIX_SHARE * plan.cache_bytes)

    def _drop_values(self) -> None:
        """Rows keep their slots, so that the working sets stay the same."""
        super()._drop_values()
        self._stored = np.zeros((len(self._owners), len(self._active.padded.gradient)), self._dtype)
        self._is_computed = np.zeros(len(self._owners), bool)

    def _kept_values(self, places: Array) -> int:
        rows = self._filled + int(np.count_nonzero(self._slots[places] < 0))
        return min(rows, len(self._stored)) * self._stored.shape[1]

    def _violators(self) -> int:
        """A round costs the free variables' number squared, so the rounds must not grow in proportion to it too."""
        return max(self._VIOLATORS, self._active.free // self._FREE_PER_VIOLATOR)

    def _most_taken_whole(self) -> float:
        return self._active.free + 2 * self._violators()

    def _fill(self, places: Array, K: Array) -> None:
        self._round += 1
        slots = self._slots[places]
        self._last_used[slots[slots >= 0]] = self._round
        missing = places[slots < 0]
        if len(missing):
            if self._filled + len(missing) <= len(self._owners):
                taken = np.arange(self._filled, self._filled + len(missing))
            else:
                taken = np.argsort(self._last_used, kind="stable")[: len(missing)]
            self._filled += len(missing)
            self._slots[self._owners[taken]] = -1  # an empty slot's owner is the spare last entry
            self._slots[missing], self._owners[taken], self._last_used[taken] = taken, missing, self._round
            self._is_computed[taken], slots = False, self._slots[places]
            # Shrinking drops the cache, which is a loss until the cache is full.
            self.gains_by_shrinking = len(self._owners) < len(self._active) and bool(self._owners[-1] >= 0)
        if len(absent := slots[~self._is_computed[slots]]):
            # The cores of those who wait for memory are free.
            with thread_limit(usable_threads() + (self._budget.waiting if self._budget else 0)):
                self._columns.store(self._active.rows[self._owners[absent]], self._stored, absent)
            self._is_computed[absent] = True
        take_submatrix(self._stored, slots, places, K)

    def apply(self, places: Array, change: Array) -> None:
        moved = np.flatnonzero(change)
        subtract_stored(self._stored, self._slots[places[moved]], change[moved], self._active.padded.gradient)


def kernel_rows_for(plan: DualPlan, active: ActiveSet, dtype: DTypeLike) -> KernelRows:
    if caches_rows(plan, len(active), dtype):
        return _CachedRows(plan, active, dtype)
    return KernelRows(plan, active, dtype, len(active), plan.cache_bytes)
