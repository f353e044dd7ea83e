"""PCA as a lower bound on Euclidean distances: a row becomes its leading components and the norm of its residual.

That map is contractive for any orthonormal basis, so two steps of subspace iteration on a sample are enough.
"""

import math
from functools import partial, reduce

import numpy as np
from scipy.linalg import lu, qr

from fastclf._features import read_only
from fastclf._jobs import serial_blas
from fastclf._sources.sampling import sample_rows
from fastclf._typing import Array
from kernels_jit.neighbors.projection import packed_basis, project
from kernels_jit.neighbors.stored_rows import StoredRows
from kernels_jit.runtime import map_jobs

_SAMPLE_ROWS = 2000
_MAX_COMPONENTS = 191
_MOST_PIECES, _PIECE_COST = 16, 15_000_000  # of the sample, which are multiplied side by side


def component_count(width: int) -> int:
    return min(_MAX_COMPONENTS, width // 8 * 2 - 1)


def _components(basis: Array, rows: Array) -> Array:
    return rows @ basis


def _covariance_times(basis: Array, rows: Array) -> Array:
    return rows.T @ (rows @ basis)


class PcaProjection:
    """Rounding moves a projected row by at most `error` times the row's distance from the centre."""

    def __init__(self, stored: StoredRows, rows: Array, centre: Array) -> None:
        count = component_count(len(centre))
        sample = rows[sample_rows(len(rows), _SAMPLE_ROWS)]

        def unit_rows(index: Array) -> Array:
            """So that no outlier dominates, and float32 holds them."""
            centred = stored.take(index) - centre
            return (centred / np.sqrt(np.einsum("rc,rc->r", centred, centred))[:, None].clip(1e-150)).astype(np.float32)

        parts = np.array_split(sample, min(_MOST_PIECES, 1 + len(sample) * len(centre) * count // _PIECE_COST))
        with serial_blas():
            pieces, basis = list(map_jobs(unit_rows, parts)), unit_rows(sample[sample_rows(len(sample), count)]).T
            for _ in range(2):
                # An LU factor keeps the directions apart as well as QR does, in a tenth of the time.
                lower = lu(basis, permute_l=True, check_finite=False)[0]
                basis = reduce(np.add, map_jobs(partial(_covariance_times, lower), pieces))
            basis = qr(basis.astype(np.float64), mode="economic", check_finite=False)[0]
            components = np.concatenate(list(map_jobs(partial(_components, basis.astype(np.float32)), pieces)))
            components -= components.mean(axis=0)
            rotation = np.linalg.eigh((components.T @ components).astype(np.float64))[1]
            self._basis = packed_basis(read_only((basis @ rotation).T))
        self._centre, self.width = centre, count + 1
        self.error = math.sqrt(4 * count * len(centre) * 2.0**-52)

    def project(self, stored: StoredRows, rows: Array) -> Array:
        return read_only(project(stored, rows, self._centre, self._basis, self.width - 1))
