"""A source's rows as a function changes them, which each pass does anew."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fastclf._sources.source import Chunk, Source, Targets
from fastclf._typing import Array, Result


def _unchanged(*targets: Array | None) -> Targets:
    return targets  # type: ignore[return-value]


@dataclass(frozen=True)
class Mapped:
    """`change` may replace a chunk's X by one of as many rows. `relabel` makes its labels and weights."""

    source: Source
    change: Callable[[Chunk], Chunk] | None = None
    relabel: Callable[[Array, Array | None], Targets] = _unchanged
    width: int | None = None  # if `change` alters it

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0], self.source.shape[1] if self.width is None else self.width

    def _seen(self, chunk: Chunk) -> Chunk:
        X, labels, weights = self.change(chunk) if self.change else chunk
        return Chunk(X, *self.relabel(labels, weights))

    def reduce(self, summand: Callable[[Chunk], Array]) -> Array:
        return self.source.reduce(lambda chunk: summand(self._seen(chunk)))

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        return self.source.map(lambda chunk: function(self._seen(chunk)))

    def map_labels(self, function: Callable[[Array, Array | None], Result]) -> list[Result]:
        return self.source.map_labels(lambda *targets: function(*self.relabel(*targets)))

    def take(self, rows: Array) -> Chunk:
        return self._seen(self.source.take(rows))

    def subset(self, rows: Array) -> "Mapped":
        return replace(self, source=self.source.subset(rows))

    def relabelled(self, function: Callable[[Array, Array | None], Targets]) -> "Mapped":
        return replace(self, relabel=lambda *targets: function(*self.relabel(*targets)))
