"""Classification by least squares on targets of ±1."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import is_multilabel

from fastclf._features import checked_features
from fastclf._predicting import chunkwise
from fastclf._sources.source import Chunk, MemorySource, Source
from fastclf._sources.training import class_weighted, classified, regression_table
from fastclf._targets import checked_weights, class_factors
from fastclf._typing import Array
from fastclf.linear._base import LinearClassifier


class SignClassifier(LinearClassifier):
    """A target is +1 for a row's class and −1 for the others. Two classes have one, that of the second."""

    _indicator: tuple[np.dtype, Any] | None = None  # a multilabel y's dtype, and its sparse class if any

    def _signs(self, X: Any, y: Any, sample_weight: Any) -> Source:
        """Set `classes_`, and give the rows with their targets, weighted by `class_weight` too."""
        table = y.toarray() if sparse.issparse(y) else np.asarray(y)
        if table.ndim == 2 and is_multilabel(table):
            self._indicator = table.dtype, type(y) if sparse.issparse(y) else None
            return self._multilabel_source(checked_features(self, X, fitting=True), table, sample_weight)
        rows, self.classes_ = classified(self, X, y, sample_weight)
        self._indicator, numbers = None, np.arange(len(self.classes_) == 2, len(self.classes_))
        rows, _ = class_weighted(rows, self.classes_, self.class_weight)
        return rows.relabelled(lambda labels, weights: (np.where(labels[:, None] == numbers, 1.0, -1.0), weights))

    def _multilabel_source(self, X: Any, table: Array, sample_weight: Any) -> Source:
        """A row's weight is multiplied by the class weight of each of its labels."""
        members, weights = regression_table(table, X.shape[0])[0] > 0, checked_weights(sample_weight, X)
        self.classes_, product = np.arange(members.shape[1]), weights
        if self.class_weight is not None:
            product = np.ones(len(members)) if weights is None else weights
            for labels in members.T.astype(np.intp):
                product = product * class_factors(self.class_weight, np.arange(2), labels, weights)[labels]
            if not product.any():
                raise ValueError("class_weight leaves no row with any weight.")
        return MemorySource(Chunk(X, np.where(members, 1.0, -1.0), product))

    @chunkwise
    def predict(self, X: Any) -> Array:
        """The class with the highest score; with several labels, a matrix that marks the positive scores."""
        if self._indicator is None:
            return super().predict(X)
        dtype, sparse_type = self._indicator
        indicator = (self._scores(X) > 0).astype(dtype)
        return sparse_type(indicator) if sparse_type else indicator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
