"""The table of kernel functions."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernels_jit import kernel_functions as curves
from kernels_jit import tile
from kernels_jit.kernel_functions import Kernel


class Bounds(NamedTuple):
    """For rows no longer than some reach: the largest kernel value, and its error in units of rounding."""

    largest: float
    error: float


class Formula(NamedTuple):
    """A kernel function. `bounds` takes its parameters and the rows' largest squared length."""

    measure: int
    curve: int
    bounds: Callable[[Kernel, float], Bounds]

    def kernel(self, gamma: float = 1, coef0: float = 0, degree: float = 1, offset: float = 0) -> Kernel:
        return Kernel(self.measure, self.curve, float(gamma), float(coef0), float(degree), float(offset))


def without_cancellation(kernel: Kernel, reach: float, most: float) -> Kernel:
    """The kernel by direct differences, if the expanded distance would cost more than `most` roundings."""
    cancels = kernel.measure == tile.EXPANDED and not kernel.gamma * reach <= most
    return kernel._replace(measure=tile.SQUARED) if cancels else kernel


def _plain_bounds(kernel: Kernel, reach: float) -> Bounds:
    return Bounds(reach, reach)


def _polynomial_bounds(kernel: Kernel, reach: float) -> Bounds:
    with np.errstate(over="ignore"):
        largest = float(np.float64(abs(kernel.gamma) * reach + abs(kernel.coef0)) ** kernel.degree)
    return Bounds(largest, (1 + kernel.degree) * largest)


def _sigmoid_bounds(kernel: Kernel, reach: float) -> Bounds:
    # Past the range of tanh, rounding no longer shows.
    return Bounds(1, 1 + min(kernel.gamma * reach, 1e6))


def _rbf_bounds(kernel: Kernel, reach: float) -> Bounds:
    return Bounds(1, 1 + (kernel.gamma * reach if kernel.measure == tile.EXPANDED else math.sqrt(kernel.gamma * reach)))


def _laplacian_bounds(kernel: Kernel, reach: float) -> Bounds:
    return Bounds(1, 1 + kernel.gamma * math.sqrt(reach))


KERNELS = {
    "linear": Formula(tile.DOT, curves.PLAIN, _plain_bounds),
    "poly": Formula(tile.DOT, curves.POWER, _polynomial_bounds),
    "rbf": Formula(tile.EXPANDED, curves.DECAY, _rbf_bounds),
    "laplacian": Formula(tile.MANHATTAN, curves.DECAY, _laplacian_bounds),
    "laplacian_l2": Formula(tile.SQUARED, curves.ROOT_DECAY, _laplacian_bounds),
    "sigmoid": Formula(tile.DOT, curves.TANH, _sigmoid_bounds),
}

DISTANCES = {
    "euclidean": Formula(tile.SQUARED, curves.ROOT, _plain_bounds),
    "sqeuclidean": Formula(tile.SQUARED, curves.PLAIN, _plain_bounds),
    "manhattan": Formula(tile.MANHATTAN, curves.PLAIN, _plain_bounds),
    "minkowski": Formula(tile.MINKOWSKI, curves.PLAIN, _plain_bounds),  # its degree is p
}
METRIC_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
