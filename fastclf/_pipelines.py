"""Finding the estimator inside what a user passes."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted


def is_skipped(step: Any) -> bool:
    return step is None or isinstance(step, str)


def _flattened(model: Any) -> list[Any]:
    from sklearn.pipeline import Pipeline  # here, so that `import fastclf` does not wait for it

    return [inner for _, step in model.steps for inner in _flattened(step)] if isinstance(model, Pipeline) else [model]


def unwrapped(model: Any) -> tuple[list[Any], Any]:
    """The transformers of any pipelines, and the fitted estimator at their end."""
    *steps, model = _flattened(model)
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"The model must be a fitted estimator or a Pipeline that ends in one, but is {model!r:.80}.")
    check_is_fitted(model)
    return [step for step in steps if not is_skipped(step)], model
