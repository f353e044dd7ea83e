"""Linear models, whose public attributes are laid out alike in both libraries."""

from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._conversion.arguments import our_blank, their_blank, with_columns
from fastclf._namesakes import namesake_of
from fastclf.linear._logistic import LogisticModel
from fastclf.linear._signs import SignClassifier
from fastclf.linear_model import LinearRegression, LogisticRegression, LogisticRegressionCV, Ridge, RidgeClassifier

_HIDDEN = {"C_": "_C_", "Cs_": "_Cs_"}  # from scikit-learn 1.10, the public names are properties that read these


def _fitted_attributes(model: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(model).items() if name.endswith("_") and not name.startswith("_")}


def _logistic_arguments(model: Any) -> dict[str, Any]:
    """So that a refit in scikit-learn solves the same problem."""
    is_search = isinstance(model, LogisticRegressionCV)
    changed: dict[str, Any] = {}
    if "alpha" not in signature(namesake_of(LogisticRegression)).parameters:
        if is_search and model._by_alphas():
            changed["Cs"] = model.Cs_
        elif not is_search and model.alpha != 1:
            changed["C"] = 1 / model.alpha if model.alpha else np.inf
    has_l1 = any(model.l1_ratios_) if is_search else model.l1_ratio
    if model.penalty == "none":
        changed["penalty"] = None
    if model.solver != "liblinear" and (has_l1 or model.penalty == "l1"):
        changed["solver"] = "saga"
    return changed


def _one_against_all(model: Any) -> Any:
    """scikit-learn's logistic regression has only the softmax."""
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import LabelBinarizer

    def binary() -> Any:
        is_search = isinstance(model, LogisticRegressionCV)
        changed = _logistic_arguments(model) | ({"C": float(np.ravel(model.C_)[0])} if is_search else {})
        return their_blank(namesake_of(LogisticRegression), model, **changed)

    theirs = with_columns(OneVsRestClassifier(binary()), model)
    theirs.label_binarizer_, theirs.classes_ = LabelBinarizer(sparse_output=True).fit(model.classes_), model.classes_
    theirs.estimators_ = [with_columns(binary(), model) for _ in model.classes_]
    for each, coef, intercept in zip(theirs.estimators_, model._dense_coef(), model.intercept_, strict=True):
        each.coef_, each.intercept_, each.classes_ = coef[None], intercept[None], np.arange(2)
    return theirs


def _binarizer(model: Any) -> Any:
    from sklearn.preprocessing import LabelBinarizer

    examples = model.classes_
    if model._indicator:
        dtype, sparse_type = model._indicator
        examples = (sparse_type or np.asarray)(np.eye(len(examples), dtype=dtype))
    return LabelBinarizer(pos_label=1, neg_label=-1).fit(examples)


def export(model: Any) -> Any:
    is_logistic, state = isinstance(model, LogisticModel), _fitted_attributes(model)
    if is_logistic and model._one_against_all and len(model.classes_) > 2:
        return _one_against_all(model)
    theirs = their_blank(namesake_of(type(model)), model, **(_logistic_arguments(model) if is_logistic else {}))
    if isinstance(model, SignClassifier):
        state["_label_binarizer"] = _binarizer(model)
    ours_alone = ["loss_curve_", *(("solver_", "n_iter_") if isinstance(model, LinearRegression) else ())]
    if is_logistic and "alphas" not in vars(theirs):
        ours_alone += ["alpha_", "alphas_"]
    if is_logistic and vars(theirs).keys() & {"alpha", "alphas"}:  # from 1.10
        state = {_HIDDEN.get(name, name): value for name, value in state.items()} | {"solver_": model.solver_}
    vars(theirs).update({name: value for name, value in state.items() if name not in ours_alone})
    return theirs


def _widened(table: Any) -> Any:
    return {name: _widened(each) for name, each in table.items()} if isinstance(table, dict) else table.astype(float)


def adopt(kind: Any, theirs: Any) -> Any:
    model, state = our_blank(kind, theirs), _fitted_attributes(theirs)
    if sparse.issparse(state["coef_"]):
        state["coef_"] = sparse.csr_matrix(state["coef_"])
    if isinstance(model, SignClassifier):
        labels = theirs._label_binarizer
        indicator = np.dtype(np.int64), sparse.csr_matrix if labels.sparse_input_ else None
        state |= {"classes_": labels.classes_, "_indicator": indicator if "multilabel" in labels.y_type_ else None}
    if isinstance(model, LogisticModel):
        # Before 1.8, liblinear fitted several classes, each against all others.
        state["_one_against_all"] = model.multi_class == "ovr" or model.solver == "liblinear"
        state.pop("solver_", None)
        state |= {name: vars(theirs)[hidden] for name, hidden in _HIDDEN.items() if hidden in vars(theirs)}
    if isinstance(model, LinearRegression | Ridge | RidgeClassifier):
        state.setdefault("solver_", "svd")
        if state.get("n_iter_") is None:
            state["n_iter_"] = np.ones(len(np.atleast_2d(theirs.coef_)), np.int32)
    state |= {name: _widened(state[name]) for name in ("alphas_", "coefs_paths_", "scores_") if name in state}
    model.__setstate__(state)
    return model
