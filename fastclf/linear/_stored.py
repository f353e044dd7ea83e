"""What a model file holds of the linear models."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._stored import (
    FINITE,
    FLOAT64,
    FLOATS,
    INTEGERS,
    Shape,
    StoredState,
    checked_array,
    class_count,
    history,
    is_integer,
    is_number,
    require,
    stores,
)

# Prediction densifies sparse coefficients. These limits keep a small file from standing for a huge dense array.
_FREE_ELEMENTS, _MOST_GROWTH = 1 << 25, 1024
_REAL = tuple(np.dtype(code).type for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"))
_SPARSE_TYPES = {
    f"{layout}_{style}": getattr(sparse, f"{layout}_{style}")
    for layout in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
    for style in ("array", "matrix")
}


def _may_stay_sparse(coef: Any) -> bool:
    return math.prod(map(int, coef.shape)) <= max(_FREE_ELEMENTS, _MOST_GROWTH * coef.nnz)


def _prepare_coefficients(attributes: dict[str, Any]) -> None:
    coef: Any = attributes.get("coef_")
    if sparse.issparse(coef) and not _may_stay_sparse(coef):
        attributes["coef_"], attributes["sparsified"] = coef.toarray(), True


def _outputs(state: StoredState) -> int:
    return state["coef_"].shape[0] if state["coef_"].ndim == 2 else 1


@stores("coef_", "intercept_", "sparsified", prepare=_prepare_coefficients)
def _coefficients(state: StoredState) -> None:
    if sparse.issparse(coef := state["coef_"]):
        require(_may_stay_sparse(state.matrix("coef_", (None, state.width), FINITE)), "coef_ is too large and sparse")
    else:
        state.array("coef_", FLOATS, (state.width,), (None, state.width))
    require(_outputs(state), "coef_ has no rows")
    if is_number(state["intercept_"]):
        state.number("intercept_")
    else:
        state.array("intercept_", FLOATS, (_outputs(state),))
    if sparse.issparse(coef) or ("sparsified" in state and state.pop("sparsified") is True):
        state["coef_"] = sparse.csr_matrix(coef)


@stores("classes_")
def classes(state: StoredState) -> None:
    count = class_count(state["classes_"])
    one_score = count == 2 and state.attributes.get("_indicator") is None
    require(_outputs(state) == (1 if one_score else count), f"coef_ has the wrong number of rows for {count} classes")


def _prepare_indicator(attributes: dict[str, Any]) -> None:
    if indicator := attributes.get("_indicator"):
        dtype, kind = indicator
        attributes["_indicator"] = np.empty(0, dtype), kind and kind.__name__


@stores("_indicator", prepare=_prepare_indicator)
def label_matrix(state: StoredState) -> None:
    """The types of a multilabel y. An empty array stands for the dtype, and a name for the sparse class."""
    if (indicator := state["_indicator"]) is not None:
        require(type(indicator) is tuple and len(indicator) == 2, "_indicator is not a pair")
        dtype, kind = checked_array("_indicator", indicator[0], _REAL, (0,)).dtype, indicator[1]
        require(kind is None or (type(kind) is str and kind in _SPARSE_TYPES), "_indicator names no sparse class")
        state["_indicator"] = dtype, _SPARSE_TYPES.get(kind)


@stores("n_iter_")
def iterations(state: StoredState) -> None:
    counts = state["n_iter_"]
    if type(counts) is list:
        require(len(counts) == _outputs(state) and all(map(is_integer, counts)), "n_iter_ has not one count a target")
    elif is_integer(counts):
        state.integer("n_iter_")
    else:
        state.array("n_iter_", INTEGERS, (1,), (_outputs(state),))


def _prepare_losses(attributes: dict[str, Any]) -> None:
    if "loss_curve_" in attributes:
        attributes["loss_curve_"] = np.array(attributes["loss_curve_"], np.float64)


@stores("loss_curve_", prepare=_prepare_losses)
def loss_curve(state: StoredState) -> None:
    if "loss_curve_" in state:
        state["loss_curve_"] = state.array("loss_curve_", FLOAT64, (None,), largest=None).tolist()


@stores("_one_against_all")
def multi_class(state: StoredState) -> None:
    state.flag("_one_against_all")


@stores("solver_")
def _solver(state: StoredState) -> None:
    require(isinstance(state["solver_"], str), "solver_ is not text")


@stores("rank_", "singular_")
def rank(state: StoredState) -> None:
    if "rank_" in state or "singular_" in state:
        state.integer("rank_", 0, len(state.array("singular_", FLOATS, (None,), largest=None)))


@stores("dual_gap_")
def dual_gap(state: StoredState) -> None:
    state.diagnostic("dual_gap_", (), (_outputs(state),))


@stores("alpha_", "best_score_", "cv_results_", "_fold_scores")
def ridge_search(state: StoredState) -> None:
    outputs = _outputs(state)
    state.diagnostic("alpha_", (), (outputs,))
    state.diagnostic("best_score_", np.shape(state["alpha_"]))
    if "cv_results_" in state:
        state.diagnostic("cv_results_", (None, None), (None, outputs, None))
    if "_fold_scores" in state:
        state.diagnostic("_fold_scores", (np.size(state["alpha_"]), None, None))


@stores("alpha_", "alphas_", "mse_path_")
def lasso_search(state: StoredState) -> None:
    alphas = state.array("alphas_", FLOAT64, (None,))
    require(state.number("alpha_", 0) in alphas, "alpha_ is not among alphas_")
    state.diagnostic("mse_path_", (len(alphas), None), (len(alphas),), *[(None,), ()] * (len(alphas) == 1))


@stores("alpha_", "alphas_", "mse_path_", "l1_ratio_")
def elastic_net_search(state: StoredState) -> None:
    alphas = state.array("alphas_", FLOAT64, (None,), (None, None))
    require(state.number("alpha_", 0) in alphas, "alpha_ is not among alphas_")
    state.number("l1_ratio_", 0, 1)
    state.diagnostic("mse_path_", *((None,) * axes for axes in range(4)))


@stores("C_", "Cs_", "alpha_", "alphas_", "l1_ratio_", "l1_ratios_", "coefs_paths_", "scores_", "n_iter_")
def logistic_search(state: StoredState) -> None:
    Cs = state.array("Cs_", _REAL, (None,), largest=None)
    ratios = state.array("l1_ratios_", (*_REAL, object), (None,))
    unset = ratios.dtype == object
    require(len(Cs) and (Cs > 0).all(), "Cs_ is not a list of positive numbers")
    require(len(ratios) == 1 and ratios[0] is None if unset else len(ratios), "l1_ratios_ is not a list of numbers")
    if "alphas_" in state:  # older files have neither
        alphas = state.array("alphas_", _REAL, Cs.shape, largest=None)
        require((alphas >= 0).all(), "alphas_ has a value that is negative or NaN")
        state.diagnostic("alpha_", (), (_outputs(state),))
    if type(state["scores_"]) is dict:
        _legacy_search(state, (len(Cs),) if unset else (len(Cs), len(ratios)))
        return
    grid = state.array("scores_", FLOAT64, (None, len(ratios), len(Cs)), largest=None).shape
    state.array("coefs_paths_", FLOAT64, *_path_shapes(state, (*grid, _outputs(state))))
    state.indices("n_iter_", grid)
    state.number("C_", 0, math.inf)
    state.number("l1_ratio_", 0, 1)


def _path_shapes(state: StoredState, grid: Shape) -> list[Shape]:
    return [(*grid, state.width), (*grid, state.width + 1)]


def _legacy_search(state: StoredState, penalties: Shape) -> None:
    """scikit-learn's older layout, with a dict of tables by class."""
    outputs = _outputs(state)
    grid = state.indices("n_iter_", (1, None, *penalties)).shape[1:]
    for name, shapes, largest in (("scores_", [grid], None), ("coefs_paths_", _path_shapes(state, grid), FINITE)):
        tables = state[name]
        require(type(tables) is dict and len(tables) == outputs, f"{name} does not have a table for each model")
        found = {checked_array(name, table, FLOAT64, *shapes, largest=largest).shape for table in tables.values()}
        require(len(found) == 1, f"{name} has tables of several shapes")
    require((state.array("C_", FLOAT64, (outputs,), largest=None) > 0).all(), "C_ is not positive")
    shares = state.array("l1_ratio_", (np.float64, object), (outputs,))
    require(shares.dtype != object or all(share is None for share in shares), "l1_ratio_ is not a list of numbers")


MODEL = (history, _coefficients)
LEAST_SQUARES = (*MODEL, iterations, loss_curve, _solver)
