"""Regression by the mean of the nearest rows."""

from typing import Any

import numpy as np
from sklearn import neighbors

from fastclf._predicting import chunkwise
from fastclf._registry import registered
from fastclf._typing import Array
from fastclf.neighbors import _stored
from fastclf.neighbors._remembered import TargetedSearch
from fastclf.neighbors._supervised import NeighborModel


@registered(_stored.training_rows, _stored.targets, command="knn")
class KNeighborsRegressor(NeighborModel, TargetedSearch, neighbors.KNeighborsRegressor):
    """The weighted mean over the exact k nearest training rows, for one output or several.

    The other arguments and attributes are those of `NearestNeighbors`.

    Parameters
    ----------
    n_neighbors : int
        How many rows are averaged.
    weights : "uniform" or "distance" or function
        What a neighbour counts for: 1, the inverse of its distance, or what a function makes of the distances.
    """

    def _means(self, distances: Array, indices: Array) -> list[Array]:
        weights = self._neighbor_weights(distances, indices)
        if weights.size:
            # Scaled by a power of two, which rounds nothing and keeps the products finite.
            weights = np.ldexp(weights, -np.frexp(weights.max(axis=1, keepdims=True))[1])
        total = weights.sum(axis=1) if weights.size else indices.shape[1]
        if self._targets.ndim == 1:
            return [(weights * self._targets[indices] if weights.size else self._targets[indices]).sum(axis=1) / total]
        sums = np.zeros((len(indices), len(self._targets)))
        for rank, rows in enumerate(indices.T):
            sums += weights[:, rank, None] * self._targets.T[rows] if weights.size else self._targets.T[rows]
        return [sums / np.reshape(total, (-1, 1))]

    @chunkwise
    def predict(self, X: Any) -> Array:
        """The mean target of each query's neighbours, shaped as y was."""
        self._check_fitted()
        outputs = self._targets.size // self.n_samples_fit_
        return self._reduce_neighbors(X, None, self._means, outputs)[0]
