"""scikit-learn's interface over the peers that have another."""

from typing import Any, Self

import numpy as np


class FaissFlat:
    def __init__(self, n_neighbors: int) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        import faiss  # type: ignore[import-not-found]

        self.index = faiss.IndexFlatL2(X.shape[1])
        self.index.add(X)
        return self

    def kneighbors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances, and indices."""
        return self.index.search(X, self.n_neighbors)


class GlumLogistic:
    def __init__(self, C: float) -> None:
        self.C = C

    def fit(self, X: Any, y: np.ndarray) -> Any:
        from glum import GeneralizedLinearRegressor  # type: ignore[import-not-found]

        # glum penalises the mean loss, scikit-learn the sum.
        alpha = 1 / (self.C * X.shape[0])
        return GeneralizedLinearRegressor(family="binomial", alpha=alpha, l1_ratio=0).fit(X, y)
