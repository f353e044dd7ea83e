"""The seam between solvers and the place where rows live."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from fastclf._features import Features

Result = TypeVar("Result")


class Chunk(NamedTuple):
    """Consecutive rows. `weights` is None where all are 1."""

    X: Features
    labels: np.ndarray
    weights: np.ndarray | None


class Source(Protocol):
    """Labelled rows, which a solver may only visit chunk by chunk or sample."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def reduce(self, summand: Callable[[Chunk], np.ndarray]) -> np.ndarray:
        """The sum of a function over the chunks, added in order."""

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        """A function's result for each chunk, in order."""

    def take(self, rows: np.ndarray) -> Chunk:
        """These rows, in memory. Their numbers rise."""


class MemorySource:
    """Rows in memory: one chunk."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk = chunk

    @property
    def shape(self) -> tuple[int, int]:
        return self._chunk.X.shape

    def reduce(self, summand: Callable[[Chunk], np.ndarray]) -> np.ndarray:
        return summand(self._chunk)

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        return [function(self._chunk)]

    def take(self, rows: np.ndarray) -> Chunk:
        X, labels, weights = self._chunk
        return Chunk(X[rows], labels[rows], None if weights is None else weights[rows])


def in_memory(source: Source) -> Chunk:
    """All the rows, copied only if they are in several chunks."""
    chunks = source.map(lambda chunk: chunk)
    return chunks[0] if len(chunks) == 1 else source.take(np.arange(source.shape[0]))
