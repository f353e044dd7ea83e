"""Float32 images of rows, whose distances bound the true ones from below."""

import math
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from fastclf._features import Features, read_only
from fastclf._jobs import serial_blas
from fastclf.data._sampling import PIECE_ELEMENTS, sample_rows
from kernels_jit.gram import store_gram
from kernels_jit.kernel_functions import PLAIN, Kernel
from kernels_jit.packing import Frame, Panels, Rows, gather_rows, pack_panels
from kernels_jit.tile import DOT

Array = np.ndarray

_SAMPLE_ROWS, _PROBE_ROWS = 1500, 32
_MOST_COMPONENTS = 127
_DIRECT_COST = 10  # of one column of a distance by direct differences, in the tile's multiply-adds


class PlainScreen:
    """The rows X[order] themselves, rounded."""

    slack = 0.0  # of the squared distance's error beyond float32's, relative to the squared lengths

    def __init__(self, X: Features, order: Array, frame: Frame) -> None:
        self._X, self._order, self._frame = X, order, frame

    @cached_property
    def panels(self) -> Panels:
        return pack_panels(self._X, self._order, self._frame, np.float32)

    def images(self, queries: Features) -> Rows:
        return gather_rows(queries, np.arange(len(queries)), self._frame, np.float32)


class ProjectedScreen(PlainScreen):
    """For Euclidean distance: the leading principal components, and the length of what they leave."""

    def __init__(self, X: Features, order: Array, frame: Frame) -> None:
        super().__init__(X, order, frame)
        width, self._components = X.shape[1], self.components(X.shape[1])
        chosen = order[sample_rows(len(order), _SAMPLE_ROWS)]
        sample = gather_rows(X, chosen, frame, np.float64)
        self._sample = sample.values.reshape(-1, width)
        rows = self._sample[sample.norms < 1e30]  # an outlier's square would overflow
        basis = np.random.default_rng(0).standard_normal((width, self._components))
        with serial_blas():
            # Any orthonormal basis gives a true bound, so two rounds of subspace iteration are enough.
            for _ in range(2):
                basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
        self._basis = pack_panels(read_only(basis.T), np.arange(self._components), _unmoved(width), np.float64)
        self.slack = 3 * math.sqrt(4 * self._components * width * 2.0**-52)
        self._sample_images = self._project(X, chosen)

    @staticmethod
    def components(width: int) -> int:
        return min(_MOST_COMPONENTS, width // 4)

    def _project(self, X: Features, index: Array) -> Array:
        images, each = np.empty((len(index), self._components + 1), np.float32), -(-PIECE_ELEMENTS // X.shape[1])
        for first in range(0, len(index), each):
            rows = gather_rows(X, index[first : first + each], self._frame, np.float64)
            leading = np.empty((len(rows.norms), self._components))
            store_gram(Kernel(DOT, PLAIN), rows, self._basis, leading, np.arange(len(leading)))
            # An image that overflows is either far from the query, or passes the screen.
            with np.errstate(over="ignore", invalid="ignore"):
                rest = np.sqrt(np.maximum(rows.norms - np.einsum("rk,rk->r", leading, leading), 0))
                images[first : first + each, :-1], images[first : first + each, -1] = leading, rest
        return read_only(images)

    @cached_property
    def panels(self) -> Panels:
        images = self._project(self._X, self._order)
        return pack_panels(images, np.arange(len(images)), _unmoved(images.shape[1]), np.float32)

    def images(self, queries: Features) -> Rows:
        images = self._project(queries, np.arange(len(queries)))
        return gather_rows(images, np.arange(len(images)), _unmoved(images.shape[1]), np.float32)

    def pair_cost(self, queries: Features, k: int) -> float:
        """The multiply-adds for one query and row, estimated from a few queries against the sample."""
        width, sample = self._X.shape[1], self._sample
        probes = queries[sample_rows(len(queries), _PROBE_ROWS)]
        with np.errstate(all="ignore"):
            true = cdist((probes - self._frame.centre) * self._frame.scale, sample)
        bounds = cdist(self._project(read_only(probes), np.arange(len(probes))), self._sample_images)
        # A search spends much of its time with a radius wider than its last, and a query may be in the sample.
        rank = min(len(sample) - 1, 1 + 4 * k * len(sample) // len(self._order))
        passed = ~(bounds > np.partition(true, rank, axis=1)[:, rank, None])
        return self._components + float(passed.mean()) * width * _DIRECT_COST


def _unmoved(width: int) -> Frame:
    return Frame(np.zeros(width))
