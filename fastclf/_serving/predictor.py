"""`Predictor`."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from fastclf._conversion import parts_of
from fastclf._features import unnamed
from fastclf._readers.frames import Frame, is_stream
from fastclf._serving.features import FeatureMaker
from fastclf._serving.inputs import Raw, Rows
from fastclf._serving.lanes import Lane
from fastclf._serving.steps import Columns, through
from fastclf._sources.opening import is_elsewhere
from fastclf._typing import Array, Features
from fastclf.encoding._coder import Unseen
from fastclf.encoding._encoder import ColumnEncoder
from fastclf.encoding._matching import frame_positions
from fastclf.encoding._plain import IGNORED, NUMBER, TARGET, Column, State
from fastclf.linear._base import LinearModel

_FEW_RECORDS = 64  # are read one by one
# The share of zeros from which X is CSR: for a linear model, and for the others, which gain less.
_LINEAR_SPARSITY, _SPARSITY = 0.6, 0.97


def _input_columns(first: Any) -> list[Column]:
    if isinstance(first, ColumnEncoder) and (columns := getattr(first, "state_", State(0)).columns):
        return columns
    names = getattr(first, "feature_names_in_", [None] * getattr(first, "n_features_in_", 0))
    return [Column(name, NUMBER) for name in names]


class Predictor:
    """A fitted model that answers raw records, without the cost of scikit-learn's transformers.

    X is a dict, which is one row; a list of dicts; a pandas or polars frame; an Arrow table; or an array. Columns are
    found by name, and None is a missing value. Any number of threads may call it at once.

    Parameters
    ----------
    model : estimator or Pipeline
        A model from `fastclf train`, or a fitted pipeline that ends in an estimator of fastclf's or its namesake.
        A step or an option that it does not know is a `TypeError`.

    Attributes
    ----------
    classes_ : array
        A classifier's labels, in the order of the probabilities.
    """

    def __init__(self, model: Any) -> None:
        front, estimator = parts_of(model)
        inputs = _input_columns([*front, estimator][0])
        columns: Columns = [Raw(number, column.name) for number, column in enumerate(inputs)]
        for step in front:
            columns = through(step, columns)
        if len(columns) != estimator.n_features_in_:
            raise ValueError(f"The steps make {len(columns)} features, but the model takes {estimator.n_features_in_}.")
        self._maker, self._model = FeatureMaker(list(map(Lane.of, columns))), unnamed(estimator)
        used = {raw.number for raw in self._maker.raws}
        roles = [NUMBER if k in used else TARGET if each.role == TARGET else IGNORED for k, each in enumerate(inputs)]
        self._used = sorted(used)
        self._state = State(len(used), [Column(each.name, role) for each, role in zip(inputs, roles, strict=True)])
        least = _LINEAR_SPARSITY if isinstance(estimator, LinearModel) else _SPARSITY
        self._as_sparse = get_tags(estimator).input_tags.sparse and self._maker.sparsity >= least
        if hasattr(estimator, "classes_"):
            self.classes_ = estimator.classes_

    def predict(self, X: Any) -> Array:
        """The pipeline's prediction for each row."""
        return self._model.predict(self._features(X))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row."""
        return self._model.predict_proba(self._features(X))

    def decision_function(self, X: Any) -> Array:
        """The raw scores of each row."""
        return self._model.decision_function(self._features(X))

    def _features(self, X: Any) -> Features:
        try:
            if type(X) is dict:
                return self._maker.one(X)[None]
            if type(X) is list and 0 < len(X) <= _FEW_RECORDS:
                return np.array([self._maker.one(record) for record in X])
        except (LookupError, TypeError, ValueError, OverflowError):
            pass  # an unusual value, which the general way reads or names
        if is_elsewhere(X) or is_stream(X) or sparse.issparse(X):
            raise TypeError(f"Predictor takes records and tables in memory. Give a {type(X).__name__} to the pipeline.")
        frame = Frame(X)
        if not frame.rows:
            raise ValueError("X has no rows.")
        rows = Rows(frame, dict(zip(self._used, frame_positions(self._state, frame), strict=True)), Unseen())
        features = self._maker.many(rows, self._as_sparse)
        rows.unseen.warn()
        return features


Predictor.__module__ = "fastclf"
