"""A source's rows under other labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastclf.data._source import Chunk, Result, Source


@dataclass(frozen=True)
class Relabelled:
    source: Source
    relabel: Callable[[np.ndarray], np.ndarray]

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def _seen(self, chunk: Chunk) -> Chunk:
        return chunk._replace(labels=self.relabel(chunk.labels))

    def reduce(self, summand: Callable[[Chunk], np.ndarray]) -> np.ndarray:
        return self.source.reduce(lambda chunk: summand(self._seen(chunk)))

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        return self.source.map(lambda chunk: function(self._seen(chunk)))

    def take(self, rows: np.ndarray) -> Chunk:
        return self._seen(self.source.take(rows))
