"""Kernel values computed on the register tile."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from fastclf._features import Features, kernel_matrix
from fastclf.data._sampling import PIECE_ELEMENTS, Array, centred_pieces, column_medians, dense_sample
from fastclf.gram._formula import Formula
from kernels_jit.gram import Weights, add_weighted_gram, store_gram
from kernels_jit.kernel_functions import PLAIN, Kernel
from kernels_jit.packing import Frame, Rows, gather_rows, pack_panels
from kernels_jit.tile import DOT, EXPANDED, SQUARED

# The expanded distance's error in exp(−γ‖x − z‖²) is about γ × reach roundings.
_MOST_CANCELLATION = 100
_MOST_DENSITY = 0.35  # a compressed row's term costs about two dense ones
_SINGLE_RANGE = 1e15  # values this far from 1 can be squared in float32
_MOST_ROWS = 8192  # in one call of a kernel, which keeps each of its tasks short


class TiledGram:
    """K(x, z) for the rows x of X, against any rows z.

    `centred` lets a dot product be taken about X's centre, which does not change a linear SVM.
    """

    def __init__(
        self,
        X: Features,
        formula: Formula,
        kernel: Kernel,
        centred: bool = False,
        cancellation: float = _MOST_CANCELLATION,
    ) -> None:
        sample = dense_sample(X)
        self.X, self._origin = kernel_matrix(X), np.zeros(X.shape[1])
        self.centre = column_medians(sample) if centred or kernel.measure != DOT else self._origin
        self.reach = max(float(rows.norms.max()) for _, rows in centred_pieces(X, self.centre))
        if kernel.measure == EXPANDED and not kernel.gamma * self.reach <= cancellation:
            kernel = kernel._replace(measure=SQUARED)
        self.kernel, self._bounds = kernel, formula.bounds(kernel, self.reach)
        density = float(np.mean(sample != self.centre))
        self.compress = kernel.measure in (DOT, EXPANDED) and density < _MOST_DENSITY
        self._terms = max(1, density * X.shape[1])
        self.is_linear = (kernel.measure, kernel.curve) == (DOT, PLAIN)
        # The multiply-adds in one kernel value.
        self.value_cost = 2 * self._terms if self.compress else X.shape[1]

    @property
    def largest(self) -> float:
        """A bound on the kernel's values between rows of X."""
        return self._bounds.largest

    @property
    def fits_float32(self) -> bool:
        scales = self.reach, self.largest, self.kernel.gamma
        return all(1 / _SINGLE_RANGE < scale < _SINGLE_RANGE for scale in scales)

    def rounding(self, dtype: DTypeLike) -> float:
        """About the largest error in one kernel value between rows of X."""
        exact_input = dtype == np.float64 and self.kernel.measure not in (DOT, EXPANDED)
        return (
            float(np.spacing(np.ones((), dtype))) * (1 if exact_input else self._bounds.error) * math.sqrt(self._terms)
        )

    def frame(self, dtype: DTypeLike, as_stored: bool = False) -> Frame:
        """Direct differences are exact on the stored values, which centring would round."""
        direct = self.kernel.measure not in (DOT, EXPANDED)
        return Frame(self._origin if direct and (as_stored or dtype == np.float64) else self.centre)

    def columns(self, index: Array, dtype: DTypeLike, Z: Features = None, as_stored: bool = False) -> "TiledColumns":
        """The rows Z[index], by default of X, ready to meet rows of X."""
        return TiledColumns(self, self.X if Z is None else kernel_matrix(Z), index, dtype, self.frame(dtype, as_stored))


class TiledColumns:
    """Packed rows z, for which it gives K(x, z) in one precision."""

    def __init__(self, gram: TiledGram, Z: Features, index: Array, dtype: DTypeLike, frame: Frame) -> None:
        self._gram, self._frame, self.dtype = gram, frame, dtype
        self._panels = pack_panels(Z, index, frame, dtype)
        self._each = max(1, min(_MOST_ROWS, PIECE_ELEMENTS // len(frame.centre)))

    def _gather(self, rows: Array) -> Rows:
        return gather_rows(self._gram.X, rows, self._frame, self.dtype, self._gram.compress)

    def store(self, rows: Array, out: Array, to: Array) -> None:
        """out[to[r]] = K(X[rows[r]], z). `out` may be wider, up to a whole number of float64 vectors."""
        for first in range(0, len(rows), self._each):
            piece = slice(first, first + self._each)
            store_gram(self._gram.kernel, self._gather(rows[piece]), self._panels, out, to[piece])

    def add_weighted(self, rows: Array, weights: Weights, out: Array) -> None:
        """Add weighted sums of K(X[rows], z) to `out`, whose width is `padded_length` of the rows z."""
        if self._gram.is_linear and weights.targets.size == 1:
            self._add_linear(rows, weights, out)
            return
        for first, stop in pairwise([*range(0, len(rows), self._each), len(rows)]):
            values = np.ascontiguousarray(weights.values[:, first:stop], self.dtype)
            piece = Weights(values, weights.bounds.clip(first, stop) - first, weights.targets)
            add_weighted_gram(self._gram.kernel, self._gather(rows[first:stop]), self._panels, piece, out)

    def _add_linear(self, rows: Array, weights: Weights, out: Array) -> None:
        """A weighted sum of dot products is one dot product."""
        normal = combined_rows(self._gram.X, rows, weights.values, self._frame)
        combined = gather_rows(kernel_matrix(normal), np.arange(1), Frame(0 * self._frame.centre), self.dtype)
        once = Weights(np.ones((1, 1), self.dtype), np.arange(2), weights.targets)
        add_weighted_gram(self._gram.kernel, combined, self._panels, once, out)


def combined_rows(X: Features, rows: Array, weights: Array, frame: Frame) -> Array:
    """weights @ (X[rows] − centre), in float64."""
    width = len(frame.centre)
    total, each = np.zeros((len(weights), width)), max(1, PIECE_ELEMENTS // width)
    for first in range(0, len(rows), each):
        piece = gather_rows(X, rows[first : first + each], frame, np.float64).values.reshape(-1, width)
        # Not a matrix product: BLAS would wake its threads.
        total += np.einsum("or,rk->ok", weights[:, first : first + each], piece)
    return total
