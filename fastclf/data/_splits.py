"""A cross-validation's folds: as row numbers, and as sources."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from fastclf.data._sampling import PIECE_ELEMENTS
from fastclf.data._source import Array, Chunk, MemorySource, Result, Source

_LEAST_PIECE_ROWS = 4096


class Subset:
    """Some rows of a source, which a fold may never need to read.

    From memory they are fetched a piece at a time. Elsewhere they are copied when they are first read.
    """

    def __init__(self, source: Source, rows: Array) -> None:
        self._source, self._rows, self.shape = source, np.sort(rows, kind="stable"), (len(rows), source.shape[1])
        self._copy: Source | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A solver's function may hold its source. On a worker it needs the shape alone."""
        return {"shape": self.shape}

    def _parts(self) -> Iterable[Source]:
        if not isinstance(self._source, MemorySource):
            self._copy = self._copy or self._source.subset(self._rows)
            return [self._copy]
        each = max(_LEAST_PIECE_ROWS, PIECE_ELEMENTS // self.shape[1])
        return (self._source.subset(self._rows[first : first + each]) for first in range(0, len(self._rows), each))

    def reduce(self, summand: Callable[[Chunk], Array]) -> Array:
        return reduce(np.add, (part.reduce(summand) for part in self._parts()))

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        return [result for part in self._parts() for result in part.map(function)]

    def map_labels(self, function: Callable[[Array, Array | None], Result]) -> list[Result]:
        return [result for part in self._parts() for result in part.map_labels(function)]

    def take(self, rows: Array) -> Chunk:
        return self._source.take(self._rows[rows])

    def subset(self, rows: Array) -> Source:
        return self._source.subset(self._rows[rows])


def subset(source: Source, rows: Array) -> Source:
    """Those rows. A run of them in memory is a slice, not a copy."""
    if isinstance(source, MemorySource) and (np.diff(rows) == 1).all():
        return MemorySource(source.chunk.take(slice(rows[0], rows[-1] + 1)))
    return Subset(source, rows)


def checked_splits(given: Iterable[tuple[Array, Array]], rows: int, weights: Array | None) -> list[tuple[Array, Array]]:
    """A splitter's folds as row numbers."""
    numbers = np.arange(rows)
    splits = [(numbers[train], numbers[test]) for train, test in given]
    if not splits or not all(len(part) if weights is None else weights[part].any() for s in splits for part in s):
        raise ValueError("Every fold of cv needs rows with weight, to fit and to hold out.")
    return splits


def for_splitters(source: Source) -> Any:
    """X, or something as long if its rows are elsewhere."""
    return source.chunk.X if isinstance(source, MemorySource) else np.empty((source.shape[0], 0))
