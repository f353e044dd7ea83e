"""Classification and regression by all training rows within a radius."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import neighbors

from fastclf._estimator import fitting
from fastclf._predicting import chunkwise
from fastclf._registry import registered
from fastclf._solvers.neighbors.index import Neighbourhoods
from fastclf._typing import Array
from fastclf._warning import warn_caller
from fastclf.neighbors import _stored
from fastclf.neighbors._remembered import LabelledSearch, TargetedSearch
from fastclf.neighbors._within import RadiusSearch, by_query


class _RadiusModel(RadiusSearch):
    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _distance_weights(self, found: Neighbourhoods, owners: Array) -> Array:
        distances, _, starts = found
        if callable(self.weights):
            weights = np.concatenate(list(self.weights(by_query(distances, starts)))).astype(np.float64)
            if weights.shape != distances.shape or not (np.isfinite(weights) & (weights >= 0)).all():
                raise ValueError("The weights function must give each distance a finite weight that is not negative.")
            return weights
        if self.weights != "distance":
            return np.ones(len(distances))
        # Relative to the nearest, so that nothing overflows. Rows at distance zero outvote all others.
        nearest = distances[starts[owners]]
        return np.divide(nearest, distances, out=np.ones(len(distances)), where=distances > nearest)

    def _weight_graphs(self, X: Any) -> Iterator[Any]:
        """For each batch of queries, its neighbours' weights as a CSR matrix."""
        for found in self._radius_batches(X, None):
            _, indices, starts = found
            weights = self._distance_weights(found, np.arange(len(starts) - 1).repeat(np.diff(starts)))
            if self._sample_weight is not None:
                # Scaled by a power of two, which rounds nothing and keeps the sums finite.
                weights *= np.ldexp(self._sample_weight[indices], -np.frexp(self._sample_weight.max())[1])
            yield sparse.csr_array((weights, indices, starts), (len(starts) - 1, self.n_samples_fit_))


@registered(_stored.training_rows, _stored.class_labels, _stored.outlier_labels)
class RadiusNeighborsClassifier(_RadiusModel, LabelledSearch, neighbors.RadiusNeighborsClassifier):
    """The vote of all training rows within a radius, for one output or several.

    The other arguments and attributes are those of `KNeighborsClassifier`.

    Parameters
    ----------
    radius : float
        The greatest distance of a row that votes.
    outlier_label : label or "most_frequent" or list or None
        The answer for a query without neighbours, or one for each output. With None, such a query is an error.

    Attributes
    ----------
    outlier_label_ : list or None
        That answer for each output.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **RadiusSearch._parameter_constraints,
        "outlier_label": [Integral, str, "array-like", None],
    }

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            radius,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.outlier_label = outlier_label

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Remember the rows. A row of integer weight counts as that many rows."""
        super().fit(X, y, sample_weight)
        self.outlier_label_ = None if self.outlier_label is None else self._outlier_labels()
        return self

    def _outlier_labels(self) -> list[Any]:
        given, outputs = self.outlier_label, self._outputs()
        if isinstance(given, str) and given == "most_frequent":
            return [classes[np.bincount(labels, self._sample_weight).argmax()] for classes, labels in outputs]
        given = [given] * len(outputs) if isinstance(given, str | Integral) else list(given)
        if len(given) != len(outputs):
            raise ValueError(f"The length of outlier_label is {len(given)}, but y has {len(outputs)} outputs.")
        for label, (classes, _) in zip(given, outputs, strict=True):
            if np.ndim(label) or (classes.dtype != object and isinstance(label, str) != (classes.dtype.kind == "U")):
                raise TypeError(f"outlier_label must be a scalar like the classes {classes}, but is {label!r}.")
        return given

    def _votes(self, graph: Any) -> list[Array]:
        """For each output, the weight of each query's neighbours in each class."""
        queries, tables = graph.shape[0], []
        owners = np.arange(queries).repeat(np.diff(graph.indptr))
        for (_, labels), count in zip(self._outputs(), self._packed_counts, strict=True):
            tables.append(np.bincount(owners * count + labels[graph.indices], graph.data, queries * count))
        return [table.reshape(queries, -1).astype(np.float64, copy=False) for table in tables]  # integers if empty

    def _refuse_outliers(self, is_outlier: Any) -> None:
        if is_outlier.any() and self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {np.flatnonzero(is_outlier)}. Raise radius, or set outlier_label."
            )

    @chunkwise
    def predict(self, X: Any) -> Array:
        """The class with the most votes; a tie goes to the first in `classes_`."""
        batches = map(self._votes, self._weight_graphs(X))
        winners = np.hstack([[np.where(t.any(axis=1), t.argmax(axis=1), -1) for t in votes] for votes in batches])
        self._refuse_outliers(winners[0] < 0)
        choices = [classes for classes, _ in self._outputs()]
        if (winners < 0).any():  # the outliers' label comes last
            choices = [np.append(*pair) for pair in zip(choices, self.outlier_label_ or (), strict=True)]
        columns = [classes[own] for classes, own in zip(choices, winners, strict=True)]
        return np.column_stack(columns) if self.outputs_2d_ else columns[0]

    @chunkwise
    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the votes; for several outputs, a list. An outlier's all go to its label."""
        tables = [np.vstack(parts) for parts in zip(*map(self._votes, self._weight_graphs(X)), strict=True)]
        self._refuse_outliers(is_outlier := ~tables[0].any(axis=1))
        for output, (table, (classes, _)) in enumerate(zip(tables, self._outputs(), strict=True)):
            table[~is_outlier] /= table[~is_outlier].sum(axis=1, keepdims=True)
            if self.outlier_label_ and is_outlier.any():
                table[is_outlier] = classes == (label := self.outlier_label_[output])
                if label not in classes:
                    warn_caller(f"Outlier label {label} is not in training classes, so all are 0.")
        return tables if self.outputs_2d_ else tables[0]


@registered(_stored.training_rows, _stored.targets)
class RadiusNeighborsRegressor(_RadiusModel, TargetedSearch, neighbors.RadiusNeighborsRegressor):
    """The weighted mean over all training rows within a radius, for one output or several.

    The other arguments and attributes are those of `KNeighborsRegressor`.

    Parameters
    ----------
    radius : float
        The greatest distance of a row that counts.
    """

    @chunkwise
    def predict(self, X: Any) -> Array:
        """The mean target of each query's neighbours, shaped as y was. Without any it is NaN, with a warning."""
        self._check_fitted()
        targets, means = np.ascontiguousarray(self._targets.T).reshape(self.n_samples_fit_, -1), []
        for graph in self._weight_graphs(X):
            totals = graph.sum(axis=1)[:, None]
            means.append(graph @ targets / np.where(totals > 0, totals, np.nan))
        if np.isnan(table := np.vstack(means)).any():
            warn_caller("One or more samples have no neighbors within specified radius; predicting NaN.")
        return table if self._targets.ndim == 2 else table[:, 0]
