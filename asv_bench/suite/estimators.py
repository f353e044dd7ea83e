"""Every estimator's fit and predict: time at two sizes, peak memory, and error."""

import tracemalloc
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ._library import public
from ._problems import labels, normal, values
from ._timing import Call, Timed, warmed


class Case(NamedTuple):
    target: Callable[[np.ndarray], np.ndarray]
    rows: int  # at size 1, both to fit and to predict
    width: int
    arguments: Mapping[str, Any] = {}


CASES = {
    "LogisticRegression": Case(labels, 5000, 40),
    "LogisticRegressionCV": Case(labels, 1000, 20, {"Cs": 4, "cv": 3}),
    "LinearSVC": Case(labels, 5000, 40),
    "LinearRegression": Case(values, 5000, 40),
    "Ridge": Case(values, 5000, 40),
    "RidgeCV": Case(values, 5000, 40),
    "RidgeClassifier": Case(labels, 5000, 40),
    "Lasso": Case(values, 5000, 40, {"alpha": 0.01}),
    "ElasticNet": Case(values, 5000, 40, {"alpha": 0.01}),
    "LassoCV": Case(values, 5000, 40, {"alphas": 20, "cv": 3}),
    "SVC": Case(labels, 500, 10),
    "SVR": Case(values, 300, 10),
    "SVCCV": Case(labels, 200, 10, {"Cs": (1, 10), "gammas": (0.03, 0.1), "cv": 3}),
    "NystroemSVC": Case(labels, 1000, 10, {"n_components": 100}),
    "NearestNeighbors": Case(values, 1000, 20),
    "KNeighborsClassifier": Case(labels, 1000, 20),
    "KNeighborsRegressor": Case(values, 1000, 20),
    "KNeighborsClassifierCV": Case(labels, 500, 20),
    "KNeighborsRegressorCV": Case(values, 500, 20),
}
SIZES = (1, 10)


def _rows(name: str, size: int, seed: int) -> np.ndarray:
    return normal(size * CASES[name].rows, CASES[name].width, seed)


def _fit(name: str, size: int) -> Call:
    model, X = public(name)(**CASES[name].arguments), _rows(name, size, seed=0)
    return partial(model.fit, X, CASES[name].target(X))


def _predict(name: str, size: int) -> Call:
    model = _fit(name, size)()
    return partial(model.predict if hasattr(model, "predict") else model.kneighbors, _rows(name, size, seed=1))


class _Step(Timed):
    prepare: Callable[[str, int], Call]
    params = (list(CASES), SIZES)
    param_names = ("estimator", "size")

    def setup(self, name: str, size: int) -> None:
        self.call = warmed(self.prepare, name, size)

    def time_call(self, name: str, size: int) -> None:
        self.call()

    def track_peak_memory(self, name: str, size: int) -> int:
        """X and the most that the call holds. asv's `peakmem` would drown them in the interpreter and compiler."""
        tracemalloc.start()
        self.call()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return _rows(name, size, seed=0).nbytes + peak

    track_peak_memory.params = (list(CASES), SIZES[-1:])
    track_peak_memory.unit = "bytes"


class Fit(_Step):
    prepare = staticmethod(_fit)


class Predict(_Step):
    prepare = staticmethod(_predict)

    def track_error(self, name: str, size: int) -> float:
        """On new rows: the share of wrong labels, the mean squared error, or the mean distance to the neighbours."""
        answer, truth = self.call(), CASES[name].target(_rows(name, size, seed=1))
        # With the labels 0 and 1, the squared error is the share of wrong ones.
        return float(np.mean(answer[0] if name == "NearestNeighbors" else (answer - truth) ** 2))

    track_error.params = (list(CASES), SIZES[-1:])
    track_error.unit = "error"
