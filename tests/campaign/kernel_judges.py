"""Judges of kernel machines, by the optimality conditions of their duals, and of nearest neighbours."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from tests import reference
from tests.campaign.linear_judges import faults_of, weights_of
from tests.campaign.optimum import Problem

EPS = float(np.finfo(np.float64).eps)


def _dense(matrix):
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)


def _kernel(case, model, rows, columns):
    X, gamma = case.X, getattr(model, "gamma_", None) or model.gamma
    if isinstance(gamma, str):
        weights = np.broadcast_to(weights_of(case)[:, None], X.shape)
        X = X - X[weights[:, 0].argmax(), 0]
        variance = np.average((X - np.average(X, weights=weights)) ** 2, weights=weights)
        gamma = 1 / X.shape[1] if gamma == "auto" else 1 / (X.shape[1] * variance) if variance else 1
    return reference.kernel(model.kernel, case.X[columns], case.X[rows], gamma, model.coef0, model.degree).T


def _dual_faults(case, model, problem, rows, beta, decisions, plane, warned):
    """Of one problem, on these rows. `plane` is a linear kernel's θ."""
    epsilon, target, bounds = problem.epsilon, problem.y, problem.weights
    low, high = (-bounds, bounds) if problem.loss == "tube" else np.sort([0 * bounds, target * bounds], axis=0)
    if (beta < low * (1 + 1e-9)).any() or (beta > high * (1 + 1e-9)).any() or abs(beta.sum()) > 1e-6 * abs(beta).sum():
        yield "its dual coefficients are not feasible"
    if not np.isfinite(decisions).all():
        yield "its decisions are not finite"
    if warned:
        # The dual's zero has no decisions but the intercept, so a model that rounding has ruined shows in its loss.
        loss = replace(problem, X=decisions[:, None], ridge=0)
        if model.kernel != "sigmoid" and loss.value(np.array([[1.0, 0]])) > 1.01 * loss.value(loss.zero()):
            yield "its loss is above that of all zeros"
        return
    centred = replace(case, typed=case.X - np.median(case.X[rows], axis=0)) if plane is not None else case
    K = _kernel(centred, model, rows, rows[beta != 0])
    slope, rounding = target - K @ beta[beta != 0], 100 * EPS * (np.abs(K) @ np.abs(beta[beta != 0])).max(initial=0)
    # Where β sums to zero only within rounding, a linear kernel's decisions depend on the centre that is taken.
    rounding += (plane is not None) * abs(beta.sum()) * (case.X**2).sum(axis=1).max()
    # A bound is the product of C and the weights, in whichever order.
    least, most = reference.intercept_range(beta, slope, low * (1 - 1e-12), high * (1 - 1e-12), epsilon)
    offsets = decisions - (target - slope)
    slack = model.tol * 1.01 + min(rounding, 0.01 * np.ptp(target)) + 1e-9 * np.abs(target).max()
    if max(least - offsets.min(), offsets.max() - most, least - most) <= slack:
        return
    if plane is None:
        yield f"its KKT violation is {least - most:.3g}, and its decisions are {np.ptp(offsets):.3g} from its dual's"
    else:  # the dual cannot hold the coefficient of a huge column, so the primal decides
        yield from faults_of(problem, plane[None], False, EPS)


def _planes(model, count):
    return np.column_stack([_dense(model.coef_), model.intercept_]) if model.kernel == "linear" else [None] * count


def svr(case, model, warned):
    rows, beta = np.flatnonzero(weights_of(case)), np.zeros(len(case.y))
    beta[model.support_] = _dense(model.dual_coef_)[0]
    problem = Problem("tube", case.X, case.y, model.C * weights_of(case), ridge=1, epsilon=model.epsilon)
    return _dual_faults(
        case, model, problem, rows, beta[rows], model.predict(case.given(rows)), *_planes(model, 1), warned
    )


