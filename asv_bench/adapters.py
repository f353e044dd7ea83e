"""scikit-learn's interface over the peers that have another."""

from functools import partial
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree


class FaissFlat:
    def __init__(self, n_neighbors: int, p: int = 2) -> None:
        self.n_neighbors = n_neighbors
        self.p = p

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        import faiss  # type: ignore[import-not-found]

        self.index = faiss.IndexFlat(X.shape[1], {1: faiss.METRIC_L1, 2: faiss.METRIC_L2}[self.p])
        self.index.add(X)
        return self

    def kneighbors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distances to the power p, and indices."""
        return self.index.search(X, self.n_neighbors)


class ScipyTree:
    def __init__(self, n_neighbors: int, **build: Any) -> None:
        self.n_neighbors = n_neighbors
        self.build = build

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.tree = KDTree(X, **self.build)
        return self

    def kneighbors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.tree.query(X, self.n_neighbors, workers=-1)


class PykdTree(ScipyTree):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        from pykdtree import kdtree  # type: ignore[import-not-found]

        self.tree = kdtree.KDTree(X, **self.build)
        return self

    def kneighbors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # OpenMP gives it every core.
        return self.tree.query(X, self.n_neighbors)


class SkglmLogistic:
    def __init__(self, C: float, l1_ratio: float, tol: float) -> None:
        self.C = C
        self.settings = {"l1_ratio": l1_ratio, "tol": tol, "max_iter": 100}

    def fit(self, X: Any, y: np.ndarray) -> Any:
        from skglm import SparseLogisticRegression  # type: ignore[import-not-found]

        return SparseLogisticRegression(alpha=_mean_loss_alpha(self.C, X), **self.settings).fit(X, y)


class GlumLogistic:
    def __init__(self, C: float) -> None:
        self.C = C

    def fit(self, X: Any, y: np.ndarray) -> Any:
        from glum import GeneralizedLinearRegressor  # type: ignore[import-not-found]

        alpha = _mean_loss_alpha(self.C, X)
        return GeneralizedLinearRegressor(family="binomial", alpha=alpha, l1_ratio=0).fit(X, y)


class Onnx:
    """A model of scikit-learn's, converted by skl2onnx. `predict` is the session's own call, for the label alone."""

    def __init__(self, model: str, threads: int, options: dict[str, Any], **arguments: Any) -> None:
        self.model = resolve_name(model)(**arguments)
        self.threads = threads
        self.options = options

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        import onnxruntime  # type: ignore[import-not-found]
        from skl2onnx import to_onnx  # type: ignore[import-not-found]

        X, settings = X.astype(np.float32), onnxruntime.SessionOptions()
        settings.intra_op_num_threads = self.threads
        graph = to_onnx(self.model.fit(X, y), X[:1], options={"zipmap": False, **self.options})
        session = onnxruntime.InferenceSession(graph.SerializeToString(), settings, ["CPUExecutionProvider"])
        self.predict = partial(session.run, ["label"])
        return self

    def request(self, row: np.ndarray) -> dict[str, np.ndarray]:
        return {"X": row.astype(np.float32)}


def _mean_loss_alpha(C: float, X: Any) -> float:
    """glum and skglm penalise the mean loss, scikit-learn the sum."""
    return 1 / (C * X.shape[0])
