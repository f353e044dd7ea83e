"""The training rows' labels or targets, which the models by k and by radius keep alike."""

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastclf._compat import safe_indexing
from fastclf._estimator import fitting
from fastclf._predicting import Classifier, Regressor
from fastclf._targets import checked_weights, encoded_labels, missing_labels, regression_targets
from fastclf._typing import Array
from fastclf.neighbors._search import NeighborSearch


class LabelledSearch(NeighborSearch, Classifier):
    classes_: Any
    _packed_from = (*NeighborSearch._packed_from, "classes_", "outputs_2d_", "_labels")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.poor_score = self.metric == "precomputed"
        return tags

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Remember the rows. A weight multiplies a row's vote, and a row of weight zero is no neighbour."""
        X, columns = self._training_rows(X), _output_columns(y) or []
        self.outputs_2d_ = len(columns) > 1
        if self.outputs_2d_:
            classes, labels = zip(*(_encoded_output(column, X.shape[0]) for column in columns), strict=True)
            self.classes_, self._labels = list(classes), np.array(labels)
        else:
            self.classes_, self._labels = encoded_labels(y, X.shape[0])
        self._store_rows(X, checked_weights(sample_weight, X))
        return self

    def _outputs(self) -> list[tuple[Array, Array]]:
        """Each output's classes, and its rows' class numbers."""
        if self.outputs_2d_:
            return list(zip(self.classes_, self._labels, strict=True))
        return [(self.classes_, self._labels)]

    def _check_attributes(self) -> None:
        super()._check_attributes()
        outputs = (len(self.classes_),) if self.outputs_2d_ else ()
        self._require_shapes("its classes_ and outputs_2d_", _labels=(*outputs, self.n_samples_fit_))
        for classes, labels in self._outputs():
            self._require(np.ndim(classes) == 1, "classes_ is not a vector of labels for each output")
            self._require_indices("_labels, which points into classes_,", labels, len(classes))

    def _repack(self) -> None:
        # The kernels' arrays are sized by these, since a list of classes can be changed in place.
        self._packed_counts = [len(classes) for classes, _ in self._outputs()]
        super()._repack()


class TargetedSearch(NeighborSearch, Regressor):
    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Remember the rows. A weight multiplies a row's part in a mean, and a row of weight zero is no neighbour."""
        X, columns = self._training_rows(X), _output_columns(y)
        if columns and type(y) is np.ndarray and len(y) == X.shape[0] and not missing_labels(y).any():
            # At once, and with each row's targets together in memory, which is how they are read.
            targets = regression_targets(y.flatten(), y.size).reshape(y.shape).T
        else:
            targets = np.array([regression_targets(column, X.shape[0]) for column in columns or [y]])
        self._targets = targets if columns else targets[0]
        self._store_rows(X, checked_weights(sample_weight, X))
        return self


def _output_columns(y: Any) -> list[Any] | None:
    """The columns of a y that is a table, each in its own type; None for any other y."""
    if sparse.issparse(y):
        raise ValueError("A sparse y is not supported. Pass y.toarray().")
    table = y if hasattr(y, "columns") else np.asarray(y)
    if len(table.shape) != 2 or not table.shape[1]:
        return None
    if isinstance(table, np.ndarray):
        return list(table.T)
    return [safe_indexing(table, output, axis=1) for output in range(table.shape[1])]


def _encoded_output(column: Any, rows: int) -> tuple[Array, Array]:
    """One of several outputs may be constant, as a label that no row has."""
    values = np.asarray(column)
    distinct = set(values.tolist())
    if len(values) == rows and len(distinct) == 1 and isinstance(distinct.pop(), str | Real):
        return values[:1].copy(), np.zeros(rows, np.int32)
    return encoded_labels(column, rows)
