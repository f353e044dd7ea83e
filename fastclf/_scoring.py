"""A search's `scoring`: what it is given, and the folds on which it has no value."""

from collections.abc import Mapping
from copy import copy
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from fastclf._typing import Array
from fastclf._warning import warn_caller

SCORER_NAMES = set(get_scorer_names())
# Undefined on one class. D² then divides by a loss of zero or eps, and such a fold would outweigh all others.
_NEED_TWO_CLASSES = ("roc_auc_score", "d2_log_loss_score", "d2_brier_score")


class Unscorable(ValueError):
    """A fold has no score, for the reason given. The search goes on with the others."""


def score_requests(scorer: Any) -> dict[str, bool | str]:
    """What `set_score_request` has said of each kind of metadata."""
    routing = scorer.get_metadata_routing() if hasattr(scorer, "get_metadata_routing") else None
    requests = getattr(getattr(routing, "score", None), "requests", {})
    return {name: request for name, request in requests.items() if request is not None}


def _arguments(function: Any) -> Mapping[str, Parameter]:
    try:
        return signature(function).parameters
    except ValueError:  # a compiled function may have no signature
        return {"keywords": Parameter("keywords", Parameter.VAR_KEYWORD)}


def _own_score(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    return model.score(X, y, sample_weight)


class Scorer:
    """A scorer or its name; None is the model's `score`."""

    def __init__(self, scoring: Any) -> None:
        self._scorer: Any = _own_score if scoring is None else get_scorer(scoring)
        metric = getattr(self._scorer, "_score_func", self._scorer)
        self._name, self._arguments = getattr(metric, "__name__", type(metric).__name__), _arguments(metric)
        # An alias asks for other weights than those of the fit.
        self._wants_weights = score_requests(self._scorer).get("sample_weight", True) is True

    def __call__(self, model: Any, X: Any, y: Any, weights: Any) -> float:
        scorer = self._with_classes(getattr(model, "classes_", None))
        return float(scorer(model, X, y, **({"sample_weight": weights} if self._takes_weights(weights) else {})))

    def held_out(self, model: Any, X: Any, y: Any, weights: Array | None) -> float:
        """The score of a fold. An error becomes `Unscorable` only if the fold's rows lack a class."""
        if not isinstance(classes := getattr(model, "classes_", None), Array):
            return self(model, X, y, weights)
        labels = np.ravel(y)
        found = len(np.unique(labels[weights > 0] if weights is not None and self._takes_weights(weights) else labels))
        if found == 1 and self._name in _NEED_TWO_CLASSES:
            raise Unscorable(f"it holds out one class, and {self._name} needs two")
        try:
            return self(model, X, y, weights)
        except (ValueError, LookupError, ArithmeticError) as error:
            if found == len(classes):
                raise
            raise Unscorable(f"its held-out rows lack a class, and scoring raised {error!r}") from error

    def _takes_weights(self, weights: Any) -> bool:
        """Whether the scorer gets these weights. If it cannot take them, there is one warning."""
        if weights is None or not self._wants_weights:
            return False
        takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in self._arguments.values())
        self._wants_weights = takes_any or "sample_weight" in self._arguments
        if not self._wants_weights:
            warn_caller(f"scoring ({self._name}) takes no sample_weight, so scores are unweighted.")
        return self._wants_weights

    def _with_classes(self, classes: Any) -> Any:
        """The scorer with the classes of the model's columns, which its metric would otherwise guess from y."""
        if getattr(self._scorer, "_response_method", "predict") == "predict" or not isinstance(classes, Array):
            return self._scorer
        keywords: dict[str, Any] = {"labels": classes} if "labels" in self._arguments else {}
        if len(classes) == 2 and "pos_label" in self._arguments and self._arguments["pos_label"].default is None:
            keywords["pos_label"] = classes[1]
        scorer = copy(self._scorer)
        scorer._kwargs = keywords | scorer._kwargs
        return scorer
