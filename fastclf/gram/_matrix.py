"""A whole kernel or distance matrix, in memory."""

from typing import Any

import numpy as np

from fastclf._features import check_values, checked_matrix
from fastclf._jobs import threads_for
from fastclf.gram._formula import Formula
from fastclf.gram._tiled import TiledGram
from kernels_jit.kernel_functions import DECAY, POWER

_SINGLE_CANCELLATION = 4  # float32 has few digits to spare


def pairwise_matrix(
    formula: Formula, X: Any, Y: Any, n_jobs: int | None, gamma: float | None = None, **parameters: float
) -> np.ndarray:
    """The formula's value for every row of X with every row of Y, which is X if it is None."""
    X = checked_matrix(X, "X")
    Y = X if Y is None else checked_matrix(Y, "Y")
    if X.shape[1] != Y.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features, but Y has {Y.shape[1]}: their widths must be equal.")
    largest = max(check_values(X), check_values(Y, "Y"))
    kernel = formula.kernel(1 / X.shape[1] if gamma is None else gamma, **parameters)
    dtype = np.result_type(X.dtype, Y.dtype)
    with threads_for(n_jobs):
        gram = TiledGram(X, formula, kernel, cancellation=_SINGLE_CANCELLATION if dtype == np.float32 else 100)
        # Float32 rows near either end of their range are worked on in float64.
        precision = dtype if gram.fits_float32 and largest < 1e15 else np.float64
        out, rows = np.empty((X.shape[0], Y.shape[0]), precision), np.arange(X.shape[0])
        gram.columns(np.arange(Y.shape[0]), precision, Y, as_stored=True).store(rows, out, rows)
    if Y is X and kernel.curve == DECAY:
        np.fill_diagonal(out, 1)
    with np.errstate(over="ignore"):
        out = out.astype(dtype, copy=False)
    # Looking at the result would cost a third of computing it, so only where a bound leaves doubt.
    doubtful = kernel.degree % 1 or not formula.bounds(kernel, X.shape[1] * 4 * largest**2).largest < float(
        np.finfo(dtype).max
    )
    if doubtful and not np.isfinite([out.max(), out.min()]).all():
        cause = "gamma and degree: a base is negative or its power too large" if kernel.curve == POWER else "X"
        raise ValueError(f"The result has values that {dtype} cannot hold. Check {cause}.")
    return out