def one_class(case, model, warned):
    bounds, alpha = weights_of(case), np.zeros(len(case.y))
    rows, alpha[model.support_] = np.flatnonzero(bounds), _dense(model.dual_coef_)[0]
    if alpha.min() < 0 or (alpha > bounds).any() or not np.isclose(alpha.sum(), model.nu * bounds.sum(), rtol=1e-6):
        yield "its dual coefficients are not feasible"
    K, decisions = _kernel(case, model, rows, model.support_), model.decision_function(case.given(rows))
    sums, rounding = K @ alpha[model.support_], 100 * EPS * (np.abs(K) @ alpha[model.support_]).max()
    if not np.abs(decisions - sums - model.intercept_).max() <= 1e-6 + 10 * rounding:
        yield "its decisions are not those of its coefficients"
    least, most = reference.intercept_range(alpha[rows], -sums, 0 * bounds[rows], bounds[rows] * (1 - 1e-12), 0)
    if not warned and max(least - model.intercept_[0], model.intercept_[0] - most) > model.tol * 1.01 + rounding:
        yield f"its KKT violation is {least - most:.3g}"


def svc(case, model, warned):
    classes, bounds = len(model.classes_), getattr(model, "C_", None) or model.C
    bounds, dual = bounds * weights_of(case, model.class_weight), np.zeros((classes - 1, len(case.y)))
    dual[:, model.support_], sign = _dense(model.dual_coef_), -1 if classes == 2 else 1
    decisions = model.set_params(decision_function_shape="ovo").decision_function(case.given()).reshape(len(bounds), -1)
    pairs = list(zip(*np.triu_indices(classes, 1), strict=True))
    for t, ((a, b), plane) in enumerate(zip(pairs, _planes(model, len(pairs)), strict=True)):
        rows = np.flatnonzero(np.isin(case.y, (a, b)) & (bounds > 0))
        first = case.y[rows] == a
        beta = np.where(first, dual[b - 1, rows], dual[a, rows])
        problem = Problem("hinge", case.X[rows], sign * np.where(first, 1.0, -1.0), bounds[rows], ridge=1)
        yield from _dual_faults(case, model, problem, rows, beta, decisions[rows, t], plane, warned)
        # Only support vectors can be wrong when left out, so with few of them the decisions tell the classes apart.
        telling = all(np.mean(beta[side] != 0) < 0.2 for side in (first, ~first)) and case.weights is None
        if model.probability and telling and not warned and model.kernel != "sigmoid" and not model.probA_[t] < 0:
            yield f"the probabilities of classes {a} and {b} ignore decisions that separate them"
    if model.probability:
        shares = model.predict_proba(case.given())
        if not (np.allclose(shares.sum(axis=1), 1) and shares.min() >= 0):
            yield "its probabilities are not a distribution"
        if (model.predict(case.given()) != shares.argmax(axis=1)).any():
            yield "it does not predict the most probable class"


