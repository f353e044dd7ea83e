"""Classification by the vote of the nearest rows."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import StrOptions

from fastclf._estimator import fitting, not_built
from fastclf._features import checked_features
from fastclf._targets import checked_weights, encoded_labels
from fastclf.neighbors._search import NeighborSearch

Array = np.ndarray


class KNeighborsClassifier(ClassifierMixin, NeighborSearch):
    """The vote of the exact k nearest training rows, by Euclidean or Manhattan distance.

    The arguments and attributes are those of scikit-learn's class; docs/neighbours.md lists them.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NeighborSearch._parameter_constraints,
        "weights": [StrOptions({"uniform", "distance"}), callable, None],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Remember the rows. A weight multiplies a row's vote, and a row of weight zero is no neighbour."""
        X = checked_features(self, X, fitting=True)
        if y is not None and np.asarray(y).shape[1:] > (1,):
            raise not_built(self, "several outputs in y")
        self.classes_, self._labels = encoded_labels(y, len(X))
        self.outputs_2d_ = False
        self._remember(X, checked_weights(sample_weight, X))
        return self

    def _strengths(self, distances: Array) -> Array:
        if callable(self.weights):
            strengths = np.asarray(self.weights(distances), np.float64)
            if strengths.shape != distances.shape or not np.isfinite(strengths).all():
                raise ValueError("The weights function must return finite numbers, shaped like the distances.")
            return strengths
        if self.weights != "distance":
            return np.ones_like(distances)
        # Relative to the nearest, so that nothing overflows. Rows at distance zero outvote all others.
        return np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0)

    def _votes(self, X: Any) -> Any:
        """Each class's votes for each query; sparse, since there may be far more classes than neighbours."""
        distances, found = self.kneighbors(X)
        strengths = self._strengths(distances)
        if self._sample_weight is not None:
            strengths = strengths * self._sample_weight[found]
        if (strengths < 0).any() or not strengths.any(axis=1).all():
            raise ValueError("The weights function gave a negative weight, or zero to all neighbours of a query.")
        starts = np.arange(len(found) + 1) * found.shape[1]
        votes = sparse.csr_array(
            (strengths.ravel(), self._labels[found].ravel(), starts), (len(found), len(self.classes_))
        )
        votes.sum_duplicates()
        return votes

    def predict(self, X: Any) -> Array:
        """The class with the most votes; a tie goes to the first in `classes_`."""
        votes = self._votes(X)
        starts = votes.indptr[:-1]
        most = np.repeat(np.maximum.reduceat(votes.data, starts), np.diff(votes.indptr))
        return self.classes_[np.minimum.reduceat(np.where(votes.data == most, votes.indices, votes.shape[1]), starts)]

    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the votes, in the order of `classes_`."""
        votes = self._votes(X).toarray()
        return votes / votes.sum(axis=1, keepdims=True)
