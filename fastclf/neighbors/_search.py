"""What the neighbour estimators share: the rows, their index, and batches of queries."""

from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import BallTree, KDTree

from fastclf._compat import Interval, StrOptions, align_api_if_sparse, safe_indexing
from fastclf._estimator import PackedEstimator
from fastclf._features import checked_features, checked_matrix, read_only
from fastclf._jobs import N_JOBS, threads_for
from fastclf._solvers.neighbors.adaptive import SMALL_ELEMENTS
from fastclf._solvers.neighbors.index import Index, Neighbourhoods
from fastclf._typing import Array, Features
from fastclf.neighbors._indexes import index_for
from fastclf.neighbors._metric import check_rows, effective_metric, metric_fault, stays_narrow

_BATCH_NEIGHBOURS = 1 << 21
_QUERY_OVERHEAD = 4  # a query's other memory, counted in neighbours


class NeighborSearch(PackedEstimator):
    """Exact neighbours of the training rows, with equidistant ones in the order of their row numbers."""

    _packed: Index
    _fit_method, _tree = "brute", None  # scikit-learn reads them when it is given a fitted model as X
    _packed_from: tuple[str, ...] = (
        "n_features_in_",
        "n_samples_fit_",
        "effective_metric_",
        "_fit_X",
        "_sample_weight",
    )
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "radius": [Interval(Real, 0, None, closed="both"), None],
        "weights": [StrOptions({"uniform", "distance"}), callable, None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "metric": [str, callable, DistanceMetric],
        "metric_params": [dict, None],
        "n_jobs": N_JOBS,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.metric == "nan_euclidean"
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    @property
    def _default_k(self) -> Any:
        return None

    def _training_rows(self, X: Any) -> Features:
        """X for a fit. A fitted neighbour model, or one of scikit-learn's trees, stands for its rows."""
        if isinstance(X, BaseEstimator | KDTree | BallTree):
            X = getattr(X, "_fit_X", X) if isinstance(X, BaseEstimator) else np.asarray(X.data)
        if stays_narrow(self.metric, X):
            checked_features(self, X[:1], fitting=True)
            return read_only(X)
        return checked_features(self, X, fitting=True)

    def _store_rows(self, X: Features, weights: Array | None) -> None:
        check_rows(self.metric, X)
        self.effective_metric_, self.effective_metric_params_ = effective_metric(self, X)
        if self.effective_metric_ == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed matrix must be square, but X is {X.shape[0]}x{X.shape[1]}.")
        self.n_samples_fit_, self._fit_X, self._sample_weight = X.shape[0], X, weights
        self._repack()

    def _check_attributes(self) -> None:
        is_narrow = stays_narrow(self.effective_metric_, self._fit_X)
        self._fit_X = read_only(self._fit_X) if is_narrow else checked_matrix(self._fit_X, "_fit_X")
        check_rows(self.effective_metric_, self._fit_X)
        rows, width = self._fit_X.shape
        self._require(self.n_features_in_ == width, f"n_features_in_ is {self.n_features_in_}, not {width}")
        self._require(self.n_samples_fit_ == rows, f"n_samples_fit_ is {self.n_samples_fit_}, not {rows}")
        self._require(self.effective_metric_ != "precomputed" or rows == width, "its distances are not square")
        fault = metric_fault(self.effective_metric_, self.effective_metric_params_, width)
        self._require(not fault, fault)
        if self._sample_weight is not None:
            self._require_shapes("its rows", _sample_weight=(rows,))
            self._require(self._sample_weight.any(), "no row has any weight")

    def _pack(self) -> Index:
        X, weights = self._fit_X, self._sample_weight
        rows = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
        index = index_for(self.effective_metric_, self.effective_metric_params_, X, rows, self.algorithm)
        # A larger X is packed by its first queries, since a large batch needs another screen.
        if X.shape[0] * X.shape[1] <= SMALL_ELEMENTS:
            index.pack(1)
        return index

    def _pack_for_serving(self) -> None:
        self._check_fitted()
        with threads_for(self.n_jobs):
            self._packed.pack(min(self._default_k or 1, len(self._packed)))

    def _checked_queries(self, X: Any) -> Features:
        if self.effective_metric_ == "precomputed" and sparse.issparse(X) and X.format in ("bsr", "dia", "dok"):
            raise ValueError(f"A sparse graph in {X.format} format cannot tell a distance of zero from none. Use CSR.")
        X = checked_features(self, X, fitting=False)
        check_rows(self.effective_metric_, X)
        return X

    def _batches(self, X: Any, k: int) -> tuple[int, Iterator[tuple[slice, Features]]]:
        """The number of queries, and the validated queries in batches whose k neighbours take little memory."""
        # Arrays and frames are converted part by part, since a converted copy of all might not fit.
        unchecked = (isinstance(X, np.ndarray) or hasattr(X, "columns")) and len(getattr(X, "shape", ())) == 2
        if not unchecked:
            X = self._fit_X if X is None else self._checked_queries(X)
        total = X.shape[0]
        limit = self._packed.batch_size(X.nnz / total if sparse.issparse(X) else X.shape[1])
        parts = max(1, -(-total // min(limit, -(-_BATCH_NEIGHBOURS // (k + _QUERY_OVERHEAD)))))

        def batch(number: int) -> tuple[slice, Features]:
            part = slice(number * total // parts, (number + 1) * total // parts)
            queries = X if parts == 1 else safe_indexing(X, part)
            return part, self._checked_queries(queries) if unchecked else queries

        return total, map(batch, range(parts))

    def _graph(self, search: Callable[[], Neighbourhoods], mode: str) -> Any:
        if mode not in ("connectivity", "distance"):
            raise ValueError(f'Unsupported mode: it must be "connectivity" or "distance", but is {mode!r}.')
        distances, indices, starts = search()
        if mode == "connectivity":
            distances[:] = 1
        graph = sparse.csr_array((distances, indices, starts), (len(starts) - 1, self.n_samples_fit_))
        return align_api_if_sparse(graph)
