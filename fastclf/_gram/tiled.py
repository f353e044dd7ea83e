"""Kernel values computed on the register tile."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from fastclf._features import kernel_matrix
from fastclf._gram.formula import Formula, without_cancellation
from fastclf._gram.interface import Gram, GramColumns, TileOperands
from fastclf._sources.sampling import PIECE_ELEMENTS, centred_pieces, column_medians, dense_sample
from fastclf._typing import Array, Features
from kernels_jit.rows import Csr
from kernels_jit.tile.gram import Weights, add_weighted_gram, store_gram
from kernels_jit.tile.kernel_functions import FADING, PLAIN, Kernel
from kernels_jit.tile.packing import Frame, PackedRows, gather_rows, pack_panels
from kernels_jit.tile.register import DOT, EXPANDED

_MOST_DENSITY = 0.35  # a compressed row's term costs about two dense ones
_SINGLE_RANGE = 1e15  # values this far from 1 can be squared in float32
_MOST_ROWS = 8192  # in one compiled call, which keeps each of its tasks short


class TiledGram(Gram):
    """K(x, z) for the rows x of a dense or narrow X.

    `centred` takes dot products about X's centre, where they cancel less. That changes only a linear SVM's intercept.
    """

    def __init__(self, X: Features, formula: Formula, kernel: Kernel, centred: bool, cancellation: float) -> None:
        sample = dense_sample(X)
        self.X, self._origin = kernel_matrix(X), np.zeros(X.shape[1])
        self.centre = column_medians(sample) if centred or kernel.measure != DOT else self._origin
        self._terms = max(1, np.count_nonzero(sample != self.centre) / len(sample))
        mostly_zero = bool(self._terms < _MOST_DENSITY * X.shape[1])
        # The counts only order the rows, and NumPy sorts 16 bits by radix.
        max_square, self.nonzeros = 0.0, np.zeros(X.shape[0] * mostly_zero, np.uint16)
        for piece, rows in centred_pieces(X, self.centre, mostly_zero):
            max_square, self.nonzeros[piece] = max(max_square, float(rows.norms.max())), rows.stops - rows.starts
        self.kernel = kernel = without_cancellation(kernel, max_square, cancellation)
        self.largest, self._error = formula.bounds(kernel, max_square)
        self.fits_float32 = all(
            1 / _SINGLE_RANGE < scale < _SINGLE_RANGE for scale in (max_square, self.largest, abs(kernel.gamma))
        )
        self.queries_fit_float32 = self.fits_float32 and kernel.curve in FADING
        self._direct = kernel.measure not in (DOT, EXPANDED)
        self.compress = mostly_zero and not self._direct
        self.linear_rows = X if (kernel.measure, kernel.curve) == (DOT, PLAIN) else None
        self.entry_cost = 2 * self._terms if self.compress else X.shape[1]
        self.value_cost = 1 if self.linear_rows is not None else self.entry_cost
        self.packed_width, self.tile = X.shape[1], TileOperands(self.X, self._frame(np.float64), kernel)

    def rounding(self, dtype: DTypeLike) -> float:
        error = 1 if self._direct and dtype == np.float64 else self._error
        return (2.0**-52 if dtype == np.float64 else 2.0**-23) * error * math.sqrt(self._terms)

    def _frame(self, dtype: DTypeLike) -> Frame:
        """Direct differences are exact on the stored values, which centring would round."""
        stored = self.X.values.dtype if isinstance(self.X, Csr) else self.X.dtype
        return Frame(self._origin if self._direct and dtype in (np.float64, stored) else self.centre)

    def columns(self, index: Array, dtype: DTypeLike, Z: Features = None) -> GramColumns:
        # Other rows may have more digits than those of X, so only centring keeps their float32 error small.
        wider = Z is not None and np.dtype(dtype).itemsize < Z.dtype.itemsize
        frame = Frame(self.centre) if wider else self._frame(dtype)
        return _TiledColumns(self, self.X if Z is None else kernel_matrix(Z), index, dtype, frame)

    def hyperplanes(self, rows: Array, weights: Weights) -> tuple[Array, Array] | None:
        if self.linear_rows is None:
            return None
        normals = self.combined_rows(rows, weights)
        return normals, -(normals * self.centre).sum(axis=1)

    def combined_rows(self, rows: Array, weights: Weights) -> Array:
        """For each output, the weighted sum of the rows X[rows] less the centre, in float64."""
        width, (values, bounds, targets) = len(self.centre), weights
        sums, each = np.zeros((targets.max() + 1, width)), max(1, PIECE_ELEMENTS // width)
        for first in range(0, len(rows), each):
            piece = gather_rows(self.X, rows[first : first + each], Frame(self.centre), np.float64)
            X, edges = piece.values.reshape(-1, width), pairwise(bounds.clip(first, first + each).tolist())
            for outputs, (start, stop) in zip(targets, edges, strict=True):
                if start < stop:
                    # Not a matrix product: BLAS would wake its threads.
                    sums[outputs] += np.einsum("or,rk->ok", values[:, start:stop], X[start - first : stop - first])
        return sums


class _TiledColumns(GramColumns):
    """Packed rows z, for which it gives K(x, z) in one precision."""

    def __init__(self, gram: TiledGram, Z: Features, index: Array, dtype: DTypeLike, frame: Frame) -> None:
        self._gram, self._frame, self.dtype, self.count = gram, frame, dtype, len(index)
        self._panels = pack_panels(Z, index, frame, dtype)
        self._each = max(1, min(_MOST_ROWS, PIECE_ELEMENTS // len(frame.centre)))

    def _gather(self, rows: Array) -> PackedRows:
        return gather_rows(self._gram.X, rows, self._frame, self.dtype, self._gram.compress)

    def _order(self, rows: Array, bounds: Array) -> Array | slice:
        """Each group's compressed rows by length, so that the CPU predicts where their loops end."""
        if not self._gram.compress:
            return slice(None)
        groups = [np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))] if len(bounds) > 2 else []
        return np.lexsort((self._gram.nonzeros[rows], *groups))

    def store(self, rows: Array, out: Array, to: Array) -> None:
        order = self._order(rows, np.array([0, len(rows)]))
        rows, to = rows[order], to[order]
        for first in range(0, len(rows), self._each):
            piece = slice(first, first + self._each)
            store_gram(self._gram.kernel, self._gather(rows[piece]), self._panels, out, to[piece])

    def add_weighted(self, rows: Array, weights: Weights, out: Array) -> None:
        if self._gram.linear_rows is not None and weights.targets.size == 1:
            self._add_linear(rows, weights, out)
            return
        order = self._order(rows, weights.bounds)
        rows, weights = rows[order], weights._replace(values=weights.values[:, order])
        for first, stop in pairwise([*range(0, len(rows), self._each), len(rows)]):
            values = np.ascontiguousarray(weights.values[:, first:stop], self.dtype)
            piece = Weights(values, weights.bounds.clip(first, stop) - first, weights.targets)
            add_weighted_gram(self._gram.kernel, self._gather(rows[first:stop]), self._panels, piece, out)

    def _add_linear(self, rows: Array, weights: Weights, out: Array) -> None:
        """A weighted sum of dot products is one dot product."""
        normal = self._gram.combined_rows(rows, weights)
        combined = gather_rows(kernel_matrix(normal), np.arange(1), Frame(0 * self._frame.centre), self.dtype)
        once = Weights(np.ones((1, 1), self.dtype), np.arange(2), weights.targets)
        add_weighted_gram(self._gram.kernel, combined, self._panels, once, out)
