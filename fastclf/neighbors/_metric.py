"""What the arguments `metric`, `p` and `metric_params` mean, and which values each metric takes."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.validation import check_non_negative

from fastclf._estimator import not_built
from fastclf._features import as_dense, check_values
from fastclf._gram.formula import METRIC_ALIASES
from fastclf._solvers.neighbors.index import check_row_values
from fastclf._typing import Array, Features

POWERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": math.inf}
BOOLEAN = ("dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
SCANNED = (*BOOLEAN, "braycurtis", "canberra", "nan_euclidean")
_PLAIN = ("cosine", "precomputed", "sqeuclidean", "correlation", "haversine", "hamming", "jaccard")
# Each effective metric's parameters.
PARAMETERS: dict[str, set[str]] = {
    **{name: set() for name in (*POWERS, *SCANNED, *_PLAIN)},
    "minkowski": {"p", "w"},
    "seuclidean": {"V"},
    "mahalanobis": {"VI"},
}
_ALIASES = {**METRIC_ALIASES, "p": "minkowski", "infinity": "chebyshev", "sokalmichener": "rogerstanimoto"}


def effective_metric(estimator: Any, X: Features) -> tuple[Any, dict[str, Any]]:
    """The values of `effective_metric_` and `effective_metric_params_`."""
    metric, given = estimator.metric, dict(estimator.metric_params or {})
    if metric == "pyfunc" and not callable(metric := given.pop("func", None)):
        raise ValueError('metric="pyfunc" needs a function as "func" in metric_params.')
    if not isinstance(metric, str):
        return metric, given
    name, parameters = _ALIASES.get(metric, metric), {}
    if name not in PARAMETERS:
        raise ValueError(f"Metric {metric!r} not valid. Give a function, or one of {sorted(PARAMETERS)}.")
    if name == "minkowski" or name in POWERS:
        power: Any = POWERS.get(name) or given.pop("p", estimator.p)
        if not (isinstance(power, Real) and float(power) > 0):
            raise ValueError(f"The Minkowski metric needs a power p above 0, but p is {power!r}.")
        weights = given.pop("w", None)
        name = next((special for special in POWERS if POWERS[special] == power and weights is None), "minkowski")
        parameters = {"p": power, "w": _floats(weights)} if name == "minkowski" else {}
    elif name == "seuclidean":
        parameters = {"V": _floats(given.pop("V")) if "V" in given else _covariance(X, is_diagonal=True)}
    elif name == "mahalanobis":
        covariance, inverse = _floats(given.pop("V", None)), _floats(given.pop("VI", None))
        parameters = {"VI": _inverse(X, covariance) if inverse is None else inverse}
    if any(value is not None for value in given.values()):
        raise not_built(estimator, f"metric_params {sorted(given)} with metric={metric!r}")
    if fault := metric_fault(name, parameters, X.shape[1]):
        raise ValueError(f"The metric {name!r} cannot be used: {fault}.")
    return name, parameters


def _floats(values: Any) -> Array | None:
    return None if values is None else np.array(values, np.float64)


def _covariance(X: Features, is_diagonal: bool) -> Array:
    if X.shape[0] < 2:
        raise ValueError("This metric needs its metric_params, or more than 1 sample to estimate them from.")
    return as_dense(X).var(axis=0, ddof=1, dtype=np.float64) if is_diagonal else np.atleast_2d(np.cov(as_dense(X).T))


def _inverse(X: Features, covariance: Array | None) -> Array:
    covariance = _covariance(X, is_diagonal=False) if covariance is None else covariance
    try:
        return linalg.cho_solve(linalg.cho_factor(covariance), np.eye(len(covariance)))
    except ValueError as error:
        raise ValueError("The covariance matrix has no inverse. Drop dependent columns, or give VI.") from error


def _is_finite(values: Any, *shape: int) -> bool:
    is_shaped = type(values) is Array and values.dtype == float and values.shape == shape
    return is_shaped and bool(np.isfinite(values).all())


def metric_fault(metric: Any, parameters: dict[str, Any], width: int) -> str:
    """What keeps these from being an effective metric of so many columns; empty if nothing does."""
    if not isinstance(metric, str):
        return ""
    if PARAMETERS.get(metric) != parameters.keys():
        return "effective_metric_ and effective_metric_params_ give no metric"
    if metric == "haversine" and width != 2:
        return f"it is only valid in 2 dimensions, latitude and longitude, but X has {width}"
    if metric == "minkowski":
        power, weights = parameters["p"], parameters["w"]
        if not (isinstance(power, Real) and float(power) > 0):
            return "its power p is not above 0"
        if weights is not None and not (_is_finite(weights, width) and weights.min() >= 0):
            return f"w is not {width} finite weights that are not negative"
    if metric == "seuclidean" and not (_is_finite(parameters["V"], width) and parameters["V"].min() > 0):
        return f"V is not {width} positive variances, as when a column is constant"
    if metric == "mahalanobis" and not _is_finite(parameters["VI"], width, width):
        return f"VI is not a finite matrix of {width} by {width}"
    return ""


def stays_narrow(metric: Any, X: Any) -> bool:
    """Whether the metric's index reads X in its own type. A converted copy would be larger than the index."""
    types = {"cosine": ("f2",), "hamming": ("?", "u1"), "jaccard": ("?", "u1")}
    is_table = isinstance(X, np.ndarray) and not np.ma.isMA(X) and X.ndim == 2 and X.size > 0
    return is_table and isinstance(metric, str) and X.dtype in types.get(metric, ())


def check_rows(metric: Any, X: Features) -> None:
    if metric == "nan_euclidean":
        values = X.data if sparse.issparse(X) else X
        check_values(values[~np.isnan(values)])
        return
    check_row_values(X)
    if metric == "precomputed":
        check_non_negative(X, "the precomputed distances X")
