"""Kernel and distance matrices, with the names and defaults of `sklearn.metrics.pairwise`.

Entry [i, j] compares X[i] with Y[j], or with X[j] if there is no Y. The result is float32 if both are.
"""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions, validate_params

from fastclf._jobs import N_JOBS
from fastclf.gram._formula import DISTANCES, KERNELS, METRIC_ALIASES
from fastclf.gram._matrix import pairwise_matrix

__all__ = [
    "laplacian_kernel",
    "linear_kernel",
    "pairwise_distances",
    "polynomial_kernel",
    "rbf_kernel",
    "sigmoid_kernel",
]

_FINITE = [Interval(Real, None, None, closed="neither")]
_checked = validate_params(
    {
        "gamma": [Interval(Real, 0, None, closed="left"), None],
        "degree": [Interval(Real, 0, None, closed="left")],
        "coef0": _FINITE,
        "offset": _FINITE,
        "norm": [StrOptions({"l1", "l2"})],
        "metric": [StrOptions({*DISTANCES, *METRIC_ALIASES})],
        "n_jobs": N_JOBS,
    },
    prefer_skip_nested_validation=True,
)


@_checked
def linear_kernel(
    X: Any, Y: Any = None, dense_output: bool = True, *, offset: float = 0, n_jobs: int | None = None
) -> np.ndarray:
    """x·y + offset. `dense_output` only concerns sparse input."""
    return pairwise_matrix(KERNELS["linear"], X, Y, n_jobs, offset=offset)


@_checked
def polynomial_kernel(
    X: Any,
    Y: Any = None,
    degree: float = 3,
    gamma: float | None = None,
    coef0: float = 1,
    *,
    offset: float = 0,
    n_jobs: int | None = None,
) -> np.ndarray:
    """(gamma x·y + coef0)^degree + offset. The default gamma is 1 / columns."""
    return pairwise_matrix(KERNELS["poly"], X, Y, n_jobs, gamma, coef0=coef0, degree=degree, offset=offset)


@_checked
def rbf_kernel(X: Any, Y: Any = None, gamma: float | None = None, *, n_jobs: int | None = None) -> np.ndarray:
    """exp(−gamma ‖x − y‖²). The default gamma is 1 / columns."""
    return pairwise_matrix(KERNELS["rbf"], X, Y, n_jobs, gamma)


@_checked
def laplacian_kernel(
    X: Any, Y: Any = None, gamma: float | None = None, *, norm: str = "l1", n_jobs: int | None = None
) -> np.ndarray:
    """exp(−gamma ‖x − y‖) in the "l1" or "l2" norm. The default gamma is 1 / columns."""
    return pairwise_matrix(KERNELS["laplacian" if norm == "l1" else "laplacian_l2"], X, Y, n_jobs, gamma)


@_checked
def sigmoid_kernel(
    X: Any, Y: Any = None, gamma: float | None = None, coef0: float = 1, *, n_jobs: int | None = None
) -> np.ndarray:
    """tanh(gamma x·y + coef0). The default gamma is 1 / columns."""
    return pairwise_matrix(KERNELS["sigmoid"], X, Y, n_jobs, gamma, coef0=coef0)


@_checked
def pairwise_distances(X: Any, Y: Any = None, metric: str = "euclidean", *, n_jobs: int | None = None) -> np.ndarray:
    """Distances by direct differences, so that they are accurate far from the origin too."""
    return pairwise_matrix(DISTANCES[METRIC_ALIASES.get(metric, metric)], X, Y, n_jobs)
