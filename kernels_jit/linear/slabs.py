"""Splitting rows into slabs by the data's shape alone, so that sums are the same on any number of threads."""

import numpy as np

from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.runtime.threads import TINY_COST
from kernels_jit.simd.loops import add_multiple
from kernels_jit.simd.memory import clear

_MOST_SLABS = 512  # four for each of 128 cores
_LEAST_COST = 2e6
_SUM_COST = 400  # of work for each element of a slab's sums, which then take a tenth of the time
_SUMS_SHARE = 0.02  # of X's elements, for the slabs' partial sums
_SUMS_ALLOWANCE = 1 << 19  # elements that partial sums may always take
_TASK_ELEMENTS, _ADD_COST = 1024, 15


def slab_rows(rows: int, row_elements: float, row_cost: float, sum_elements: int, multiple: int) -> int:
    """The rows in a slab, a multiple of `multiple`, where each slab has its own `sum_elements` of sums."""
    affordable = max(_SUMS_ALLOWANCE, _SUMS_SHARE * rows * row_elements) / max(sum_elements, 1)
    repaid = rows * row_cost / max(_LEAST_COST, _SUM_COST * sum_elements)
    slabs = max(1, int(min(_MOST_SLABS, repaid, max(affordable, 8))))
    # A power of two shares out evenly over most machines' cores.
    slabs = 1 << slabs.bit_length() - 1
    return -(-rows // (slabs * multiple)) * multiple


@jit("parallel")
def _add(queue: Array, worker: int, sums: Array, out: Array) -> None:
    for task in claimed(queue):
        part = slice(task * _TASK_ELEMENTS, (task + 1) * _TASK_ELEMENTS)
        clear(out[part])
        for slab in range(len(sums)):
            add_multiple(sums[slab][part], 1.0, out[part])


def add_slabs(sums: Array) -> Array:
    """The sum over the first axis, in order and in float64."""
    if len(sums) == 1:
        return sums[0].astype(np.float64, copy=False)
    if sums.size * _ADD_COST < 2 * TINY_COST:  # a small job need not compile the kernel
        return sums.sum(axis=0, dtype=np.float64)
    out = np.empty(sums.shape[1:])
    _add.run(-(-out.size // _TASK_ELEMENTS), sums.size * _ADD_COST, sums.reshape(len(sums), -1), out.ravel())
    return out