def svc_cv(case, model, warned):
    yield from svc(case, model, warned)
    (train, test), weights = case.folds[0], weights_of(case)
    arguments = {"C": model.C_, "gamma": model.gamma_, "kernel": model.kernel, "decision_function_shape": "ovo"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fold = replace(
            case, name="SVC", arguments=arguments, weights=weights * np.isin(np.arange(len(weights)), train), folds=None
        ).fitted()
    # Two fits within tol of the optimum may differ on a row near a boundary.
    decisions = np.abs(fold.decision_function(case.given(test))).reshape(len(test), -1)
    unclear = np.average(decisions.min(axis=1) < 0.1, weights=weights[test])
    right = np.average(fold.predict(case.given(test)) == case.y[test], weights=weights[test])
    score = model.scores_[0, list(model.Cs_).index(model.C_), 0]
    if not (warned or caught) and abs(score - right) > unclear + 1e-9:
        yield f"a fold's accuracy is {score:.4g}, but a refit gives {right:.4g}"


def nystroem(case, model, warned):
    """The model is the best within its landmarks' span."""
    landmarks, everyone = model.component_indices_, np.arange(len(case.y))
    K = _kernel(case, model, everyone, landmarks)
    decisions = model.decision_function(case.given()).reshape(len(K), -1)
    if (
        np.abs(decisions - K @ model.dual_coef_.T - model.intercept_).max()
        > 1e-6 + 1e3 * EPS * (np.abs(K) @ np.abs(model.dual_coef_.T)).max()
    ):
        yield "its decisions are not those of its coefficients"
    if not K[landmarks].any():
        return
    root = linalg.cholesky(K[landmarks])
    features, weights = linalg.solve_triangular(root, K.T, trans="T").T, weights_of(case, model.class_weight)
    theta = np.column_stack([model.dual_coef_ @ root.T, model.intercept_])
    for k, row in enumerate(theta, len(theta) == 1):
        problem = Problem("squared_hinge", features, np.where(case.y == k, 1.0, -1.0), weights, ridge=0.5 / model.C)
        yield from faults_of(problem, row[None], warned, EPS)


def _distances(case, model, queries, rows):
    if model.metric == "cosine":
        return reference.cosine_distances(case.X[queries], case.X[rows])
    if model.metric in ("sqeuclidean", "hamming"):
        return cdist(case.X[queries], case.X[rows], model.metric)
    p = np.inf if model.metric == "chebyshev" else model.p
    return np.vstack([reference.minkowski_distances(case.X[[query]], case.X[rows], p) for query in queries])


def _answers(case, found):
    """The vote or the mean of each row of neighbours."""
    if "Classifier" in case.name:
        return np.array([np.bincount(labels).argmax() for labels in case.y[found]])
    return case.y[found].mean(axis=1)


def neighbours(case, model, warned):
    queries = np.arange(0, len(case.y), 1 + len(case.y) // 20)
    table, (distances, found) = _distances(case, model, queries, slice(None)), model.kneighbors(case.given(queries))
    slack = {"rtol": 1e-6, "atol": 1e-7 if model.metric == "cosine" else 0}
    for ours in distances, np.take_along_axis(table, found, axis=1):
        if not np.allclose(ours, np.sort(table, axis=1)[:, : found.shape[1]], **slack):
            yield "its neighbours are not the nearest"
    if hasattr(model, "predict") and not np.allclose(model.predict(case.given(queries)), _answers(case, found)):
        yield "its predictions are not those of its neighbours"


def within_radius(case, model, warned):
    """The queries are training rows, so each has a neighbour, but for a row of zeros under the cosine."""
    queries = np.arange(0, len(case.y), 1 + len(case.y) // 20)
    table, slack = (
        _distances(case, model, queries, slice(None)),
        1e-6 * model.radius + 1e-7 * (model.metric == "cosine"),
    )
    for query, row, found in zip(queries, table, model.radius_neighbors(case.given(queries))[1], strict=True):
        if (row[found] > model.radius + slack).any() or (np.delete(row, found) < model.radius - slack).any():
            yield "its neighbours are not those within the radius"
        if len(found) and not np.allclose(model.predict(case.given([query])), _answers(case, found[None])):
            yield "its predictions are not those of its neighbours"


def neighbours_cv(case, model, warned):
    yield from neighbours(case, model, warned)
    arguments, scores = {**case.arguments, "n_neighbors": model.n_neighbors_}, []
    for train, test in case.folds:
        fold = replace(
            case, name=case.name[:-2], arguments=arguments, typed=case.typed[train], y=case.y[train], folds=None
        )
        scores.append(fold.fitted().score(case.given(test), case.y[test]))
    if not np.isclose(model.best_score_, np.mean(scores), rtol=1e-6):
        yield f"its best score is {model.best_score_:.6g}, but refits give {np.mean(scores):.6g}"
