"""What a model file holds of the neighbour models: their rows and targets. The index is built anew."""

from typing import Any

import numpy as np
from scipy import sparse

from fastclf._features import LARGEST_VALUE, read_only
from fastclf._stored import FLOAT64, StoredState, class_count, is_number, is_scalar, require, stores
from fastclf.neighbors._metric import PARAMETERS, check_rows, metric_fault, stays_narrow


def _metric(state: StoredState) -> str:
    metric, parameters = state.choice("effective_metric_", PARAMETERS), state["effective_metric_params_"]
    require(type(parameters) is dict, "effective_metric_params_ is not a table")
    require(is_number(parameters.get("p", 1)), "effective_metric_params_ has a power that is no number")
    fault = metric_fault(metric, parameters, state.width)
    require(not fault, f"effective_metric_params_ do not suit {metric}: {fault}")
    return metric


def _rows(state: StoredState, metric: str) -> Any:
    shape = None, state.width
    if metric in ("hamming", "jaccard") and stays_narrow(metric, state["_fit_X"]):
        return state.array("_fit_X", (np.bool_, np.uint8), shape)
    if metric != "nan_euclidean":
        return state.matrix("_fit_X", shape)
    check_rows(metric, X := state.matrix("_fit_X", shape, largest=None))
    return X


def _widen_half(attributes: dict[str, Any]) -> None:
    """Model files have no float16 rows. float32 holds them exactly."""
    if isinstance(X := attributes.get("_fit_X"), np.ndarray) and X.dtype == np.float16:
        attributes["_fit_X"] = X.astype(np.float32)


@stores(
    "_sample_weight",
    rows="_fit_X",
    metric="effective_metric_",
    metric_params="effective_metric_params_",
    derived=("n_samples_fit_",),
    prepare=_widen_half,
)
def training_rows(state: StoredState) -> None:
    X = _rows(state, metric := _metric(state))
    rows, values = X.shape[0], X.data if sparse.issparse(X) else X
    require(rows, "_fit_X has no rows")
    if metric == "precomputed":
        require(rows == state.width and values.min(initial=0) >= 0, "_fit_X is not a square matrix of distances")
    if state["_sample_weight"] is not None:
        weights = state.array("_sample_weight", FLOAT64, (rows,))
        require(weights.min() >= 0 and weights.any(), "_sample_weight is negative, or all zero")
    state["_fit_X"], state["n_samples_fit_"] = X if sparse.issparse(X) else read_only(X), rows


@stores()
def unweighted(state: StoredState) -> None:
    require(state["_sample_weight"] is None, "_sample_weight is given for a model that takes none")


@stores("classes_", "_labels", "outputs_2d_")
def class_labels(state: StoredState) -> None:
    rows, classes = state["n_samples_fit_"], state["classes_"]
    if not state.flag("outputs_2d_"):
        state.indices("_labels", (rows,), class_count(classes))
        return
    require(type(classes) is list and len(classes) > 1, "classes_ is not a list with several outputs")
    for each, labels in zip(classes, state.indices("_labels", (len(classes), rows)), strict=True):
        require(labels.max() < class_count(each, least=1), "_labels has a value out of range")


@stores("outlier_label_")
def outlier_labels(state: StoredState) -> None:
    if (labels := state["outlier_label_"]) is not None:
        outputs = len(state["classes_"]) if state["outputs_2d_"] else 1
        is_sound = type(labels) is list and len(labels) == outputs and all(map(is_scalar, labels))
        require(is_sound, "outlier_label_ is not a label for each output")


@stores("_targets")
def targets(state: StoredState) -> None:
    rows = state["n_samples_fit_"]
    require(state.array("_targets", FLOAT64, (rows,), (None, rows), largest=LARGEST_VALUE).size, "_targets is empty")


@stores("n_neighbors_", "ks_", "scores_", "best_score_")
def search(state: StoredState) -> None:
    ks = state.indices("ks_", (None,))
    require(state.integer("n_neighbors_", 1, state["n_samples_fit_"]) in ks, "n_neighbors_ is not among ks_")
    state.diagnostic("scores_", (None, len(ks)))
    state.diagnostic("best_score_", ())
