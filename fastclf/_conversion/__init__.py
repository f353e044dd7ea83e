"""Fitted models as scikit-learn's own, and back. With `fastclf.accel`, it alone knows their private state."""

import copy
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fastclf._conversion import linear, neighbors, svm
from fastclf._conversion.arguments import our_blank, our_class, their_blank
from fastclf._estimator import Estimator
from fastclf._namesakes import namesake_of
from fastclf._pipelines import unwrapped
from fastclf._registry import ESTIMATORS

_FAMILIES: dict[str, Any] = {"linear": linear, "svm": svm, "neighbors": neighbors}


def to_sklearn(model: Any) -> Any:
    """A fitted copy of a model or a `Pipeline` that has only scikit-learn's estimators, and gives the same answers."""
    return _converted_model(model, _exported, "fastclf's")


def from_sklearn(model: Any) -> Any:
    """A fitted copy of a model or a `Pipeline` in which fastclf's estimators stand for their namesakes."""
    return _converted_model(model, _adopted, "scikit-learn's that fastclf has")


def as_ours(estimator: Any) -> Any:
    """One of scikit-learn's is converted, if we have its namesake."""
    return from_sklearn(estimator) if our_class(type(estimator)) else estimator


def parts_of(model: Any) -> tuple[list[Any], Any]:
    """A fitted pipeline's transformers, and its last step as an estimator of ours."""
    transformers, last = unwrapped(model)
    if not isinstance(last := as_ours(last), Estimator):
        raise TypeError(f"The model must end in an estimator of fastclf's or its namesake, not in {last!r:.80}.")
    return transformers, last


def _is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _exported(model: Any) -> Any:
    name, kind = type(model).__name__, type(model)
    if not (isinstance(model, Estimator) or kind.__module__.split(".")[0] == "fastclf"):
        return None
    if name not in ESTIMATORS or ESTIMATORS[name].kind is not kind:
        reason = "a subclass's own code cannot be carried over" if isinstance(model, Estimator) else "it has none"
        raise TypeError(f"{name} cannot become an estimator of scikit-learn's: {reason}.")
    if _is_fitted(model):
        return _FAMILIES[ESTIMATORS[name].family].export(model)
    if not namesake_of(kind):
        raise TypeError(f"An unfitted {name} has no counterpart in scikit-learn. Convert the fitted one alone.")
    return their_blank(namesake_of(kind), model)


def _adopted(model: Any) -> Any:
    if not (kind := our_class(type(model))):
        return None
    return (
        _FAMILIES[ESTIMATORS[kind.__name__].family].adopt(kind, model) if _is_fitted(model) else our_blank(kind, model)
    )


def _converted_model(model: Any, convert: Callable[[Any], Any], whose: str) -> Any:
    """Estimators may stand anywhere within others, as in a search or a calibration. All else is copied."""
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"The model must be a fitted estimator or Pipeline, but is {model!r:.80}.")
    check_is_fitted(model)
    converted: list[Any] = []

    def copied(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(copied, value))
        if isinstance(value, BaseEstimator) and (found := convert(value)) is not None:
            converted.append(found)
            return copy.deepcopy(found)  # it shares arrays with the original
        is_holder = isinstance(value, BaseEstimator) or type(value).__module__.startswith("sklearn.")
        if not (isinstance(value, dict) or (is_holder and hasattr(value, "__dict__"))):
            return copy.deepcopy(value)
        holder = copy.copy(value)
        contents = holder if isinstance(holder, dict) else vars(holder)
        contents.update({name: copied(each) for name, each in contents.items()})
        return holder

    result = copied(model)
    if not converted:
        raise TypeError(f"{type(model).__name__} neither is nor holds an estimator of {whose}.")
    return result
