"""Each search's held-out scores, in one form."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from fastclf._typing import Array
from fastclf.linear._lasso_cv import ElasticNetCV, LassoCV
from fastclf.linear._logistic_cv import LogisticRegressionCV
from fastclf.linear._ridge_cv import RidgeClassifierCV, RidgeCV
from fastclf.neighbors._neighbors_cv import KNeighborsClassifierCV, KNeighborsRegressorCV
from fastclf.svm._svc_cv import SVCCV


class ValidationCurve(NamedTuple):
    """`scores` are indexed by [fold, value]. `chosen` is None if the choice lies on another curve."""

    scores: Array
    chosen: float | None
    name: str = ""


class SearchScores(NamedTuple):
    parameter: str
    values: Array
    metric: str
    curves: list[ValidationCurve]
    by_rows: bool = False  # each "fold" is one row


def metric_of(model: Any) -> str:
    """The name of its score."""
    if model.scoring is None or model.scoring == "warn":
        return "accuracy" if is_classifier(model) else "R²"
    return model.scoring if isinstance(model.scoring, str) else getattr(model.scoring, "__name__", "score")


def search_of(model: Any) -> SearchScores:
    """For any search along one parameter."""
    if isinstance(model, KNeighborsClassifierCV | KNeighborsRegressorCV):
        return SearchScores("k", model.ks_, metric_of(model), [ValidationCurve(model.scores_, model.n_neighbors_)])
    if isinstance(model, SVCCV):
        curve = model.scores_.reshape(len(model.scores_), -1)
        if len(model.gammas_) == 1:
            return SearchScores("C", model.Cs_, metric_of(model), [ValidationCurve(curve, model.C_)])
        return SearchScores("gamma", model.gammas_, metric_of(model), [ValidationCurve(curve, model.gamma_)])
    if isinstance(model, LassoCV | ElasticNetCV):
        return _paths(model)
    if isinstance(model, LogisticRegressionCV):
        return _logistic(model)
    if isinstance(model, RidgeCV | RidgeClassifierCV):
        return _ridge(model)
    raise TypeError(
        f"validation needs a search of fastclf's, such as LassoCV or SVCCV, but the model is {type(model).__name__}."
    )


def _paths(model: Any) -> SearchScores:
    """Each L1 ratio has alphas of its own, so only the chosen one's curve is given."""
    ratios = np.ravel(getattr(model, "l1_ratio", 1))
    best, grids = np.abs(ratios - getattr(model, "l1_ratio_", 1)).argmin(), np.atleast_2d(model.alphas_)
    errors = np.reshape(model.mse_path_, (len(ratios), grids.shape[1], -1))[best].T
    curve = ValidationCurve(errors, model.alpha_, f"l1_ratio = {ratios[best]:g}" if len(ratios) > 1 else "")
    return SearchScores("alpha", grids[best % len(grids)], "mean squared error", [curve])


def _logistic(model: Any) -> SearchScores:
    scores, ratios = model.scores_, model.l1_ratios_
    if isinstance(scores, dict):  # the legacy layout, in which every class has the same table
        scores = np.atleast_3d(next(iter(scores.values()))).swapaxes(1, 2)
    name, values, chosen = ("alpha", model.alphas_, model.alpha_) if model._by_alphas() else ("C", model.Cs_, model.C_)
    chosen = float(np.ravel(chosen)[0])
    if len(ratios) == 1:
        return SearchScores(name, values, metric_of(model), [ValidationCurve(scores[:, 0], chosen)])
    best = np.abs(ratios - np.ravel(model.l1_ratio_)[0]).argmin()
    curves = [
        ValidationCurve(scores[:, k], chosen if k == best else None, f"l1_ratio = {ratio:g}")
        for k, ratio in enumerate(ratios)
    ]
    return SearchScores(name, values, metric_of(model), curves)


def _ridge(model: Any) -> SearchScores:
    alphas, chosen = np.ravel(model.alphas), np.ravel(model.alpha_)
    by_rows = model.cv is None and model.scoring is None
    if by_rows and hasattr(model, "cv_results_"):
        errors = model.cv_results_.reshape(len(model.cv_results_), -1, model.cv_results_.shape[-1])
        tables = errors.swapaxes(0, 1) if len(chosen) > 1 else errors.mean(axis=1)[None]
    elif hasattr(model, "_fold_scores"):
        tables = -model._fold_scores if by_rows else model._fold_scores
    else:
        raise ValueError(f"This {type(model).__name__} has kept no scores. Fit it again.")
    if tables.shape[-1] != len(alphas) or not np.isin(chosen, alphas).all():
        raise ValueError(f"alphas has changed since this {type(model).__name__} was fitted. Fit it again.")
    curves = [
        ValidationCurve(table, chosen[k], f"target {k}" if len(chosen) > 1 else "") for k, table in enumerate(tables)
    ]
    return SearchScores("alpha", alphas, "mean squared error" if by_rows else metric_of(model), curves, by_rows)
