"""What a model file holds of the kernel machines."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._features import read_only
from fastclf._gram.formula import KERNELS
from fastclf._stored import FLOAT64, StoredState, class_count, history, is_integer, require, stores
from fastclf.svm._classifier import MOST_CLASSES

_MOST_DEGREE = 1000
_SUPPORT = ("shape_fit_", "support_", "n_support_", "support_vectors_")
_MACHINE = ("_kernel", *_SUPPORT, "_dual", "_intercepts", "_normals", "fit_status_", "n_iter_")
_DERIVED = ("dual_coef_", "intercept_", "_gamma")


def _kernel(state: StoredState, *others: str) -> str:
    """The kernel of the fit, which `set_params` does not change."""
    kernel = state["_kernel"]
    require(type(kernel) is tuple and len(kernel) == 4, "_kernel is not a name, gamma, coef0 and degree")
    parts = StoredState(dict(zip(("kernel", "gamma", "coef0", "degree"), kernel, strict=True)))
    parts.number("gamma", 0)
    parts.number("coef0")
    if type(kernel[3]) is not bool:
        parts.integer("degree", 0, _MOST_DEGREE)
    return parts.choice("kernel", {*KERNELS, *others})


def _as_published(rows: Any) -> Any:
    return sparse.csr_matrix(rows) if sparse.issparse(rows) else rows


def _support(state: StoredState, classes: int, kernel: str) -> int:
    """The number of support vectors."""
    shape = state["shape_fit_"]
    require(type(shape) is tuple and len(shape) == 2 and all(map(is_integer, shape)), "shape_fit_ is not a shape")
    require(shape[0] > 0 and shape[1] == state.width, "shape_fit_ does not match n_features_in_")
    # Support vectors are then columns of the queries.
    require(kernel != "precomputed" or shape[0] == shape[1], "shape_fit_ of a precomputed kernel is not square")
    support = state.indices("support_", (None,), shape[0])
    require(len(np.unique(support)) == len(support), "support_ has a row twice")
    counts = state.indices("n_support_", (classes,), len(support) + 1)
    require(counts.sum() == len(support), "n_support_ does not add up to the length of support_")
    vectors = state.matrix("support_vectors_", (0, 0) if kernel == "precomputed" else (len(support), state.width))
    state["support_vectors_"] = _as_published(vectors)
    return len(support)


def _machine(state: StoredState, classes: int) -> None:
    """Regression counts as one class."""
    kernel, outputs = _kernel(state, "precomputed"), max(1, math.comb(classes, 2))
    dual = state.array("_dual", FLOAT64, (max(1, classes - 1), _support(state, classes, kernel)))
    intercepts = state.array("_intercepts", FLOAT64, (outputs,))
    if state["_normals"] is None:
        require(kernel != "linear" or sparse.issparse(state["support_vectors_"]), "_normals are missing")
    else:
        require(kernel == "linear", "_normals are given for a kernel that is not linear")
        state.array("_normals", FLOAT64, (outputs, state.width))
    state.number("_C", math.ulp(0), math.inf)
    state.integer("fit_status_", 0, 1)
    dual, intercepts = (-dual, -intercepts) if classes == 2 else (dual, intercepts.copy())
    state["dual_coef_"] = sparse.csr_matrix(dual) if sparse.issparse(state["support_vectors_"]) else read_only(dual)
    state["intercept_"], state["_gamma"] = intercepts, state["_kernel"][1]


@stores(*_MACHINE, fitted_C="_C", derived=_DERIVED)
def _regressor(state: StoredState) -> None:
    _machine(state, 1)
    state.integer("n_iter_")


@stores(derived=("offset_",))
def _offset(state: StoredState) -> None:
    state["offset_"] = -state["intercept_"]


@stores("_follows_libsvm")
def _conventions(state: StoredState) -> None:
    if "_follows_libsvm" in state:
        state.flag("_follows_libsvm")


@stores(*_MACHINE, "classes_", "class_weight_", fitted_C="_C", prob_a="probA_", prob_b="probB_", derived=_DERIVED)
def _classifier(state: StoredState) -> None:
    classes = class_count(state["classes_"])
    require(classes <= MOST_CLASSES, "classes_ has too many classes")
    _machine(state, classes)
    pairs = (math.comb(classes, 2),)
    state.indices("n_iter_", pairs)
    state.diagnostic("class_weight_", (classes,))
    state.array("probB_", FLOAT64, state.array("probA_", FLOAT64, pairs, (0,)).shape)


@stores("C_", "Cs_", "gamma_", "gammas_", "scores_", "best_score_")
def search(state: StoredState) -> None:
    Cs, gammas = state.array("Cs_", FLOAT64, (None,)), state.array("gammas_", FLOAT64, (None,))
    require(state.number("C_", 0) in Cs and state.number("gamma_", 0) in gammas, "C_ or gamma_ is not on the grid")
    state.diagnostic("scores_", (None, len(Cs), len(gammas)))
    state.diagnostic("best_score_", ())


@stores(
    "_kernel",
    "classes_",
    "_candidates",
    "component_indices_",
    "components_",
    "dual_coef_",
    "intercept_",
    "_theta",
    "n_iter_",
)
def _landmarks(state: StoredState) -> None:
    _kernel(state)
    classes, candidates = class_count(state["classes_"]), state.indices("_candidates", (None,))
    require((candidates[1:] > candidates[:-1]).all(), "_candidates do not rise")
    kept = state.indices("component_indices_", (None,))
    require(0 < len(kept) == len(np.intersect1d(kept, candidates)), "component_indices_ are not distinct candidates")
    state["components_"] = _as_published(state.matrix("components_", (len(kept), state.width)))
    outputs = 1 if classes == 2 else classes
    state.array("dual_coef_", FLOAT64, (outputs, len(kept)))
    state.array("intercept_", FLOAT64, (outputs,))
    state.array("_theta", FLOAT64, (outputs, len(kept) + 1))
    state.integer("n_iter_")


REGRESSOR = (history, _regressor)
ONE_CLASS = (*REGRESSOR, _offset)
CLASSIFIER = (history, _classifier, _conventions)
NYSTROEM = (history, _landmarks)
