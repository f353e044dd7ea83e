"""What the neighbour estimators share: the metric, the index and `kneighbors`."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from fastclf._estimator import PackedEstimator, not_built
from fastclf._features import Features, check_values, checked_features
from fastclf._jobs import N_JOBS, threads_for
from fastclf.gram._formula import METRIC_ALIASES
from fastclf.solvers._nearest import Array, BruteForce
from kernels_jit.tile import EXPANDED, MANHATTAN

_MINKOWSKI = {1: "manhattan", 2: "euclidean"}
_SCREENS = {"euclidean": EXPANDED, "manhattan": MANHATTAN}


class NeighborSearch(PackedEstimator):
    """Exact neighbours of the training rows, with equidistant ones in the order of their row numbers."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "metric": [str, callable],
        "metric_params": [dict, None],
        "n_jobs": N_JOBS,
    }

    def _metric(self) -> str:
        parameters = dict(self.metric_params or {})
        metric = METRIC_ALIASES.get(self.metric, self.metric)
        if metric == "minkowski":
            power = parameters.pop("p", self.p)
            if power not in _MINKOWSKI:
                raise not_built(self, f"the Minkowski metric with p={power}")
            metric = _MINKOWSKI[power]
        if metric not in _SCREENS:
            raise not_built(self, f"metric={self.metric!r}")
        if any(value is not None for value in parameters.values()):
            raise not_built(self, f"metric_params {sorted(parameters)}")
        return metric

    def _remember(self, X: Features, weights: Array | None) -> None:
        self.effective_metric_ = self._metric()
        self.effective_metric_params_: dict[str, Any] = {}
        check_values(X)
        self.n_samples_fit_, self._fit_X, self._sample_weight = len(X), X, weights
        self._packed = self._pack()

    def _pack(self) -> BruteForce:
        weights = self._sample_weight
        rows = np.arange(self.n_samples_fit_) if weights is None else np.flatnonzero(weights)
        return BruteForce(self._fit_X, rows, _SCREENS[self.effective_metric_])

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and row numbers of each query's nearest training rows, nearest first.

        Without X the training rows are the queries, and none is its own neighbour.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(k, Integral) or int(k) < 1:
            raise ValueError(f"n_neighbors must be a positive integer, but is {k!r}.")
        if X is not None:
            X = checked_features(self, X, fitting=False)
            check_values(X)
        if int(k) > (candidates := len(self._packed) - (X is None)):
            raise ValueError(
                f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k} and only {candidates} "
                "training rows can be neighbours."
            )
        with threads_for(self.n_jobs):
            distances, found = self._other_rows(int(k)) if X is None else self._packed.query(X, int(k))
        return (distances, found) if return_distance else found

    def _other_rows(self, k: int) -> tuple[Array, Array]:
        distances, found = self._packed.query(self._fit_X, k + 1)
        dropped = found == np.arange(len(found))[:, None]
        # A row with many earlier duplicates is not in its own list.
        dropped[:, -1] |= ~dropped.any(axis=1)
        return distances[~dropped].reshape(-1, k), found[~dropped].reshape(-1, k)
