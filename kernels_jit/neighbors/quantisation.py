"""Uniform scalar quantisation of rows to bytes and shorts. docs/neighbours.md bounds its effect on a distance."""

import math
from typing import NamedTuple

import numpy as np

from kernels_jit.neighbors.stored_rows import StoredRows, read_row
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import load, prefetch, store_rounded
from kernels_jit.simd.vector import OCTET, absolute, fma, lane_sum, maximum, minimum, nearest_integer, octet_zero
from kernels_jit.tile.packing import COPY_COST

CLIP_RADIUS = 32_000  # rounding cannot take a row of this norm past 32,767
BYTE_LIMIT = 127
BYTE_BIAS = 128  # added to a panel's bytes, which the tile takes as unsigned
MAX_COLUMNS = 32_768  # so that a sum of codes fits 32 bits
_TASK_ROWS = 256


class Quantiser(NamedTuple):
    """code = round((x − centre) × scale), clipped first to a box for Manhattan's distance and otherwise to a ball.

    A code has a byte for each of `byte_limits`, clipped to it, and then a short for each of `short_columns`. Either
    there are no bytes, or one for every column and for padding to whole octets; a short's column then has the limit 0.
    """

    centre: Array
    scale: float
    manhattan: bool
    byte_limits: Array
    short_columns: Array

    @property
    def words(self) -> int:
        return len(self.byte_limits) // 4 + -(-len(self.short_columns) // 2)


def new_quantiser(centre: Array, scale: float, manhattan: bool, short_columns: Array | None = None) -> Quantiser:
    """Without `short_columns`, every column is a short."""
    if short_columns is None:
        return Quantiser(centre, scale, manhattan, np.empty(0), np.arange(len(centre)))
    limits = np.zeros(_whole_octets(len(centre)))
    limits[: len(centre)], limits[short_columns] = BYTE_LIMIT, 0
    return Quantiser(centre, scale, manhattan, limits, short_columns)


class Codes(NamedTuple):
    """Quantised rows, with their shorts padded by zeros to whole octets.

    `sums` has Σx for Manhattan's distance, and otherwise Σx². `errors` has the distance that rounding moved each row.
    """

    values: Array  # as int16
    sums: Array
    errors: Array


def _whole_octets(count: int) -> int:
    return -(-count // OCTET) * OCTET


@jit("block")
def _quantise_row(quantiser: Quantiser, row: Array, gathered: Array, as_bytes: Array, codes: Codes, r: int) -> None:
    """`row` and `gathered` end in zeros."""
    zero, byte_count, shorts = octet_zero(), len(quantiser.byte_limits), codes.values[r]
    scale, squares, total, error = quantiser.scale, zero, zero, zero
    if not quantiser.manhattan:
        for k in range(0, len(quantiser.centre), OCTET):
            squares = fma(load(zero, row, k), load(zero, row, k), squares)
        scale = min(scale, CLIP_RADIUS / math.sqrt(lane_sum(squares)))
    for k in range(0, byte_count, OCTET):
        limits = load(zero, quantiser.byte_limits, k)
        clipped = maximum(minimum(load(zero, row, k) * scale, limits), zero - limits)
        rounded = nearest_integer(clipped)
        store_rounded(as_bytes, k, rounded)
        total, error = fma(rounded, rounded, total), fma(clipped - rounded, clipped - rounded, error)
    for k in range(len(quantiser.short_columns) if byte_count else 0):
        gathered[k] = row[quantiser.short_columns[k]]
    source = gathered if byte_count else row
    for k in range(0, len(quantiser.short_columns), OCTET):
        clipped = maximum(minimum(load(zero, source, k) * scale, CLIP_RADIUS), -CLIP_RADIUS)
        rounded = nearest_integer(clipped)
        store_rounded(shorts, byte_count // 2 + k, rounded)
        if quantiser.manhattan:
            total, error = total + rounded, error + absolute(clipped - rounded)
        else:
            total, error = fma(rounded, rounded, total), fma(clipped - rounded, clipped - rounded, error)
    codes.sums[r], codes.errors[r] = (
        lane_sum(total),
        lane_sum(error) if quantiser.manhattan else math.sqrt(lane_sum(error)),
    )


@jit("parallel")
def _quantise(
    queue: Array,
    worker: int,
    stored: StoredRows,
    index: Array,
    quantiser: Quantiser,
    buffers: Array,
    as_bytes: Array,
    codes: Codes,
) -> None:
    for task in claimed(queue):
        stop, row, gathered = min((task + 1) * _TASK_ROWS, len(index)), buffers[worker, 0], buffers[worker, 1]
        for r in range(task * _TASK_ROWS, stop):
            read_row(stored.X, stored.scales, index[r], index[min(r + 4, stop - 1)], quantiser.centre, row)
            _quantise_row(quantiser, row, gathered, as_bytes[r], codes, r)


def empty_codes(count: int, quantiser: Quantiser) -> Codes:
    length = len(quantiser.byte_limits) // 2 + _whole_octets(len(quantiser.short_columns))
    return Codes(np.empty((count, length), np.int16), np.empty(count), np.empty(count))


def split_codes(codes: Codes, quantiser: Quantiser) -> tuple[Array, Array]:
    """Views of the codes' bytes and of their shorts."""
    count = len(quantiser.byte_limits)
    return codes.values.view(np.int8)[:, :count], codes.values[:, count // 2 :]


def quantise_rows(stored: StoredRows, index: Array, quantiser: Quantiser, codes: Codes) -> None:
    """Fill `codes` from the rows at `index`."""
    width, tasks = len(quantiser.centre), -(-len(index) // _TASK_ROWS)
    buffers, as_bytes = np.zeros((usable_threads(), 2, width + 2 * OCTET)), codes.values.view(np.int8)
    _quantise.run(tasks, len(index) * width * COPY_COST, stored, index, quantiser, buffers, as_bytes, codes)


@jit("block")
def _fill_panel(words: Array, rows: Array, byte_words: int, panel: Array) -> None:
    for row in rows:
        for k in range(0, len(panel), 16):
            prefetch(words, row * words.shape[1] + k)
    for k in range(np.uint64(len(panel))):
        bias = np.int32(-0x7F7F7F80 if k < np.uint64(byte_words) else 0)  # flips each byte's top bit
        for lane in range(np.uint64(len(rows))):
            panel[k, lane] = words[np.uint64(rows[lane]), k] ^ bias


@jit("parallel")
def _interleave(queue: Array, worker: int, words: Array, order: Array, byte_words: int, panels: Array) -> None:
    for p in claimed(queue):
        _fill_panel(words, order[p], byte_words, panels[p])


def fill_panels(codes: Codes, quantiser: Quantiser, order: Array, panels: Array) -> None:
    """Make panels[p] the integer tile's operand for the codes at order[p]."""
    words, byte_words = codes.values.view(np.int32), len(quantiser.byte_limits) // 4
    _interleave.run(len(order), panels.size * COPY_COST, words, order, byte_words, panels)
