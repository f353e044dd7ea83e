"""The Gram matrix K[r, j] = K(row r, panel row j): stored, or summed with weights and never stored."""

from typing import NamedTuple

from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import accumulate, load, stack_vectors, store
from kernels_jit.simd.target import RESIDENT_BYTES, STRIP_ROWS, TILE_ROWS
from kernels_jit.simd.vector import fma, panel_lanes, wide_zero
from kernels_jit.tile.kernel_functions import CURVE_COST, Kernel, apply_curve
from kernels_jit.tile.minkowski import store_minkowski
from kernels_jit.tile.packing import PackedRows, Panels
from kernels_jit.tile.register import MINKOWSKI, measure_strip

_TASKS_PER_THREAD = 16  # enough that none waits long for the last one
_STORED_TASK_ROWS = 32 * TILE_ROWS
# A stored strip is low and wide, so that it is written as a few long runs.
_STORED_STRIP_PANELS = STRIP_ROWS // TILE_ROWS


class Weights(NamedTuple):
    """Rows bounds[g]..bounds[g + 1] are a group, whose values[o, r] × K[r] add to output targets[g, o]."""

    values: Array
    bounds: Array
    targets: Array


def _cost(rows: PackedRows, panels: Panels, consumer_cost: int) -> float:
    count = len(rows.starts)  # the middle one stands for all compressed rows
    terms = 2 * count * (rows.stops.item(count // 2) - rows.starts.item(count // 2)) if count else len(rows.values)
    return float(terms + len(rows.norms) * (CURVE_COST + consumer_cost)) * len(panels.norms)


def _panels_per_task(panels: Panels, row_blocks: int = 1) -> int:
    resident = RESIDENT_BYTES // panels.values.strides[0]
    return max(1, min(resident, len(panels.values) * row_blocks // (_TASKS_PER_THREAD * usable_threads())))


@jit("block")
def _store_task(task: int, each: int, kernel: Kernel, rows: PackedRows, panels: Panels, out: Array, to: Array) -> None:
    zero, lanes = wide_zero(out), panel_lanes(out)
    strip = stack_vectors(zero, STRIP_ROWS)
    block, group = divmod(task, -(-len(panels.values) // each))
    last_row = min((block + 1) * _STORED_TASK_ROWS, len(to))
    last_panel = min((group + 1) * each, len(panels.values))
    for begin in range(group * each, last_panel, _STORED_STRIP_PANELS):
        end = min(begin + _STORED_STRIP_PANELS, last_panel)
        span = (end - begin) * lanes
        present = min(span, out.shape[1] - begin * lanes)
        for first in range(block * _STORED_TASK_ROWS, last_row, TILE_ROWS):
            stop = min(first + TILE_ROWS, last_row)
            measure_strip(kernel.measure, rows, first, stop, panels, begin, end, strip, span)
            apply_curve(kernel, strip[: (stop - first) * span])
            for r in range(first, stop):
                source, target = strip[(r - first) * span :], out[to[r], begin * lanes :]
                for at in range(0, present - lanes + 1, lanes):
                    store(target, at, load(zero, source, at))
                for at in range(present - present % lanes, present):
                    target[at] = source[at]


@jit("parallel")
def _store(
    queue: Array, worker: int, each: int, kernel: Kernel, rows: PackedRows, panels: Panels, out: Array, to: Array
) -> None:
    for task in claimed(queue):
        _store_task(task, each, kernel, rows, panels, out, to)


def store_gram(kernel: Kernel, rows: PackedRows, panels: Panels, out: Array, to: Array) -> None:
    """out[to[r], j] = K[r, j]. `out` has the panels' type, and ends within the last panel."""
    if kernel.measure == MINKOWSKI:
        store_minkowski(kernel.degree, rows, panels, out, to)
        return
    blocks = -(-len(to) // _STORED_TASK_ROWS)
    each = _panels_per_task(panels, blocks)
    tasks = blocks * -(-len(panels.values) // each)
    _store.run(tasks, _cost(rows, panels, 8), each, kernel, rows, panels, out, to)


@jit("inline")
def _weigh_strip(strip: Array, factors: Array, out: Array, at: int) -> None:
    """out[at:] += Σ factors[r] × strip[r], in two chains of additions, which the CPU overlaps."""
    lanes = panel_lanes(strip)
    zero = even = odd = wide_zero(strip)
    for pair in range(len(factors) // 2):
        even = fma(load(zero, strip, 2 * pair * lanes), factors[2 * pair], even)
        odd = fma(load(zero, strip, (2 * pair + 1) * lanes), factors[2 * pair + 1], odd)
    if len(factors) % 2:
        even = fma(load(zero, strip, (len(factors) - 1) * lanes), factors[-1], even)
    accumulate(out, at, even + odd)


@jit("block")
def _sum_task(
    begin: int, end: int, kernel: Kernel, rows: PackedRows, panels: Panels, weights: Weights, out: Array
) -> None:
    lanes = panel_lanes(panels.values)
    strip = stack_vectors(wide_zero(panels.values), STRIP_ROWS)
    for group in range(len(weights.targets)):
        for first in range(weights.bounds[group], weights.bounds[group + 1], STRIP_ROWS):
            stop = min(first + STRIP_ROWS, weights.bounds[group + 1])
            for p in range(begin, end):
                measure_strip(kernel.measure, rows, first, stop, panels, p, p + 1, strip, lanes)
                apply_curve(kernel, strip[: (stop - first) * lanes])
                for output in range(len(weights.values)):
                    at = weights.targets[group, output] * out.shape[1] + p * lanes
                    _weigh_strip(strip, weights.values[output, first:stop], out, at)


@jit("parallel")
def _sum(
    queue: Array,
    worker: int,
    each: int,
    kernel: Kernel,
    rows: PackedRows,
    panels: Panels,
    weights: Weights,
    out: Array,
) -> None:
    for task in claimed(queue):
        _sum_task(task * each, min((task + 1) * each, len(panels.values)), kernel, rows, panels, weights, out)


def add_weighted_gram(kernel: Kernel, rows: PackedRows, panels: Panels, weights: Weights, out: Array) -> None:
    """out[targets[g, o], j] += Σ values[o, r] K[r, j] over each group's rows.

    `out` is float64, with a column for every lane of the panels. The weights have the panels' type.
    """
    each = _panels_per_task(panels)
    cost = _cost(rows, panels, len(weights.values))
    _sum.run(-(-len(panels.values) // each), cost, each, kernel, rows, panels, weights, out)
