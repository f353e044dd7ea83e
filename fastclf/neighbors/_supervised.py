"""What the classifier and the regressor by k share: their arguments, and the neighbours' weights."""

from typing import Any

import numpy as np

from fastclf._typing import Array
from fastclf.neighbors._nearest import NearestSearch

_UNIFORM = np.empty((0, 0))


class NeighborModel(NearestSearch):
    """A prediction from the weighted targets of the nearest rows."""

    def __init__(
        self,
        n_neighbors: Any = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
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

    def _neighbor_weights(self, distances: Array, indices: Array) -> Array:
        """Each neighbour's weight, by its distance and its sample weight; empty if all are equal."""
        if callable(self.weights):
            weights = np.asarray(self.weights(distances), np.float64, order="C")
            if weights.shape != distances.shape or not np.isfinite(weights).all():
                raise ValueError("The weights function must return finite numbers, shaped like the distances.")
        elif self.weights == "distance":
            # Relative to the nearest, so that nothing overflows. Rows at distance zero outvote all others.
            nearest = distances[:, :1]
            weights = np.divide(nearest, distances, out=np.ones(distances.shape), where=distances > nearest)
        elif self._sample_weight is None:
            return _UNIFORM
        else:
            weights = np.ones(distances.shape)
        if self._sample_weight is not None:
            weights = weights * self._sample_weight[indices]
        if callable(self.weights) and ((weights < 0).any() or not weights.any(axis=1).all()):
            raise ValueError("The weights function gave a negative weight, or zero to all neighbours of a query.")
        return weights
