"""Every estimator's fit and predict: time at two sizes, peak memory, and error."""

import tracemalloc
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from ._library import estimator_names, public
from ._problems import labels, normal, values
from ._timing import Call, Timed, warmed


class Case(NamedTuple):
    name: str
    rows: int = 1000  # at size 1, both to fit and to predict
    width: int = 20
    arguments: Mapping[str, Any] = {}

    def target(self, X: np.ndarray) -> np.ndarray:
        return labels(X) if is_classifier(public(self.name)()) else values(X)


# Every estimator has a case. These are the ones that need another size, or arguments.
_ADJUSTED = (
    Case("LogisticRegression", 5000, 40),
    Case("LogisticRegressionCV", 1000, 20, {"Cs": 4, "cv": 3}),
    Case("LinearSVC", 5000, 40),
    Case("LinearRegression", 5000, 40),
    Case("Ridge", 5000, 40),
    Case("RidgeCV", 5000, 40),
    Case("RidgeClassifier", 5000, 40),
    Case("Lasso", 5000, 40, {"alpha": 0.01}),
    Case("ElasticNet", 5000, 40, {"alpha": 0.01}),
    Case("LassoCV", 5000, 40, {"alphas": 20, "cv": 3}),
    Case("ElasticNetCV", 5000, 40, {"alphas": 20, "cv": 3}),
    Case("RidgeClassifierCV", 5000, 40),
    Case("OneClassSVM", 500, 10),
    Case("RadiusNeighborsClassifier", 1000, 4, {"outlier_label": "most_frequent"}),
    Case("RadiusNeighborsRegressor", 1000, 4, {"radius": 2.5}),
    Case("SVC", 500, 10),
    Case("SVR", 300, 10),
    Case("SVCCV", 200, 10, {"Cs": (1, 10), "gammas": (0.03, 0.1), "cv": 3}),
    Case("NystroemSVC", 1000, 10, {"n_components": 100}),
    Case("KNeighborsClassifierCV", 500, 20),
    Case("KNeighborsRegressorCV", 500, 20),
)
CASES = {case.name: case for case in (*map(Case, estimator_names()), *_ADJUSTED)}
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
        if name == "OneClassSVM":  # half of the rows should be outside
            return float(abs(np.mean(answer)) / 2)
        # With the labels 0 and 1, the squared error is the share of wrong ones.
        return float(np.mean(answer[0] if isinstance(answer, tuple) else (answer - truth) ** 2))

    track_error.params = (list(CASES), SIZES[-1:])
    track_error.unit = "error"
