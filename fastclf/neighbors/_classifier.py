"""Classification by the vote of the nearest rows."""

from typing import Any

import numpy as np
from sklearn import neighbors

from fastclf._predicting import chunkwise
from fastclf._registry import registered
from fastclf._typing import Array
from fastclf.neighbors import _stored
from fastclf.neighbors._remembered import LabelledSearch
from fastclf.neighbors._supervised import NeighborModel
from kernels_jit.votes import most_voted, vote_shares


@registered(_stored.training_rows, _stored.class_labels, command="knn")
class KNeighborsClassifier(NeighborModel, LabelledSearch, neighbors.KNeighborsClassifier):
    """The vote of the exact k nearest training rows, for one output or several.

    The other arguments and attributes are those of `NearestNeighbors`.

    Parameters
    ----------
    n_neighbors : int
        How many rows vote.
    weights : "uniform" or "distance" or function
        What a neighbour counts for: 1, the inverse of its distance, or what a function makes of the distances.

    Attributes
    ----------
    classes_ : array or list
        The labels, sorted; for several outputs, such an array for each.
    outputs_2d_ : bool
        Whether there are several outputs.
    """

    @chunkwise
    def predict(self, X: Any) -> Array:
        """The class with the most votes; a tie goes to the first in `classes_`."""
        return self._reduce_neighbors(X, None, self._predictions)[0]

    def _predictions(self, distances: Array, indices: Array) -> list[Array]:
        weights, counts = self._neighbor_weights(distances, indices), self._packed_counts
        if not self.outputs_2d_:
            return [_winners(self.classes_, self._labels, counts[0], indices, weights)]
        outputs = zip(self.classes_, self._labels, counts, strict=True)
        return [np.column_stack([_winners(*output, indices, weights) for output in outputs])]

    @chunkwise
    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the votes, in the order of `classes_`; for several outputs, a list of such arrays."""
        self._check_fitted()
        tables = self._reduce_neighbors(X, None, self._probabilities, sum(self._packed_counts))
        return tables if self.outputs_2d_ else tables[0]

    def _probabilities(self, distances: Array, indices: Array) -> list[Array]:
        weights, tables = self._neighbor_weights(distances, indices), []
        for (_, labels), count in zip(self._outputs(), self._packed_counts, strict=True):
            vote_shares(labels, indices, weights, shares := np.zeros((len(indices), count)))
            tables.append(shares)
        return tables


def _winners(classes: Array, labels: Array, count: int, indices: Array, weights: Array) -> Array:
    most_voted(labels, indices, weights, np.zeros(count), best := np.empty(len(indices), np.intp))
    return classes[best]
