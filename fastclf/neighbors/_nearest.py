"""The search for each query's k nearest rows."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from fastclf._few_rows import few_sound_rows
from fastclf._jobs import threads_for
from fastclf._predicting import chunkwise
from fastclf._solvers.neighbors.index import Neighbourhoods
from fastclf._typing import Array
from fastclf.neighbors._search import NeighborSearch
from kernels_jit.neighbors.heaps import NO_ROW

# Turns a batch's distances and row numbers into arrays with a row for each of its queries.
NeighborReducer = Callable[[Array, Array], list[Array]]


class NearestSearch(NeighborSearch):
    @property
    def _default_k(self) -> Any:
        return self.n_neighbors

    def _checked_k(self, k: Any, without_self: bool) -> int:
        if not isinstance(k, Integral) or int(k) < 1:
            raise ValueError(f"n_neighbors must be a positive integer, but is {k!r}.")
        if int(k) > (candidates := len(self._packed) - without_self):
            raise ValueError(
                f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k} and only {candidates} "
                "training rows can be neighbours."
            )
        return int(k)

    def _reduce_neighbors(self, X: Any, k: Any, reduce: NeighborReducer, outputs: int = 1) -> list[Array]:
        """`reduce` applied to each query's k nearest rows. Without X, to each training row's k nearest others.

        `outputs` is the length of one query's result, where that can be far above k.
        """
        self._check_fitted()
        k = self._default_k if k is None else k
        small = self._packed.small_batch_search(k if type(k) is int else self._checked_k(k, False))
        if small is not None and (rows := few_sound_rows(self, X, small.max_queries)) is not None:
            distances, indices = small.query(rows)
            if NO_ROW not in indices[:, -1].tolist():
                return reduce(distances, indices)
        k = self._checked_k(k, X is None)
        results: list[Array] = []
        total, batches = self._batches(X, k + outputs)
        for part, queries in batches:
            with threads_for(self.n_jobs):
                distances, indices = self._packed.query(queries, k + (X is None))
            if X is None:
                distances, indices = _without_self(distances, indices, part)
            if (indices[:, -1] == NO_ROW).any():
                self._require(self.effective_metric_ == "precomputed", "the X that it keeps a view of now has NaN")
                raise ValueError(
                    f"{k} neighbors per sample are required, but row {part.start + indices[:, -1].argmax()} of the "
                    "precomputed graph has fewer. Lower n_neighbors, or recompute the graph with more."
                )
            pieces = reduce(distances, indices)
            if len(indices) == total:
                return pieces
            results = results or [np.empty((total, *piece.shape[1:]), piece.dtype) for piece in pieces]
            for result, piece in zip(results, pieces, strict=True):
                result[part] = piece
        return results

    @chunkwise
    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and row numbers of each query's nearest training rows, nearest first.

        Without X the training rows are the queries, and none is its own neighbour.
        """
        if return_distance:
            return tuple(self._reduce_neighbors(X, n_neighbors, lambda distances, indices: [distances, indices]))
        return self._reduce_neighbors(X, n_neighbors, lambda _, indices: [indices])[0]

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """A CSR matrix with a row for each query, holding ones or, in mode "distance", its neighbours' distances."""

        def search() -> Neighbourhoods:
            distances, indices = self.kneighbors(X, n_neighbors)
            return Neighbourhoods(distances.ravel(), indices.ravel(), np.arange(len(indices) + 1) * indices.shape[1])

        return self._graph(search, mode)


def _without_self(distances: Array, indices: Array, rows: slice) -> tuple[Array, Array]:
    dropped = indices == np.arange(rows.start, rows.stop)[:, None]
    # A row with more than k earlier duplicates is not among its own neighbours.
    dropped[:, -1] |= ~dropped.any(axis=1)
    return distances[~dropped].reshape(len(indices), -1), indices[~dropped].reshape(len(indices), -1)
