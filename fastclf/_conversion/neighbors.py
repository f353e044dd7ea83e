"""Neighbour models. Each library builds its own index of the same rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import VALID_METRICS, VALID_METRICS_SPARSE

from fastclf._conversion.arguments import our_blank, their_blank, with_columns
from fastclf._namesakes import is_model_code
from fastclf.neighbors._remembered import LabelledSearch, TargetedSearch


def _given_labels(classes: Any, numbers: Any) -> Any:
    """From class numbers with a row for each of several outputs, or else a vector of them."""
    if not isinstance(classes, list):
        return classes[numbers]
    columns = [own[each] for own, each in zip(classes, numbers, strict=True)]
    is_mixed = len({column.dtype.kind for column in columns}) > 1
    return np.column_stack([column.astype(object) for column in columns] if is_mixed else columns)


def _metric_arguments(model: Any) -> dict[str, Any]:
    """Those that give its effective metric."""
    parameters = {name: value for name, value in model.effective_metric_params_.items() if value is not None}
    power = {"p": parameters.pop("p")} if model.effective_metric_ == "minkowski" else {}
    return {"metric": model.effective_metric_, "metric_params": parameters or None, **power}


def export(model: Any) -> Any:
    model._check_fitted()
    X, weights, changed = model._fit_X, model._sample_weight, _metric_arguments(model)
    if weights is not None and np.ptp(weights):
        raise ValueError("scikit-learn's neighbours take no sample_weight. Fit without it, or serve with fastclf.")
    metric = changed["metric"]
    if sparse.issparse(X) and isinstance(metric, str) and metric not in VALID_METRICS_SPARSE["brute"]:
        raise ValueError(f"scikit-learn has no {metric} distance for sparse rows. Fit on dense ones.")
    suits_tree = metric in VALID_METRICS["kd_tree"] and metric != "minkowski"
    if model.algorithm != "brute" and (sparse.issparse(X) or not suits_tree):
        changed["algorithm"] = "auto"
    if hasattr(model, "n_neighbors_"):
        changed["n_neighbors"] = model.n_neighbors_
    kind = next(filter(is_model_code, type(model).__mro__))  # for a search, that of the model which it tunes
    theirs, y = their_blank(kind, model, **changed), None
    if isinstance(model, LabelledSearch | TargetedSearch):
        y = _given_labels(model.classes_, model._labels) if isinstance(model, LabelledSearch) else model._targets.T
    return with_columns(theirs.fit(X.astype(np.float32) if X.dtype == np.float16 else X.copy(), y), model)


def adopt(kind: Any, theirs: Any) -> Any:
    model, y = our_blank(kind, theirs), None
    arguments = model.get_params(deep=False)
    if isinstance(model, LabelledSearch | TargetedSearch):
        y = _given_labels(theirs.classes_, theirs._y.T) if isinstance(model, LabelledSearch) else theirs._y
    vars(model).update(_metric_arguments(theirs))
    model.fit(theirs._fit_X if sparse.issparse(theirs._fit_X) else np.asarray(theirs._fit_X), y)
    vars(model).update(arguments)
    return with_columns(model, theirs)
