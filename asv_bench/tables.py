"""The `table-` workloads: a pipeline that serves raw columns, and a fit with its standard errors."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy.special import expit

from . import datasets, tasks
from .contenders import OURS, Contender
from .data import Data
from .quality import Quality
from .workloads import Workload

_NAMES = "age workclass weight education years marital occupation relationship race sex gain loss hours country"
_NUMBERS = ["age", "weight", "years", "gain", "loss", "hours"]
_TEXTS = [name for name in _NAMES.split() if name not in _NUMBERS]
_RECORDS = 5_000


def _frame(cells: np.ndarray) -> Any:
    return import_module("pandas").DataFrame(cells, columns=_NAMES.split()).astype(dict.fromkeys(_NUMBERS, np.int64))


def _fitted_pipeline(data: Data) -> Any:
    """scikit-learn's own, which every contender then serves."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer((numbers, _NUMBERS), (OneHotEncoder(handle_unknown="ignore"), _TEXTS))
    return make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(_frame(data.X), data.y)


def unchanged(pipeline: Any) -> Any:
    return pipeline


class OnnxPipeline:
    """Like ours, it starts from a dict. It gives the label alone."""

    def __init__(self, pipeline: Any, threads: int) -> None:
        runtime, types = import_module("onnxruntime"), import_module("skl2onnx.common.data_types")
        self._types = {name: np.float32 if name in _NUMBERS else object for name in _NAMES.split()}
        tensors = {np.float32: types.FloatTensorType, object: types.StringTensorType}
        inputs = [(name, tensors[kind]([None, 1])) for name, kind in self._types.items()]
        graph = import_module("skl2onnx").convert_sklearn(pipeline, "adult", inputs, options={"zipmap": False})
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = threads
        self._session = runtime.InferenceSession(graph.SerializeToString(), settings, ["CPUExecutionProvider"])

    def predict(self, record: dict[str, Any]) -> np.ndarray:
        arrays = {name: np.array([[record[name]]], kind) for name, kind in self._types.items()}
        return self._session.run(["label"], arrays)[0]


class ServeFrame(tasks.Task):
    def __init__(self, entry: Callable[..., Any], data: Data) -> None:
        super().__init__(entry, data)
        self.model, self.frame = entry(_fitted_pipeline(data)), _frame(data.X_test)

    def run(self) -> Any:
        return self.model.predict(self.frame)


class ServeRecords(ServeFrame):
    def __init__(self, entry: Callable[..., Any], data: Data) -> None:
        super().__init__(entry, data)
        self.records = self.frame[:_RECORDS].to_dict("records")
        self.calls = len(self.records)

    def run(self) -> Any:
        return list(map(self.model.predict, self.records))


class Explain(tasks.Task):
    """Answers with the coefficients and their standard errors, the intercept's first."""

    def run(self) -> Any:
        return self.entry(self.data.X, self.data.y)


def our_errors(X: np.ndarray, y: np.ndarray) -> Any:
    fastclf = import_module("fastclf")
    model = fastclf.LogisticRegression(C=np.inf) if y.dtype.kind == "i" else fastclf.LinearRegression()
    table = fastclf.summary(model.fit(X, y), X, y)
    return table.coef, table.std_err


def statsmodels_errors(X: np.ndarray, y: np.ndarray, kind: str, **settings: Any) -> Any:
    """Its search for a constant column and its check of the rank are turned off, since they are slow."""
    checks = {"hasconst": True} | ({"check_rank": False} if kind == "Logit" else {})
    model = getattr(import_module("statsmodels.api"), kind)(y, np.column_stack([np.ones(len(X)), X]), **checks)
    fit = model.fit(**settings)
    return fit.params, fit.bse


def _error_rate(data: Data, labels: np.ndarray) -> float:
    return float(np.mean(labels.ravel() != data.y_test[: len(labels)]))


def _distance_from_exact(data: Data, answer: np.ndarray) -> float:
    """The largest error of a coefficient, or of a standard error relative to its size."""
    (coef, errors), Z = answer, np.column_stack([np.ones(len(data.X)), data.X])
    is_logistic = data.y.dtype.kind == "i"
    fitted = expit(Z @ coef) if is_logistic else Z @ coef
    residuals = data.y - fitted
    inverse = np.linalg.inv((Z.T * (fitted * (1 - fitted))) @ Z if is_logistic else Z.T @ Z)
    variance = 1 if is_logistic else residuals @ residuals / (len(Z) - len(coef))
    exact = np.sqrt(variance * inverse.diagonal())
    return float(max(np.abs(inverse @ (residuals @ Z)).max(), np.abs(errors / exact - 1).max()))


def _explainers(kind: str, methods: tuple[str, ...], **settings: Any) -> tuple[Contender, ...]:
    entry, settings = f"{__name__}:statsmodels_errors", {"kind": kind, **settings}
    peers = (Contender("statsmodels", entry, {"method": method, **settings}, method) for method in methods)
    return Contender(OURS, f"{__name__}:our_errors"), *peers


_PREDICTOR = Contender(OURS, "fastclf:Predictor")
_ONNX = [Contender("onnxruntime", f"{__name__}:OnnxPipeline", {"threads": count}, str(count)) for count in (1, 2)]
_SKLEARN = Contender("sklearn", f"{__name__}:unchanged")
_ERROR_RATE, _EXACT = Quality("error rate", _error_rate, 0.0004), Quality("error", _distance_from_exact, 1e-6)
_LOGIT = _explainers("Logit", ("newton", "lbfgs"), disp=0, pgtol=1e-8, factr=10)
_ALL = (
    Workload("table-record", datasets.adult, ServeRecords, {}, (_PREDICTOR, *_ONNX), _ERROR_RATE, target=5),
    Workload("table-frame", datasets.adult, ServeFrame, {}, (_PREDICTOR, _SKLEARN), _ERROR_RATE, target=3),
    Workload("table-logit-errors", datasets.tall, Explain, {}, _LOGIT, _EXACT, target=10),
    Workload(
        "table-ols-errors",
        partial(datasets.tall, regression=True),
        Explain,
        {},
        _explainers("OLS", ("pinv", "qr")),
        _EXACT,
        target=10,
    ),
)
TABLES = {workload.name: workload for workload in _ALL}
