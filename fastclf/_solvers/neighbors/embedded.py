"""Other metrics on the Minkowski and cosine indexes."""

from typing import Any

import numpy as np

from fastclf._compat import cached_property
from fastclf._features import as_dense, check_values, read_only
from fastclf._solvers.neighbors.choice import choose_index
from fastclf._solvers.neighbors.duplicates import DeduplicatingIndex
from fastclf._solvers.neighbors.index import Index, Neighbourhoods
from fastclf._sources.sampling import PIECE_ELEMENTS
from fastclf._typing import Array, Features
from kernels_jit.neighbors.distance import Metric
from kernels_jit.runtime import map_jobs

_SPARE, _GROWTH = 2, 4  # candidates beyond k in the first round; and their factor in each later one
_JOB_ELEMENTS = 1 << 17


def _sort_each(owners: Array, distances: Array, indices: Array) -> None:
    """Bring each owner's run of nearly sorted candidates into the order of (distance, row number), in place."""
    is_back = (distances[1:] < distances[:-1]) | ((distances[1:] == distances[:-1]) & (indices[1:] < indices[:-1]))
    places = np.flatnonzero(np.isin(owners, owners[1:][is_back & (owners[1:] == owners[:-1])]))
    order = places[np.lexsort((indices[places], distances[places], owners[places]))]
    distances[places], indices[places] = distances[order], indices[order]


class EmbeddedIndex(DeduplicatingIndex):
    """Dense rows under an `Embedding`. An index of their images finds candidates, and the metric ranks them."""

    _metric: Any

    def _images(self, X: Array) -> Array:
        pieces = np.array_split(X, 1 + min(len(X) - 1, X.size // _JOB_ELEMENTS))
        with np.errstate(over="ignore", invalid="ignore"):
            first = self._metric.images(pieces[0])
            images = X if first is pieces[0] else np.concatenate([first, *map_jobs(self._metric.images, pieces[1:])])
        check_values(images, "X under this metric")
        return read_only(images)

    @cached_property
    def _screen(self) -> Index:
        images = self._images(self._X)
        return choose_index(images, self._rows, Metric(self._metric.power, images.shape[1]), "auto")

    def pack(self, k: int) -> None:
        self._screen.pack(k)

    def _exact(self, queries: Array, owners: Array, indices: Array) -> Array:
        """The candidates' distances. They and `indices` end sorted for each query."""
        each, distances = max(1, _JOB_ELEMENTS // queries.shape[1]), np.empty(len(indices))

        def measure(first: int) -> None:
            part = slice(first, first + each)
            distances[part] = self._metric.distances(queries.take(owners[part], 0), self._X.take(indices[part], 0))

        list(map_jobs(measure, range(0, len(indices), each)))
        _sort_each(owners, distances, indices)
        return distances

    def _nearest(self, queries: Features, k: int) -> tuple[Array, Array]:
        """A query is settled once its last candidate's image is beyond the reach of its k-th distance."""
        queries = as_dense(queries).astype(np.float64, copy=False)
        images, pending, count = self._images(queries), np.arange(len(queries)), min(k + _SPARE, len(self))
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        while len(pending):
            unsettled = []
            for part in np.array_split(pending, min(len(pending), 1 + len(pending) * count // PIECE_ELEMENTS)):
                own = queries[part]
                screened, found = self._screen.query(read_only(images[part]), count)
                exact = self._exact(own, np.arange(len(part)).repeat(count), found.ravel()).reshape(found.shape)
                distances[part], indices[part] = exact[:, :k], found[:, :k]
                unsettled.append(part[screened[:, -1] <= self._metric.reach(exact[:, k - 1], own, images[part])])
            pending = np.concatenate(unsettled) if count < len(self) else pending[:0]
            count = min(_GROWTH * count, len(self))
        return distances, indices

    def query_radius(self, queries: Features, radii: Array) -> Neighbourhoods:
        queries = as_dense(queries).astype(np.float64, copy=False)
        images = self._images(queries)
        _, indices, starts = self._screen.query_radius(images, self._metric.reach(radii, queries, images))
        owners = np.arange(len(queries)).repeat(np.diff(starts))
        distances = self._exact(queries, owners, indices)
        kept = distances <= radii[owners]
        return Neighbourhoods(distances[kept], indices[kept], np.searchsorted(owners[kept], np.arange(len(starts))))


def _centred(X: Features) -> Array:
    """Less each row's first value before its mean, so that a constant row becomes exactly zero."""
    X = as_dense(X)
    X = np.subtract(X, X[:, :1], dtype=np.float64)
    X -= X.mean(axis=1, keepdims=True)
    X /= 4  # which keeps it within the limit on values
    return read_only(X)


class CorrelationIndex(Index):
    """The cosine distance between rows less their means. A constant row is at distance 1 from all."""

    def __init__(self, X: Features, rows: Array) -> None:
        super().__init__(_centred(X), rows, Metric(2.0, X.shape[1], cosine=True))
        self._cosine = choose_index(self._X, rows, self._metric, "auto")

    def pack(self, k: int) -> None:
        self._cosine.pack(k)

    def query(self, queries: Features, k: int) -> tuple[Array, Array]:
        return self._cosine.query(_centred(queries), k)

    def query_radius(self, queries: Features, radii: Array) -> Neighbourhoods:
        return self._cosine.query_radius(_centred(queries), radii)
