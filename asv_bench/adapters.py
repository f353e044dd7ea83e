"""scikit-learn's interface over the peers that have another."""

from functools import partial
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from joblib import cpu_count
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.model_selection import GridSearchCV, KFold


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


class FaissBinary(FaissFlat):
    def fit(self, X: np.ndarray, y: None) -> Self:
        import faiss  # type: ignore[import-not-found]

        self.index = faiss.IndexBinaryFlat(X.shape[1])
        self.index.add(np.packbits(X, axis=1))
        return self

    def kneighbors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.index.search(np.packbits(X, axis=1), self.n_neighbors)


def accelerated(model: str, **arguments: Any) -> Any:
    """Another library's estimator, on fastclf's solvers."""
    resolve_name("fastclf.accel:install")()
    return resolve_name(model)(**arguments)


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


class Liblinear:
    """Multi-core LIBLINEAR. Its primal solvers can leave the intercept unpenalised."""

    def __init__(self, C: float, loss: str, dual: bool, tol: float) -> None:
        solver = {("log", False): 0, ("squared_hinge", True): 1, ("squared_hinge", False): 2, ("hinge", True): 3}
        self.options = f"-q -s {solver[loss, dual]} -c {C} -e {tol} -m {cpu_count()} -B 1{'' if dual else ' -R'}"

    def fit(self, X: Any, y: np.ndarray) -> Self:
        from liblinear.liblinearutil import train  # type: ignore[import-not-found]

        # Any other format is converted in Python, an entry at a time.
        model = train(y, sparse.csr_matrix(X), self.options)
        order = np.argsort(model.get_labels())
        weights = np.ctypeslib.as_array(model.w, (X.shape[1] + 1, 1 if len(order) == 2 else len(order))).T
        # Its classes are in order of appearance, and of two the first is the positive one.
        weights = weights[order] if len(order) > 2 else weights * (1 if order[1] == 0 else -1)
        self.coef_, self.intercept_ = weights[:, :-1], weights[:, -1]
        return self


class Snap:
    def __init__(self, C: float, loss: str, dual: bool, tol: float) -> None:
        self.loss, self.dual = loss, dual
        self.settings = {"regularizer": 1 / C, "tol": tol, "fit_intercept": True, "n_jobs": cpu_count()}

    def fit(self, X: Any, y: np.ndarray) -> Any:
        import snapml  # type: ignore[import-not-found]

        if self.loss == "log":
            return snapml.LogisticRegression(dual=self.dual, **self.settings).fit(X, y)
        return snapml.SupportVectorMachine(loss=self.loss, **self.settings).fit(X, y)


class AdelieLassoCV:
    """`LassoCV`'s folds, grid and final fit on adelie's paths. Its own search draws other folds."""

    def __init__(self, eps: float, tol: float) -> None:
        self.eps = eps
        self.settings = {"tol": tol, "early_exit": False, "progress_bar": False, "n_threads": cpu_count()}

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        alphas = np.abs((y - y.mean()) @ X).max() / len(y) * np.geomspace(1, self.eps, 100)
        errors = []
        for train, test in KFold().split(X):
            path = self._path(X[train], y[train], alphas)
            errors.append(np.square(path.betas @ X[test].T + path.intercepts[:, None] - y[test]).mean(axis=1))
        self.mse_path_ = np.transpose(errors)
        self.coef_ = self._path(X, y, alphas[: self.mse_path_.mean(axis=1).argmin() + 1]).betas[-1]
        return self

    def _path(self, X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> Any:
        import adelie  # type: ignore[import-not-found]

        return adelie.grpnet(np.asfortranarray(X), adelie.glm.gaussian(y), lmda_path=alphas, **self.settings)


def grid_search(model: str, grid: dict[str, list[float]], **settings: Any) -> GridSearchCV:
    return GridSearchCV(resolve_name(model)(**settings), grid)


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
