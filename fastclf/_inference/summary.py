"""`summary`: from a model or a pipeline and its training rows to a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from fastclf._conversion import parts_of
from fastclf._features import checked_features, unnamed
from fastclf._inference.table import Summary
from fastclf._jobs import serial_blas, threads_for
from fastclf._solvers import covariance
from fastclf._sources.answering import layout_of
from fastclf._sources.mapped import Mapped
from fastclf._sources.opening import is_elsewhere, opened
from fastclf._sources.source import Chunk, Dataset
from fastclf._sources.training import classified, present_classes, regressed
from fastclf._typing import Array
from fastclf.encoding._encoder import ColumnEncoder
from fastclf.linear._least_squares import LinearRegression
from fastclf.linear._logistic import LogisticRegression

_MOST_COEFFICIENTS = 10_000  # whose Hessian takes 800 MB
_MOST_NAMED = 10
_ROUNDING = {np.dtype(np.float32): 1e-2, np.dtype(np.float64): 1e-7}  # of the predictions, that coef_'s type allows
_BIASED = (
    "A penalty pulls the coefficients towards zero by an unknown amount, so tests and intervals around them would be "
    "wrong. Fit LinearRegression, or LogisticRegression(C=np.inf)."
)


def summary(
    model: Any, X: Any, y: Any = None, *, sample_weight: Any = None, robust: bool = False, level: float = 0.95
) -> Summary:
    """Each coefficient's standard error, test statistic, p-value and interval, with the intercept first.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted `LinearRegression` or unpenalised `LogisticRegression`, or a pipeline that ends in one.
    X : array, sparse matrix, frame, source or Dask collection
        The rows that it was fitted on.
    y : array, optional
        Their targets. A source brings its own.
    sample_weight : array, optional
        Those of the fit. A row of weight 3 counts as three rows.
    robust : bool
        Whether the errors are HC0's, which allow each row a variance of its own.
    level : float
        The intervals' confidence.

    Returns
    -------
    Summary
        It has `names`, `coef`, `std_err`, `statistic`, `p_value`, `interval` and `to_frame()`, and prints as a table.
    """
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, but is {level!r}.")
    front, estimator = parts_of(model)
    _check_model(estimator)
    for step in front:
        X = step.transform(X)
    names, theta = _names(front, estimator), estimator._theta()
    references = _referenced(front[-1], theta, estimator.fit_intercept) if front else []
    kept, against = np.setdiff1d(np.arange(len(names)), references).astype(np.intp), [names[k] for k in references]
    names, theta = [names[k] for k in kept], theta[:, [*kept, -1]]
    with threads_for(estimator.n_jobs), serial_blas(), _rows(estimator, X, y, sample_weight) as rows:
        total = sum(rows.map_labels(lambda labels, weights: len(labels) if weights is None else weights.sum()))
        if total <= len(names) + estimator.fit_intercept:
            count = len(names) + estimator.fit_intercept
            raise ValueError(f"Standard errors need more rows than coefficients, but there are {total:g} for {count}.")
        if len(kept) < rows.shape[1]:
            rows = Mapped(rows, partial(_columns, kept), width=len(kept))
        estimate = _estimate(estimator, rows, theta, names, bool(robust))
    title = f"{type(estimator).__name__} on {total:,.10g} rows; {'HC0' if robust else 'plain'} errors"
    return _table(estimator, estimate, names, title, float(level), against)


def _check_model(model: Any) -> None:
    name = type(model).__name__
    if not isinstance(model, LinearRegression | LogisticRegression):
        reason = f" {_BIASED}" * hasattr(model, "coef_")
        raise ValueError(f"summary is for LinearRegression and unpenalised LogisticRegression, not {name}.{reason}")
    if isinstance(model, LinearRegression):
        if model.positive:
            raise ValueError("With positive=True a coefficient may rest on its bound, where it has no normal error.")
        if len(model._theta()) > 1:
            raise ValueError("summary takes a model of one target. Fit one for each.")
    elif any(model._penalty()):
        raise ValueError(f"This {name} is penalised. {_BIASED}")
    elif model.class_weight is not None:
        raise ValueError("class_weight counts rows that were never observed, so the errors would be wrong.")
    elif model._one_against_all and len(model.classes_) > 2:
        raise ValueError('multi_class="ovr" has no joint likelihood. Fit the multinomial model, or each class alone.')
    if (count := model._theta().size) > _MOST_COEFFICIENTS:
        raise ValueError(f"summary takes up to {_MOST_COEFFICIENTS:,} coefficients, but the model has {count:,}.")


def _names(front: list[Any], model: Any) -> list[str]:
    names = None
    for step in front:
        try:
            names = step.get_feature_names_out(names)
        except AttributeError:  # it, or one of its parts, has no names
            names = None
    names = getattr(model, "feature_names_in_", names)
    return [f"x{k}" for k in range(model.n_features_in_)] if names is None else list(map(str, names))


def _referenced(step: Any, theta: Array, has_intercept: bool) -> list[int]:
    """A column's categories sum to 1, so one is a reference, and in θ it joins the intercept. These are their features.

    Without an intercept, the first column's categories stand in for it.
    """
    if not isinstance(step, ColumnEncoder):
        return []
    groups = list(zip(pairwise(step._coder.starts.tolist()), step._coder.categories, strict=True))
    level, references = slice(-1, None) if has_intercept or not groups else slice(*groups.pop(0)[0]), []
    for (first, end), categories in groups:
        references.append(first + (categories.codes.get("") == 0 and end - first > 1))  # missing is a poor one
        theta[:, level] += theta[:, references[-1:]]
        theta[:, first:end] -= theta[:, references[-1:]]
    return references


def _columns(kept: Array, chunk: Chunk) -> Chunk:
    X = chunk.X[:, kept]
    return chunk._replace(X=np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X.sorted_indices())


@contextmanager
def _rows(model: Any, X: Any, y: Any, weights: Any) -> Iterator[Dataset]:
    def labelled(X: Any, y: Any, weights: Any) -> Dataset:
        if isinstance(model, LinearRegression):
            rows = regressed(unnamed(model), X, y, weights)[0]
            if rows.take(np.arange(1)).labels.size > 1:
                raise ValueError("y has several targets, but the model has one.")
            return rows
        rows, classes = classified(unnamed(model), X, y, weights)
        if classes.tolist() != model.classes_.tolist() or not present_classes(rows, len(classes)).all():
            raise ValueError(f"y must have each of the model's classes, with weight, and no other: {model.classes_}.")
        return rows

    if not is_elsewhere(X):
        yield labelled(checked_features(model, X, fitting=False), y, weights)
        return
    trained = layout_of(model)
    with opened(X, y, weights, labelled=True, verbose=False, needer=None, trained=trained) as (source, layout):
        if layout.width != trained.width or (layout.names and trained.names and layout.names != trained.names):
            raise ValueError(f"X must have the model's {trained.width} features, in their order.")
        yield labelled(source, None, None)


def _estimate(model: Any, rows: Dataset, theta: Array, names: list[str], robust: bool) -> covariance.Estimate:
    try:
        if isinstance(model, LinearRegression):
            return covariance.least_squares(rows, theta, model.fit_intercept, robust, _ROUNDING[model.coef_.dtype])
        return covariance.logistic(rows, len(model.classes_), theta, model.fit_intercept, robust)
    except covariance.NotTheOptimum:
        raise ValueError(
            "The model is not the optimum of these rows. Pass the rows and the weights that it was fitted on. "
            "If these are they, fit it again with a lower tol or a higher max_iter."
        ) from None
    except covariance.Unidentified as fault:
        more = len(fault.columns) - _MOST_NAMED
        listed = ", ".join(repr(names[k]) for k in fault.columns[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
        if isinstance(fault, covariance.Separated):
            cause = "There is separation: some rows' classes can be told without error, so the optimum is infinite."
            advice = "Leave a column out, or merge its rare categories."
            raise ValueError(f"{cause} The coefficients that grow fastest are those of {listed}. {advice}") from None
        advice = "Leave one out, as drop='first' does in a OneHotEncoder."
        cause = f"These columns are collinear, with one another or the intercept: {listed}."
        raise ValueError(f"{cause} The rows do not fix their coefficients. {advice}") from None


def _table(
    model: Any, estimate: covariance.Estimate, names: list[str], title: str, level: float, against: list[str]
) -> Summary:
    order, is_multinomial = [-1] * model.fit_intercept + list(range(len(names))), len(estimate.theta) > 1
    outputs = slice(1, None) if is_multinomial else 0
    coef, errors = estimate.theta[:, order][outputs], np.sqrt(estimate.variances[:, order][outputs])
    with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has no error
        statistic = coef / errors
    is_t, tail = np.isfinite(estimate.freedom), (1 - level) / 2
    p_value = 2 * (stdtr(estimate.freedom, -np.abs(statistic)) if is_t else ndtr(-np.abs(statistic)))
    reach = -(stdtrit(estimate.freedom, tail) if is_t else ndtri(tail)) * errors
    title += f", {'t' if is_t else 'z'} tests, {100 * level:g}% intervals"
    if labels := getattr(model, "classes_", np.empty(0)).tolist():
        title += f"; log odds against the class {labels[0]!r}"
    title += f"\nReference categories: {', '.join(against)}" * bool(against)
    interval, classes = np.stack([coef - reach, coef + reach], axis=-1), labels[1:] if is_multinomial else None
    return Summary(
        ["intercept"] * model.fit_intercept + names, coef, errors, statistic, p_value, interval, classes, title
    )
