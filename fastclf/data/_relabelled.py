"""A source's rows under other labels, which each pass makes anew."""

from collections.abc import Callable
from dataclasses import dataclass

from fastclf.data._source import Array, Chunk, Result, Source


@dataclass(frozen=True)
class Relabelled:
    source: Source
    relabel: Callable[[Array], Array]

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def _seen(self, chunk: Chunk) -> Chunk:
        return chunk._replace(labels=self.relabel(chunk.labels))

    def reduce(self, summand: Callable[[Chunk], Array]) -> Array:
        return self.source.reduce(lambda chunk: summand(self._seen(chunk)))

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        return self.source.map(lambda chunk: function(self._seen(chunk)))

    def map_labels(self, function: Callable[[Array, Array | None], Result]) -> list[Result]:
        return self.source.map_labels(lambda labels, weights: function(self.relabel(labels), weights))

    def take(self, rows: Array) -> Chunk:
        return self._seen(self.source.take(rows))

    def subset(self, rows: Array) -> Source:
        return Relabelled(self.source.subset(rows), self.relabel)
