"""Judges of linear models. Each yields what it finds wrong. A fit that `warned` need only beat all zeros."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.metrics import r2_score

from tests.campaign.optimum import Problem, optimum

MOST_EXCESS = 1e-3


def theta_of(model):
    coef = np.atleast_2d(model.coef_).astype(np.float64)
    return np.column_stack([coef, np.broadcast_to(model.intercept_, len(coef))])


def weights_of(case, class_weight=None):
    weights = np.ones(len(case.y)) if case.weights is None else case.weights
    if class_weight is None:
        return weights
    totals = np.bincount(case.y, weights)
    return weights * (totals.mean() / totals)[case.y]


def resolution(case):
    """That of the coefficients which the case's X stands for."""
    return float(np.finfo(np.float32 if case.typed.dtype == np.float32 else np.float64).eps)


def _score_rounding(X, theta, eps):
    """From coefficients that are rounded by `eps`, or from a float64 sum of as many terms."""
    eps = max(eps, np.finfo(float).eps * np.sqrt(X.shape[1]))
    return eps * np.sqrt(theta[:, :-1] ** 2 @ (X**2).T + theta[:, -1:] ** 2)


def faults_of(problem, theta, warned, eps):
    """How far θ is above the optimum, beyond what rounding the optimum's coefficients by `eps` would cost."""
    value, at_zero = problem.value(theta), problem.value(problem.zero())
    if not value <= at_zero * (1 + MOST_EXCESS):
        yield f"its objective is {value / at_zero:.3g} times that of all zeros"
    elif not warned:
        best = optimum(problem, theta)
        if len(best) > 1:  # the rounding of a huge shift of all classes alike could pass for a lower objective
            best = best - (np.median if problem.l1 else np.mean)(best, axis=0)
        rounding = _score_rounding(problem.X, best, eps)
        # The barrier keeps its rows clear of a loss's corners, where rounding costs most.
        if "hinge" in problem.loss:
            value = problem.value(theta, 3 * rounding * problem.y)
        elif "tube" in problem.loss:
            value = problem.value(theta, (problem.y - problem.scores(theta)).clip(-3 * rounding, 3 * rounding))
        errors = rounding * np.random.default_rng(0).normal(size=(4, 1, len(problem.X)))
        least = max(problem.value(best, sign * each) for each in errors for sign in (0, 1, -1))
        # An exact fit has no objective to compare with.
        floor = (
            1e-12
            * problem.weights
            @ (problem.y - problem.y.mean()) ** 2
            * (problem.loss in ("squared", "squared_tube"))
        )
        if value > least * (1 + MOST_EXCESS) + floor:
            yield f"its objective is {value / least - 1:.3g} above the optimum, relatively"


def _against_all(problem, theta, warned, eps):
    """A row of θ for each class, or one row for the second of two."""
    for k, row in enumerate(theta, len(theta) == 1):
        yield from faults_of(replace(problem, y=np.where(problem.y == k, 1.0, -1.0)), row[None], warned, eps)


def _logistic_faults(problem, theta, one_against_all, warned, eps):
    if len(theta) == 1 or one_against_all:
        return _against_all(replace(problem, loss="sigmoid"), theta, warned, eps)
    return faults_of(problem, theta, warned, eps)


def logistic(case, model, warned, C=None, l1_ratio=None):
    C, ratio = C or model.C, model.l1_ratio if C is None else l1_ratio
    weights, theta, alone = weights_of(case, model.class_weight), theta_of(model), model.multi_class == "ovr"
    problem = Problem("softmax", case.X, case.y, weights, ratio / C, (1 - ratio) / C, model.fit_intercept)
    yield from _logistic_faults(problem, theta, alone, warned, resolution(case))
    scores = theta[:, :-1] @ case.X.T + theta[:, -1:]
    right = (
        expit(np.vstack([-scores, scores])) if len(theta) == 1 else softmax(log_expit(scores) if alone else scores, 0)
    )
    slack = 1e-6 + 20 * _score_rounding(case.X, theta, np.finfo(float).eps).max(axis=0)
    if not (np.abs(model.predict_proba(case.given()).T - right) <= slack).all():
        yield "its probabilities are not those of its coefficients"


def logistic_cv(case, model, warned):
    (ratio,), weights = model.l1_ratios, weights_of(case)
    yield from logistic(case, model, warned, float(model.C_[0]), ratio)
    (train, test), paths = case.folds[1], np.stack([each[1, :, 0] for each in model.coefs_paths_.values()], axis=1)
    C, scores = model.Cs_[-1], next(iter(model.scores_.values()))[1, :, 0]
    problem = Problem("softmax", case.X[train], case.y[train], weights[train], ratio / C, (1 - ratio) / C)
    yield from _logistic_faults(problem, paths[-1], False, warned, resolution(case))
    for theta, score in zip(paths, scores, strict=True):
        z = theta[:, :-1] @ case.X[test].T + theta[:, -1:]
        z = log_softmax(np.vstack([0 * z, z]) if len(z) == 1 else z, axis=0)
        own = z[case.y[test], np.arange(len(test))]
        lead = own - np.where(np.arange(len(z))[:, None] == case.y[test], -np.inf, z).max(axis=0)
        slack = 1e-9 + 100 * _score_rounding(case.X[test], theta, np.finfo(float).eps).max(axis=0)
        least, most = (np.average(lead > side * slack, weights=weights[test]) for side in (1, -1))
        if not least - 1e-9 <= score <= most + 1e-9:
            yield f"a fold's accuracy is {score:.4g}, but its model's is {least:.4g}"


