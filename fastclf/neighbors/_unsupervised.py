"""Neighbours without a target, by number or by radius."""

from typing import Any, ClassVar, Self

from sklearn import neighbors

from fastclf._compat import StrOptions
from fastclf._estimator import fitting
from fastclf._registry import registered
from fastclf.neighbors import _stored
from fastclf.neighbors._nearest import NearestSearch
from fastclf.neighbors._within import RadiusSearch


@registered(_stored.training_rows, _stored.unweighted)
class NearestNeighbors(NearestSearch, RadiusSearch, neighbors.NearestNeighbors):
    """The exact k nearest training rows, or all those within a radius.

    `n_jobs` limits the threads, and `leaf_size` changes nothing. The model keeps a view of X, so do not change X after
    `fit`.

    Parameters
    ----------
    n_neighbors : int
        The default k of a search.
    radius : float
        The default radius of a search.
    algorithm : "auto" or "brute" or "kd_tree" or "ball_tree"
        It changes only the time. Both trees mean the k-d tree.
    metric : str or function
        Any of scikit-learn's names, such as "minkowski", "cosine", "haversine", "hamming" or "precomputed"; one of its
        `DistanceMetric` objects; or a function of two rows.
    p : float
        The power of "minkowski": any above 0, and `np.inf` too.
    metric_params : dict or None
        For "minkowski", the columns' weights "w", and "p", which overrules the argument. For "seuclidean", the
        variances "V". For "mahalanobis", the covariance "V" or its inverse "VI". A function's keywords.

    Attributes
    ----------
    effective_metric_ : str or function
        The metric's plainest name, such as "euclidean" for "minkowski" with `p=2`.
    effective_metric_params_ : dict
        Its parameters.
    n_samples_fit_ : int
        The number of training rows.
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Remember the rows."""
        self._store_rows(self._training_rows(X), None)
        return self


@registered(_stored.training_rows, _stored.unweighted)
class KNeighborsTransformer(NearestSearch, neighbors.KNeighborsTransformer):
    """From rows to the sparse graph of their nearest training rows, for models that take precomputed distances.

    The other arguments and attributes are those of `NearestNeighbors`.

    Parameters
    ----------
    mode : "distance" or "connectivity"
        Whether the graph holds distances or ones. With distances it has one neighbour more, since a training row is
        its own nearest.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NearestSearch._parameter_constraints,
        "mode": [StrOptions({"distance", "connectivity"})],
    }

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Remember the rows."""
        self._store_rows(self._training_rows(X), None)
        return self

    def transform(self, X: Any) -> Any:
        """A CSR matrix with a row for each row of X, and a column for each training row."""
        self._check_fitted()
        return self.kneighbors_graph(X, self._checked_k(self.n_neighbors, False) + (self.mode == "distance"), self.mode)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_
