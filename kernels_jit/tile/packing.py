"""Copying chosen rows of X into the two layouts that the tile reads."""

import ctypes
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from kernels_jit.rows import Array, Matrix, copy_row
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.target import CACHE_LINE_BYTES, lanes_of
from kernels_jit.simd.vector import OCTET, fma, lane_sum, octet_zero, panel_lanes, wide_zero

COPY_COST = 40  # of one element, in multiply-adds
_ROW_ELEMENTS = 60  # that could be copied in the time that it takes to find a row
_TASK_ELEMENTS = 2048


class Frame(NamedTuple):
    """Packed rows are (x − centre) × scale: centring changes no distance, and makes the expanded form cancel less."""

    centre: Array
    scale: float = 1.0


class PackedRows(NamedTuple):
    """The tile's left operand: row after row, and their squared norms.

    Dense rows have no `starts` and `stops`. A compressed row keeps its non-zeros between those, and one zero where
    that makes their number even.
    """

    values: Array
    columns: Array
    starts: Array
    stops: Array
    norms: Array


class Panels(NamedTuple):
    """The tile's right operand: values[p, k × lanes + lane] is feature k of row p × lanes + lane.

    The last panel is filled with zero rows; `norms` has the squared norms of these too.
    """

    values: Array
    norms: Array


def _address(room: Array) -> int:
    """NumPy's own `ctypes.data` takes longer than the allocation, and a small fit asks for dozens."""
    return ctypes.addressof(ctypes.c_char.from_buffer(room.data))


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + CACHE_LINE_BYTES, np.uint8)
    start = -_address(room) % CACHE_LINE_BYTES
    return room[start : start + size].view(dtype).reshape(shape)


def aligned_zeros(shape: tuple[int, ...]) -> Array:
    """The same, of float64 zeros."""
    size, line = math.prod(shape), CACHE_LINE_BYTES // 8
    room = np.zeros(size + line)
    start = -_address(room) // 8 % line
    return room[start : start + size].reshape(shape)


@jit("block")
def pack_range(X: Matrix, index: Array, frame: Frame, panels: Panels, first: int, stop: int) -> None:
    """Fill panels first..stop with their share of the rows X[index]."""
    lanes, zero = panel_lanes(panels.values), wide_zero(frame.centre)
    for p in range(first, stop):
        panel, present = panels.values[p], min(lanes, len(index) - p * lanes)
        if present < lanes:
            panel[:] = 0
        for lane in range(present):
            copy_row(X, index[p * lanes + lane], frame.centre, frame.scale, panel, lane, lanes)
        for lane in range(0, lanes, panel_lanes(frame.centre)):
            norms = zero
            for k in range(len(frame.centre)):
                feature = load(zero, panel, k * lanes + lane)
                norms = fma(feature, feature, norms)
            store(panels.norms, p * lanes + lane, norms)


@jit("parallel")
def _pack(queue: Array, worker: int, X: Matrix, index: Array, frame: Frame, panels: Panels, each: int) -> None:
    for task in claimed(queue):
        pack_range(X, index, frame, panels, task * each, min((task + 1) * each, len(panels.values)))


def pack_panels(X: Matrix, index: Array, frame: Frame, dtype: DTypeLike) -> Panels:
    """The rows X[index] as panels."""
    lanes, width = lanes_of(dtype), len(frame.centre)
    count = -(-len(index) // lanes)
    panels = Panels(aligned_empty((count, width * lanes), dtype), aligned_empty((count * lanes,), dtype))
    panel_elements = (width + _ROW_ELEMENTS) * lanes
    each = -(-_TASK_ELEMENTS // panel_elements)
    _pack.run(-(-count // each), count * panel_elements * COPY_COST, X, index, frame, panels, each)
    return panels


@jit("inline")
def _squared_norm(row: Array) -> float:
    zero = sums = octet_zero()
    body = len(row) - len(row) % OCTET
    for k in range(0, body, OCTET):
        sums = fma(load(zero, row, k), load(zero, row, k), sums)
    norm = lane_sum(sums)
    for k in range(body, len(row)):
        norm += np.float64(row[k]) * row[k]
    return norm


@jit("inline")
def _compress(row: Array, rows: PackedRows, start: int) -> int:
    """Compress the row that lies at `start`, in place, and return its end."""
    at = start
    for k in range(len(row)):
        # Written in any case, and kept if it is not zero: a branch here would be mispredicted.
        value = rows.values[np.uint64(at)] = row[k]
        rows.columns[np.uint64(at)] = k
        at += value != 0
    if (at - start) % 2:
        rows.values[at], rows.columns[at] = 0, 0
        at += 1
    return at


@jit("parallel")
def _gather(queue: Array, worker: int, X: Matrix, index: Array, frame: Frame, rows: PackedRows, each: int) -> None:
    width, compress = len(frame.centre), len(rows.starts) > 0
    for task in claimed(queue):
        at = task * each * (width + compress)
        for r in range(task * each, min((task + 1) * each, len(index))):
            row = rows.values[at : at + width]
            copy_row(X, index[r], frame.centre, frame.scale, row, 0, 1)
            rows.norms[r] = _squared_norm(row)
            if compress:
                rows.starts[r] = at
                at = rows.stops[r] = _compress(row, rows, at)
            else:
                at += width


def gather_rows(X: Matrix, index: Array, frame: Frame, dtype: DTypeLike, compress: bool = False) -> PackedRows:
    """The rows X[index] as a left operand. It reserves room for all their elements, zeros too."""
    count, width = len(index), len(frame.centre)
    size, row_elements = count * (width + compress), width * (1 + compress) + _ROW_ELEMENTS
    each = -(-_TASK_ELEMENTS // row_elements)
    starts, stops = np.empty((2, count * compress), np.int64)
    columns = np.empty(size * compress, np.uint32)
    rows = PackedRows(np.empty(size, dtype), columns, starts, stops, np.empty(count, dtype))
    _gather.run(-(-count // each), count * row_elements * COPY_COST, X, index, frame, rows, each)
    return rows
