"""How far a fit with the default tolerance stops from the optimum, which the error on new rows would hardly show."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model, svm

from ._library import public
from ._problems import labels, normal, values


class Case(NamedTuple):
    reference: Any
    target: Callable[[np.ndarray], np.ndarray]
    floor: float  # below it, a mere change of rounding or of the steps' order would read as a regression
    arguments: Mapping[str, Any] = {}


_CASES = {
    "LogisticRegression": Case(linear_model.LogisticRegression(solver="newton-cholesky"), labels, 1e-6),
    "Ridge": Case(linear_model.Ridge(), values, 1e-12),
    "Lasso": Case(linear_model.Lasso(), values, 1e-6, {"alpha": 0.01}),
    "SVC": Case(svm.SVC(), labels, 3e-4),
    "SVR": Case(svm.SVR(), values, 3e-4),
}


class Optimum:
    params = (list(_CASES),)
    param_names = ("estimator",)
    unit = "relative error"

    def setup(self, name: str) -> None:
        self.estimator = public(name)

    def track_distance(self, name: str) -> float:
        """Between the scores and those of scikit-learn at a tight tolerance."""
        reference, target, floor, arguments = _CASES[name]
        X = normal(1000, 20)
        models = self.estimator(**arguments), reference.set_params(tol=1e-10, **arguments)
        method = "decision_function" if target is labels else "predict"
        ours, exact = (getattr(model.fit(X, target(X)), method)(X) for model in models)
        return max(floor, float(np.linalg.norm(ours - exact) / np.linalg.norm(exact)))
