"""The search for all rows within a radius of each query."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastclf._jobs import threads_for
from fastclf._solvers.neighbors.index import RADIUS_CAPACITY, Neighbourhoods
from fastclf._typing import Array
from fastclf.neighbors._search import NeighborSearch


class RadiusSearch(NeighborSearch):
    def _radius_batches(self, X: Any, radius: Any) -> Iterator[Neighbourhoods]:
        self._check_fitted()
        total, batches = self._batches(X, RADIUS_CAPACITY)
        radii = _checked_radii(self.radius if radius is None else radius, total)
        for part, queries in batches:
            with threads_for(self.n_jobs):
                distances, indices, starts = self._packed.query_radius(queries, radii[part])
            if X is None:
                own = np.flatnonzero(indices == np.arange(part.start, part.stop).repeat(np.diff(starts)))
                distances, indices = np.delete(distances, own), np.delete(indices, own)
                starts = starts - np.searchsorted(own, starts)
            yield Neighbourhoods(distances, indices, starts)

    def _radius_search(self, X: Any, radius: Any) -> Neighbourhoods:
        distances, indices, starts = zip(*self._radius_batches(X, radius), strict=True)
        counts = np.concatenate([np.diff(each) for each in starts])
        return Neighbourhoods(np.concatenate(distances), np.concatenate(indices), np.append(0, counts.cumsum()))

    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """For each query, an array of distances and one of row numbers: those within the radius or on it.

        The radius is a number, or one for each query. Results are nearest first, whatever `sort_results` says.
        Without X the training rows are the queries, and none is its own neighbour.
        """
        distances, indices = [], []
        for found in self._radius_batches(X, radius):
            indices.append(by_query(found.indices, found.starts))
            if return_distance:
                distances.append(by_query(found.distances, found.starts))
        return (np.concatenate(distances), np.concatenate(indices)) if return_distance else np.concatenate(indices)

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """`radius_neighbors` as a CSR matrix with a row for each query, holding ones or the distances."""
        return self._graph(lambda: self._radius_search(X, radius), mode)


def _checked_radii(radius: Any, queries: int) -> Array:
    radii = np.asarray(radius)
    if radii.dtype.kind not in "iuf" or not (radii >= 0).all():
        raise ValueError(f"The radius must be a number that is not negative, or an array of such, but is {radius!r}.")
    if radii.shape not in ((), (1,), (queries,)):
        raise ValueError(f"There must be one radius, or one for each of the {queries} queries, but not {radii.shape}.")
    return np.broadcast_to(radii, queries)


def by_query(values: Array, starts: Array) -> Array:
    edges = starts.tolist()
    return np.fromiter(map(values.__getitem__, map(slice, edges, edges[1:])), object, len(edges) - 1)
