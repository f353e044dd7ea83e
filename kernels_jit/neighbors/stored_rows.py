"""The dense rows that brute force searches. They are the user's own: for cosine, each is scaled as it is read."""

from typing import NamedTuple, Self

import numpy as np

from kernels_jit.neighbors.unit_rows import unit_row, unit_scales
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.simd.memory import as_float64, load, prefetch, store
from kernels_jit.simd.target import lanes_of
from kernels_jit.simd.vector import OCTET, octet_zero
from kernels_jit.tile.packing import COPY_COST, Frame, Panels, aligned_empty, pack_panels, pack_range

_NO_SCALES = np.empty((0, 2))


class StoredRows(NamedTuple):
    """Numba has no float16, so `X` then holds the bits, as uint16. `scales` is empty, or from `unit_scales`."""

    X: Array
    scales: Array

    @classmethod
    def of(cls, X: Array, cosine: bool = False) -> Self:
        X = X.view(np.uint16) if X.itemsize == 2 else X
        return cls(X, unit_scales(X) if cosine else _NO_SCALES)

    def take(self, index: Array) -> Array:
        """A copy of a few rows as the kernels read them, in float64."""
        rows = self.X[index].view(f"f{self.X.itemsize}").astype(np.float64, copy=False)
        if len(self.scales):
            rows /= self.scales[index, :1]
            rows *= self.scales[index, 1:]
        return rows


@jit("block")
def read_row(X: Array, scales: Array, i: int, ahead: int, centre: Array, out: Array) -> None:
    """The start of `out` = row i − centre, in float64. Meanwhile it fetches the row `ahead`."""
    width, zero, row, scaled = len(centre), octet_zero(), X[i], len(scales) > 0
    body = width - width % OCTET
    if scaled:
        prefetch(scales, 2 * ahead)
        unit_row(row, scales[i], out)
    for k in range(0, body, OCTET):
        prefetch(X, ahead * width + k)
        store(out, k, (load(zero, out, k) if scaled else load(zero, row, k)) - load(zero, centre, k))
    prefetch(X, ahead * width + body)
    for k in range(np.uint64(body), np.uint64(width)):
        out[k] = (out[k] if scaled else as_float64(row[k])) - centre[k]


@jit("block")
def _pack_panel(X: Array, scales: Array, index: Array, frame: Frame, rows: Array, lanes: Array, panel: Panels) -> None:
    for lane in range(len(index)):
        unit_row(X[index[lane]], scales[index[lane]], rows[lane])
    pack_range(rows, lanes[: len(index)], frame, panel, 0, 1)


@jit("parallel")
def _pack(
    queue: Array, worker: int, stored: StoredRows, index: Array, frame: Frame, rows: Array, lanes: Array, out: Panels
) -> None:
    for p in claimed(queue):
        first, stop = p * len(lanes), (p + 1) * len(lanes)
        panel = Panels(out.values[p : p + 1], out.norms[first:stop])
        _pack_panel(stored.X, stored.scales, index[first:stop], frame, rows[worker], lanes, panel)


def float32_panels(stored: StoredRows, index: Array, frame: Frame) -> Panels:
    """The rows at `index`, for the float32 screen."""
    if not len(stored.scales):
        return pack_panels(stored.X, index, frame, np.float32)
    lanes, width = lanes_of(np.float32), len(frame.centre)
    count = -(-len(index) // lanes)
    panels = Panels(aligned_empty((count, width * lanes), np.float32), aligned_empty((count * lanes,), np.float32))
    rows = np.empty((min(usable_threads(), count), lanes, width))
    _pack.run(count, panels.values.size * COPY_COST, stored, index, frame, rows, np.arange(lanes), panels)
    return panels
