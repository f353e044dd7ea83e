"""The seam between solvers and the place where rows live."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from fastclf._features import rows_of
from fastclf._sources.memory import check_room, size_of
from fastclf._sources.sampling import SAMPLE_ROWS, sample_rows
from fastclf._typing import Array, Features, Result
from kernels_jit.runtime import usable_threads

Targets = tuple[Array, Array | None]  # labels and weights

_LEAST_JOB_ELEMENTS = 50_000  # a smaller problem spends most of its time holding the GIL


class Chunk(NamedTuple):
    """Consecutive rows. `weights` is None where all are 1."""

    X: Features
    labels: Array
    weights: Array | None

    def take(self, rows: Array | slice) -> "Chunk":
        X = self.X[rows] if isinstance(rows, slice) else rows_of(self.X, rows)
        return Chunk(X, self.labels[rows], None if self.weights is None else self.weights[rows])


class Source(Protocol):
    """Labelled rows, which a solver may only visit chunk by chunk or sample.

    A function over chunks may run in another process, so it must give its result and change nothing.
    """

    @property
    def shape(self) -> tuple[int, int]: ...

    def reduce(self, summand: Callable[[Chunk], Array]) -> Array:
        """The sum of a function over the chunks, added in order."""

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        """A function's result for each chunk, in order."""

    def map_labels(self, function: Callable[[Array, Array | None], Result]) -> list[Result]:
        """The same for a function of the labels and weights. X is not read."""

    def take(self, rows: Array) -> Chunk:
        """These rows, in memory. Their numbers rise."""

    def subset(self, rows: Array) -> "Source":
        """A copy of these rows for repeated passes, wherever it fits. Their numbers rise."""


class Dataset(Source, Protocol):
    """A source as estimators get it, with labels that they can encode."""

    def subset(self, rows: Array) -> "Dataset": ...

    def relabelled(self, function: Callable[[Array, Array | None], Targets]) -> "Dataset":
        """The same X with the labels and weights that a function makes of each chunk's. It runs once."""


class MemorySource:
    """Rows in memory: one chunk."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk

    @property
    def shape(self) -> tuple[int, int]:
        return self.chunk.X.shape

    def reduce(self, summand: Callable[[Chunk], Array]) -> Array:
        return summand(self.chunk)

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        return [function(self.chunk)]

    def map_labels(self, function: Callable[[Array, Array | None], Result]) -> list[Result]:
        return [function(self.chunk.labels, self.chunk.weights)]

    def take(self, rows: Array) -> Chunk:
        return self.chunk.take(rows)

    def subset(self, rows: Array) -> "MemorySource":
        return MemorySource(self.chunk.take(rows))

    def relabelled(self, function: Callable[[Array, Array | None], Targets]) -> "MemorySource":
        return MemorySource(Chunk(self.chunk.X, *function(self.chunk.labels, self.chunk.weights)))


def joined(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    X, labels, weights = zip(*chunks, strict=True)
    stacked = sparse.vstack(X, "csr") if sparse.issparse(X[0]) else np.concatenate(X)
    return Chunk(stacked, np.concatenate(labels), None if weights[0] is None else np.concatenate(weights))


def first_row(source: Source) -> Chunk:
    """It shows how X is stored, and how many targets there are."""
    return source.chunk.take(slice(1)) if isinstance(source, MemorySource) else source.take(np.zeros(1, np.intp))


def is_sparse(source: Source) -> bool:
    return sparse.issparse(first_row(source).X)


def suits_jobs(source: Source, count: int, is_serial: bool = False) -> bool:
    """Whether so many problems on these rows are best solved side by side, each on one thread."""
    if not isinstance(source, MemorySource) or source.chunk.X.size < _LEAST_JOB_ELEMENTS:
        return False
    return count > 1 and (is_serial or count >= 2 * usable_threads())


def all_targets(source: Source) -> Targets:
    """Every row's label and weight, in memory."""
    labels, weights = zip(*source.map_labels(lambda *targets: targets), strict=True)
    if len(labels) == 1:
        return labels[0], weights[0]
    return np.concatenate(labels), None if weights[0] is None else np.concatenate(weights)


def in_memory(source: Source, needer: str) -> Chunk:
    """All the rows, or a refusal that says what needs them and how much memory they would take."""
    if isinstance(source, MemorySource):
        return source.chunk
    sample = sample_rows(source.shape[0], SAMPLE_ROWS)
    check_room(sum(map(size_of, source.take(sample))) * source.shape[0] / len(sample), needer)
    return source.take(np.arange(source.shape[0]))
