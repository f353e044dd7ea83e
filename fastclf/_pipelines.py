"""Finding the estimator inside what a user passes."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted


def is_skipped(step: Any) -> bool:
    return step is None or isinstance(step, str)


def unwrapped(model: Any) -> tuple[list[Any], Any]:
    """The transformers of any pipelines, and the fitted estimator at their end."""
    from sklearn.pipeline import Pipeline  # here, so that `import fastclf` does not wait for it

    transformers = []
    while isinstance(model, Pipeline):
        *earlier, model = (step for _, step in model.steps)
        transformers += [step for step in earlier if not is_skipped(step)]
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"The model must be a fitted estimator or a Pipeline that ends in one, but is {model!r:.80}.")
    check_is_fitted(model)
    return transformers, model
