"""The `more-` workloads: novelty detection, other metrics, and other libraries' estimators under fastclf.accel."""

from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from . import contenders, datasets, everyday, quality, tasks
from .contenders import OURS, Contender
from .data import Data
from .quality import Quality
from .workloads import Workload


def places(rows: int, queries: int) -> Data:
    """Latitudes and longitudes in radians, around 2,000 towns whose sizes follow Zipf's law."""
    rng = np.random.default_rng(0)
    towns = np.column_stack([np.arcsin(rng.uniform(-0.8, 0.9, 2000)), rng.uniform(-np.pi, np.pi, 2000)])
    shares = 1 / np.arange(1, 2001)
    X = towns[rng.choice(2000, rows + queries, p=shares / shares.sum())] + rng.normal(0, 0.005, (rows + queries, 2))
    return Data(X[:rows], None, X[rows:])


def bits(rows: int, queries: int, width: int) -> Data:
    """The signs of embeddings."""
    X, _, tests, _ = everyday.embeddings(rows, width, 1000, queries)
    return Data(np.median(X[:1000], axis=0) < X, None, tests > np.median(X[:1000], axis=0))


def imbalanced(rows: int, width: int) -> Data:
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.2).astype(np.int64)
    return Data(rng.standard_normal((rows, width)) + y[:, None], y)


def _summed_angles(data: Data, indices: np.ndarray) -> float:
    found, queries = data.X[indices], data.X_test[:, None]
    north, east = np.moveaxis(np.sin((found - queries) / 2) ** 2, -1, 0)
    return float(2 * np.arcsin(np.sqrt(north + np.cos(found[..., 0]) * np.cos(queries[..., 0]) * east)).sum())


def _differing_bits(data: Data, indices: np.ndarray) -> float:
    return float(np.count_nonzero(data.X[indices] != data.X_test[:, None]))


def _dual_objective(gamma: float, data: Data, alpha: np.ndarray) -> float:
    """½ αᵀKα."""
    X, alpha = data.X[alpha > 0], alpha[alpha > 0]
    parts = np.array_split(np.arange(len(X)), 1 + len(X) // 500)
    return float(sum(alpha[part] @ np.exp(-gamma * cdist(X[part], X, "sqeuclidean")) @ alpha for part in parts) / 2)


class FitDual(tasks.Fit):
    """Answers with each row's dual coefficient."""

    def answer(self, result: Any) -> np.ndarray:
        return np.bincount(result.support_, result.dual_coef_[0], len(self.data.X))


class Cluster(tasks.Task):
    def run(self) -> Any:
        return self.entry().fit_predict(self.data.X)


class Resample(tasks.Task):
    """Answers with the new rows."""

    def run(self) -> Any:
        return self.entry().fit_resample(self.data.X, self.data.y)[0][len(self.data.X) :]


def _with_and_without(library: str, model: str, **settings: Any) -> tuple[Contender, ...]:
    return Contender(OURS, "asv_bench.adapters:accelerated", {"model": model}), Contender(library, model, settings)


def _searchers(metric: str, peer: Contender) -> tuple[Contender, ...]:
    return Contender(OURS, "fastclf:NearestNeighbors", {"metric": metric}), peer


_BALL_TREE = Contender("sklearn", "sklearn.neighbors:NearestNeighbors", {"metric": "haversine", "n_jobs": -1})
_ALL = (
    Workload(
        "more-one-class",
        datasets.codrna,
        FitDual,
        {"gamma": 0.125},
        contenders.svm("OneClassSVM")[:2],  # sklearnex has none
        Quality("objective", partial(_dual_objective, 0.125), 1e-6, relative=True),
        target=8,
    ),
    Workload(
        "more-elastic-net-cv",
        partial(datasets.tall, True, 200_000, 100, True),
        tasks.FitPath,
        {},
        (
            Contender(OURS, "fastclf:ElasticNetCV"),
            Contender("sklearn", "sklearn.linear_model:ElasticNetCV", {"n_jobs": -1}),
        ),
        quality.least_validation_error(),
        target=10,
    ),
    Workload(
        "more-haversine",
        partial(places, 1_000_000, 100_000),
        tasks.Search,
        {"n_neighbors": 5},
        _searchers("haversine", _BALL_TREE),
        Quality("summed distances", _summed_angles, 1e-9, relative=True),
        target=10,
    ),
    Workload(
        "more-hamming",
        partial(bits, 200_000, 2_000, 1024),
        tasks.Search,
        {"n_neighbors": 10},
        _searchers("hamming", Contender("faiss", "asv_bench.adapters:FaissBinary")),
        Quality("differing bits", _differing_bits, 0),
        target=1,
    ),
    Workload(
        "more-accel-dbscan",
        partial(everyday.cloud, 300_000, 1),
        Cluster,
        {"eps": 0.05, "min_samples": 15},
        _with_and_without("sklearn", "sklearn.cluster:DBSCAN", n_jobs=-1),
        Quality("noise points", lambda _, labels: float(np.count_nonzero(labels < 0)), 0),
        target=2,
    ),
    Workload(
        "more-accel-smote",
        partial(imbalanced, 200_000, 20),
        Resample,
        {"random_state": 0},
        _with_and_without("imblearn", "imblearn.over_sampling:SMOTE"),
        Quality("summed squares", lambda _, rows: float(np.square(rows).sum()), 1e-9, relative=True),
        target=2,
    ),
)
DROP_IN = {workload.name: workload for workload in _ALL}
