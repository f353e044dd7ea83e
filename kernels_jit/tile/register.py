"""The register tile: dot products or distances between a few rows and the lanes of a panel.

It writes a strip small enough for the first-level cache, which its consumer (store, weighted sum or top k)
reads at once. One compiled tile thereby serves every kernel function and every consumer.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kernels_jit.rows import Array
from kernels_jit.runtime import jit
from kernels_jit.simd.lanes import Lanes
from kernels_jit.simd.memory import Memory, load, store
from kernels_jit.simd.target import ROW_PANELS, TILE_ROWS
from kernels_jit.simd.vector import fma, lanewise, panel_lanes, wide_zero
from kernels_jit.tile.packing import PackedRows, Panels

# What the tile measures between x and z. Compressed rows offer the first two.
DOT = 0  # x·z
EXPANDED = 1  # ‖x‖² − 2x·z + ‖z‖²: as cheap as DOT, but it cancels
SQUARED = 2  # Σ(x − z)²
MANHATTAN = 3  # Σ|x − z|
MINKOWSKI = 4  # (Σ|x − z|^degree)^(1 / degree), which has its own loop in minkowski.py


def _product(total: Lanes, x: Lanes, z: Lanes) -> Lanes:
    return x.fma(z, total)


def _squared_difference(total: Lanes, x: Lanes, z: Lanes) -> Lanes:
    difference = z - x
    return difference.fma(difference, total)


def _absolute_difference(total: Lanes, x: Lanes, z: Lanes) -> Lanes:
    return total + abs(z - x)


def _expand(dot: Lanes, row_norm: Lanes, panel_norms: Lanes) -> Lanes:
    # Clipped at a tiny number: to clip at zero, LLVM would take two instructions.
    return dot.fma(-2, row_norm + panel_norms).at_least(float(dot.info.smallest_normal) * 2**26)


_expanded = lanewise(_expand)
_TERMS = {DOT: _product, EXPANDED: _product, SQUARED: _squared_difference, MANHATTAN: _absolute_difference}


def _emit_tile(measure: int, shape: tuple[int, int], arrays: list[Memory], first: Any, at: Any, step: Any) -> None:
    """Instructions for some rows from `first` against some consecutive panels, with the sums in registers."""
    values, norms, panels, panel_norms, out = arrays
    builder, lanes, (height, span) = out.builder, out.panel_lanes, shape

    def offset(base: Any, stride: Any, count: int) -> Any:
        return builder.add(base, builder.mul(stride, cgutils.intp_t(count)))

    one, vector = cgutils.intp_t(1), cgutils.intp_t(lanes)
    panel_size = builder.udiv(panels.size, cgutils.intp_t(span))
    width, zero = builder.udiv(panel_size, vector), ir.VectorType(out.element, lanes)(None)
    rows = [offset(first, one, r) for r in range(height)]
    sums = {(r, p): cgutils.alloca_once_value(builder, zero) for r in range(height) for p in range(span)}
    with cgutils.for_range(builder, width) as feature:
        z = [panels.load(offset(builder.mul(feature.index, vector), panel_size, p), lanes) for p in range(span)]
        for (r, p), total in sums.items():
            x = values.spread(builder.add(builder.mul(rows[r], width), feature.index), lanes)
            builder.store(_TERMS[measure](Lanes(builder, builder.load(total)), x, z[p]).value, total)
    for (r, p), total in sums.items():
        result = Lanes(builder, builder.load(total))
        if measure == EXPANDED:
            result = _expand(result, norms.spread(rows[r], lanes), panel_norms.load(cgutils.intp_t(p * lanes), lanes))
        out.store(offset(offset(at, step, r), vector, p), result)


def _tiles(height: int, span: int) -> Any:
    """An intrinsic with the tile of `height` rows and `span` panels for every measure."""

    @intrinsic
    def tile(_: Any, measure: Any, arrays: Any, first: Any, at: Any, step: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            unpacked = zip(arrays, cgutils.unpack_tuple(builder, args[1]), strict=True)
            memories = [Memory(context, builder, *array) for array in unpacked]
            for code in _TERMS:
                with builder.if_then(builder.icmp_signed("==", args[0], cgutils.intp_t(code))):
                    _emit_tile(code, (height, span), memories, *args[2:])

        return types.void(types.intp, arrays, types.intp, types.intp, types.intp), emit

    return tile


_full_tile, _one_row_tile, _long_row_tile = _tiles(TILE_ROWS, 1), _tiles(1, 1), _tiles(1, ROW_PANELS)


@jit("inline")
def _compressed_dots(rows: PackedRows, r: int, panel: Array) -> Any:
    """One compressed row against a panel, at the cost of its non-zeros. Two chains of additions overlap."""
    lanes, one = panel_lanes(panel), np.uint64(1)
    zero = even = odd = wide_zero(panel)
    entry, stop = np.uint64(rows.starts[r]), np.uint64(rows.stops[r])
    while entry < stop:
        even = fma(load(zero, panel, rows.columns[entry] * lanes), rows.values[entry], even)
        odd = fma(load(zero, panel, rows.columns[entry + one] * lanes), rows.values[entry + one], odd)
        entry += one + one
    return even + odd


@jit("block")
def measure_strip(
    measure: int,
    rows: PackedRows,
    first: int,
    stop: int,
    panels: Panels,
    begin: int,
    end: int,
    out: Array,
    step: int,
) -> None:
    """Rows first..stop against panels begin..end. Row r starts at out[(r − first) × step]."""
    lanes = panel_lanes(out)
    tiled = stop - (stop - first) % TILE_ROWS
    for p in range(begin, end):
        panel, norms = panels.values[p], panels.norms[p * lanes : (p + 1) * lanes]
        at = (p - begin) * lanes - first * step
        if len(rows.starts):
            for r in range(first, stop):
                result = _compressed_dots(rows, np.uint64(r), panel)
                if measure == EXPANDED:
                    result = _expanded(result, rows.norms[np.uint64(r)], load(result, norms, 0))
                store(out, at + r * step, result)
        else:
            arrays = (rows.values, rows.norms, panel, norms, out)
            for r in range(first, tiled, TILE_ROWS):
                _full_tile(measure, arrays, r, at + r * step, step)
            for r in range(tiled, stop):
                _one_row_tile(measure, arrays, r, at + r * step, step)


@jit("block")
def measure_row(measure: int, row: Array, norm: Array, panels: Panels, out: Array) -> None:
    """One dense row against the first panels, as many as `out` holds: a multiple of ROW_PANELS."""
    lanes = panel_lanes(out)
    for p in range(0, len(out) // lanes, ROW_PANELS):
        arrays = (row, norm, panels.values[p : p + ROW_PANELS], panels.norms[p * lanes :], out)
        _long_row_tile(measure, arrays, 0, p * lanes, 0)