def linear_svc(case, model, warned):
    strength = (1 if model.loss == "hinge" else 0.5) / model.C
    l1, ridge = (strength, 0) if model.penalty == "l1" else (0, strength)
    problem = Problem(model.loss, case.X, case.y, weights_of(case, model.class_weight), l1, ridge, model.fit_intercept)
    return _against_all(problem, theta_of(model), warned, resolution(case))


def linear_svr(case, model, warned):
    loss, strength = ("tube", 1 / model.C) if model.loss == "epsilon_insensitive" else ("squared_tube", 0.5 / model.C)
    problem = Problem(loss, case.X, case.y, weights_of(case), 0, strength, model.fit_intercept, epsilon=model.epsilon)
    return faults_of(problem, theta_of(model), warned, resolution(case))


def _squares(case, model, l1, ridge, rows=slice(None)):
    weights, positive = weights_of(case, getattr(model, "class_weight", None)), getattr(model, "positive", False)
    return Problem("squared", case.X[rows], case.y[rows], weights[rows], l1, ridge, model.fit_intercept, positive)


def ridge(case, model, warned):
    alpha = getattr(model, "alpha", getattr(model, "alpha_", 0))
    judge = _against_all if "Classifier" in case.name else faults_of
    return judge(_squares(case, model, 0, alpha), theta_of(model), warned, resolution(case))


def lasso(case, model, warned):
    total, ratio = getattr(model, "alpha", None) or model.alpha_, getattr(model, "l1_ratio", 1)
    total *= weights_of(case).sum()
    problem = _squares(case, model, total * ratio, total * (1 - ratio))
    return faults_of(problem, theta_of(model), warned, resolution(case))


def _held_out(case, problem, test, hint):
    """The optimum's predictions, and whether they stay when X changes in its last digits: else nothing is right."""
    shaken = replace(problem, X=problem.X * (1 + 4e-16 * np.random.default_rng(0).normal(size=problem.X.shape)))
    first, second = (
        optimum(each, hint)[0] @ np.pad(case.X[test], [(0, 0), (0, 1)], constant_values=1).T
        for each in (problem, shaken)
    )
    return first, np.abs(first - second).max() <= 1e-5 * np.abs(first - case.y[test]).max()


def ridge_cv(case, model, warned):
    yield from ridge(case, model, warned)
    weights, everyone, hint = weights_of(case), np.arange(len(case.y)), theta_of(model)
    if case.folds:
        fits = [
            _held_out(case, _squares(case, model, 0, model.alpha_, train), test, hint) for train, test in case.folds
        ]
        tests = [test for _, test in case.folds]
        right = np.mean(
            [r2_score(case.y[t], fit[0], sample_weight=weights[t]) for t, fit in zip(tests, fits, strict=True)]
        )
        if all(stable for _, stable in fits) and abs(model.best_score_ - right) > 1e-3 * (1 - right) + 1e-9:
            yield f"its best score is {model.best_score_:.6g}, but refits give {right:.6g}"
        return
    results = model.set_params(store_cv_results=True).fit(case.given(), case.y, case.weights).cv_results_
    errors = results[:, model.alphas.index(model.alpha_)].astype(np.float64)
    if np.isfinite(errors).all() and not np.isclose(-errors.mean(), model.best_score_, rtol=1e-4):
        yield "its best score is not the mean of its leave-one-out errors"
    farthest = (np.abs(case.X - np.median(case.X, axis=0)) / (case.X.std(axis=0) + 1e-300)).max(axis=1).argmax()
    for row in {0, farthest, errors.argmax()}:
        (fit,), stable = _held_out(case, _squares(case, model, 0, model.alpha_, everyone != row), [row], hint)
        right = weights[row] * (fit - case.y[row]) ** 2
        if stable and right < 1e38 and not abs(errors[row] - right) <= 1e-3 * max(right, np.median(errors)):
            yield f"row {row}'s leave-one-out error is {errors[row]:.6g}, but a refit gives {right:.6g}"


def lasso_cv(case, model, warned):
    yield from lasso(case, model, warned)
    (train, test), weights = case.folds[0], weights_of(case)
    # Only independent columns make the optimum, and so the held-out error, unique.
    centred = (case.X - np.median(case.X[train], axis=0))[train][weights[train] > 0]
    if (
        warned
        or np.linalg.cond(np.column_stack([centred / (np.abs(centred).max(axis=0) + 1e-300), np.ones(len(centred))]))
        > 1e3
        or len(centred) < 2 * centred.shape[1]
    ):
        return
    total, ratio = model.alphas_[2] * weights[train].sum(), getattr(model, "l1_ratio", 1)
    problem = _squares(case, model, total * ratio, total * (1 - ratio), train)
    theta = optimum(problem, theta_of(model))[0]
    # The barrier leaves no exact zeros, and a held-out outlier would magnify what it leaves.
    origin = np.median(case.X[train], axis=0) * model.fit_intercept
    is_left = np.abs(theta[:-1]) * np.abs(problem.X - origin).max(axis=0) <= 1e-4 * case.y[train].std()
    theta[-1] += theta[:-1] @ (origin * is_left)
    theta[:-1] *= ~is_left
    right = np.average((case.X[test] @ theta[:-1] + theta[-1] - case.y[test]) ** 2, weights=weights[test])
    if not np.isclose(model.mse_path_[2, 0], right, rtol=0.05):
        yield f"a fold's error is {model.mse_path_[2, 0]:.6g}, but a refit gives {right:.6g}"
