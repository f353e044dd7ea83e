"""The one conditioning that centring cannot mend: far offsets in a model without an intercept."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastclf.data._sampling import SAMPLE_ROWS, column_medians, sample_rows
from fastclf.data._source import Source

_FARTHEST = 3e6  # offset over spread; its square is about all that float64's second moments resolve


def warn_of_parallel_columns(source: Source, farthest: float = _FARTHEST) -> None:
    """Two columns that are nearly constant point almost the same way, and a gap cannot see between them."""
    sample = source.take(sample_rows(source.shape[0], SAMPLE_ROWS)).X
    centre = column_medians(sample)
    offset = np.flatnonzero(centre)
    values = sample[:, offset].toarray() if sparse.issparse(sample) else sample[:, offset]
    with np.errstate(over="ignore", invalid="ignore"):
        spreads = np.abs(values - centre[offset]).mean(axis=0)
        far = np.abs(centre[offset]) > farthest * spreads
    if far.sum() > 1 and (varying := offset[far & (spreads > 0)]).size:
        warnings.warn(
            f"Column {varying[0]} of X lies over {farthest:.0e} times its spread from zero, and so does another. "
            "Without an intercept, rounding may hide the optimum. Centre X, or use fit_intercept=True.",
            ConvergenceWarning,
            stacklevel=2,
        )
