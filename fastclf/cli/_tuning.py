"""What a search chose, how well that scored, and whether its grid was wide enough."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from fastclf.cli._console import warn
from fastclf.plot._scores import metric_of, search_of

# Each tuned argument's grid, by the name of the search's own argument.
_GRIDS = {"C": "Cs", "gamma": "gammas", "l1_ratio": None, "alpha": "alphas", "n_neighbors": "ks"}


def chosen(estimator: Any) -> dict[str, Any]:
    """Nothing unless it is a search. A list has a value for each target."""
    tuned = {}
    for name in _GRIDS if type(estimator).__name__.endswith("CV") else ():
        if (values := np.ravel(getattr(estimator, f"{name}_", [])).tolist()) and values[0] is not None:
            tuned[name] = values[0] if len(set(values)) == 1 else values
    return tuned


def cross_validated(estimator: Any) -> dict[str, Any] | None:
    """The mean held-out score of the choice. None if there is no search, or it has kept no scores."""
    if not chosen(estimator):
        return None
    if hasattr(estimator, "gammas_"):
        return {"metric": metric_of(estimator), "score": float(estimator.best_score_)}
    with suppress(ValueError):
        search = search_of(estimator)
        picked = [curve for curve in search.curves if curve.chosen is not None]
        scores = [curve.scores[:, np.isclose(search.values, curve.chosen or 0, 1e-9, 0)] for curve in picked]
        if all(each.size for each in scores):  # without a refit, the choice lies between the values
            return {"metric": search.metric, "score": float(np.mean([each.mean() for each in scores]))}
    return None


def warn_of_edges(estimator: Any) -> None:
    tuned = chosen(estimator)
    if {"C", "alpha"} <= tuned.keys():  # one is the other's inverse
        del tuned["C" if estimator._by_alphas() else "alpha"]
    for name, value in tuned.items():
        argument = _GRIDS[name]
        grid = np.unique(getattr(estimator, f"{argument}_", getattr(estimator, str(argument), [])))
        cannot_pass = value in (0, math.inf) or (name, value) == ("n_neighbors", 1)
        if len(grid) > 1 and not cannot_pass and (edge := np.isclose(value, grid[[0, -1]], 1e-6, 0)).any():
            end = "smallest" if edge[0] else "largest"
            warn(f"The best {name}, {value:.6g}, is the {end} that was tried. --set {argument}=A,B,C tries others.")
