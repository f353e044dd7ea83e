"""Prediction and scores that also take files and Dask collections."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fastclf._sources.answering import answers, tallies
from fastclf._sources.opening import is_elsewhere
from fastclf._sources.source import Chunk
from fastclf._typing import Array

Method = TypeVar("Method", bound=Callable[..., Any])


def chunkwise(method: Method) -> Method:
    """Let a method take files and Dask collections, chunk by chunk. Its result must have a row for each row of X."""
    name = method.__name__

    @wraps(method)
    def anywhere(model: Any, *args: Any, **keywords: Any) -> Any:
        if len(args) == 1 and type(args[0]) is np.ndarray and not keywords:
            return method(model, args[0])  # unpacking arguments would slow a one-row prediction
        X = args[0] if args else keywords.get("X")
        if not is_elsewhere(X):
            return method(model, *args, **keywords)
        check_is_fitted(model)
        keywords.pop("X", None)
        rest = args[1:]
        return answers(model, X, lambda model, rows: getattr(model, name)(rows, *rest, **keywords))

    return cast(Method, anywhere)


def _chunk_accuracy(model: Any, chunk: Chunk) -> tuple[float, float]:
    weight = len(chunk.labels) if chunk.weights is None else chunk.weights.sum()
    return ClassifierMixin.score(model, *chunk) if weight else 0.0, weight


class Classifier(ClassifierMixin, BaseEstimator):
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy. A source brings its own y."""
        if not is_elsewhere(X):
            return ClassifierMixin.score(self, X, y, sample_weight)
        check_is_fitted(self)
        accuracies, weights = zip(*tallies(self, X, y, sample_weight, _chunk_accuracy), strict=True)
        return float(np.average(accuracies, weights=weights))


def _chunk_squares(model: Any, chunk: Chunk) -> Array:
    """For each target: the rows, their weight, the mean, and the total and residual sums of squares."""
    rows, predicted = len(chunk.labels), model.predict(chunk.X)
    y, weights = chunk.labels.astype(np.float64).reshape(rows, -1), chunk.weights
    if predicted.size != y.size:
        raise ValueError(f"y has {y.shape[1]} targets, but the model predicts {predicted.size // rows}.")
    weights = np.ones(rows) if weights is None else weights
    # Shifted by the first value, so that a constant target's mean is exact.
    mean = y[0] + weights @ (y - y[0]) / (weights.sum() or 1)
    errors = weights @ (y - predicted.reshape(y.shape)) ** 2
    return np.array(np.broadcast_arrays(rows, weights.sum(), mean, weights @ (y - mean) ** 2, errors))


class Regressor(RegressorMixin, BaseEstimator):
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², averaged over the targets. A source brings its own y."""
        if not is_elsewhere(X):
            return RegressorMixin.score(self, X, y, sample_weight)
        check_is_fitted(self)
        rows, weights, means, spreads, errors = np.stack(tallies(self, X, y, sample_weight, _chunk_squares), axis=1)
        if rows[:, 0].sum() < 2:
            return float("nan")
        means = means - means[0]
        between = weights * (means - np.average(means, 0, weights)) ** 2
        total, error = (spreads + between).sum(axis=0), errors.sum(axis=0)
        return float(np.where(total > 0, 1 - error / np.where(total > 0, total, 1), error == 0).mean())
