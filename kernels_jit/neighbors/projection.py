"""Projecting rows on an orthonormal basis, in float64."""

import math

import numpy as np

from kernels_jit.neighbors.stored_rows import StoredRows, read_row
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.loops import dot
from kernels_jit.simd.target import TILE_ROWS
from kernels_jit.tile.packing import Frame, PackedRows, Panels, aligned_zeros, pack_panels
from kernels_jit.tile.register import DOT, measure_strip

_TASK_ROWS = 8 * TILE_ROWS


@jit("block")
def _project_rows(
    stored: StoredRows, index: Array, centre: Array, basis: Panels, rows: PackedRows, strip: Array, out: Array
) -> None:
    width, count, step = len(centre), out.shape[1] - 1, len(basis.norms)
    for r in range(len(index)):
        row = rows.values[r * width : (r + 1) * width]
        read_row(stored.X, stored.scales, index[r], index[min(r + 3, len(index) - 1)], centre, row)
        rows.norms[r] = dot(row, row)
    measure_strip(DOT, rows, 0, len(index), basis, 0, len(basis.values), strip, step)
    for r in range(len(index)):
        leading = strip[r * step : r * step + count]
        for k in range(count):
            out[r, k] = leading[k]
        out[r, count] = math.sqrt(max(rows.norms[r] - dot(leading, leading), 0.0))


@jit("parallel")
def _project(
    queue: Array,
    worker: int,
    stored: StoredRows,
    index: Array,
    centre: Array,
    basis: Panels,
    buffer: PackedRows,
    strips: Array,
    out: Array,
) -> None:
    for task in claimed(queue):
        part = slice(task * _TASK_ROWS, (task + 1) * _TASK_ROWS)
        rows = PackedRows(buffer.values[worker], buffer.columns, buffer.starts, buffer.stops, buffer.norms[worker])
        _project_rows(stored, index[part], centre, basis, rows, strips[worker], out[part])


def packed_basis(basis: Array) -> Panels:
    """`basis` has a row for each direction."""
    return pack_panels(basis, np.arange(len(basis)), Frame(np.zeros(basis.shape[1])), np.float64)


def project(stored: StoredRows, index: Array, centre: Array, basis: Panels, count: int) -> Array:
    """For each of the rows at `index`, less the centre: its `count` components, then the norm of its residual."""
    workers, out = usable_threads(), np.empty((len(index), count + 1))
    values, strips = (aligned_zeros((workers, _TASK_ROWS * length)) for length in (len(centre), len(basis.norms)))
    none = np.empty(0, np.int64)
    buffer = PackedRows(values, np.empty(0, np.uint32), none, none, np.empty((workers, 2 * _TASK_ROWS)))
    cost = 2 * out.size * len(centre)
    _project.run(-(-len(index) // _TASK_ROWS), cost, stored, index, centre, basis, buffer, strips, out)
    return out
